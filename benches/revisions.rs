//! What a function's many revisions cost. `docs/reference/performance.md` has the method and the figures.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use serde_json::json;

use self::support::*;

const ROUTING: &str = "routes: [{revisions: true}]\nsync: {interval: 10m, settle: 1h}";
const SIZES: [usize; 2] = [60, 600];
const REPEATS: usize = 20;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTING).await;
    let mut costs = Vec::new();
    let mut deployed = 0;
    for size in SIZES {
        for number in deployed..size {
            deploy(&federator, number).await;
            release(&federator, number).await;
        }
        deployed = size;
        costs.push([
            cpu_millis(&federator, async |_| drop(federator.report("revisions/shop").await)).await,
            cpu_millis(&federator, async |number| deploy(&federator, number).await).await,
            cpu_millis(&federator, async |number| release(&federator, number).await).await,
        ]);
    }
    for (kind, name) in ["Listing", "Deploying", "Releasing"].into_iter().enumerate() {
        let (few, many) = (costs[0][kind], costs[1][kind]);
        println!("{name}: {few:.1} ms with 60, {many:.1} ms with 600, {:.1} times", many / few);
    }
}

async fn deploy(federator: &Federator, number: usize) {
    federator.deploy(function("shop").tag(&format!("1.{number}"))).await.expect(202);
}

async fn release(federator: &Federator, number: usize) {
    let body = json!({"revision": format!("1.{number}")});
    federator.post("/system/federation/release/shop").json(body).await.expect(200);
}

/// The federator's CPU time for one of these operations.
async fn cpu_millis(federator: &Federator, operation: impl AsyncFn(usize)) -> f64 {
    let before = cpu_nanos(federator);
    for number in 0..REPEATS {
        operation(number).await;
    }
    cpu_nanos(federator).saturating_sub(before) as f64 / 1e6 / REPEATS as f64
}

fn cpu_nanos(federator: &Federator) -> u64 {
    let threads = format!("/proc/{}/task", federator.process.pid().as_raw_nonzero());
    let of_thread = |thread: std::fs::DirEntry| {
        let statistics = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        statistics.split(' ').next()?.parse::<u64>().ok()
    };
    std::fs::read_dir(threads).unwrap().flatten().filter_map(of_thread).sum()
}
