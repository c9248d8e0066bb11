//! Without a key, nothing is promised that a federator could not keep, and drift is only reported.

use crate::fixtures::*;

#[tokio::test]
async fn a_deploy_during_an_outage_is_a_502_and_the_old_copy_gets_no_calls() {
    let (east, west, mut federator) = with_echo("routes: [{backends: [west, east]}]").await;
    take_down(&west, &federator).await;
    federator.deploy(echo("2")).await.expect(502).naming(&["west"]);
    west.restore();
    federator.restart().await;
    await_drift(&federator, &["old echo west"]).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:2");
    assert_at_rest(&[&east, &west]).await;

    federator.deploy(echo("2")).await.expect(202);
    federator.await_served_by("echo", "west").await;
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_removal_during_an_outage_changes_nothing() {
    let (east, west, federator) = with_echo(BOTH).await;
    take_down(&west, &federator).await;
    east.forget_requests();
    federator.remove("echo").await.expect(503).naming(&["west"]);
    assert_unwritten(&[&east]);
    federator.call("echo").await.expect(200);

    west.restore();
    federator.await_up("west").await;
    federator.remove("echo").await.expect(202);
    assert!(!east.has("echo") && !west.has("echo") && tombstones(&east).is_empty());
}

#[tokio::test]
async fn a_missing_copy_is_reported() {
    let (east, west, federator) = with_echo(BOTH).await;
    west.erase("echo");
    await_drift(&federator, &["pending echo west"]).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_copy_that_a_route_now_wants_is_reported_and_the_one_outside_serves() {
    let (east, west, federator) = with_echo(ONLY_EAST).await;
    federator.edit(ONLY_WEST).await;
    await_drift(&federator, &["outside echo east", "pending echo west"]).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
}

#[tokio::test]
async fn a_move_is_left_to_prune_once_its_federator_has_died() {
    let (east, west, mut federator) = with_echo("").await;
    west.set(|quirks| quirks.never_ready = true);
    federator.deploy(echo("2").on("west")).await.expect(202);
    federator.restart().await;
    west.set_ready("echo", true);
    federator.await_served_by("echo", "west").await;
    await_drift(&federator, &["old echo east"]).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(findings(&federator.report("prune").await["items"]), ["copy echo east"]);
}

#[tokio::test]
async fn a_plain_stamp_holds_no_request() {
    let (east, _west, _federator) = with_echo(BOTH).await;
    let content = crate::formats::open(&stamp_on(&east, "echo"), "echo", "p");
    assert_eq!(content["name"], "echo");
    assert_eq!(content.get("request"), None);
}
