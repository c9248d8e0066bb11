//! Asynchronous calls.

use crate::federation::fixtures::*;
use crate::support::*;

#[tokio::test]
async fn an_async_call_is_queued_once_and_calls_back() {
    let (east, west, federator) = echo_on_both().await;
    let receiver = Backend::gateway("receiver");
    let call = federator.post("/async-function/echo/sub?x=1").body("job");
    let reply =
        call.header("x-callback-url", &format!("{}/done", receiver.url())).await.expect(202);
    assert_eq!(reply.backend(), "east");
    let queued = east.last_invocation();
    assert!(queued.is_async && queued.suffix == "/sub" && queued.text() == "job", "{queued:?}");

    let callback = eventually_some("the callback", async || receiver.writes().pop()).await;
    assert_eq!(callback.header("x-call-id"), reply.header("x-call-id"));
    assert_eq!(callback.json()["backend"], "east");
    assert_eq!((east.runs(), west.runs()), (1, 0));

    federator.post("/async-function/unknown").await.expect_own(404);
    assert_eq!(east.invocations().len(), 1, "a gateway would have accepted it");
}

#[tokio::test]
async fn an_async_call_goes_to_a_copy_whose_backend_has_a_queue() {
    let bare = Backend::start("bare", Kind::Netes);
    let (east, west) = planted(&[function("echo")]);
    bare.plant(function("echo"));
    bare.plant(function("stranded"));
    east.set(|quirks| quirks.no_queue = true);
    let federator = Federator::start(&[&bare, &east, &west], "").await;
    for _ in 0..10 {
        let reply = federator.post("/async-function/echo").body("job").await.expect(202);
        assert_eq!(reply.backend(), "west");
    }
    assert_eq!(west.runs(), 10);

    federator.post("/async-function/stranded").await.naming(&["queue"]).expect(501);
    bare.kill();
    federator.await_down("bare").await;
    let direct = federator.call("echo").await.expect(200);
    assert_eq!(direct.backend(), "east", "lacking a queue is no fault");
}

const NATS_IS_DEAD: &str = "nats: outbound buffer limit exceeded";
const QUEUE_UP: &str = "faas_federated_backend_queue_up";

#[tokio::test]
async fn a_dead_queue_moves_only_asynchronous_calls_and_loses_none() {
    let specs = [function("echo"), function("other")];
    let (east, west, federator) = two_regions_with(&specs, EAST_THEN_WEST).await;
    east.set(|quirks| quirks.queue_error = Some(NATS_IS_DEAD));
    for _ in 0..40 {
        assert_eq!(federator.post("/async-function/echo").await.expect(202).backend(), "west");
    }
    assert_eq!(west.runs(), 40);
    assert_eq!(share_of("east", &federator, "echo", 20).await, 20);
    let status = federator.report("status").await;
    assert_eq!(status["backends"][0]["health"], "degraded");
    assert!(status["backends"][0]["reason"].to_string().contains("NATS"), "{status}");
    assert_eq!(status["ejected"], serde_json::json!([]));
    assert_eq!(federator.count(QUEUE_UP, &[("backend", "east")]).await, 0);
    assert!(federator.report("explain/other").await["troubles"].to_string().contains("of east"));

    west.set(|quirks| quirks.queue_error = Some(NATS_IS_DEAD));
    federator.post("/async-function/echo").await.expect_own(503).naming(&["not queued", "NATS"]);
    east.set(|quirks| quirks.queue_error = None);
    assert_eq!(federator.post("/async-function/echo").await.expect(202).backend(), "east");
    assert_eq!(federator.count(QUEUE_UP, &[("backend", "east")]).await, 1);
}

#[tokio::test]
async fn a_call_that_may_have_been_queued_is_not_queued_again_and_later_ones_move() {
    let specs = [function("echo"), function("other")];
    let (east, west, federator) = two_regions_with(&specs, EAST_THEN_WEST).await;
    east.set(|quirks| quirks.queue_error = Some("stan: publish ack timeout"));
    for _ in 0..3 {
        federator.post("/async-function/echo").await.expect(500).naming(&["ack timeout"]);
    }
    assert_eq!(west.invocations().len(), 0);
    assert_eq!(federator.post("/async-function/other").await.expect(202).backend(), "west");
    assert_eq!(share_of("east", &federator, "echo", 20).await, 20);
}

#[tokio::test]
async fn no_call_is_queued_for_a_copy_that_keeps_failing() {
    let (east, _west, federator) = echo_on_both().await;
    Trouble::ServerError.afflict(&east, "echo");
    for _ in 0..5 {
        federator.call("echo").await.expect(500);
    }
    for _ in 0..120 {
        assert_eq!(federator.post("/async-function/echo").await.expect(202).backend(), "west");
    }
}

#[tokio::test]
async fn a_queues_refusal_is_relayed_and_a_lost_queue_is_passed_over() {
    let (east, west, federator) = echo_on_both().await;
    let call = || federator.post("/async-function/echo");
    call().header("x-callback-url", "://").await.expect(400);
    assert_eq!(west.invocations().len(), 0);
    // The next queue may take larger bodies.
    call().body(vec![0; 300_000]).await.expect(500).naming(&["too large"]);
    assert_eq!((west.invocations().len(), east.runs() + west.runs()), (1, 0));
    east.kill();
    federator.await_down("east").await;
    assert_eq!(call().await.expect(202).backend(), "west");
}
