//! What a function sees, and what its caller gets.

use std::collections::BTreeMap;

use super::{Sandbox, program, script};
use crate::support::{Reply, eventually_eq, function};

fn variables(reply: &Reply) -> BTreeMap<String, String> {
    let pair = |line: &str| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
    reply.text().lines().filter_map(pair).collect()
}

#[tokio::test]
async fn the_body_is_the_input_and_the_output_is_the_answer() {
    let sandbox = Sandbox::with(program("echo", "cat")).await;
    // More than a pipe holds, so that writing and reading must overlap.
    let body: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let call = sandbox.call("echo.openfaas-fn").header("content-type", "image/png");
    let reply = call.body(body.clone()).await.expect(200);
    assert!(reply.body == body);
    assert_eq!(reply.header("content-type"), Some("image/png"));
    for header in ["x-call-id", "x-start-time", "x-served-by", "x-duration-seconds"] {
        assert!(reply.header(header).is_some(), "{header}");
    }
}

#[tokio::test]
async fn a_function_sees_the_request_and_its_own_environment_only() {
    let spec = function("env").env("fprocess", "env").env("colour", "deep blue");
    let sandbox = Sandbox::with(spec.env("content_type", "text/x-env")).await;
    let call = sandbox.put("/function/env/a%20b?x=1%202").header("x-call-id", "mine");
    let reply = call.header("proxy", "elsewhere").body("abc").await.expect(200);
    assert_eq!(reply.header("content-type"), Some("text/x-env"));

    let seen = variables(&reply);
    for (name, value) in [
        ("colour", "deep blue"),
        ("Http_Method", "PUT"),
        ("Http_Path", "/a b"),
        ("Http_Query", "x=1%202"),
        ("Http_Content_Length", "3"),
        ("Http_X_Call_Id", "mine"),
    ] {
        assert_eq!(seen[name], value, "{name}");
    }
    assert!(seen.contains_key("SANDBOX_NAME") && seen.contains_key("PATH"));
    assert!(!seen.contains_key("OWN_SETTING") && !seen.contains_key("Http_Proxy"), "{seen:?}");
}

#[tokio::test]
async fn standard_error_joins_the_answer_or_the_log() {
    let noisy = script("noisy", "echo one; echo two >&2; echo three");
    let sandbox = Sandbox::with(noisy.clone()).await;
    assert_eq!(sandbox.call("noisy").await.text(), "one\ntwo\nthree\n");

    sandbox.deploy(noisy.env("combine_output", "false")).await.expect(202);
    assert_eq!(sandbox.call("noisy").await.text(), "one\nthree\n");
    sandbox.get("/system/logs?name=noisy").await.naming(&["stderr: two"]);
}

#[tokio::test]
async fn each_way_of_failing_says_why() {
    let sandbox = Sandbox::start().await;
    for (case, spec, words) in [
        ("failing script", script("broken", "echo sorry; exit 3"), "exit status 3\nsorry"),
        ("missing program", program("broken", "no-such-program"), "no-such-program"),
        ("endless output", program("broken", "yes"), "wrote more than"),
        ("no program", function("broken"), "has no fprocess"),
    ] {
        println!("case: {case}");
        sandbox.deploy(spec).await.expect(202);
        sandbox.call("broken").await.expect(500).naming(&[words]);
    }
    sandbox.request("OPTIONS", "/function/broken").await.expect(405);
    sandbox.call("broken").body(vec![0; (8 << 20) + 1]).await.expect(413);
}

#[tokio::test]
async fn an_unknown_function_gets_the_gateways_own_unmarked_404() {
    let sandbox = Sandbox::start().await;
    for (addressed, named) in [("nope", "nope.openfaas-fn"), ("nope.other", "nope.other")] {
        let reply = sandbox.call(addressed).await.expect(404);
        assert!(reply.text().starts_with(&format!("error finding function {named}: ")));
        assert_eq!((reply.header("x-start-time"), reply.header("x-served-by")), (None, None));
    }
    for path in ["/function/", "/system/nope", "/release/nope/"] {
        assert_eq!(sandbox.get(path).await.expect(404).text(), "404 page not found\n");
    }
}

#[tokio::test]
async fn max_inflight_refuses_until_a_call_ends() {
    let sandbox = Sandbox::start().await;
    sandbox.deploy(sandbox.scratch.sleeper("slow").env("max_inflight", "1")).await.expect(202);
    let holder = sandbox.call("slow").spawn();
    sandbox.scratch.sleepers().await;

    let reply = sandbox.call("slow").await.expect(429);
    assert_eq!(reply.text(), "Concurrent request limit exceeded. Max concurrent requests: 1\n");
    assert_eq!(reply.header("x-openfaas-internal"), Some("faas-middleware"));

    sandbox.deploy(program("slow", "true").env("max_inflight", "1")).await.expect(202);
    drop(holder);
    eventually_eq("room for a call", 200, async || sandbox.call("slow").await.status).await;
}

#[tokio::test]
async fn more_calls_than_process_slots_all_run() {
    let sandbox = Sandbox::with(program("echo", "cat")).await;
    let calls: Vec<_> =
        (0..150).map(|n| sandbox.call("echo").body(n.to_string()).spawn()).collect();
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(call.await.unwrap().expect(200).text(), n.to_string());
    }
    assert_eq!(sandbox.describe("echo").await.json()["invocationCount"], 150.0);
}
