//! Which copy takes a call: strategies, nearness, draining, pins and readiness.

use crate::federation::fixtures::*;
use crate::support::*;

const FASTEST: &str = "routes: [{backends: [east, west], strategy: fastest}]";

#[tokio::test]
async fn failover_keeps_to_the_routes_order_and_goes_back() {
    let routing = "routes: [{backends: [west, east]}]";
    let (_east, west, federator) = two_regions_with(&[function("echo")], routing).await;
    assert_eq!(share_of("west", &federator, "echo", 20).await, 20);
    west.kill();
    federator.await_down("west").await;
    assert_eq!(share_of("east", &federator, "echo", 20).await, 20);
    west.restore();
    let share = async || share_of("west", &federator, "echo", 20).await;
    eventually_eq("west's share of 20 calls", 20, share).await;
}

#[tokio::test]
async fn weighted_splits_calls_by_the_weights() {
    let weights =
        |weights| format!("routes: [{{backends: [east, west], strategy: weighted, {weights}}}]");
    let specs = [function("echo"), function("loyal").federation("strategy", "failover")];
    let routing = weights("weights: {east: 3, west: 1}");
    let (east, _west, federator) = two_regions_with(&specs, &routing).await;
    let share = share_of("east", &federator, "echo", 600).await;
    assert!((390..=510).contains(&share), "east took {share} of 600");
    assert_eq!(share_of("east", &federator, "loyal", 30).await, 30);

    federator.edit(&weights("weights: {east: 1, west: 0}")).await;
    assert_eq!(share_of("east", &federator, "echo", 30).await, 30);
    east.kill();
    federator.await_down("east").await;
    assert_eq!(share_of("west", &federator, "echo", 5).await, 5);
}

#[tokio::test]
async fn fastest_learns_which_backend_is_quick() {
    let (east, _west, federator) = two_regions_with(&[function("echo")], FASTEST).await;
    east.set(|quirks| quirks.latency = ms(150));
    let prefers_west = async || share_of("west", &federator, "echo", 10).await >= 9;
    eventually("west to take the calls", prefers_west).await;
}

#[tokio::test]
async fn quick_refusals_do_not_win_fastest() {
    let (east, west, federator) = two_regions_with(&[function("echo")], FASTEST).await;
    east.fail("echo", Failure::WatchdogFull);
    west.set(|quirks| quirks.latency = ms(10));
    assert_eq!(share_of("west", &federator, "echo", 20).await, 20);
    east.forget_requests();
    assert_eq!(share_of("west", &federator, "echo", 30).await, 30);
    assert!(east.invocations().len() < 15, "east was tried {} times", east.invocations().len());
}

#[tokio::test]
async fn near_backends_come_first_and_draining_ones_last() {
    let (east, west) = planted(&[function("echo")]);
    let routing = |keys| {
        let west = format!("west: {{$west, labels: {{region: eu}}{keys}}}");
        format!("backends: {{east: {{$east}}, {west}}}\n{EAST_THEN_WEST}")
    };
    let launch = Federator::with(&[&east, &west], &routing("")).args(&["--near", "region=eu"]);
    let federator = launch.start().await;
    assert_eq!(share_of("west", &federator, "echo", 10).await, 10);

    federator.edit(&routing(", drain: true")).await;
    assert_eq!(share_of("east", &federator, "echo", 10).await, 10);
    east.kill();
    federator.await_down("east").await;
    assert_eq!(share_of("west", &federator, "echo", 10).await, 10);
}

#[tokio::test]
async fn a_pin_uses_that_copy_or_none() {
    let (east, west, federator) = echo_on_both().await;
    east.plant(function("eastern"));
    assert_eq!(federator.call("echo").pinned("WEST").await.expect(200).backend(), "west");
    for (name, backend) in [("echo", "north"), ("eastern", "west")] {
        let reply = federator.call(name).pinned(backend).await.naming(&[backend]);
        reply.expect_own(404);
    }
    west.fail("echo", Failure::NoEndpoints);
    federator.call("echo").pinned("west").await.expect(503);
    west.kill();
    federator.await_down("west").await;
    federator.call("echo").pinned("west").await.expect_own(503);
    assert_eq!(east.invocations().len(), 0);
}

#[tokio::test]
async fn a_copy_with_no_ready_replica_is_passed_over() {
    let (east, west) = planted(&[function("echo")]);
    east.set_ready("echo", false);
    let federator = Federator::start(&[&east, &west], EAST_THEN_WEST).await;
    assert_eq!(share_of("west", &federator, "echo", 10).await, 10);
    east.set_ready("echo", true);
    federator.await_served_by("echo", "east").await;
}

#[tokio::test]
async fn a_warm_copy_serves_while_the_preferred_one_wakes() {
    for kind in [Kind::Gateway, Kind::Netes] {
        let (east, west) = (Backend::start("east", kind), Backend::gateway("west"));
        east.plant(function("echo"));
        west.plant(function("echo"));
        east.set_cold("echo");
        east.set(|quirks| quirks.never_ready = true);
        let federator = Federator::start(&[&east, &west], EAST_THEN_WEST).await;

        assert_eq!(share_of("west", &federator, "echo", 10).await, 10);
        eventually("east to be woken", async || east.function("echo").unwrap().replicas > 0).await;
        east.set_ready("echo", true);
        federator.await_served_by("echo", "east").await;
        assert_eq!(east.runs(), 1, "waking must not run the function");
    }
}

async fn cold_on(kind: Kind, routing: &str) -> (Backend, Federator) {
    let backend = Backend::start("only", kind);
    backend.plant(function("echo"));
    backend.set_cold("echo");
    backend.set(|quirks| quirks.never_ready = true);
    let federator = Federator::start(&[&backend], routing).await;
    (backend, federator)
}

#[tokio::test]
async fn a_cold_function_is_woken_once_for_all_the_waiting_calls() {
    for kind in [Kind::Netes, Kind::Gateway] {
        let (backend, federator) = cold_on(kind, "").await;
        let calls: Vec<_> = (0..16).map(|_| federator.call("echo").body("pay").spawn()).collect();
        eventually("the wake-up", async || backend.function("echo").unwrap().replicas > 0).await;
        backend.await_listings(2).await;
        backend.set_ready("echo", true);
        for call in calls {
            call.await.unwrap().expect(200);
        }
        assert_eq!(backend.runs(), 16);
        assert!(backend.writes().len() <= 1, "{kind:?}: {:?}", backend.writes());
    }
}

#[tokio::test]
async fn a_function_that_went_cold_since_the_last_poll_is_woken_too() {
    let backend = Backend::start("only", Kind::Netes);
    backend.plant(function("echo"));
    let federator = Federator::start(&[&backend], "sync: {interval: 10m, settle: 1h}").await;
    backend.set_cold("echo");
    federator.call("echo").body("pay").await.expect(200);
    assert_eq!(backend.runs(), 1);
}

#[tokio::test]
async fn a_call_that_times_out_while_its_copy_wakes_did_not_run() {
    let (backend, federator) = cold_on(Kind::Netes, "timeouts: {invoke: 500ms, list: 10s}").await;
    federator.call("echo").await.expect_own(503).naming(&["echo", "did not run", "time ran out"]);
    assert_eq!(backend.invocations().len(), 0);
}
