//! Under a rollout every change is a canary, even one that keeps its tag.

use crate::revisions::fixtures::*;
use crate::support::*;

/// A rollout that stays at its first step.
const SLOW: &str = "steps: [30], interval: 1h";

#[tokio::test]
async fn a_bad_setting_under_the_same_tag_is_withdrawn() {
    let world = DerekOnBoth::start(&rolling(SLOW), &["1.0.0"]).await;
    world.deploy(derek("1.0.0").env("BROKEN", "1")).await.expect(202);
    let (name, slot) = world.last_deploy().await;
    assert!(name.starts_with("1.0.0+") && name.len() == "1.0.0+".len() + 8, "{name}");
    assert_eq!(world.east.function("derek-1-0-0").unwrap().updates, 0);
    for url in ["/release/derek/1.0.0/", &format!("/function/derek-{name}")] {
        assert_eq!(reach(&world, url).await, name);
    }

    fail(&world.backends(), &slot);
    let load = Load::start(&world, "/function/derek", 1);
    await_state(&world, "withdrawn").await;
    load.stop().await;
    for url in ["/function/derek", "/release/derek/1.0.0/", "/release/derek/v1/"] {
        assert_eq!(reach(&world, url).await, "1.0.0");
    }
    world.remove(&format!("derek-{name}")).await.expect(202);
    world.await_held(&["derek-1-0-0"]).await;
}

#[tokio::test]
async fn a_rollback_restores_the_settings_of_the_same_tag() {
    let world = DerekOnBoth::start(&rolling(SLOW), &["1.0.0"]).await;
    world.deploy(derek("1.0.0").image("example/derek:1.0.0@sha256:abc")).await.expect(202);
    let (name, slot) = world.last_deploy().await;
    world.release(&name).await.expect(200);
    assert_eq!(world.call("derek").await.json()["name"], slot);
    world.rollback().await.expect(200);
    assert_eq!(world.call("derek").await.json()["name"], "derek-1-0-0");

    world.edit(&format!("{}\nreleases: {{derek: {{current: {name}}}}}", rolling(SLOW))).await;
    assert_eq!(world.call("derek").await.json()["name"], slot);
}

#[tokio::test]
async fn repeating_a_request_starts_no_rollout() {
    let steps = "steps: [30, 60], interval: 100ms, min_calls: 5";
    let world = DerekOnBoth::start(&rolling(steps), &["1.0.0", "1.0.0"]).await;
    await_state(&world, "done").await;
    world.await_held(&["derek-1-0-0"]).await;

    let changed = || derek("1.0.0").env("MODE", "new");
    world.deploy(changed()).await.expect(202);
    let canary = world.last_deploy().await;
    eventually_eq("the second step", 60.0, async || {
        world.call("derek").await.expect(200);
        world.report("wait/derek").await["share"].as_f64().unwrap()
    })
    .await;
    world.deploy(changed()).await.expect(202);
    assert_eq!(world.last_deploy().await, canary);
    assert_eq!(world.report("wait/derek").await["share"], 60.0);
}

#[tokio::test]
async fn each_deploy_of_latest_is_a_canary() {
    let world = DerekOnBoth::start(&rolling(SLOW), &["latest", "latest", "latest"]).await;
    assert_eq!(world.roles().await, ["on-trial", "replaced", "current"]);
    assert!(world.last_deploy().await.0.starts_with("latest+"));
    assert_eq!(world.east.function("derek").unwrap().updates, 0);
}

/// The tag's first revision is on east, which is down. A federator that has never read east has
/// deployed a change under the same tag.
async fn changed_while_east_is_unread() -> DerekOnBoth {
    let routing = "routes: [{backends: [east, west], copies: 1, rollout: true}]";
    let mut world = DerekOnBoth::start(routing, &["1.0.0"]).await;
    world.east.kill();
    world.federator.restart().await;
    world.deploy(derek("1.0.0").env("BROKEN", "1")).await.expect(202);
    world
}

#[tokio::test]
async fn a_tag_on_a_backend_that_was_never_read_is_not_written_over() {
    let world = changed_while_east_is_unread().await;
    world.east.restore();
    eventually_eq("the roles", ["on-trial", "current"], async || world.roles().await).await;
    assert_eq!(world.east.function("derek-1-0-0").unwrap().updates, 0);
}

#[tokio::test]
async fn a_tag_is_not_removed_while_a_silent_backend_may_hold_its_first_revision() {
    let world = changed_while_east_is_unread().await;
    let (change, slot) = world.last_deploy().await;
    let in_full = format!("derek-{change}");

    world.remove("derek-1.0.0").await.expect(503).naming(&["east", &in_full]);
    assert!(world.west.has(&slot));
    world.remove(&in_full).await.expect(202);
    assert!(!world.west.has(&slot));
}

#[tokio::test]
async fn a_tag_means_its_last_revision_in_commands_as_in_urls() {
    let world = DerekOnBoth::start(&rolling(SLOW), &["1.0.0"]).await;
    world.deploy(derek("1.0.0").env("MODE", "fixed")).await.expect(202);
    let (fix, _) = world.last_deploy().await;
    let report = world.release("1.0.0").await.expect(200).json();
    assert_eq!(world.current().await, fix);
    assert_eq!(report["revisions"][1]["revision"], "1.0.0+first");
    assert_eq!(reach(&world, "/release/derek/1.0.0+first/").await, "1.0.0");
    assert_eq!(reach(&world, &format!("/release/derek/{}/", fix.replace('+', "%2B"))).await, fix);

    let refusal = world.remove("derek-1.0.0").await.expect(400).text();
    assert!(refusal.contains(&format!("derek-{fix}, derek-1.0.0+first")), "{refusal}");
    world.release("1.0.0+first").await.expect(200);
    assert_eq!(world.current().await, "1.0.0");
    world.remove("derek-1.0.0+first").await.expect(202);
    assert_eq!(world.current().await, fix);
}

#[tokio::test]
async fn a_tag_in_the_routing_file_leads_to_no_canary_on_trial() {
    let routing = format!(
        "routes: [{{backends: [east, west], rollout: {{{SLOW}}},
                    calls: [{{when: {{path: /held}}, revision: 1.0.0}}]}}]
releases: {{derek: {{aliases: {{stable: 1.0.0, oldest: 1.0.0+first}}}}}}"
    );
    let world = DerekOnBoth::start(&routing, &["1.0.0"]).await;
    world.deploy(derek("1.0.0").env("MODE", "good")).await.expect(202);
    let (good, _) = world.last_deploy().await;
    world.release(&good).await.expect(200);
    world.deploy(derek("1.0.0").env("MODE", "untried")).await.expect(202);
    let (untried, _) = world.last_deploy().await;

    assert_eq!(reach(&world, "/release/derek/1.0.0/").await, untried);
    assert_eq!(reach(&world, "/function/derek/held").await, good);
    assert_eq!(reach(&world, "/release/derek/stable/").await, good);
    assert_eq!(reach(&world, "/release/derek/oldest/").await, "1.0.0");
}
