//! The queue's speed, its memory under a backlog, and what one function's backlog costs another.
//!
//! It needs `nats-server`. `docs/reference/performance.md` has the figures.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use support::*;

const CONNECTIONS: usize = 32;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let text = format!("queue: {{url: '{}'}}\nsync: {{interval: 5s}}", nats.url());
    let federator = Federator::start(&[&east], &text).await;
    for name in ["quick", "dead"] {
        federator.deploy(function(name)).await.expect(202);
    }
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    east.answer("quick", move |_| {
        counted.fetch_add(1, Relaxed);
        respond(200, &[], "")
    });
    east.fail("dead", Failure::NoEndpoints);

    const CALLS: usize = 30_000;
    let processes = [("the federator", &federator.process), ("NATS", &nats.process)];
    let (started, cpu_before) =
        (Instant::now(), processes.map(|(_, process)| cpu_seconds(process)));
    send(&federator, "quick", CALLS).await;
    let accepting = started.elapsed();
    await_count(&runs, CALLS).await;
    let rate = |time: Duration| CALLS as f64 / time.as_secs_f64();
    println!(
        "accepted: {:.0} calls/s; accepted and delivered: {:.0} calls/s",
        rate(accepting),
        rate(started.elapsed())
    );
    for ((name, process), before) in processes.iter().zip(cpu_before) {
        println!(
            "CPU a call in {name}: {:.0} µs",
            (cpu_seconds(process) - before) * 1e6 / CALLS as f64
        );
    }

    let mut waiting = 0;
    for backlog in [0, 10_000, 100_000] {
        send(&federator, "dead", backlog - waiting).await;
        waiting = backlog;
        let mut slowest = Duration::ZERO;
        for _ in 0..50 {
            let (started, before) = (Instant::now(), runs.load(Relaxed));
            send(&federator, "quick", 1).await;
            await_count(&runs, before + 1).await;
            slowest = slowest.max(started.elapsed());
            tokio::time::sleep(ms(60)).await;
        }
        let memory = resident_mib(&federator.process);
        println!(
            "{backlog} calls wait for a dead function: {memory} MiB; the slowest of 50 other calls took {slowest:.1?}"
        );
    }
}

async fn send(federator: &Federator, name: &str, count: usize) {
    let taken = AtomicUsize::new(0);
    let caller = async |_| {
        let mut connection = federator.connect().await.unwrap();
        while taken.fetch_add(1, Relaxed) < count {
            let call = federator.post(&format!("/async-function/{name}")).body(r#"{"order": 7}"#);
            connection.send(call).await.unwrap().expect(202);
        }
    };
    futures_util::future::join_all((0..CONNECTIONS.min(count)).map(caller)).await;
}

async fn await_count(runs: &AtomicUsize, count: usize) {
    let waiting = async {
        while runs.load(Relaxed) < count {
            tokio::time::sleep(ms(1)).await;
        }
    };
    in_time("the calls to run", waiting).await;
}

fn of_process(process: &Process, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", process.pid().as_raw_nonzero())).unwrap()
}

/// User and system time, which the kernel gives in hundredths of a second.
fn cpu_seconds(process: &Process) -> f64 {
    let stat = of_process(process, "stat");
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

fn resident_mib(process: &Process) -> u64 {
    let status = of_process(process, "status");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}
