//! A call moves to the next copy only when that cannot run it twice.

use crate::federation::fixtures::*;
use crate::support::*;

const FAILOVERS: &str = "faas_federated_failovers_total";

/// One function for each failure, so that no case finds a copy that an earlier one ejected.
async fn failing_on_east(
    kind: Kind,
    failures: &[Failure],
    dress: fn(Spec) -> Spec,
) -> (Vec<(String, Failure)>, Backend, Backend, Federator) {
    let (east, west) = (Backend::start("east", kind), Backend::gateway("west"));
    let possible =
        failures.iter().filter(|failure| kind.is_gateway() || !failure.is_gateways_own());
    let cases: Vec<_> = possible.map(|each| (format!("{each:?}").to_lowercase(), *each)).collect();
    for (name, failure) in &cases {
        east.plant(dress(function(name)));
        west.plant(dress(function(name)));
        east.fail(name, *failure);
    }
    let federator = Federator::start(&[&east, &west], EAST_THEN_WEST).await;
    (cases, east, west, federator)
}

#[tokio::test]
async fn a_call_that_did_not_run_goes_to_the_next_copy_with_its_body() {
    for kind in [Kind::Gateway, Kind::OldGateway, Kind::Netes, Kind::OldNetes] {
        let (cases, east, west, federator) =
            failing_on_east(kind, &Failure::DID_NOT_RUN, |spec| spec).await;
        for (name, _) in &cases {
            let call = federator.call(&format!("{name}/pay?sum=1")).body(name.clone());
            let reply = call.header("x-order", "7").await.expect(200);
            assert_eq!(reply.backend(), "west", "{kind:?} {name}");
            let (first, second) = (east.last_invocation(), west.last_invocation());
            assert_eq!((&first.name, &second.text()), (name, name));
            assert_eq!((second.suffix.as_str(), second.header("x-order")), ("/pay", Some("7")));
            assert_eq!(first.header("x-call-id"), second.header("x-call-id"));
        }
        assert_eq!((east.runs(), west.runs()), (0, cases.len()));
        let full = federator.count(FAILOVERS, &[("backend", "east"), ("reason", "full")]).await;
        let unavailable = federator.count(FAILOVERS, &[("reason", "unavailable")]).await;
        assert_eq!((full, unavailable), (1, cases.len() as u64 - 1));
    }
}

#[tokio::test]
async fn a_post_that_may_have_run_is_not_repeated() {
    for kind in [Kind::Gateway, Kind::OldGateway] {
        let (cases, east, west, federator) =
            failing_on_east(kind, &Failure::MAY_HAVE_RUN, |spec| spec).await;
        for (name, failure) in &cases {
            let reply = federator.call(name).body("pay").await;
            // The caller gets the platform's answer, where there is one.
            let relayed_status = match failure {
                Failure::Disconnect => {
                    reply.expect_own(502).naming(&["east"]);
                    continue;
                }
                Failure::Killed => 408,
                Failure::CannotReach => 500,
                Failure::BadGateway => 502,
                Failure::WatchdogTimeout => 504,
                other => panic!("{other:?} needs a status here"),
            };
            assert_eq!(reply.expect(relayed_status).backend(), "east", "{kind:?} {name}");
        }
        assert_eq!((east.runs(), west.runs()), (cases.len(), 0));
    }
}

#[tokio::test]
async fn an_idempotent_function_is_repeated_after_it_may_have_run() {
    let idempotent = |spec: Spec| spec.federation("idempotent", "true");
    let (cases, east, west, federator) =
        failing_on_east(Kind::Gateway, &Failure::MAY_HAVE_RUN, idempotent).await;
    for (name, _) in &cases {
        assert_eq!(federator.call(name).body("again").await.expect(200).backend(), "west");
        assert_eq!(west.last_invocation().text(), "again");
    }
    assert_eq!(east.runs(), cases.len());
}

#[tokio::test]
async fn a_safe_method_is_repeated_only_when_the_connection_broke_before_any_answer() {
    let table = [
        ("GET", Failure::Disconnect, true),
        ("HEAD", Failure::Disconnect, true),
        ("OPTIONS", Failure::Disconnect, true),
        ("PUT", Failure::Disconnect, false),
        ("DELETE", Failure::Disconnect, false),
        ("GET", Failure::CannotReach, false),
        ("GET", Failure::BadGateway, false),
    ];
    for (method, failure, repeated) in table {
        let (east, west, federator) = echo_on_both().await;
        east.fail("echo", failure);
        let reply = federator.request(method, "/function/echo").await;
        assert_eq!(reply.status == 200, repeated, "{failure:?} {reply:?}");
        assert_eq!((east.runs(), west.runs()), (1, usize::from(repeated)), "{method} {failure:?}");
    }
}

#[tokio::test]
async fn a_function_that_says_it_is_not_idempotent_is_not_repeated_even_for_a_get() {
    let careful = |spec: Spec| spec.federation("idempotent", "false");
    let (cases, _east, west, federator) =
        failing_on_east(Kind::Gateway, &[Failure::Disconnect], careful).await;
    federator.get(&format!("/function/{}", cases[0].0)).await.expect_own(502);
    assert_eq!(west.runs(), 0);
}

#[tokio::test]
async fn the_functions_own_errors_are_relayed_and_never_taken_for_the_platforms() {
    let spec = function("echo").federation("idempotent", "true");
    // Three of the platform's errors would still eject it.
    let routing = "routes: [{backends: [east, west], eject_after: 100}]";
    let (east, west, federator) = two_regions_with(&[spec], routing).await;
    let marker = [("x-openfaas-internal", "proxy")];
    for (case, status, headers, text) in [
        ("the function's 404", 404, &[][..], "404 page not found\n"),
        (
            "a nested call's 404",
            404,
            &[],
            "error finding function echo.openfaas-fn: relayed from a nested call",
        ),
        (
            "the watchdog's limit",
            429,
            &[],
            "Concurrent request limit exceeded. Max concurrent requests: 1\n",
        ),
        ("a crash", 500, &[], "exit status 1"),
        ("an empty 502", 502, &[], ""),
        ("marked as the platform's", 503, &marker, "No endpoints available for: echo.\n"),
    ] {
        println!("case: {case}");
        let headers = headers.to_vec();
        east.answer("echo", move |_| respond(status, &headers, text));
        for _ in 0..5 {
            let reply = federator.call("echo").await.expect(status);
            assert_eq!((reply.backend().as_str(), reply.text().as_str()), ("east", text));
        }
    }
    assert_eq!(west.invocations().len(), 0);
}

#[tokio::test]
async fn an_error_that_was_inspected_still_arrives_whole() {
    let (east, _west, federator) = echo_on_both().await;
    east.serve("echo", async |_| respond(500, &[], body::patterned(100_000)));
    assert!(federator.call("echo").await.expect(500).body == body::patterned(100_000));
}

#[tokio::test]
async fn the_deadline_is_a_504_and_is_never_repeated() {
    let spec = function("echo").federation("idempotent", "true");
    let routing = format!("{EAST_THEN_WEST}\ntimeouts: {{invoke: 500ms, list: 10s}}");
    let (east, west, federator) = two_regions_with(&[spec], &routing).await;
    east.hold_calls();
    federator.call("echo").await.expect_own(504);
    east.await_running(0).await;
    assert_eq!(west.invocations().len(), 0);
}

#[tokio::test]
async fn a_refused_connection_fails_over_even_with_a_body_too_large_to_keep() {
    let routing = format!("{EAST_THEN_WEST}\nsync: {{interval: 10m, settle: 1h}}");
    let (east, west, federator) = two_regions_with(&[function("echo")], &routing).await;
    east.kill();
    let upload = body::patterned(3 << 20);
    assert_eq!(federator.call("echo").body(upload.clone()).await.expect(200).backend(), "west");
    assert!(west.last_invocation().body == upload);
}

#[tokio::test]
async fn a_body_is_replayed_up_to_1_mib_and_never_in_part() {
    let specs = [function("fits"), function("overflows")];
    let (east, west, federator) = two_regions_with(&specs, EAST_THEN_WEST).await;
    east.fail("fits", Failure::NoEndpoints);
    east.fail("overflows", Failure::NoEndpoints);
    let fitting = body::patterned(1 << 20);
    assert_eq!(federator.call("fits").body(fitting.clone()).await.expect(200).backend(), "west");
    assert!(west.last_invocation().body == fitting);

    federator.call("overflows").body(body::patterned(2 << 20)).await.expect(503);
    assert_eq!(west.invocations().len(), 1);
}

#[tokio::test]
async fn a_body_is_replayed_while_it_is_still_arriving() {
    let (east, west, federator) = echo_on_both().await;
    east.set(|quirks| quirks.refuses_early = true);
    east.fail("echo", Failure::NoEndpoints);
    let (feed, upload) = body::streamed();
    let call = federator.call("echo").header("trailer", "x-sum").streaming(upload).spawn();
    feed.send("first half, ").await;
    eventually("west to be called", async || west.connections().opened_for_calls == 1).await;
    feed.send("second half").await;
    feed.finish_with_trailer("x-sum", "42").await;

    assert_eq!(call.await.unwrap().expect(200).backend(), "west");
    let replayed = west.last_invocation();
    assert_eq!(replayed.text(), "first half, second half");
    assert_eq!(replayed.trailers["x-sum"], "42");
}

#[tokio::test]
async fn a_failing_copy_is_ejected_alone_and_returns() {
    let specs = [function("sick"), function("well")];
    let (east, _west, federator) = two_regions_with(&specs, EAST_THEN_WEST).await;
    east.fail("sick", Failure::NoEndpoints);
    assert_eq!(share_of("west", &federator, "sick", 100).await, 100);
    assert!(east.invocations().len() < 50, "east was tried {} times", east.invocations().len());
    assert_eq!(share_of("east", &federator, "well", 10).await, 10);
    east.mend("sick");
    federator.await_served_by("sick", "east").await;
}

#[tokio::test]
async fn the_last_copy_is_always_tried() {
    let (east, west, federator) = echo_on_both().await;
    west.kill();
    east.override_route("GET", "/healthz", 502, "");
    federator.await_down("west").await;
    federator.await_metric("faas_federated_backend_up", &[("backend", "east")], 0).await;
    assert_eq!(share_of("east", &federator, "echo", 5).await, 5);
}

#[tokio::test]
async fn with_no_copy_reachable_the_answer_is_503() {
    let (east, west, federator) = echo_on_both().await;
    east.fail("echo", Failure::Lookup);
    west.fail("echo", Failure::NoEndpoints);
    federator.call("echo").await.expect_own(503).naming(&["echo"]);
    east.kill();
    west.kill();
    federator.await_down("east").await;
    federator.await_down("west").await;
    federator.call("echo").await.expect_own(503).naming(&["echo"]);
    assert_eq!(federator.count("faas_federated_refused_calls_total", &[("code", "503")]).await, 2);
}

#[tokio::test]
async fn repeats_of_calls_that_may_have_run_have_a_budget() {
    let idempotent = function("echo").federation("idempotent", "true");
    let (east, west) = planted(&[idempotent]);
    let launch = Federator::with(&[&east, &west], EAST_THEN_WEST);
    let federator = launch.env("FAAS_FEDERATED_WORKERS", "1").start().await;
    let mut connection = federator.connect().await.unwrap();
    east.fail("echo", Failure::CannotReach);
    west.fail("echo", Failure::CannotReach);
    for _ in 0..450 {
        connection.send(federator.call("echo")).await.unwrap().expect(500);
    }
    // Fifty to begin with, and one for every five calls.
    let repeats = east.runs() + west.runs() - 450;
    assert!((139..=140).contains(&repeats), "450 failing calls had {repeats} repeats");
}
