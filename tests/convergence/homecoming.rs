//! A deploy during an outage, through a federator that has just started, moves no function.

use crate::convergence::fixtures::*;

const ONE_COPY: &str = "routes: [{backends: [east, west], copies: 1}]";

/// `echo` runs on west alone. Then west goes down, and the federator restarts with `routing`.
async fn unseen_on_west(before: &str, routing: &str) -> (Backend, Backend, Federator) {
    let (east, west, mut federator) = with_echo(before).await;
    federator.edit(routing).await;
    west.kill();
    federator.restart().await;
    (east, west, federator)
}

#[tokio::test]
async fn the_function_is_back_on_its_backend_after_the_outage() {
    for routing in [ONE_COPY, "default: [east]"] {
        let (east, west, mut federator) = unseen_on_west(ONLY_WEST, routing).await;
        for tag in ["2", "3"] {
            federator.deploy(echo(tag)).await.expect(202);
            federator.await_served_by("echo", "east").await;
        }
        federator.restart().await;
        let load = Load::paced(&federator, "/function/echo", 1, || ms(10));
        west.restore();
        await_echo(&west, "3").await;
        await_gone(&east, "echo").await;
        let replies = load.expect_no_failure().await;
        assert!(replies.iter().all(|reply| reply.json()["image"] == "example/echo:3"));
        await_drift(&federator, &[]).await;
        await_no_tombstones(&[&east, &west]).await;
        assert_at_rest(&[&east, &west]).await;
    }
}

#[tokio::test]
async fn a_federator_that_remembers_the_home_uses_the_stand_in_too() {
    let (east, west, remembering) = with_echo(ONLY_WEST).await;
    remembering.edit("default: [east]").await;
    take_down(&west, &remembering).await;
    let fresh = Federator::start(&[&east, &west], "default: [east]").await;
    fresh.deploy(echo("2")).await.expect(202);
    remembering.await_served_by("echo", "east").await;
    remembering.deploy(echo("3")).await.expect(202);

    west.restore();
    await_echo(&west, "3").await;
    await_gone(&east, "echo").await;
}

#[tokio::test]
async fn a_new_revision_joins_the_earlier_ones() {
    let before = "routes: [{backends: [west], revisions: true}]";
    let (east, west, federator) = unseen_on_west(before, "routes: [{revisions: true}]").await;
    federator.deploy(echo("2")).await.expect(202);
    west.restore();
    await_gone(&east, "echo-2").await;
    assert_eq!(west.function_names(), ["echo-1", "echo-2"]);
}

#[tokio::test]
async fn a_function_that_is_really_new_or_is_sent_elsewhere_stays_where_it_went() {
    let (east, west, federator) = unseen_on_west(ONLY_WEST, ONE_COPY).await;
    federator.deploy(function("new")).await.expect(202);
    federator.deploy(echo("2").on("east")).await.expect(202);
    west.restore();
    await_gone(&west, "echo").await;
    await_drift(&federator, &[]).await;
    assert_eq!(east.function_names(), ["echo", "new"]);
    assert!(west.function_names().is_empty());
}
