//! Metrics, logs and traces.

use serde_json::Value;

use crate::federation::fixtures::*;
use crate::support::*;

const CALLS: &str = "gateway_function_invocation_total";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

async fn started(args: &[&str]) -> (Backend, Backend, Federator) {
    let (east, west) = planted(&[function("echo")]);
    let launch = Federator::with(&[&east, &west], EAST_THEN_WEST).args(args);
    let federator = launch.env("OTEL_BSP_SCHEDULE_DELAY", "50").start().await;
    (east, west, federator)
}

fn traced(federator: &Federator, trace: &str, flags: &str) -> Call {
    federator.call("echo").header("traceparent", &format!("00-{trace}-{PARENT}-{flags}"))
}

#[tokio::test]
async fn calls_are_counted_under_the_gateways_metric_names() {
    let (east, _west, federator) = started(&[]).await;
    for name in ["echo", "echo.openfaas-fn", "echo/sub"] {
        federator.call(name).await.expect(200);
    }
    east.answer("echo", |_| respond(500, &[], "oops"));
    federator.call("echo").await.expect(500);

    let echo = ("function_name", "echo.openfaas-fn");
    federator.await_metric(CALLS, &[echo, ("code", "200")], 3).await;
    federator.await_metric(CALLS, &[echo, ("code", "500")], 1).await;
    let metrics = federator.metrics().await;
    assert_eq!(metrics.count("gateway_functions_seconds_count", &[echo]), 4);
    assert_eq!(metrics.count("gateway_functions_seconds_bucket", &[echo, ("le", "+Inf")]), 4);
    let east = ("backend", "east");
    for (name, labels, expected) in [
        ("faas_federated_backend_calls_total", &[east, ("outcome", "ok")][..], 3),
        ("faas_federated_backend_calls_total", &[east, ("outcome", "error")], 1),
        ("faas_federated_backend_call_seconds_count", &[east], 4),
        ("faas_federated_backend_up", &[], 2),
        ("faas_federated_backend_listed", &[], 2),
        ("faas_federated_backend_functions", &[east], 1),
        ("faas_federated_functions", &[], 1),
        ("faas_federated_config_last_reload_successful", &[], 1),
    ] {
        assert_eq!(metrics.count(name, labels), expected, "{name} {labels:?}");
    }
    for name in [
        "backend_inflight",
        "backend_probe_seconds",
        "tombstones",
        "config_reloads_total",
        "config_errors_total",
        "connections",
        "tasks",
        "password_hashes_total",
    ] {
        assert!(metrics.get(&format!("faas_federated_{name}"), &[]).is_some(), "{name}");
    }
}

#[tokio::test]
async fn callers_cannot_add_series_and_a_removed_function_loses_its_own() {
    let (_east, _west, federator) = started(&[]).await;
    for n in 0..5 {
        federator.call(&format!("made-up-{n}")).await.expect(404);
        federator.call("echo").pinned(&format!("made-up-{n}")).await;
    }
    federator.call("echo").await.expect(200);
    let text = federator.admin.get("/metrics").await.text();
    assert!(!text.contains("made-up"), "{text}");
    assert!(federator.count("faas_federated_refused_calls_total", &[("code", "404")]).await >= 5);

    federator.remove("echo").await.expect(202);
    federator.await_metric(CALLS, &[], 0).await;
}

#[tokio::test]
async fn json_logs_are_one_object_a_line() {
    let (east, _west, federator) = started(&["--log-format", "json"]).await;
    federator.deploy(function("new").env("TOKEN", "hunter2")).await.expect(202);
    federator.await_log(&["audit", "admin", "new"]).await;
    federator.spoil("first: [\nsecond").await;
    east.kill();
    federator.await_log(&["WARN", "east"]).await;

    let logs = federator.logs();
    for line in logs.lines() {
        let entry: Value = serde_json::from_str(line).unwrap_or_default();
        assert!(entry["timestamp"].is_string() && entry["level"].is_string(), "{line}");
    }
    assert!(!logs.contains("hunter2"));
    assert_eq!(federator.process.stdout().lines().count(), 2, "logs go to stderr");
}

#[tokio::test]
async fn the_access_log_has_a_line_per_call_only_when_asked_for() {
    let (_east, _west, federator) = started(&["--access-log"]).await;
    let call = federator.call("echo?token=hunter2").header("authorization", "Bearer hunter2");
    call.header("x-call-id", "call-1").await.expect(200);
    federator.call("unknown").header("x-call-id", "call-2").await.expect(404);
    federator.await_log(&["call-1", "echo", "east", "200"]).await;
    federator.await_log(&["call-2", "404"]).await;
    assert!(!federator.logs().contains("hunter2"));

    let (_east, _west, mut quiet) = started(&[]).await;
    quiet.call("echo").header("x-call-id", "call-1").await.expect(200);
    quiet.terminate();
    quiet.process.exit_code().await;
    assert!(!quiet.logs().contains("call-1"));
}

#[tokio::test]
async fn without_a_collector_the_trace_headers_pass_unchanged() {
    let (east, _west, federator) = started(&[]).await;
    traced(&federator, TRACE, "01").header("tracestate", "vendor=1").await.expect(200);
    let seen = east.last_invocation();
    assert_eq!(seen.header("traceparent").unwrap(), format!("00-{TRACE}-{PARENT}-01"));
    assert_eq!(seen.header("tracestate"), Some("vendor=1"));
}

#[tokio::test]
async fn spans_join_the_callers_trace_and_reach_the_collector() {
    let collector = Backend::gateway("collector");
    collector.override_route("POST", "/v1/traces", 200, "");
    let (east, _west, federator) = started(&["--otlp-endpoint", &collector.url()]).await;
    let unsampled = "11".repeat(16);
    traced(&federator, &unsampled, "00").await.expect(200);
    traced(&federator, TRACE, "01").await.expect(200);

    let seen = east.last_invocation();
    let passed: Vec<_> = seen.header("traceparent").unwrap().split('-').collect();
    assert!(passed[1] == TRACE && passed[2] != PARENT, "{passed:?}");
    // Protobuf carries IDs as plain bytes.
    let exported = |id: &str| {
        let id = data_encoding::HEXLOWER.decode(id.as_bytes()).unwrap();
        let holds_id = |export: &Received| export.body.windows(id.len()).any(|bytes| bytes == id);
        collector.writes().iter().any(|export| export.is("POST", "/v1/traces") && holds_id(export))
    };
    eventually("the span", async || [TRACE, PARENT, passed[2]].into_iter().all(exported)).await;
    assert!(!exported(&unsampled));

    east.fail("echo", Failure::NoEndpoints);
    traced(&federator, TRACE, "01").await.expect(200);
    let has_text =
        |text: &str| collector.writes().iter().any(|export| export.text().contains(text));
    let of_attempts = ["attempt east", "unavailable", "attempt west"];
    eventually("a span for each attempt", async || of_attempts.into_iter().all(has_text)).await;

    collector.kill();
    traced(&federator, TRACE, "01").await.expect(200);
    federator.call("echo").header("traceparent", "nonsense").await.expect(200);
}

#[tokio::test]
async fn the_standard_variables_name_the_collector_and_its_refusal_is_logged_without_the_login() {
    let (east, collector) = (Backend::gateway("east"), Backend::gateway("collector"));
    east.plant(function("echo"));
    collector.override_route("POST", "/v1/traces", 401, "");
    let launch = || {
        Federator::with(&[&east], "")
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url().replace("://", "://otel:hush%21@"))
            .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=front-door")
            .env("OTEL_BSP_SCHEDULE_DELAY", "10")
    };
    let disabled = launch().env("OTEL_SDK_DISABLED", "true").start().await;
    disabled.call("echo").await.expect(200);
    assert_eq!(east.last_invocation().header("traceparent"), None);

    let federator = launch().start().await;
    federator.call("echo").await.expect(200);
    federator.await_log(&["the collector takes no spans", "401"]).await;
    let export = collector.writes().remove(0);
    assert_eq!(export.header("authorization"), Some(basic("otel", "hush!").as_str()));
    assert!(export.text().contains("front-door") && !federator.logs().contains("hush"));
}

#[tokio::test]
async fn lines_that_nobody_reads_are_dropped_and_counted() {
    let (east, west) = planted(&[function("echo")]);
    east.set(|quirks| quirks.forgetful = true);
    let launch = Federator::with(&[&east, &west], EAST_THEN_WEST).args(&["--access-log"]);
    let federator = launch.unheard().start().await;
    // More than the pipe and the queue hold together.
    assert_eq!(share_of("east", &federator, "echo", 9_000).await, 9_000);
    assert!(federator.count("faas_federated_dropped_log_lines_total", &[]).await > 0);
}
