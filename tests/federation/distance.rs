//! Backends that are far away, large or slow are usable on the default times.

use std::time::Duration;

use tokio::time::sleep;

use crate::federation::fixtures::*;
use crate::support::*;

const DEFAULT_TIMES: &str = "routes: [{backends: [east, west]}]\nsync: {}\ntimeouts: {}";

fn is_listing(request: &Received) -> bool {
    request.is("GET", "/system/functions")
}

#[tokio::test]
async fn a_distant_backend_with_a_hundred_namespaces_takes_deploys() {
    let (east, west) = east_and_west();
    (0..100).for_each(|number| west.add_namespace(&format!("team-{number}"), &[]));
    west.intercept(async |_| {
        sleep(ms(200)).await;
        None
    });
    let federator = Federator::start(&[&east, &west], DEFAULT_TIMES).await;
    federator.deploy(function("echo")).await.expect(202);
    federator.deploy(function("late").namespace("team-99").on("west")).await.expect(202);
    assert!(west.has("echo") && west.has("late.team-99"));
}

#[tokio::test]
async fn a_backend_with_slow_listings_takes_deploys_and_is_shown_as_slow() {
    let (east, west) = east_and_west();
    west.intercept(async |request| {
        if is_listing(&request) {
            sleep(Duration::from_secs(4)).await;
        }
        None
    });
    let federator = Federator::start(&[&east, &west], DEFAULT_TIMES).await;
    federator.deploy(function("echo")).await.expect(202);
    assert!(west.has("echo"));
    let status = federator.report("status").await;
    assert_eq!(status["backends"][1]["health"], "slow");
    assert!(status["backends"][1]["reason"].to_string().contains("timeouts.list"), "{status}");
}

#[tokio::test]
async fn a_namespace_that_hangs_holds_up_no_other() {
    let (east, west) = east_and_west();
    west.add_namespace("stuck", &[]);
    west.intercept(async |request| {
        if request.query.is_some_and(|query| query.contains("namespace=stuck")) {
            std::future::pending::<()>().await;
        }
        None
    });
    let federator = Federator::start(&[&east, &west], DEFAULT_TIMES).await;
    let deployed = federator.deploy(function("echo")).await.expect(202);
    assert_eq!(deployed.header("x-federation-pending"), None);
    assert!(west.has("echo"));
}

#[tokio::test]
async fn a_deploy_waits_out_no_interval_after_a_start_or_during_an_outage() {
    let (east, west) = east_and_west();
    west.kill();
    // A look before the answer would come after the test's deadline.
    let routing = format!("{EAST_THEN_WEST}\nsync: {{interval: 10m, settle: 1h}}");
    let federator = Federator::start(&[&east, &west], &routing).await;
    for name in ["a", "b", "c", "d", "e"] {
        let deployed = federator.deploy(function(name)).await.expect(202);
        assert_eq!(deployed.header("x-federation-pending"), Some("west"));
    }
}

#[tokio::test]
async fn a_write_that_times_out_names_the_setting() {
    let (east, _west, federator) = two_regions("timeouts: {list: 10s, control: 2s}").await;
    let _held = east.hold_writes();
    federator.deploy(function("echo")).await.expect(502).naming(&["east", "timeouts.control"]);
}
