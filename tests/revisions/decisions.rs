//! A withdrawn or replaced revision stays so, whatever is edited afterwards.

use crate::revisions::fixtures::*;
use crate::support::*;

const SLOW: &str = "interval: 1h";

async fn await_marks(backend: &Backend, word: &str) {
    let has_word = |name: &String| name.contains(word);
    eventually(word, async || backend.secret_names(DEFAULT_NAMESPACE).iter().any(has_word)).await;
}

#[tokio::test]
async fn turning_rollouts_off_revives_no_revision() {
    let mut world = DerekOnBoth::start(&rolling(SLOW), &["1.0.0", "2.0.0", "2.0.1"]).await;
    world.rollback().await.expect(200);
    world.edit(ON).await;
    assert_eq!(world.current().await, "1.0.0");

    await_marks(&world.east, ".replaced.").await;
    world.remove("derek-2.0.1").await.expect(202);
    world.federator.restart().await;
    assert_eq!(world.current().await, "1.0.0");
    assert_eq!(world.roles().await, ["replaced", "current"]);
}

#[tokio::test]
async fn a_limited_users_rollback_follows_the_function() {
    let file = |grant: &str, backends: &str, route: &str| {
        format!(
            "auth: {{users: {{admin: {{password_file: admin-password, role: admin}}, \
             tenant: {{password_file: tenant-password, role: deployer, backends: {grant}}}}}}}\n\
             {backends}routes: [{{backends: {route}, revisions: true}}]\n\
             sync: {{interval: 100ms, settle: 500ms, prune: true}}"
        )
    };
    let mut world = DerekOnBoth::start(&file("[east]", "", "[east]"), &["1.0.0", "2.0.0"]).await;
    let rollback = world.post("/system/federation/rollback/derek");
    rollback.header("authorization", &basic("tenant", &password("tenant"))).await.expect(200);
    await_marks(&world.east, ".rollback.").await;

    world
        .edit(&file("[renamed]", "backends: {renamed: {$east}, west: {$west}}\n", "[renamed]"))
        .await;
    world.await_up("renamed").await;
    world.federator.restart().await;
    assert_eq!(world.current().await, "1.0.0");

    world.edit(&file("[east, west]", "", "[west]")).await;
    world.west.await_functions(&["derek-1-0-0", "derek-2-0-0"]).await;
    world.east.await_functions(&[]).await;
    world.federator.restart().await;
    assert_eq!(world.current().await, "1.0.0");
}

#[tokio::test]
async fn a_rule_whose_alias_was_withdrawn_reaches_the_current_revision() {
    let rule = "calls: [{when: {headers: {beta: 'yes'}}, revision: beta}]";
    let routing =
        format!("routes: [{{backends: [east, west], revisions: true, keep_revisions: 1, {rule}}}]");
    let world = DerekOnBoth::start(&routing, &["1.0.0"]).await;
    let beta = async || revision(&world.call("derek").header("beta", "yes").await.expect(200));
    world.deploy(canary("2.0.0", "0").federation("alias", "beta")).await.expect(202);
    eventually_eq("the alias", "2.0.0", beta).await;
    world.rollback().await.expect(200);
    assert_eq!(beta().await, "1.0.0");
    assert_eq!(reach(&world, "/release/derek/beta/").await, "404");

    for tag in ["3.0.0", "4.0.0"] {
        world.deploy(derek(tag)).await.expect(202);
    }
    world.await_held(&["derek-2-0-0", "derek-3-0-0", "derek-4-0-0"]).await;
    assert_eq!(beta().await, "4.0.0");
}
