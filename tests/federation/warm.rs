//! Connections that are ready before a call needs them.

use crate::support::*;

const ON_BOTH: &str = "routes: [{backends: [east, west]}]";

/// Waits until a connection has been seen to stay open and idle for this long.
async fn await_learnt(federator: &Federator, backend: &str, seconds: f64) {
    eventually("the idle limit to be learnt", async || {
        idle_limit(federator, backend).await >= seconds
    })
    .await;
}

async fn idle_limit(federator: &Federator, backend: &str) -> f64 {
    federator
        .metrics()
        .await
        .get("faas_federated_backend_idle_seconds", &[("backend", backend)])
        .unwrap()
}

#[tokio::test]
async fn no_call_waits_for_a_handshake_at_first_after_a_pause_or_on_failover() {
    let [east, west] =
        ["east", "west"].map(|name| Backend::with(name, Kind::Gateway).tls().start());
    for backend in [&east, &west] {
        backend.plant(function("echo"));
    }
    let federator =
        Federator::with(&[&east, &west], ON_BOTH).args(&["--workers", "2"]).start().await;
    let mut clients = [federator.connect().await.unwrap(), federator.connect().await.unwrap()];
    for (seconds, served_by) in [(3.0, "east"), (5.0, "east"), (6.0, "west")] {
        await_learnt(&federator, served_by, seconds).await;
        if served_by == "west" {
            east.fail("echo", Failure::NoEndpoints);
        }
        for client in &mut clients {
            let reply = client.send(federator.call("echo").body("pay")).await.unwrap();
            assert_eq!(reply.expect(200).backend(), served_by);
        }
    }
    assert_eq!([&east, &west].map(|backend| backend.connections().cold_calls), [0, 0]);
    assert_eq!(federator.count("faas_federated_cold_calls_total", &[("backend", "east")]).await, 0);

    // Calls that overlap need new connections, which resume their session.
    east.mend("echo");
    federator.await_served_by("echo", "east").await;
    let before = west.connections();
    west.hold_calls();
    let mut calls = Vec::new();
    for count in 1..=12 {
        calls.push(federator.call("echo").pinned("west").spawn());
        west.await_running(count).await;
    }
    west.release_calls();
    let after = west.connections();
    assert!(after.cold_calls > 0 && after.full_handshakes == before.full_handshakes, "{after:?}");
    let counted = federator.count("faas_federated_cold_calls_total", &[("backend", "west")]).await;
    assert_eq!(counted, after.cold_calls as u64);
}

#[tokio::test]
async fn a_backend_that_closes_early_is_learnt_without_a_call() {
    let east = Backend::gateway("east");
    east.set(|quirks| quirks.idle_timeout = Some(ms(1_500)));
    east.plant(function("echo"));
    let federator = Federator::start(&[&east], "").await;
    await_learnt(&federator, "east", 1.0).await;
    let closed = east.connections().closed;
    eventually("idle connections to close", async || east.connections().closed > closed + 1).await;
    assert!(idle_limit(&federator, "east").await < 2.5);
    assert_eq!(east.runs(), 0);
}

#[tokio::test]
async fn of_many_backends_those_that_calls_want_are_kept_warm() {
    let backends: Vec<Backend> =
        (0..40).map(|number| Backend::gateway(&format!("b{number}"))).collect();
    backends.iter().for_each(|backend| backend.plant(function(backend.name())));
    backends[37].plant(function("b38"));
    let routing = "routes: [{match: {names: [b38]}, backends: [b38, b37]}]\nsync: {interval: 1s}";
    let launch = Federator::with(&Vec::from_iter(&backends), routing).args(&["--workers", "1"]);
    let federator = launch.start().await;
    await_learnt(&federator, "b31", 1.0).await;
    assert_eq!(federator.call("b38").await.expect(200).backend(), "b38");
    await_learnt(&federator, "b37", 1.0).await;
    assert_eq!(idle_limit(&federator, "b36").await, 0.0);
}
