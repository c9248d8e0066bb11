//! What SIGTERM does.

use rustix::process::Signal;

use crate::federation::fixtures::*;
use crate::support::*;

async fn started(args: &[&str]) -> (Backend, Federator) {
    let east = Backend::gateway("east");
    east.plant(function("echo"));
    let federator = Federator::with(&[&east], "").args(args).start().await;
    (east, federator)
}

async fn await_closed_door(federator: &Federator) {
    eventually("the listener to close", async || federator.connect().await.is_err()).await;
}

#[tokio::test]
async fn calls_in_flight_finish_and_idle_connections_do_not_delay_the_exit() {
    let (east, mut federator) =
        started(&["--shutdown-timeout", "10m", "--header-timeout", "10m"]).await;
    let mut idle = federator.connect().await.unwrap();
    idle.send(federator.call("echo")).await.unwrap().expect(200);
    let _never_used = federator.raw().await;
    east.hold_calls();
    let calls = [federator.call("echo").spawn(), federator.over_http2().call("echo").spawn()];
    east.await_running(2).await;

    federator.terminate();
    await_closed_door(&federator).await;
    federator.admin.get("/readyz").await.expect(503);
    east.release_calls();
    for call in calls {
        call.await.unwrap().expect(200);
    }
    assert_eq!(federator.process.exit_code().await, Some(0));
}

#[tokio::test]
async fn readiness_fails_first_while_calls_are_still_taken() {
    let (_east, mut federator) = started(&["--shutdown-delay", "10m"]).await;
    federator.terminate();
    eventually_eq("/readyz", 503, async || federator.admin.get("/readyz").await.status).await;
    federator.admin.get("/healthz").await.expect(200);
    federator.call("echo").await.expect(200);

    federator.process.signal(Signal::INT);
    federator.process.exit_code().await;
}

#[tokio::test]
async fn a_call_that_outlasts_the_deadline_is_cut_and_the_exit_is_0() {
    let (east, mut federator) = started(&["--shutdown-timeout", "300ms"]).await;
    let _feed = east.stream("echo", &[]);
    let stream = federator.call("echo").open().await;
    federator.terminate();
    assert_eq!(federator.process.exit_code().await, Some(0));
    assert!(stream.finish().await.is_err());
}

#[tokio::test]
async fn a_write_under_way_finishes_even_without_its_caller() {
    let (east, west, mut federator) = two_regions("default: [east, west]").await;
    let hold = west.hold_writes();
    let caller = federator.create(function("echo")).spawn();
    eventually("the write to reach west", async || !west.writes().is_empty()).await;
    drop(caller);
    federator.terminate();
    await_closed_door(&federator).await;
    drop(hold);
    assert_eq!(federator.process.exit_code().await, Some(0));
    assert_eq!(holders(&[&east, &west], "echo"), "east,west");
}
