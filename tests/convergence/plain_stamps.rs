//! What a release without a key stored goes on working. A plain stamp holds no request, so its
//! function is repaired only after its next deploy.

use crate::convergence::fixtures::*;

const REVISIONS: &str = "routes: [{backends: [east, west], revisions: true}]";

/// As an upgrade finds things: plain stamps on the backends, and no key file.
async fn upgrade(federator: &mut Federator, backends: &[&Backend]) {
    federator.kill();
    backends.iter().for_each(|backend| backend.unseal());
    std::fs::remove_file(federator.routing().directory().join("federation-key")).unwrap();
    federator.restart().await;
}

async fn with_plain_echo(routing: &str) -> (Backend, Backend, Federator) {
    let (east, west, mut federator) = with_echo(routing).await;
    upgrade(&mut federator, &[&east, &west]).await;
    (east, west, federator)
}

#[tokio::test]
async fn each_function_serves_and_is_sealed_at_its_next_deploy() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    federator.deploy(function("doomed")).await.expect(202);
    upgrade(&mut federator, &[&east, &west]).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:1");

    take_down(&west, &federator).await;
    federator.deploy(echo("2")).await.expect(202);
    federator.remove("doomed").await.expect(202);
    west.restore();
    await_echo(&west, "2").await;
    await_gone(&west, "doomed").await;
    assert!(stamp_on(&west, "echo")[STAMP].starts_with("1.s."));
}

#[tokio::test]
async fn a_plain_revision_stays_current_beside_sealed_ones_that_are_lower() {
    let (east, west, mut federator) = with_echo(REVISIONS).await;
    federator.deploy(echo("2")).await.expect(202);
    upgrade(&mut federator, &[&east, &west]).await;
    for lower in ["feature-x", "1.5"] {
        federator.deploy(echo(lower)).await.expect(202);
        assert_eq!(served(&federator, "echo").await, "example/echo:2", "after {lower}");
    }
    federator.restart().await;
    assert_eq!(served(&federator, "echo").await, "example/echo:2");
    federator.deploy(echo("3")).await.expect(202);
    assert_eq!(served(&federator, "echo").await, "example/echo:3");
}

#[tokio::test]
async fn a_missing_copy_is_reported() {
    let (east, west, federator) = with_plain_echo(BOTH).await;
    west.erase("echo");
    await_drift(&federator, &["pending echo west"]).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_copy_that_a_route_now_wants_is_reported_and_the_one_outside_serves() {
    let (east, west, federator) = with_plain_echo(ONLY_EAST).await;
    federator.edit(ONLY_WEST).await;
    await_drift(&federator, &["outside echo east", "pending echo west"]).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
}

#[tokio::test]
async fn a_copy_that_no_route_wants_is_pruned_by_hand() {
    let (east, west, federator) = with_plain_echo(BOTH).await;
    federator.edit(ONLY_WEST).await;
    await_drift(&federator, &["outside echo east"]).await;
    assert_at_rest(&[&east, &west]).await;
    let listed = federator.report("prune").await;
    let pruned = federator.post("/system/federation/prune").json(listed).await.expect(200).json();
    assert_eq!(findings(&pruned["removed"]), ["copy echo east"]);
    assert!(!east.has("echo"));
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
}
