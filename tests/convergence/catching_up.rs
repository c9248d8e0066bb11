//! With a key, a backend that was away or has lost its functions comes right by itself.

use std::time::Instant;

use serde_json::json;

use crate::convergence::fixtures::*;

#[tokio::test]
async fn a_deploy_during_an_outage_is_pending_and_catches_up() {
    let (_east, west, federator) = with_echo(BOTH).await;
    take_down(&west, &federator).await;
    for spec in [echo("2"), function("new")] {
        let reply = federator.deploy(spec).await.expect(202);
        assert_eq!(reply.header("x-federation-pending"), Some("west"));
    }
    await_drift(&federator, &["old echo west", "pending new west"]).await;
    west.restore();
    await_echo(&west, "2").await;
    await_drift(&federator, &[]).await;
    assert!(west.has("new"));
}

#[tokio::test]
async fn an_old_copy_catches_up_within_two_intervals_and_never_waits_to_settle() {
    let routing = format!("{BOTH}\nsync: {{interval: 2s, settle: 1h}}");
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], &routing).await;
    federator.create(echo("1")).await.expect(202);
    west.kill();
    federator.update(echo("2")).await.expect(202);
    west.restore();
    let returned = Instant::now();
    await_echo(&west, "2").await;
    assert!(returned.elapsed() < ms(4_000), "it took {:?}", returned.elapsed());
}

#[tokio::test]
async fn an_update_and_a_removal_outlive_the_federator() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    federator.deploy(function("doomed")).await.expect(202);
    take_down(&west, &federator).await;
    federator.deploy(echo("2")).await.expect(202);
    federator.remove("doomed").await.expect(202);
    federator.kill();
    west.restore();
    federator.restart().await;

    federator.call("doomed").await.expect_own(404);
    await_echo(&west, "2").await;
    await_no_tombstones(&[&east, &west]).await;
    assert_eq!([east.function_names(), west.function_names()], [["echo"], ["echo"]]);
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn an_old_copy_does_not_serve_because_the_newest_is_down() {
    let (east, west, federator) = with_echo(BOTH).await;
    take_down(&west, &federator).await;
    federator.deploy(echo("2")).await.expect(202);
    take_down(&east, &federator).await;
    west.set(|quirks| quirks.failing_updates = true);
    west.restore();
    federator.await_up("west").await;
    federator.call("echo").await.expect_own(503);
    assert_eq!(west.runs(), 0);

    west.set(|quirks| quirks.failing_updates = false);
    federator.await_served_by("echo", "west").await;
    assert_eq!(served(&federator, "echo").await, "example/echo:2");
}

#[tokio::test]
async fn a_rebuilt_cluster_is_refilled_with_whole_requests() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    west.add_namespace("team", &[]);
    east.add_namespace("team", &[]);
    let full = function("full")
        .namespace("team")
        .env("A", "ä\n\"b\"")
        .label("tier", "1")
        .annotation("topic", "cron")
        .field("constraints", ["disk=ssd"])
        .field("limits", json!({"memory": "64Mi"}))
        .field("readOnlyRootFilesystem", true)
        .field("unheardOf", json!({"a": [1, null]}));
    federator.deploy(full).await.expect(202);
    federator.deploy(function("rev").federation("revisions", "true").tag("1.2")).await.expect(202);
    let request = |name| {
        let mut spec = west.function(name)?.spec;
        spec["annotations"].as_object_mut().unwrap().remove(STAMP);
        Some(spec)
    };
    let requests = || ["echo", "full.team", "rev-1-2"].map(request);
    let before = requests();
    assert!(before.iter().all(Option::is_some));

    federator.kill();
    west.wipe();
    federator.restart().await;
    eventually_eq("west's functions", before, async || requests()).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_split_stamp_fits_faasd_and_rebuilds_a_copy() {
    let (east, west) = (Backend::start("east", Kind::FaasdGateway), Backend::gateway("west"));
    let federator = Federator::start(&[&east, &west], BOTH).await;
    federator.deploy(echo("1").env("LARGE", &noise(60_000))).await.expect(202);
    let parts = stamp_on(&east, "echo");
    assert!(parts.len() > 10 && parts.iter().all(|(key, part)| key.len() + part.len() <= 4_096));

    west.erase("echo");
    await_echo(&west, "1").await;
    assert_eq!(west.function("echo").unwrap().spec["envVars"]["LARGE"], noise(60_000));
    federator.deploy(echo("2")).await.expect(202);
    assert_eq!(stamp_on(&east, "echo").len(), 1);
}

#[tokio::test]
async fn a_deploy_too_large_to_stamp_is_a_400() {
    let (east, west, federator) = with_echo(BOTH).await;
    forget_requests(&[&east, &west]);
    for value in [noise(140_000), "a".repeat(1 << 20)] {
        let large = echo("2").env("LARGE", &value);
        federator.deploy(large).await.expect(400).naming(&["too large to stamp"]);
    }
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn an_outage_moves_and_deletes_nothing() {
    let routing = "routes: [{backends: [east, west], copies: 1}]\n\
                   sync: {interval: 100ms, settle: 500ms, prune: true}";
    let (east, west, mut federator) = with_echo(routing).await;
    take_down(&east, &federator).await;
    assert_at_rest(&[&west]).await;
    federator.restart().await;
    assert_at_rest(&[&west]).await;
    east.restore();
    federator.await_served_by("echo", "east").await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_federator_killed_halfway_through_a_deploy_finishes_it_on_return() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    let held = west.hold_writes();
    let deploy = tokio::spawn(federator.update(echo("2")).try_send());
    await_echo(&east, "2").await;
    federator.kill();
    west.kill();
    assert!(deploy.await.unwrap().is_err());
    drop(held);
    west.restore();
    assert_eq!(west.image("echo").unwrap(), "example/echo:1");
    federator.restart().await;
    await_echo(&west, "2").await;
}
