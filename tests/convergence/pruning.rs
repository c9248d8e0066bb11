//! A copy that no route wants goes only when someone says so.

use serde_json::Value;

use crate::convergence::fixtures::*;

const PRUNING: &str = "sync: {interval: 100ms, settle: 500ms, prune: true}";

async fn prune(federator: &Federator, listed: &Value) -> Vec<String> {
    let pruned = federator.post("/system/federation/prune").json(listed).await.expect(200).json();
    assert_eq!(findings(&pruned["failed"]), [""; 0]);
    findings(&pruned["removed"])
}

#[tokio::test]
async fn it_stays_until_pruned_by_hand() {
    let (east, west, federator) = with_echo(BOTH).await;
    federator.edit(ONLY_WEST).await;
    await_drift(&federator, &["outside echo east"]).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
    let listed = federator.report("prune").await;
    eventually("the move's marks", async || {
        [&east, &west].iter().all(|backend| tombstones(backend).len() == 1)
    })
    .await;
    assert_at_rest(&[&east, &west]).await;

    assert_eq!(prune(&federator, &listed).await, ["copy echo east"]);
    assert!(!east.has("echo"));
    await_echo(&west, "1").await;
    await_drift(&federator, &[]).await;
    await_no_tombstones(&[&east, &west]).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn by_file_the_kept_copy_is_restamped_first() {
    let (east, west, federator) = with_echo(BOTH).await;
    let rank = || open_stamp(&stamp_on(&west, "echo"), "echo")["rank"].take();
    let mut expected = rank();
    expected[2] = 1.into();
    let held = east.hold_writes();
    federator.edit(&format!("{ONLY_WEST}\n{PRUNING}")).await;
    eventually_eq("the kept copy's rank", expected, async || rank()).await;
    drop(held);
    await_gone(&east, "echo").await;
}

#[tokio::test]
async fn nothing_is_pruned_while_the_kept_copy_is_down_or_starting() {
    let (east, west, federator) = with_echo(BOTH).await;
    take_down(&west, &federator).await;
    federator.edit(&format!("{ONLY_WEST}\n{PRUNING}")).await;
    assert_at_rest(&[&east]).await;
    west.set_ready("echo", false);
    west.restore();
    federator.await_up("west").await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(findings(&federator.report("prune").await["items"]), [""; 0]);
    west.set_ready("echo", true);
    await_gone(&east, "echo").await;
}

#[tokio::test]
async fn a_list_that_is_out_of_date_prunes_nothing() {
    let (east, west, federator) = with_echo(BOTH).await;
    federator.edit(ONLY_WEST).await;
    await_drift(&federator, &["outside echo east"]).await;
    let listed = federator.report("prune").await;
    federator.edit(ONLY_EAST).await;
    assert_eq!(prune(&federator, &listed).await, [""; 0]);
    assert!(east.has("echo") && west.has("echo"));
}

#[tokio::test]
async fn unstamped_functions_are_never_touched() {
    let (east, west) = east_and_west();
    east.plant(function("eastern"));
    [&east, &west].into_iter().for_each(|backend| backend.plant(function("both")));
    let routing = format!("{ONLY_WEST}\n{PRUNING}");
    let federator = Federator::start(&[&east, &west], &routing).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(findings(&federator.report("prune").await["items"]), [""; 0]);
    federator.call("eastern").await.expect(200);
}
