//! HTTP/2 to backends. `TEST_HTTP2=1` also runs the other tests of calls over it.

use futures_util::future::join_all;
use http::Version;

use crate::support::*;

fn backend(name: &str) -> Backend {
    let backend = Backend::with(name, Kind::Gateway).http2().start();
    backend.plant(function("echo"));
    backend
}

/// One worker, whose connection to east has been open and idle for long enough to be trusted.
async fn warmed(east: &Backend, routing: &str) -> Federator {
    let federator = Federator::with(&[east], routing).args(&["--workers", "1"]).start().await;
    eventually("a warm connection", async || {
        let metrics = federator.metrics().await;
        metrics.get("faas_federated_backend_idle_seconds", &[("backend", "east")]) >= Some(3.0)
    })
    .await;
    federator
}

async fn burst(federator: &Federator, east: &Backend, count: usize) {
    east.hold_calls();
    let calls = Vec::from_iter((0..count).map(|_| federator.call("echo").body("pay").spawn()));
    east.await_running(count).await;
    east.release_calls();
    assert!(join_all(calls).await.into_iter().all(|reply| reply.unwrap().status == 200));
}

#[tokio::test]
async fn a_burst_shares_the_warm_connection_and_a_larger_one_opens_few_more() {
    let east = backend("east");
    let federator = warmed(&east, "").await;
    burst(&federator, &east, 50).await;
    assert_eq!(east.last_invocation().version, Version::HTTP_2);
    assert_eq!((east.connections().opened_for_calls, east.connections().cold_calls), (1, 0));
    assert_eq!(federator.count("faas_federated_cold_calls_total", &[]).await, 0);

    burst(&federator, &east, 350).await;
    assert!(east.connections().opened_for_calls <= 6, "{:?}", east.connections());
    assert_eq!(east.runs(), 400);
}

#[tokio::test]
async fn a_servers_lower_limit_on_streams_makes_no_call_wait_behind_another() {
    let east = backend("east");
    east.set(|quirks| quirks.max_streams = Some(4));
    let federator = warmed(&east, "").await;
    burst(&federator, &east, 20).await;
    assert_eq!(east.runs(), 20);
}

#[tokio::test]
async fn a_reload_turns_it_off() {
    let east = backend("east");
    let federator = Federator::start(&[&east], "").await;
    for (setting, version) in [(false, Version::HTTP_11), (true, Version::HTTP_2)] {
        federator.edit(&format!("backends: {{east: {{$east, http2: {setting}}}}}")).await;
        federator.await_served_by("echo", "east").await;
        assert_eq!(east.last_invocation().version, version);
    }
}

#[tokio::test]
async fn a_post_fails_over_only_if_the_server_says_that_it_has_not_processed_it() {
    const INTERNAL_ERROR: u32 = 2;
    const REFUSED_STREAM: u32 = 7;
    for (rebuff, status, runs) in [
        (Rebuff::Reset(REFUSED_STREAM), 200, 1),
        (Rebuff::GoAwayBefore, 200, 1),
        (Rebuff::Reset(INTERNAL_ERROR), 502, 0),
        (Rebuff::GoAwayAfter, 502, 0),
    ] {
        let (east, west) = (backend("east"), backend("west"));
        east.set(|quirks| quirks.rebuff = Some(rebuff));
        let federator =
            Federator::start(&[&east, &west], "routes: [{backends: [east, west]}]").await;
        let reply = federator.call("echo").body("pay").await;
        assert_eq!((reply.status, west.runs()), (status, runs), "{rebuff:?}");
        assert!(west.invocations().iter().all(|run| run.text() == "pay"));
    }
}

#[tokio::test]
async fn a_slow_reader_and_a_caller_who_hangs_up_disturb_no_other_stream() {
    let east = backend("east");
    for name in ["flood", "slow"] {
        east.plant(function(name));
    }
    let federator = warmed(&east, "").await;
    let (flood, slow) = (east.stream("flood", &[]), east.stream("slow", &[]));
    let unread = federator.call("flood").open().await;
    let mut patient = federator.call("slow").open().await;
    let chunk = bytes::Bytes::from(vec![0; 1 << 20]);
    while tokio::time::timeout(ms(500), flood.send(chunk.clone())).await.is_ok() {}
    federator.call("echo").body(chunk.slice(..60_000)).await.expect(200);

    drop(unread);
    flood.reader_gone().await;
    assert!(slow.send("still here\n").await);
    assert_eq!(patient.line().await.unwrap().trim(), "still here");
    assert_eq!((east.connections().opened_for_calls, east.connections().closed_for_calls), (1, 0));
}

#[tokio::test]
async fn a_cut_link_ends_every_stream() {
    let east = backend("east");
    let federator = Federator::start(&[&east], "").await;
    east.hold_calls();
    let calls = Vec::from_iter((0..3).map(|_| federator.call("echo").body("pay").spawn()));
    east.await_running(3).await;
    east.stall();
    federator.edit("timeouts: {connect: 500ms}").await;
    for reply in join_all(calls).await {
        reply.unwrap().expect_own(502).naming(&["stopped answering"]);
    }
}

#[tokio::test]
async fn a_connection_on_which_a_call_has_timed_out_takes_no_more() {
    let east = backend("east");
    let federator = warmed(&east, "timeouts: {invoke: 1500ms}").await;
    east.hold_calls();
    federator.call("echo").body("pay").await.expect_own(504);
    east.release_calls();
    federator.call("echo").body("pay").await.expect(200);
    assert_eq!(east.connections().opened_for_calls, 2);
}

#[tokio::test]
async fn a_server_that_serves_one_request_on_each_connection_serves_a_whole_burst() {
    let east = backend("east");
    let federator = warmed(&east, "").await;
    east.set(|quirks| quirks.rebuff = Some(Rebuff::ServeOne));
    // These calls fill the warm connections, so that the others need new ones.
    east.hold_calls();
    let calls = Vec::from_iter((0..260).map(|_| federator.call("echo").body("pay").spawn()));
    eventually("each call is held or answered", async || {
        east.runs() + calls.iter().filter(|call| call.is_finished()).count() == calls.len()
    })
    .await;
    assert!(east.runs() <= 220);
    east.release_calls();
    for reply in join_all(calls).await {
        reply.unwrap().expect(200);
    }
}

#[tokio::test]
async fn a_head_that_an_edge_may_refuse_shares_no_connection() {
    let east = backend("east");
    let federator = Federator::start(&[&east], "").await;
    let long = "x".repeat(5_000);
    let with_many = (0..70)
        .fold(federator.call("echo"), |call, number| call.header("x-many", &number.to_string()));
    for (call, version) in [
        (federator.call("echo"), Version::HTTP_2),
        (federator.call(&format!("echo?q={long}")), Version::HTTP_11),
        (federator.call("echo").header("cookie", &long), Version::HTTP_11),
        (with_many, Version::HTTP_11),
    ] {
        call.await.expect(200);
        assert_eq!(east.last_invocation().version, version);
    }
}
