//! Each attempt has one outcome, which is blamed on the right party, and which every report reads.

use serde_json::Value;
use strum::VariantArray;

use crate::federation::fixtures::*;
use crate::support::*;

const EJECTED: &str = "faas_federated_ejected_copies";
const ATTEMPTS: &str = "faas_federated_backend_calls_total";
const JSON_ACCESS_LOG: [&str; 3] = ["--access-log", "--log-format", "json"];

/// Waits until the federator has given this many attempts on east their outcomes.
async fn await_attempts_on_east(federator: &Federator, attempts: u64) {
    federator.await_metric(ATTEMPTS, &[("backend", "east")], attempts).await;
}

/// Calls until east is ejected, and returns how many calls failed.
async fn failures_until_ejected(federator: &Federator, trouble: Trouble) -> u64 {
    let patience = if trouble.is_endless() { PATIENCE + PATIENCE / 2 } else { DEADLINE };
    let mut attempts = federator.count(ATTEMPTS, &[]).await;
    let mut failed = 0;
    while federator.count(EJECTED, &[]).await == 0 {
        failed += u64::from(served_within(patience, federator.call("echo")).await.is_none());
        attempts += 1;
        federator.await_metric(ATTEMPTS, &[], attempts).await;
        assert!(failed <= 10 && attempts < 100, "{trouble:?}: calls stay on east");
    }
    failed
}

async fn assert_left_for(trouble: Trouble, cause: &str, words: &str) {
    let (east, west, federator) = echo_on_both().await;
    assert_eq!(share_of("east", &federator, "echo", 30).await, 30);
    trouble.afflict(&east, "echo");
    let failed = failures_until_ejected(&federator, trouble).await;
    assert_eq!(west.runs(), 0, "{trouble:?}: a POST was repeated");
    assert_eq!(share_of("west", &federator, "echo", 50).await, 50, "{trouble:?}");

    assert_eq!(federator.count(EJECTED, &[("backend", "east"), ("cause", cause)]).await, 1);
    assert_eq!(federator.count(ATTEMPTS, &[("outcome", "error")]).await, failed, "{trouble:?}");
    let status = federator.report("status").await;
    assert!(status["ejected"][0]["detail"].to_string().contains(words), "{status}");
    assert_eq!([&status["calls"]["errors"], &status["backends"][0]["errors"]], [failed, failed]);
    let explained = federator.report("explain/echo").await["calls"].to_string();
    assert!(explained.contains(words), "{explained}");
}

#[tokio::test]
async fn a_copy_that_hangs_is_left_although_its_callers_give_up_first() {
    assert_left_for(Trouble::Hangs, "hung", "callers give up").await;
}

#[tokio::test]
async fn a_copy_whose_answers_break_off_or_stall_is_left() {
    assert_left_for(Trouble::BreaksOff, "cut_answer", "break off").await;
    assert_left_for(Trouble::Stalls, "cut_answer", "stall").await;
}

#[tokio::test]
async fn a_copy_whose_edge_answers_its_calls_is_left_whatever_the_status() {
    assert_left_for(Trouble::EdgeForbids, "not_openfaas", "403").await;
    assert_left_for(Trouble::EdgeRedirects, "not_openfaas", "308").await;
    assert_left_for(Trouble::EdgeLimits, "not_openfaas", "429").await;

    let (east, _west, federator) = echo_on_both().await;
    east.fail("echo", Failure::Edge(200));
    assert_eq!(share_of("east", &federator, "echo", 20).await, 5, "a maintenance page");
}

#[tokio::test]
async fn a_federator_that_has_never_seen_an_answer_leaves_a_hanging_copy_too() {
    let (east, _west, federator) = echo_on_both().await;
    Trouble::Hangs.afflict(&east, "echo");
    failures_until_ejected(&federator, Trouble::Hangs).await;
    assert_eq!(federator.count(EJECTED, &[("backend", "east"), ("cause", "hung")]).await, 1);
}

#[tokio::test]
async fn nothing_that_one_caller_does_to_its_calls_ejects_a_copy_or_counts_as_an_error() {
    let routing = "routes: [{backends: [east, west], eject_after: 2}]";
    let (east, _west, federator) = two_regions_with(&[function("echo")], routing).await;
    // After so slow an answer, leaving is early even on a busy machine.
    east.set(|quirks| quirks.latency = PATIENCE);
    federator.call("echo").await.expect(200);
    east.set(|quirks| quirks.latency = ms(0));

    let mut attempts = 1;
    for mischief in Mischief::VARIANTS {
        for _ in 0..4 {
            mischief.commit(&federator, &east, "echo").await;
            attempts += 1;
            await_attempts_on_east(&federator, attempts).await;
        }
        let status = federator.report("status").await;
        assert_eq!(status["ejected"], Value::Array(Vec::new()), "{mischief:?}");
        assert_eq!(status["backends"][0]["health"], "healthy", "{mischief:?}");
        assert_eq!(status["backends"][0]["errors"], 0, "{mischief:?}");
    }
    assert_eq!(share_of("east", &federator, "echo", 5).await, 5);
    assert_eq!(federator.post("/async-function/echo").await.expect(202).backend(), "east");
}

#[tokio::test]
async fn an_upload_that_stalls_past_the_deadline_is_the_callers_fault() {
    let routing = format!("{EAST_THEN_WEST}\ntimeouts: {{connect: 10s, list: 10s, invoke: 1s}}");
    let (_east, _west, federator) = two_regions_with(&[function("echo")], &routing).await;
    let mut uploads = Vec::new();
    for _ in 0..6 {
        let mut raw = federator.raw().await;
        raw.send("POST /function/echo HTTP/1.1\r\nHost: t\r\nContent-Length: 9\r\n\r\nhalf").await;
        uploads.push(raw);
    }
    for raw in &mut uploads {
        assert_eq!(raw.status().await, Some(408));
    }
    assert_eq!(federator.count(EJECTED, &[]).await, 0);
}

#[tokio::test]
async fn calls_that_hang_together_eject_no_copy_that_answers_others_meanwhile() {
    let (east, _west, federator) = echo_on_both().await;
    east.serve("echo", async |request| {
        if request.uri().path().ends_with("/poll") {
            std::future::pending::<()>().await;
        }
        respond(200, &[], "quick")
    });
    assert_eq!(share_of("east", &federator, "echo", 30).await, 30);
    let polls: Vec<_> = (0..8).map(|_| federator.call("echo/poll").spawn()).collect();
    east.await_running(8).await;
    // A ninth caller's patience measures the others' wait.
    assert_eq!(served_within(PATIENCE, federator.call("echo/poll")).await, None);
    federator.call("echo").await.expect(200);
    drop(polls);
    await_attempts_on_east(&federator, 40).await;
    assert_eq!(federator.count(EJECTED, &[]).await, 0);
}

#[tokio::test]
async fn a_function_that_is_always_slow_and_a_quiet_stream_stay_healthy() {
    let specs = [function("slow"), function("events")];
    let routing = "routes: [{backends: [east, west], eject_after: 1}]";
    let (east, _west, federator) = two_regions_with(&specs, routing).await;
    east.serve("slow", async |_| {
        tokio::time::sleep(PATIENCE * 3).await;
        respond(200, &[], "done")
    });
    federator.call("slow").await.expect(200);
    assert_eq!(served_within(PATIENCE, federator.call("slow")).await, None);

    assert_eq!(share_of("east", &federator, "events", 30).await, 30);
    let _quiet = east.stream("events", &[("content-type", "text/event-stream")]);
    assert_eq!(served_within(PATIENCE, federator.call("events")).await, None);
    await_attempts_on_east(&federator, 33).await;
    assert_eq!(federator.count(ATTEMPTS, &[("outcome", "error")]).await, 0);
    assert_eq!(federator.count(EJECTED, &[]).await, 0);
}

#[tokio::test]
async fn no_caller_lowers_the_idle_time_that_was_learnt() {
    const IDLE: &str = "faas_federated_backend_idle_seconds";
    let (east, _west, federator) = echo_on_both().await;
    let learnt = async || federator.metrics().await.get(IDLE, &[("backend", "east")]).unwrap();
    eventually("an idle time", async || learnt().await > 2.0).await;
    for mischief in [Mischief::BreaksUpload, Mischief::SendsOddPath] {
        federator.call("echo").await.expect(200);
        mischief.commit(&federator, &east, "echo").await;
        assert!(learnt().await > 2.0, "{mischief:?}");
    }
}

#[tokio::test]
async fn one_line_of_the_access_log_shows_every_attempt_and_the_error() {
    let (east, west) = planted(&[function("echo")]);
    let routing = "routes: [{backends: [east, west], private: true}]";
    let federator = Federator::with(&[&east, &west], routing).args(&JSON_ACCESS_LOG).start().await;
    let line_of = async |id: &str| {
        let login = basic("admin", &password("admin"));
        let call = federator.get("/function/echo").header("authorization", &login);
        let _ = call.header("x-call-id", id).try_send().await;
        serde_json::from_str::<Value>(&federator.await_log(&[id]).await).unwrap()
    };
    east.fail("echo", Failure::Disconnect);
    let line = line_of("call-1").await;
    let attempts: Vec<&str> = line["attempts"].as_str().unwrap().split(' ').collect();
    assert!(matches!(attempts[..], ["east", "broken", _, "west", "ok", _]), "{line}");
    assert_eq!([&line["backend"], &line["user"]], ["west", "admin"]);
    assert_eq!(line["error"], Value::Null);

    Trouble::BreaksOff.afflict(&west, "echo");
    let line = line_of("call-2").await;
    assert_eq!(line["status"], 200);
    assert!(line["error"].to_string().contains("west: its answers break off"), "{line}");

    federator.call("echo").header("x-call-id", "call-3").await.expect(401);
    assert!(federator.await_log(&["call-3"]).await.contains("is private"));
}

#[tokio::test]
async fn a_function_that_no_copy_can_serve_is_reported_with_each_cause() {
    let (east, west, federator) = echo_on_both().await;
    let unserved = async || federator.report("status").await["unserved"].take();
    Trouble::ServerError.afflict(&east, "echo");
    for _ in 0..5 {
        federator.call("echo").await.expect(500);
    }
    assert_eq!(unserved().await, Value::Array(Vec::new()), "west can serve");

    west.kill();
    federator.await_down("west").await;
    let detail = unserved().await[0]["detail"].to_string();
    for words in ["On east, the function answers 5xx", "On west, the backend is down"] {
        assert!(detail.contains(words), "{detail}");
    }
    let labels = [("function_name", "echo.openfaas-fn"), ("cause", "5xx")];
    assert_eq!(federator.count("faas_federated_unserved", &labels).await, 1);
    assert_eq!(federator.report("explain/echo").await["troubles"][0].to_string(), detail);

    east.mend("echo");
    federator.call("echo").await.expect(200);
    assert_eq!(unserved().await, Value::Array(Vec::new()));
}

#[tokio::test]
async fn a_function_whose_containers_have_all_stopped_is_reported() {
    let edge = Backend::start("edge", Kind::FaasdGateway);
    let cluster = Backend::gateway("cluster");
    for (backend, name) in [(&edge, "dead"), (&cluster, "asleep")] {
        backend.plant(function(name));
        backend.set_cold(name);
    }
    let federator = Federator::start(&[&edge, &cluster], "").await;
    let unserved = federator.report("status").await["unserved"].take();
    let [dead] = &unserved.as_array().unwrap()[..] else { panic!("{unserved}") };
    assert_eq!(dead["function"], "dead");
    assert!(dead["detail"].to_string().contains("not running"), "{dead}");
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_sends_its_whole_body_before_it_reads() {
    const BYTES: usize = 24 << 20;
    let specs = [function("echo"), function("secret").federation("private", "true")];
    let (east, west) = planted(&specs);
    for is_encrypted in [false, true] {
        let launch = Federator::with(&[&east, &west], EAST_THEN_WEST);
        let federator = if is_encrypted { launch.tls() } else { launch }.start().await;
        let admin = format!("Authorization: {}\r\n", basic("admin", &password("admin")));
        for (path, login, status) in [
            ("/function/secret", "", 401),
            ("/function/unknown", "", 404),
            ("/system/functions", "", 401),
            ("/system/functions", &admin, 413),
        ] {
            let mut raw = federator.raw().await;
            let head = format!("POST {path} HTTP/1.1\r\nHost: t\r\nContent-Length: {BYTES}\r\n");
            assert!(raw.send(format!("{head}{login}\r\n")).await);
            assert!(raw.send(vec![b' '; BYTES]).await, "{path}: a broken pipe");
            assert_eq!(raw.status().await, Some(status), "{path}");
        }
        federator.over_http2().call("secret").body(vec![0; BYTES]).await.expect_own(401);
    }
}

#[tokio::test]
async fn a_refused_upload_is_read_only_up_to_a_bound() {
    let (_east, _west, federator) = echo_on_both().await;
    let mut raw = federator.raw().await;
    raw.send("POST /function/no HTTP/1.1\r\nHost: t\r\nContent-Length: 9999999999\r\n\r\n").await;
    let mebibyte = vec![0; 1 << 20];
    let mut sent = 0;
    while raw.send(&mebibyte).await {
        sent += 1;
        assert!(sent < 128, "the federator reads for ever");
    }
}

/// A balancer would otherwise send another caller's request down a connection that is closing.
#[tokio::test]
async fn a_refusal_either_keeps_its_connection_or_says_that_it_closes() {
    let (_east, _west, federator) = echo_on_both().await;
    for (path, status) in [("/function/unknown", 404), ("/system/functions", 401)] {
        let head = format!("POST {path} HTTP/1.1\r\nHost: t\r\nContent-Length: 5\r\n\r\n");
        // Repeated, since the first call to an unknown name waits for a look-up.
        for _ in 0..3 {
            let mut unfinished = federator.raw().await;
            unfinished.send(&head).await;
            let answer = unfinished.head().await;
            assert!(answer.contains(&format!(" {status} ")), "{answer}");
            assert!(answer.contains("connection: close"), "{answer}");
        }

        let mut whole = federator.raw().await;
        whole.send(format!("{head}hello")).await;
        assert!(!whole.head().await.contains("connection: close"));
        whole.send("GET /healthz HTTP/1.1\r\nHost: t\r\nConnection: close\r\n\r\n").await;
        assert!(whole.rest().await.ends_with("OK\n"));
    }
}
