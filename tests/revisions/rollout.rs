//! Changing revisions under steady calls.

use crate::revisions::fixtures::*;
use crate::support::*;

/// Deploy, canary, roll back by removal, canary, promote, and roll back by a pin.
async fn roll_out(kind: Kind) {
    let [east, west] = ["east", "west"].map(|name| Backend::start(name, kind));
    let world = DerekOnBoth::over(east, west, ON, &["1.0.0"]).await;
    world.backends().iter().for_each(|backend| backend.set(|quirks| quirks.start_time = ms(150)));
    let other = Federator::start(&world.backends(), ON).await;
    // The second federator learns of each step only by itself.
    let loads = [&*world, &other].map(|federator| Load::start(federator, "/function/derek", 2));
    let settle = async |tag| {
        world.await_current(tag).await;
        for load in &loads {
            load.await_calls(40).await;
        }
    };

    settle("1.0.0").await;
    world.deploy(derek("1.1.0")).await.expect(202);
    settle("1.1.0").await;
    world.deploy(canary("1.2.0", "50")).await.expect(202);
    settle("1.2.0").await;
    world.remove("derek-1.2.0").await.expect(202);
    settle("1.1.0").await;
    world.deploy(canary("1.3.0", "50")).await.expect(202);
    settle("1.3.0").await;
    world.deploy(derek("1.3.0")).await.expect(202);
    settle("1.3.0").await;
    for _ in 0..20 {
        assert_eq!(world.current().await, "1.3.0");
    }
    world.edit(&format!("{ON}releases: {{derek: {{current: 1.1.0}}}}")).await;
    assert_eq!(world.current().await, "1.1.0");
    settle("1.1.0").await;

    for load in loads {
        let replies = load.expect_no_failure().await;
        println!("{} calls", replies.iter().map(revision).count());
    }
    let taken_back = world.east.function("derek-1-1-0").unwrap();
    assert_eq!(taken_back.updates, 0);
}

#[tokio::test]
async fn a_rollout_through_gateways_fails_no_call() {
    roll_out(Kind::Gateway).await;
}

#[tokio::test]
async fn a_rollout_through_bare_providers_fails_no_call() {
    roll_out(Kind::Netes).await;
}

#[tokio::test]
async fn turning_revisions_on_drops_no_call_and_the_old_copy_is_latest() {
    for is_planted in [false, true] {
        let off = "default: [east, west]\n";
        let world = DerekOnBoth::start(off, if is_planted { &[] } else { &["old"] }).await;
        if is_planted {
            world.backends().iter().for_each(|backend| backend.plant(derek("old")));
        }
        world.backends().iter().for_each(|one| one.set(|quirks| quirks.start_time = ms(150)));
        let load = Load::start(&world, "/function/derek", 2);
        load.await_calls(20).await;
        world.edit(ON).await;
        world.deploy(derek("1.0.0")).await.expect(202);
        let answers = async || world.call("derek").await.text().contains("derek:1.0.0");
        eventually("the new revision to answer", answers).await;
        load.await_calls(20).await;
        load.expect_no_failure().await;
        world.call("derek-latest").await.expect(200).naming(&["derek:old"]);
        world.await_held(&["derek", "derek-1-0-0"]).await;
    }
}

#[tokio::test]
async fn a_revision_that_never_becomes_ready_takes_no_call() {
    let world = DerekOnBoth::start(ON, &[]).await;
    world.deploy(derek("1.0.0").federation("alias", "stable")).await.expect(202);
    world.backends().iter().for_each(|backend| backend.set(|quirks| quirks.never_ready = true));
    let loads = ["/function/derek", "/release/derek/v1/", "/release/derek/stable/"]
        .map(|url| Load::start(&world, url, 1));
    for spec in
        [derek("1.1.0").federation("alias", "stable"), canary("1.2.0", "50"), derek("latest")]
    {
        world.deploy(spec).await.expect(202);
        loads[0].await_calls(20).await;
    }
    for pin in ["{1.0.0: 1, 1.1.0: 9}", "1.1.0"] {
        world.edit(&format!("{ON}releases: {{derek: {{current: {pin}}}}}")).await;
        loads[0].await_calls(20).await;
    }
    for load in loads {
        assert!(load.expect_no_failure().await.iter().all(|reply| revision(reply) == "1.0.0"));
    }
    let calls = world.backends().map(Backend::invocations).concat();
    assert!(calls.iter().all(|call| call.name == "derek-1-0-0"));
    world.get("/system/federation/status").await.naming(&["1.1.0, which is not ready"]);

    world.west.set_ready("derek-1-1-0", true);
    world.await_current("1.1.0").await;
}

#[tokio::test]
async fn failover_stays_within_the_revision() {
    let world = DerekOnBoth::start(ON, &["1.0.0", "2.0.0"]).await;
    world.east.fail("derek-2-0-0", Failure::NoEndpoints);
    let reply = world.call("derek").await.expect(200);
    assert_eq!((revision(&reply), reply.backend()), ("2.0.0".into(), "west".into()));

    world.west.fail("derek-2-0-0", Failure::NoEndpoints);
    world.call("derek").await.expect_own(503);
    let calls = world.backends().map(Backend::invocations).concat();
    assert!(calls.iter().all(|call| call.name == "derek-2-0-0"));
}
