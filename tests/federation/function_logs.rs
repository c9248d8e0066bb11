//! A function's logs, merged from its backends.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::federation::fixtures::*;
use crate::support::*;

fn text_of(line: &Value) -> String {
    line["text"].as_str().unwrap().trim_end().into()
}

async fn texts(federator: &Federator, query: &str) -> Vec<String> {
    let reply = federator.get(&format!("/system/logs?name=echo&{query}")).await.expect(200);
    reply.json_lines().iter().map(text_of).collect()
}

async fn next_text(stream: &mut Streaming) -> String {
    text_of(&serde_json::from_str(&stream.line().await.expect("a line")).unwrap())
}

#[tokio::test]
async fn logs_are_merged_by_time_and_tailed_as_one() {
    let (east, west, federator) = echo_on_both().await;
    let start = Timestamp::now() - SignedDuration::from_mins(1);
    let second = |n| start + SignedDuration::from_secs(n);
    for (n, backend) in (0..).zip([&west, &east, &east, &west, &east]) {
        backend.log_at("echo", second(n), &n.to_string());
    }
    assert_eq!(texts(&federator, "follow=false&tail=-1").await, ["0", "1", "2", "3", "4"]);
    assert_eq!(texts(&federator, "tail=2").await, ["3", "4"]);
    assert_eq!(texts(&federator, &format!("since={}", second(2))).await, ["2", "3", "4"]);
    assert_eq!(texts(&federator, "backend=west").await, ["0", "3"]);

    let reply = federator.get("/system/logs?name=echo").await;
    assert_eq!(reply.header("content-type"), Some("application/x-ndjson"));
    for line in reply.json_lines() {
        assert!(line["name"] == "echo" && line["namespace"] == DEFAULT_NAMESPACE, "{line}");
    }
}

#[tokio::test]
async fn following_needs_no_line_from_a_quiet_backend_and_ends_with_its_caller() {
    let (east, west, federator) = echo_on_both().await;
    west.log("echo", "before");
    let mut stream = federator.get("/system/logs?name=echo&follow=true&tail=-1").open().await;
    assert_eq!(next_text(&mut stream).await, "before");
    for backend in [&east, &west, &east] {
        backend.log("echo", backend.name());
        assert_eq!(next_text(&mut stream).await, backend.name());
    }
    drop(stream);
    eventually_eq("open log streams", 0, async || east.followers() + west.followers()).await;
}

#[tokio::test]
async fn a_lost_backend_does_not_end_the_others_logs() {
    let (east, west, federator) = echo_on_both().await;
    east.log("echo", "first");
    let mut stream = federator.get("/system/logs?name=echo&follow=1").open().await;
    assert_eq!(next_text(&mut stream).await, "first");
    east.kill();
    west.log("echo", "still here");
    while next_text(&mut stream).await != "still here" {}
    assert!(texts(&federator, "").await.contains(&"still here".into()));
}

#[tokio::test]
async fn bad_log_requests_say_what_is_wrong() {
    let (_east, _west, federator) = echo_on_both().await;
    federator.get("/system/logs?name=unknown").await.expect(404).naming(&["unknown"]);
    federator.get("/system/logs").await.expect(400).naming(&["name"]);
    for field in ["tail", "since"] {
        let reply = federator.get(&format!("/system/logs?name=echo&{field}=soon")).await;
        reply.expect(400).naming(&[field]);
    }
}

#[tokio::test]
async fn a_backend_without_logs_gives_501_only_when_it_is_the_one_holder() {
    let east = Backend::gateway("east");
    let lambda = Backend::start("lambda", Kind::Lambda);
    east.plant(function("echo"));
    east.log("echo", "hello");
    lambda.plant(function("echo"));
    lambda.plant(function("remote"));
    let federator = Federator::start(&[&east, &lambda], "").await;
    assert_eq!(texts(&federator, "").await, ["hello"]);
    federator.get("/system/logs?name=remote").await.expect(501).naming(&["lambda"]);
}

#[tokio::test]
async fn an_oversized_or_garbled_line_spoils_only_itself() {
    let (east, west, federator) = echo_on_both().await;
    east.log("echo", "before");
    east.log("echo", &"x".repeat(1 << 20));
    east.log("echo", "after");
    let line = r#"{"name":"echo","timestamp":"2020-01-01T00:00:00Z","text":"from west"}"#;
    west.override_route("GET", "/system/logs", 200, &format!("not json\n{line}\n{{\"cut\": "));

    let texts = texts(&federator, "").await;
    assert!(texts.iter().all(|text| text.len() <= 256 << 10));
    for expected in ["before", "after", "from west"] {
        assert!(texts.iter().any(|text| text == expected), "{expected} is missing");
    }
}
