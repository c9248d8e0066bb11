//! Asynchronous calls.

use super::{Sandbox, program};
use crate::support::{Backend, eventually, function};

#[tokio::test]
async fn the_answer_goes_to_the_callback() {
    let receiver = Backend::gateway("receiver");
    receiver.plant(function("inbox"));
    let inbox = format!("{}/function/inbox", receiver.url());
    let sandbox = Sandbox::with(program("shout", "tr a-z A-Z")).await;

    for (runs, name, status, answer) in
        [(1, "shout", "200", "QUIET"), (2, "nope", "404", "error finding function nope")]
    {
        let call = sandbox.post(&format!("/async-function/{name}")).body("quiet");
        let accepted = call.header("x-callback-url", &inbox).await.expect(202);
        eventually("the callback", async || receiver.runs() == runs).await;
        let callback = receiver.last_invocation();
        assert!(callback.text().starts_with(answer), "{callback:?}");
        assert_eq!(callback.header("x-function-name"), Some(name));
        assert_eq!(callback.header("x-function-status"), Some(status));
        assert_eq!(callback.header("x-call-id").unwrap(), accepted.header("x-call-id").unwrap());
    }
}

#[tokio::test]
async fn a_bad_call_is_not_queued() {
    let sandbox = Sandbox::with(program("echo", "cat")).await;
    let call = || sandbox.post("/async-function/echo");
    sandbox.get("/async-function/echo").await.expect(405);
    call().header("x-callback-url", "not a URL").await.expect(400);
    call().body(vec![0; 256_001]).await.expect(500).naming(&["too large"]);
    assert_eq!(sandbox.describe("echo").await.json()["invocationCount"], 0.0);
}

#[tokio::test]
async fn the_queue_is_bounded() {
    let mut sandbox = Sandbox::with(program("slow", "sleep 100")).await;
    let mut accepted = 0;
    let refusal = loop {
        match sandbox.post("/async-function/slow").await {
            reply if reply.status == 202 && accepted < 1000 => accepted += 1,
            reply => break reply,
        }
    };
    sandbox.process.signal(rustix::process::Signal::TERM);
    assert_eq!(sandbox.process.exit_code().await, Some(0));
    refusal.expect(500).naming(&["the queue is full"]);
    assert!(accepted >= 256, "{accepted}");
}
