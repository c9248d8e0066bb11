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

#[tokio::test]
async fn a_queues_refusal_is_relayed_and_a_lost_queue_is_passed_over() {
    let (east, west, federator) = echo_on_both().await;
    let call = || federator.post("/async-function/echo");
    call().body(vec![0; 300_000]).await.expect(500).naming(&["too large"]);
    call().header("x-callback-url", "://").await.expect(400);
    assert_eq!(west.invocations().len(), 0);
    east.kill();
    federator.await_down("east").await;
    assert_eq!(call().await.expect(202).backend(), "west");
}
