//! A backend that misses a write of a secret is reported, passed over, and caught up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use crate::convergence::fixtures::*;

const WEST_FIRST: &str = "routes: [{backends: [west, east]}]";

/// `echo` uses `db`, which is `one` on both backends. West is down.
async fn with_west_away() -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], WEST_FIRST).await;
    federator.write_secret("POST", "db", "one").await.expect(202);
    federator.deploy(echo("1").field("secrets", ["db"])).await.expect(202);
    take_down(&west, &federator).await;
    (east, west, federator)
}

#[tokio::test]
async fn a_write_that_is_cut_short_is_reported_until_it_is_repeated() {
    let (east, west, mut federator) = two_regions(BOTH).await;
    federator.write_secret("POST", "db", "one").await.expect(202);
    // East takes the value and no more. West takes not even that.
    let has_value = Arc::new(AtomicBool::new(false));
    east.intercept(move |request| {
        let is_late = request.method != "GET" && has_value.load(SeqCst);
        has_value.fetch_or(request.method == "PUT", SeqCst);
        hang_if(is_late)
    });
    west.intercept(|request| hang_if(request.method == "PUT"));
    let write = federator.write_secret("PUT", "db", "two");
    let _write = tokio::spawn(write.try_send());
    await_db(&east, "two").await;
    federator.restart().await;
    east.stop_intercepting();
    west.stop_intercepting();

    assert_eq!([db(&east), db(&west)], ["two", "one"]);
    assert_eq!(secret_states(&federator).await, ["unfinished", "unfinished"]);
    await_drift(&federator, &["secret-old db east", "secret-old db west"]).await;
    federator.write_secret("PUT", "db", "two").await.expect(202);
    assert_eq!(secret_states(&federator).await, ["current", "current"]);
    await_drift(&federator, &[]).await;
    eventually_eq("the marks", [1, 1], async || [&east, &west].map(|one| tombstones(one).len()))
        .await;
}

async fn hang_if(is_held: bool) -> Option<http::Response<Body>> {
    if is_held { std::future::pending().await } else { None }
}

#[tokio::test]
async fn a_value_catches_up_while_the_federator_that_took_it_lives() {
    let (east, west, federator) = with_west_away().await;
    federator
        .write_secret("PUT", "db", "hunter2")
        .await
        .expect(502)
        .naming(&["east: stored", "west"]);
    await_drift(&federator, &["secret-old db west"]).await;
    east.await_listings(16).await;

    west.restore();
    await_db(&west, "hunter2").await;
    await_drift(&federator, &[]).await;
    assert_eq!(secret_states(&federator).await, ["current", "current"]);
    assert_at_rest(&[&east, &west]).await;
    assert!(!federator.logs().contains("hunter2") && tombstones(&west).len() == 1);
}

#[tokio::test]
async fn every_federator_sees_an_old_secret_and_tries_its_copies_last() {
    let (_east, west, mut federator) = with_west_away().await;
    federator.write_secret("PUT", "db", "two").await.expect(502);
    federator.kill();
    west.restore();
    federator.restart().await;

    assert!(await_drift(&federator, &["secret-old db west"]).await.contains("secret set"));
    assert_eq!(secret_states(&federator).await, ["current", "old"]);
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
    federator.call("echo").pinned("west").await.expect(200);
    federator.await_metric("faas_federated_drift", &[("kind", "secret-old")], 1).await;

    federator.write_secret("PUT", "db", "two").await.expect(202);
    await_drift(&federator, &[]).await;
    federator.await_served_by("echo", "west").await;
}

#[tokio::test]
async fn a_removal_catches_up_without_the_federator_that_took_it() {
    let (east, west, mut federator) = with_west_away().await;
    federator.write_secret("DELETE", "db", "").await.expect(502);
    federator.restart().await;
    east.await_listings(16).await;

    west.restore();
    await_db(&west, "").await;
    await_no_tombstones(&[&east, &west]).await;
}

#[tokio::test]
async fn a_value_for_one_backend_is_its_own() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], BOTH).await;
    federator.write_secret("POST", "db", "shared").await.expect(202);
    let for_west = json!({"name": "db", "value": "west's"});
    federator.put("/system/secrets?backend=west").json(for_west).await.expect(202);

    assert_at_rest(&[&east, &west]).await;
    await_drift(&federator, &[]).await;
    assert_eq!([db(&east), db(&west)], ["shared", "west's"]);
    assert_eq!(secret_states(&federator).await, ["current", "own"]);
}

#[tokio::test]
async fn versions_outlive_a_rotation_of_the_key() {
    const NEW: &str = "a-second-key-for-tests-0123456789abcdefghij";
    let (east, west, mut federator) = with_west_away().await;
    federator.write_secret("PUT", "db", "two").await.expect(502);
    federator.routing().write("federation-key", format!("{NEW}\n{KEY}"));
    federator.restart().await;
    west.restore();

    eventually_eq("the old key to be free", true, async || {
        federator.report("status").await["old_keys"]["may_go"].take()
    })
    .await;

    federator.reload_after(|routing| routing.write("federation-key", NEW)).await;
    east.await_listings(3).await;
    await_drift(&federator, &["secret-old db west"]).await;
}
