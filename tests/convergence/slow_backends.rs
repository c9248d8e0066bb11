//! A backend that is slow, or that a write does not need, fails no write and misleads no start.

use std::future::pending;

use crate::convergence::fixtures::*;

const DEFAULT_TIMES: &str = "sync: {}\ntimeouts: {}";
const REVISIONS: &str = "routes: [{backends: [east, west], revisions: true}]";

#[tokio::test]
async fn no_deploy_fails_beside_listings_that_began_before_it() {
    for (case, longest, count, at_once) in
        [("many deploys at once", 100, 48, 8), ("very slow backends", 700, 4, 1)]
    {
        println!("case: {case}");
        let (east, west) = east_and_west();
        for backend in [&east, &west] {
            backend.set(|quirks| quirks.control_delay = ms(longest));
        }
        let federator =
            Federator::start(&[&east, &west], &format!("{BOTH}\n{DEFAULT_TIMES}")).await;
        let failures = federator.deploy_many(count, at_once).await;
        assert!(failures.is_empty(), "{failures:?}");
        assert_eq!([east.function_names().len(), west.function_names().len()], [count; 2]);
    }
}

#[tokio::test]
async fn no_deploy_fails_while_listings_lag_behind_reads_by_name() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], DEFAULT_TIMES).await;
    east.override_route("GET", "/system/functions", 200, "[]");
    let failures = federator.deploy_many(8, 4).await;
    assert!(failures.is_empty(), "{failures:?}");
}

#[tokio::test]
async fn a_deploy_finds_that_a_slow_backend_is_back() {
    let east = Backend::gateway("east");
    east.set(|quirks| quirks.control_delay = ms(400));
    let federator = Federator::start(&[&east], "sync: {interval: 1h}").await;
    east.override_route("GET", "/system/functions", 500, "");
    federator.deploy(echo("1")).await.expect(502);
    east.stop_intercepting();
    federator.deploy(echo("1")).await.expect(202);
}

/// Waiting for west would take five minutes.
#[tokio::test]
async fn a_write_does_not_wait_for_a_backend_that_hangs_and_has_no_part_in_it() {
    for is_removal in [true, false] {
        let (east, west) = east_and_west();
        let routing = format!("{ONLY_EAST}\ntimeouts: {{control: 10m}}\nsync: {{interval: 1h}}");
        let federator = Federator::start(&[&east, &west], &routing).await;
        federator.deploy(echo("1")).await.expect(202);
        west.intercept(async |request| match request.path.starts_with("/system/") {
            true => pending().await,
            false => None,
        });
        if is_removal {
            federator.remove("echo").await.expect(202);
            assert!(!east.has("echo"));
        } else {
            federator.deploy(echo("2")).await.expect(202);
            await_echo(&east, "2").await;
        }
    }
}

async fn rolled_back() -> (Backend, Backend, Federator) {
    let (east, west, mut federator) = with_echo(REVISIONS).await;
    federator.deploy(echo("2")).await.expect(202);
    federator.post("/system/federation/rollback/echo").await.expect(200);
    federator.kill();
    (east, west, federator)
}

#[tokio::test]
async fn a_federator_is_not_ready_until_it_has_read_the_marks() {
    let (east, west, _stopped) = rolled_back().await;
    let hold_marks =
        |backend: &Backend| backend.hold(|request| request.is("GET", "/system/secrets"));
    let held = [&east, &west].map(hold_marks);
    let launch =
        Federator::with(&[&east, &west], &format!("{REVISIONS}\ntimeouts: {{list: 50ms}}"));
    let fresh = launch.start_unready().await;
    // Each of these calls waits for longer than `timeouts.list`.
    for _ in 0..5 {
        fresh.call("echo").await.expect(503);
        fresh.admin.get("/readyz").await.expect(503);
    }
    drop(held);
    fresh.await_ready().await;
    assert_eq!(served(&fresh, "echo").await, "example/echo:1");
}

#[tokio::test]
async fn with_no_mark_readable_a_call_must_name_its_revision() {
    let (east, west, mut federator) = rolled_back().await;
    for backend in [&east, &west] {
        backend.override_route("GET", "/system/secrets", 500, "");
    }
    federator.restart().await;
    federator.call("echo").await.expect(503).naming(&["secrets"]);
    assert_eq!(served(&federator, "echo-1").await, "example/echo:1");

    west.stop_intercepting();
    eventually_eq("a call", 200, async || federator.call("echo").await.status).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
}
