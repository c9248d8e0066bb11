//! Agreement with other software: the commercial editions, the operator, clients and the RFCs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::support::*;

async fn with_echo(routing: &str, args: &[&str]) -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    let federator = Federator::with(&[&east, &west], routing).args(args).start().await;
    federator.deploy(function("echo")).await.expect(202);
    (east, west, federator)
}

#[tokio::test]
async fn a_callback_is_not_pinned_by_the_headers_of_the_answer_that_it_carries() {
    let (_east, _west, federator) = with_echo("", &["--mode", "provider"]).await;
    let copied = || federator.call("echo").pinned("west").header("x-federation-revision", "9.9");
    copied().await.expect_own(404);
    copied().header("x-function-status", "200").await.expect(200);
}

#[tokio::test]
async fn a_cancellation_is_not_taken_for_a_functions_name() {
    let (_east, _west, federator) = with_echo("", &[]).await;
    federator
        .delete("/async-function/0b0e6a3c-59f5-4a5b-9d3c-6f1d2f0c7a11")
        .await
        .expect_own(501)
        .naming(&["cancel"]);
}

#[tokio::test]
async fn in_provider_mode_what_may_have_run_is_not_marked_for_a_retry() {
    let (east, _west, federator) = with_echo("", &["--mode", "provider"]).await;
    east.fail("echo", Failure::Disconnect);
    assert_eq!(federator.call("echo").await.expect(502).header("x-openfaas-internal"), None);
    east.fail("echo", Failure::NoEndpoints);
    federator.call("echo").await.expect_own(503);
}

#[tokio::test]
async fn an_id_token_is_exchanged_and_a_revoked_token_replaced() {
    let east = Backend::with("east", Kind::Gateway).bearer_token().start();
    let issue = Arc::new(AtomicUsize::new(1));
    let current = issue.clone();
    east.change_password("access-1");
    east.intercept(move |request| {
        let grant =
            json!({"access_token": format!("access-{}", current.load(SeqCst)), "expires_in": 600});
        let status = if request.text().contains("subject_token=my-identity") { 200 } else { 400 };
        std::future::ready(
            request.is("POST", "/oauth/token").then(|| respond(status, &[], grant.to_string())),
        )
    });
    let routing = "backends: {east: {url: '$east.url', auth: {id_token_file: identity}}}";
    let federator =
        Federator::with(&[&east], routing).file("identity", "my-identity\n").start().await;
    federator.deploy(function("one")).await.expect(202);
    issue.store(2, SeqCst);
    east.change_password("access-2");
    federator.deploy(function("two")).await.expect(202);
    assert!(east.writes().iter().filter(|write| write.path == "/oauth/token").count() <= 3);

    federator.reload_after(|routing| routing.write("identity", "another-identity")).await;
    let line = federator.await_log(&["/oauth/token answered 400"]).await;
    assert!(!line.contains("identity") && !federator.logs().contains("access-"), "{line}");
}

#[tokio::test]
async fn a_forbidden_namespace_does_not_degrade_its_backend() {
    let east = Backend::gateway("east");
    east.add_namespace("theirs", &[]);
    east.intercept(|request| {
        let is_theirs = request.parameter("namespace").as_deref() == Some("theirs");
        std::future::ready(is_theirs.then(|| respond(403, &[], "Forbidden")))
    });
    let federator = Federator::start(&[&east], "").await;
    eventually_eq("east", "healthy", async || {
        federator.report("status").await["backends"][0]["health"].take()
    })
    .await;
    federator.deploy(function("echo")).await.expect(202);
    federator.deploy(function("echo").namespace("theirs")).await.expect(400).naming(&["theirs"]);
}

#[tokio::test]
async fn a_repair_does_not_let_the_operator_overwrite_a_function_that_listings_lack() {
    let (east, west) = east_and_west();
    west.set(|quirks| quirks.operator = true);
    let federator = Federator::start(&[&east, &west], "routes: [{backends: [east]}]").await;
    federator.deploy(function("echo")).await.expect(202);
    west.override_route("GET", "/system/functions", 200, "[]");
    west.plant(function("echo").image("theirs:1"));
    federator.edit("routes: [{backends: [east, west]}]").await;
    federator.await_log(&["background write failed", "another write came first"]).await;
    assert_eq!(west.image("echo").unwrap(), "theirs:1");
}

#[tokio::test]
async fn plain_listings_show_a_function_as_it_was_deployed() {
    let (_east, _west, federator) =
        with_echo("routes: [{revisions: true}]", &["--plain-listings"]).await;
    for shown in [federator.list().await.remove(0), federator.describe("echo").await.json()] {
        assert!(!shown.to_string().contains("com.openfaas.federation"), "{shown}");
    }
}

#[tokio::test]
async fn a_function_that_is_read_and_written_back_does_not_pass_its_name_label_on() {
    let (east, _west, federator) = with_echo("routes: [{revisions: true}]", &[]).await;
    let labels = federator.describe("echo").await.json()["labels"].take();
    assert_eq!(labels["faas_function"], "echo");
    federator.deploy(function("echo").tag("2").field("labels", labels)).await.expect(202);
    assert!(east.function("echo-2").unwrap().spec["labels"]["faas_function"].is_null());
}

#[tokio::test]
async fn usage_is_summed_and_the_plural_route_writes_a_namespace() {
    let (east, west, federator) = with_echo("default: [east, west]", &[]).await;
    for backend in [&east, &west] {
        backend.set(|quirks| quirks.manages_namespaces = true);
        backend.add_namespace("team", &[]);
        backend.intercept(|request| {
            let status = json!({"name": "echo", "usage": {"cpu": 1.5, "totalMemoryBytes": 100}});
            std::future::ready(
                request.parameter("usage").map(|_| respond(200, &[], status.to_string())),
            )
        });
    }
    let usage = federator.describe("echo?usage=1").await.expect(200).json()["usage"].take();
    assert_eq!(usage, json!({"cpu": 3.0, "totalMemoryBytes": 200.0}));
    federator
        .put("/system/namespaces/team")
        .json(json!({"name": "team", "labels": {"a": "b"}}))
        .await
        .expect(202);
    assert_eq!(west.namespace("team").unwrap()["labels"]["a"], "b");
}

#[tokio::test]
async fn an_answer_may_have_hundreds_of_headers() {
    let (east, _west, federator) = with_echo("", &[]).await;
    east.answer("echo", |_| respond(200, &[("set-cookie", "a=b"); 300], ""));
    let mut raw = federator.raw().await;
    raw.send("GET /function/echo HTTP/1.1\r\nHost: a\r\n\r\n").await;
    assert_eq!(raw.head().await.matches("set-cookie").count(), 300);
}

#[tokio::test]
async fn a_call_gets_via_and_needs_one_host() {
    let (east, _west, federator) = with_echo("", &[]).await;
    federator.call("echo").header("via", "1.1 edge").await.expect(200);
    assert_eq!(
        Vec::from_iter(east.last_invocation().headers.get_all("via")),
        ["1.1 edge", "1.1 faas-federated"]
    );
    for (rest, status) in
        [("1.1\r\n", 400), ("1.1\r\nHost: a\r\nHost: b\r\n", 400), ("1.0\r\n", 200)]
    {
        let mut raw = federator.raw().await;
        raw.send(format!("GET /function/echo HTTP/{rest}\r\n")).await;
        assert_eq!(raw.status().await, Some(status), "{rest}");
    }
}

#[tokio::test]
async fn probes_writes_and_calls_all_go_through_the_proxy() {
    let east = Backend::with("east", Kind::Gateway).no_login().start();
    let proxy = Relay::proxy_to(east.address()).await;
    let routing = format!(
        "backends: {{east: {{url: 'http://east.invalid:8080', proxy: '{}'}}}}",
        proxy.url()
    );
    let federator = Federator::start(&[], &routing).await;
    federator.await_up("east").await;
    federator.deploy(function("echo")).await.expect(202);
    federator.call("echo").await.expect(200);
    assert!(proxy.tunnels().iter().all(|line| line == "CONNECT east.invalid:8080 HTTP/1.1"));
}
