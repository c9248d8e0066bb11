//! Calls spill over when a backend is full, and are refused when all are.

use crate::federation::fixtures::*;
use crate::support::*;

const INFLIGHT: &str = "faas_federated_backend_inflight";

fn limited(east: usize, west: usize) -> String {
    let east = format!("east: {{$east, max_inflight: {east}}}");
    format!("backends: {{{east}, west: {{$west, max_inflight: {west}}}}}\n{EAST_THEN_WEST}")
}

#[tokio::test]
async fn max_inflight_is_exact_across_workers() {
    let (east, west) = planted(&[function("echo")]);
    let launch = Federator::with(&[&east, &west], &limited(5, 3)).args(&["--workers", "4"]);
    let federator = launch.start().await;
    east.hold_calls();
    west.hold_calls();
    let calls: Vec<_> = (0..40).map(|_| federator.call("echo").spawn()).collect();
    let refused = async || calls.iter().filter(|call| call.is_finished()).count();
    eventually_eq("the calls refused while the rest are held", 32, refused).await;
    east.await_running(5).await;
    west.await_running(3).await;
    assert_eq!(federator.count(INFLIGHT, &[("backend", "east")]).await, 5);
    assert_eq!(federator.count("faas_federated_backend_max_inflight", &[]).await, 8);

    east.release_calls();
    west.release_calls();
    for call in calls {
        let reply = call.await.unwrap();
        if reply.status != 200 {
            assert!(reply.expect_own(429).header("retry-after").unwrap().parse::<u32>().is_ok());
        }
    }
    assert_eq!((east.runs(), west.runs()), (5, 3));
    federator.await_metric(INFLIGHT, &[], 0).await;
}

#[tokio::test]
async fn max_inflight_holds_under_churn_and_reloads() {
    let (east, west, federator) = two_regions_with(&[function("echo")], &limited(3, 100)).await;
    east.serve("echo", async |_| {
        tokio::time::sleep(ms(10)).await;
        respond(200, &[], "")
    });
    let load = Load::start(&federator, "/function/echo", 16);
    load.await_calls(200).await;
    federator.edit(&(limited(3, 99))).await;
    load.await_calls(200).await;
    load.expect_no_failure().await;
    assert_eq!(east.most_running(), 3);
    assert!(west.runs() > 0);
}

#[tokio::test]
async fn a_slot_is_released_however_its_call_ends() {
    let names = ["echo", "stream", "broken", "refused", "dropped"];
    let (east, _west, federator) = two_regions_with(&names.map(function), &limited(1, 9)).await;
    let released = async || {
        federator.await_metric(INFLIGHT, &[], 0).await;
        assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
        federator.await_metric(INFLIGHT, &[], 0).await;
    };

    east.hold_calls();
    let hanging_up = federator.call("echo").spawn();
    east.await_running(1).await;
    drop(hanging_up);
    east.await_running(0).await;
    east.release_calls();
    released().await;

    let feed = east.stream("stream", &[]);
    let reader = federator.call("stream").open().await;
    let spilled = federator.call("echo").await.expect(200);
    assert_eq!(spilled.backend(), "west", "an answer under way holds its slot");
    drop(reader);
    in_time("the stream to be cancelled", feed.reader_gone()).await;
    released().await;

    let feed = east.stream("broken", &[]);
    let reader = federator.call("broken").open().await;
    feed.break_off().await;
    assert!(reader.finish().await.is_err());
    released().await;

    east.fail("refused", Failure::NoEndpoints);
    federator.call("refused").await.expect(200);
    released().await;
    east.fail("dropped", Failure::Disconnect);
    federator.call("dropped").await.expect_own(502);
    released().await;
}

#[tokio::test]
async fn a_raised_limit_counts_the_calls_already_in_flight() {
    let (east, _west, federator) = two_regions_with(&[function("echo")], &limited(1, 9)).await;
    east.hold_calls();
    let _first = federator.call("echo").spawn();
    east.await_running(1).await;
    federator.edit(&limited(2, 9)).await;
    let _second = federator.call("echo").spawn();
    east.await_running(2).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
}

#[tokio::test]
async fn when_every_watchdog_is_full_the_answer_is_429_with_retry_after() {
    let (east, west, federator) = echo_on_both().await;
    east.fail("echo", Failure::WatchdogFull);
    west.fail("echo", Failure::WatchdogFull);
    for _ in 0..10 {
        assert!(federator.call("echo").await.expect_own(429).header("retry-after").is_some());
    }
    east.mend("echo");
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east", "full is not broken");
}

#[tokio::test]
async fn connections_spread_evenly_over_the_workers() {
    let (_east, _west, federator) = echo_on_both().await;
    let mut held = Vec::new();
    for _ in 0..20 {
        held.push(federator.raw().await);
    }
    for worker in ["0", "1"] {
        federator.await_metric("faas_federated_connections", &[("worker", worker)], 10).await;
    }
}
