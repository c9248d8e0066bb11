//! Calls leave a copy that keeps failing, on a backend that is otherwise well.

use http::Response;

use crate::federation::fixtures::*;
use crate::support::*;

const EJECTED: &str = "faas_federated_ejected_copies";
const STREAM: &str = "text/event-stream";
const FULL: &str = "Concurrent request limit exceeded. Max concurrent requests: 1\n";

fn database_down(_: &Received) -> Response<Body> {
    respond(500, &[], "the database is down")
}

/// Which of so many POSTs, one after the other, east answered.
async fn calls_on_east(federator: &Federator, calls: usize, accept: &str) -> Vec<usize> {
    let mut connection = federator.connect().await.unwrap();
    let mut on_east = Vec::new();
    for number in 0..calls {
        let call = federator.call("echo").header("accept", accept);
        let reply = connection.send(call).await.unwrap();
        if reply.header("x-federation-backend") != Some("west") {
            on_east.push(number);
        }
    }
    on_east
}

/// It costs five calls, then few, and every report names the cause.
async fn assert_left(federator: &Federator, accept: &str, cause: &str, words: &str) {
    let on_east = calls_on_east(federator, 305, accept).await;
    assert_eq!(on_east[..5], [0, 1, 2, 3, 4], "{cause}");
    assert!(on_east.len() <= 5 + 3 && on_east.get(5).is_none_or(|next| *next > 100), "{on_east:?}");

    assert_eq!(federator.count(EJECTED, &[("backend", "east"), ("cause", cause)]).await, 1);
    let status = federator.report("status").await;
    assert_eq!(status["backends"][0]["health"], "healthy");
    assert_eq!(status["ejected"][0]["backend"], "east");
    assert!(status["ejected"][0]["detail"].to_string().contains(words), "{status}");
    let explained = federator.report("explain/echo").await.to_string();
    assert!(explained.contains("ejected") && explained.contains(words), "{explained}");
}

#[tokio::test]
async fn a_copy_that_answers_500_is_left_and_taken_back_once_it_is_mended() {
    let (east, west, federator) = echo_on_both().await;
    east.answer("echo", database_down);
    assert_left(&federator, "*/*", "5xx", "answers 5xx").await;
    assert_eq!(east.runs() + west.runs(), 305, "a call that ran was repeated");

    east.mend("echo");
    eventually("east to be back", async || share_of("east", &federator, "echo", 50).await == 50)
        .await;
    assert_eq!(federator.count(EJECTED, &[]).await, 0);
}

#[tokio::test]
async fn a_copy_that_hangs_is_left() {
    let routing = format!("{EAST_THEN_WEST}\ntimeouts: {{connect: 10s, list: 10s, invoke: 1s}}");
    let (east, _west, federator) = two_regions_with(&[function("echo")], &routing).await;
    east.hold_calls();
    assert_left(&federator, "*/*", "timeout", "timeouts.invoke").await;
}

#[tokio::test]
async fn a_copy_behind_an_ingress_that_has_lost_its_route_is_left() {
    let (east, west, federator) = echo_on_both().await;
    east.fail("echo", Failure::Ingress);
    assert_left(&federator, "*/*", "not_openfaas", "404 Not Found does not come from OpenFaaS")
        .await;
    assert_eq!(east.invocations().len() + west.runs(), 305, "a POST was repeated");
}

#[tokio::test]
async fn an_idempotent_call_that_an_ingress_answers_is_repeated() {
    let specs = [function("echo").federation("idempotent", "true")];
    let (east, _west, federator) = two_regions_with(&specs, EAST_THEN_WEST).await;
    east.fail("echo", Failure::Ingress);
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
}

#[tokio::test]
async fn the_empty_stream_of_a_dead_pod_is_a_failure() {
    let (east, _west, federator) = echo_on_both().await;
    east.fail("echo", Failure::DeadStream);
    assert_left(&federator, STREAM, "empty_stream", "see its pods").await;
}

#[tokio::test]
async fn a_functions_own_404_is_no_failure() {
    let (east, _west, federator) = echo_on_both().await;
    east.answer("echo", |_| respond(404, &[("content-type", "text/html")], "no such order"));
    assert_eq!(calls_on_east(&federator, 20, "*/*").await.len(), 20);
}

#[tokio::test]
async fn a_function_that_fails_everywhere_is_still_called_and_its_answer_passed_on() {
    let (east, west, federator) = echo_on_both().await;
    [&east, &west].iter().for_each(|backend| backend.answer("echo", database_down));
    for _ in 0..40 {
        let reply = federator.call("echo").await.expect(500);
        assert_eq!(reply.text(), "the database is down");
    }
    assert_eq!(east.runs() + west.runs(), 40);
}

#[tokio::test]
async fn eject_after_sets_the_count_and_0_is_never() {
    for (setting, expected) in [(2, 2), (0, 40)] {
        let routing = format!("routes: [{{backends: [east, west], eject_after: {setting}}}]");
        let (east, _west, federator) = two_regions_with(&[function("echo")], &routing).await;
        east.answer("echo", database_down);
        assert_eq!(calls_on_east(&federator, 40, "*/*").await.len(), expected);
    }
}

#[tokio::test]
async fn setting_eject_after_to_0_takes_an_ejected_copy_back() {
    let (east, _west, federator) = echo_on_both().await;
    east.answer("echo", database_down);
    assert_eq!(calls_on_east(&federator, 10, "*/*").await.len(), 5);
    federator.edit("routes: [{backends: [east, west], eject_after: 0}]").await;
    assert_eq!(federator.count(EJECTED, &[]).await, 0);
    assert_eq!(calls_on_east(&federator, 10, "*/*").await.len(), 10);
}

#[tokio::test]
async fn a_refusal_that_a_streaming_function_relays_runs_once() {
    let (east, west, federator) = echo_on_both().await;
    // A watchdog adds nothing of its own to a streamed answer.
    east.serve("echo", async |_| respond(429, &[], FULL));
    federator.call("echo").header("accept", STREAM).await.expect(429);
    assert_eq!((east.runs(), west.runs()), (1, 0));
}

#[tokio::test]
async fn one_function_cannot_spend_anothers_repeats() {
    let specs = [function("echo"), function("broken")];
    let (east, west, federator) = two_regions_with(&specs, EAST_THEN_WEST).await;
    [&east, &west].iter().for_each(|backend| backend.fail("broken", Failure::Disconnect));
    let mut connection = federator.connect().await.unwrap();
    for _ in 0..300 {
        connection.send(federator.get("/function/broken")).await.unwrap().expect(502);
    }
    east.fail("echo", Failure::Disconnect);
    for _ in 0..3 {
        let reply = connection.send(federator.get("/function/echo")).await.unwrap();
        assert_eq!(reply.expect(200).backend(), "west");
    }
}
