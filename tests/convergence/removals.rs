//! Tombstones: a removal holds through an outage, and leaves nothing behind.

use crate::convergence::fixtures::*;

/// `echo` is removed while west, which holds it, is down.
async fn removed_during_an_outage() -> (Backend, Backend, Federator) {
    let (east, west, federator) = with_echo(BOTH).await;
    take_down(&west, &federator).await;
    let reply = federator.remove("echo").await.expect(202);
    assert_eq!(reply.header("x-federation-pending"), Some("west"));
    (east, west, federator)
}

#[tokio::test]
async fn the_tombstone_comes_first_and_goes_last() {
    let (east, west, federator) = removed_during_an_outage().await;
    let writes = east.writes();
    let [.., burial, deletion] = &writes[..] else { panic!("{writes:?}") };
    assert!(burial.is("POST", "/system/secrets") && deletion.is("DELETE", "/system/functions"));
    assert_at_rest(&[&east]).await;

    let held = west.hold_writes();
    west.restore();
    await_drift(&federator, &["removing echo west"]).await;
    east.await_listings(16).await;
    assert!(west.has("echo") && tombstones(&east).len() == 1);
    federator.call("echo").await.expect_own(404);
    federator.describe("echo").await.expect(404);
    assert!(federator.function_names().await.is_empty());

    drop(held);
    await_no_tombstones(&[&east, &west]).await;
    assert!(!east.has("echo") && !west.has("echo"));
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn users_cannot_see_write_or_delete_a_tombstone() {
    let (east, _west, federator) = removed_during_an_outage().await;
    let [name] = &tombstones(&east)[..] else { panic!("not one tombstone") };
    east.forget_requests();
    for target in ["/system/secrets", "/system/secrets?backend=east"] {
        assert!(federator.names_at(target).await.is_empty());
    }
    for method in ["POST", "PUT", "DELETE"] {
        for name in [name.clone(), name.to_uppercase(), name.replace("echo", "other")] {
            federator.write_secret(method, &name, "x").await.expect(400).naming(&["reserved"]);
        }
    }
    assert_unwritten(&[&east]);
}

#[tokio::test]
async fn a_function_deployed_again_outlives_its_tombstone() {
    let (east, west, mut federator) = removed_during_an_outage().await;
    federator.create(echo("2")).await.expect(202);
    federator.kill();
    west.restore();
    federator.restart().await;
    await_echo(&west, "2").await;
    await_no_tombstones(&[&east, &west]).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:2");
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn removing_one_revision_spares_the_others() {
    let routing = "routes: [{backends: [east, west], revisions: true}]";
    let (east, west, federator) = with_echo(routing).await;
    federator.deploy(echo("2")).await.expect(202);
    take_down(&west, &federator).await;
    federator.remove("echo-2").await.expect(202);
    west.restore();
    await_no_tombstones(&[&east, &west]).await;
    assert_eq!([east.function_names(), west.function_names()], [["echo-1"], ["echo-1"]]);
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
}

#[tokio::test]
async fn with_no_holder_in_reach_or_nothing_found_a_removal_is_a_503() {
    for routing in [ONLY_WEST, ONLY_WEST] {
        let (east, west, federator) = with_echo(routing).await;
        take_down(&west, &federator).await;
        for name in ["echo", "unknown"] {
            federator.remove(name).await.expect(503).naming(&["west"]);
        }
        assert_unwritten(&[&east]);
        west.restore();
        federator.await_served_by("echo", "west").await;
    }
}

#[tokio::test]
async fn a_backend_that_takes_no_secrets_still_stores_a_tombstone() {
    let routing = format!("backends: {{east: {{$east, secrets: false}}, west: {{$west}}}}\n{BOTH}");
    let (east, west, federator) = with_echo(&routing).await;
    take_down(&west, &federator).await;
    federator.remove("echo").await.expect(202);
    assert_eq!(tombstones(&east).len(), 1);
}

#[tokio::test]
async fn a_removed_function_stays_hidden_while_its_tombstone_is_out_of_reach() {
    let (east, west, federator) = removed_during_an_outage().await;
    take_down(&east, &federator).await;
    west.restore();
    federator.await_up("west").await;
    assert_ne!(federator.call("echo").await.status, 200);
    await_gone(&west, "echo").await;
    east.restore();
    await_no_tombstones(&[&east]).await;
    assert!(!east.has("echo"));
}

#[tokio::test]
async fn a_fresh_federator_does_not_spread_a_copy_whose_tombstone_it_cannot_see() {
    let (east, west, mut federator) = removed_during_an_outage().await;
    federator.kill();
    east.kill();
    west.restore();
    federator.restart().await;
    assert_at_rest(&[&west]).await;
    east.restore();
    await_no_tombstones(&[&east]).await;
    assert!(!east.has("echo") && !west.has("echo"));
}

#[tokio::test]
async fn with_no_place_for_a_tombstone_a_removal_needs_every_backend() {
    let refusing = Backend::gateway("east");
    refusing.override_route("POST", "/system/secrets", 403, "secrets is forbidden");
    for east in [Backend::start("east", Kind::Lambda), refusing] {
        let west = Backend::start("west", Kind::Lambda);
        let federator = Federator::start(&[&east, &west], BOTH).await;
        federator.deploy(echo("1")).await.expect(202);
        take_down(&west, &federator).await;
        federator.remove("echo").await.expect(503).naming(&["west"]);
        federator.call("echo").await.expect(200);

        west.restore();
        federator.await_up("west").await;
        federator.remove("echo").await.expect(202);
        assert_at_rest(&[&east, &west]).await;
        assert!(!east.has("echo") && !west.has("echo"));
    }
}
