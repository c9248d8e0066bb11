//! What a broken copy, a careless caller, a distant backend and a dead one cost, on the default times.
//!
//! `docs/reference/performance.md` has the method and the figures.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use strum::VariantArray;
use tokio::time::sleep;

use self::support::*;

const ROUTING: &str = "routes: [{backends: [east, west]}]\nsync: {}\ntimeouts: {}";
const ROUND_TRIP: Duration = ms(200);
const NAMESPACES: usize = 100;
const DEPLOYS: usize = 7;
const CALLS: usize = 1_000;
const SPOILT_CALLS: usize = 12;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if std::env::args().any(|argument| argument == "--bench") {
        handshakes("keeps idle connections", None).await;
        handshakes("closes them after 10 s", Some(Duration::from_secs(10))).await;
        for trouble in Trouble::VARIANTS {
            broken_copy(*trouble, 30).await;
        }
        broken_copy(Trouble::Hangs, 0).await;
        for text in ["nats: outbound buffer limit exceeded", "stan: publish ack timeout"] {
            broken_queue(text).await;
        }
        for mischief in Mischief::VARIANTS {
            careless_caller(*mischief).await;
        }
        let listings = listings_under_a_flood(4_000).await;
        println!("Unknown names in 200 namespaces: {listings:.0} listings a second");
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

async fn echo_on_both() -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTING).await;
    federator.deploy(function("echo")).await.expect(202);
    federator.await_available("echo", 2).await;
    (east, west, federator)
}

/// East's copy gets `good_calls` before its trouble begins. Each caller waits one second at most.
async fn broken_copy(trouble: Trouble, good_calls: usize) {
    let (east, _west, federator) = echo_on_both().await;
    for _ in 0..good_calls {
        federator.call("echo").await.expect(200);
    }
    trouble.afflict(&east, "echo");
    let call = async || served_within(PATIENCE, federator.call("echo")).await.is_some();
    println!("{trouble:?} after {good_calls} good calls: {}", failures(call).await);
}

async fn broken_queue(text: &'static str) {
    let (east, _west, federator) = echo_on_both().await;
    east.set(|quirks| quirks.queue_error = Some(text));
    let call = async || federator.post("/async-function/echo").await.status == 202;
    let failures = failures(call).await;
    let synchronous = federator.call("echo").await.expect(200).backend();
    println!("a queue says `{text}`: {failures}; a synchronous call goes to {synchronous}");
}

/// Makes [`CALLS`] calls, one at a time. Traffic has moved once ten in a row succeed.
async fn failures(succeeds: impl AsyncFn() -> bool) -> String {
    let mut failed = Vec::new();
    for _ in 0..CALLS {
        failed.push(!succeeds().await);
        sleep(ms(5)).await;
    }
    let moved = failed.windows(10).position(|calls| !calls.contains(&true)).unwrap_or(CALLS);
    let count = |calls: &[bool]| calls.iter().filter(|has_failed| **has_failed).count();
    let (first, later, rest) = (count(&failed[..moved]), count(&failed[moved..]), CALLS - moved);
    let percent = 100.0 * later as f64 / rest as f64;
    format!("{first} calls fail before traffic moves, then {later} of {rest} ({percent:.1}%)")
}

async fn careless_caller(mischief: Mischief) {
    let (east, _west, federator) = echo_on_both().await;
    federator.call("echo").await.expect(200);
    for _ in 0..SPOILT_CALLS {
        mischief.commit(&federator, &east, "echo").await;
    }
    let ejected = federator.count("faas_federated_ejected_copies", &[]).await;
    let next = federator.call("echo").await.expect(200).backend();
    println!("{mischief:?} {SPOILT_CALLS} times: {ejected} ejected, the next call goes to {next}");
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
