//! What a broken copy, a distant backend and a dead one cost, on the default times.
//!
//! `docs/performance.md` has the method and the figures.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use tokio::time::sleep;

use self::support::*;

const ROUTING: &str = "routes: [{backends: [east, west]}]\nsync: {}\ntimeouts: {}";
const ROUND_TRIP: Duration = ms(200);
const NAMESPACES: usize = 100;
const DEPLOYS: usize = 7;
const CALLS: usize = 3_000;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if std::env::args().any(|argument| argument == "--bench") {
        handshakes("keeps idle connections", None).await;
        handshakes("closes them after 10 s", Some(Duration::from_secs(10))).await;
        broken_copy().await;
        distant_backends().await;
        dead_backend("refuses connections", Backend::kill).await;
        dead_backend("drops packets", Backend::stall).await;
    }
}

/// A call has waited for a handshake if it is the first request on its connection.
async fn handshakes(how: &str, idle_timeout: Option<Duration>) {
    let [east, west] =
        ["east", "west"].map(|name| Backend::with(name, Kind::Gateway).tls().start());
    for backend in [&east, &west] {
        backend.set(|quirks| quirks.idle_timeout = idle_timeout);
        backend.plant(function("echo"));
    }
    let federator = Federator::start(&[&east, &west], ROUTING).await;
    for pause in [0, 1, 4, 33] {
        sleep(Duration::from_secs(pause)).await;
        federator.call("echo").await.expect(200);
    }
    east.kill();
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
    let cold = east.connections().cold_calls + west.connections().cold_calls;
    println!("a backend that {how}: {cold} of 5 calls waited for a handshake");
}

async fn broken_copy() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTING).await;
    federator.deploy(function("echo")).await.expect(202);
    federator.await_served_by("echo", "east").await;
    east.answer("echo", |_| respond(500, &[], "the database is down"));

    let mut connection = federator.connect().await.unwrap();
    let mut failed = Vec::new();
    for _ in 0..CALLS {
        failed.push(connection.send(federator.call("echo")).await.unwrap().status != 200);
        sleep(ms(5)).await;
    }
    let first = failed.iter().take_while(|has_failed| **has_failed).count();
    let (later, rest) = (failed[first..].iter().filter(|own| **own).count(), CALLS - first);
    let percent = 100.0 * later as f64 / rest as f64;
    println!(
        "a copy answers 500: {first} calls fail in a row, then {later} of {rest} ({percent:.2}%)"
    );
}

async fn distant_backends() {
    let (east, west, federator) = far_apart(NAMESPACES).await;
    let [new, update] = time_deploys(&federator, "echo").await;
    let trips = |time: Duration| time.div_duration_f64(ROUND_TRIP);
    println!(
        "{NAMESPACES} namespaces at {ROUND_TRIP:?}: a first deploy takes {:.1} round trips, an update {:.1}",
        trips(new),
        trips(update),
    );
    assert!(east.has("echo-0") && west.has("echo-0"));
}

async fn dead_backend(how: &str, fail: fn(&Backend)) {
    let (_east, west, federator) = far_apart(0).await;
    let up = time_deploys(&federator, "before").await;
    fail(&west);
    federator.await_down("west").await;
    let down = time_deploys(&federator, "during").await;
    let [new, update] = [0, 1].map(|kind| down[kind].div_duration_f64(up[kind]));
    println!("a backend {how}: a first deploy takes {new:.2} times as long, an update {update:.2}");
}

async fn far_apart(namespaces: usize) -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        (0..namespaces).for_each(|number| backend.add_namespace(&format!("team-{number}"), &[]));
        backend.intercept(async |_| {
            sleep(ROUND_TRIP).await;
            None
        });
    }
    let federator = Federator::start(&[&east, &west], ROUTING).await;
    (east, west, federator)
}

/// The slowest of some first deploys, and of an update of each, as faas-cli sends them.
async fn time_deploys(federator: &Federator, prefix: &str) -> [Duration; 2] {
    let mut slowest = [Duration::ZERO; 2];
    for (tag, slowest) in ["1", "2"].into_iter().zip(&mut slowest) {
        for number in 0..DEPLOYS {
            let started = Instant::now();
            federator.deploy(function(&format!("{prefix}-{number}")).tag(tag)).await.expect(202);
            *slowest = started.elapsed().max(*slowest);
        }
    }
    slowest
}
