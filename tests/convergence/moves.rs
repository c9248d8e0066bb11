//! Moves make before they break, so that steady calls never fail.

use crate::convergence::fixtures::*;

const PRUNING: &str = "sync: {interval: 100ms, settle: 500ms, prune: true}";

/// West's new copy starts slowly. Calls stay on east until it is ready, and then east's goes.
async fn moves_west(east: &Backend, west: &Backend, federator: &Federator, cause: impl Future) {
    west.set(|quirks| quirks.never_ready = true);
    let load = Load::paced(federator, "/function/echo", 2, || ms(10));
    load.await_calls(10).await;
    cause.await;
    eventually("the new copy", async || west.has("echo")).await;
    east.await_listings(12).await;
    assert!(east.has("echo") && west.invocations().is_empty());

    west.set_ready("echo", true);
    await_gone(east, "echo").await;
    load.await_calls(10).await;
    let replies = load.expect_no_failure().await;
    assert_eq!(replies.len(), east.runs() + west.runs());
    assert_eq!(replies.last().unwrap().backend(), "west");
    await_drift(federator, &[]).await;
}

#[tokio::test]
async fn a_redeploy_moves_a_function() {
    let (east, west, federator) = with_echo("").await;
    let redeploy = async { federator.deploy(echo("2").on("west")).await.expect(202) };
    moves_west(&east, &west, &federator, redeploy).await;
}

#[tokio::test]
async fn a_route_edit_moves_a_function() {
    let [before, after] = [ONLY_EAST, ONLY_WEST].map(|route| format!("{route}\n{PRUNING}"));
    let (east, west, federator) = with_echo(&before).await;
    moves_west(&east, &west, &federator, federator.edit(&after)).await;
    await_echo(&west, "1").await;
    await_no_tombstones(&[&east, &west]).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_move_outlives_its_federator() {
    let (east, west, mut federator) = with_echo("").await;
    west.set(|quirks| quirks.never_ready = true);
    federator.deploy(echo("2").on("west")).await.expect(202);
    federator.restart().await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
    west.set_ready("echo", true);
    await_gone(&east, "echo").await;
}

#[tokio::test]
async fn more_copies_and_a_new_backend_are_followed() {
    let copies = |count| format!("routes: [{{backends: [east, west], copies: {count}}}]");
    let (east, west, mut federator) = with_echo(&copies(1)).await;
    assert!(!west.has("echo"));
    federator.edit(&copies(2)).await;
    await_echo(&west, "1").await;

    let north = Backend::start("north", Kind::Faasd);
    federator.introduce(&north);
    federator.edit("routes: [{backends: [north, east, west]}]").await;
    await_echo(&north, "1").await;
    federator.await_served_by("echo", "north").await;
    await_drift(&federator, &[]).await;
    assert_at_rest(&[&east, &west, &north]).await;
}

#[tokio::test]
async fn a_route_edit_writes_nothing_until_it_has_settled() {
    let slow = |route| format!("{route}\nsync: {{interval: 100ms, settle: 1h, prune: true}}");
    let (east, west, federator) = with_echo(&slow(ONLY_EAST)).await;
    federator.edit(&slow(ONLY_WEST)).await;
    assert_at_rest(&[&east, &west]).await;
    federator.edit(&slow(ONLY_EAST)).await;
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_move_can_be_taken_back() {
    let [home, away] = [ONLY_EAST, ONLY_WEST].map(|route| format!("{route}\n{PRUNING}"));
    let (east, west, federator) = with_echo(&home).await;
    let load = Load::paced(&federator, "/function/echo", 1, || ms(10));
    federator.edit(&away).await;
    await_gone(&east, "echo").await;
    federator.edit(&home).await;
    await_gone(&west, "echo").await;
    load.expect_no_failure().await;
    await_echo(&east, "1").await;
}
