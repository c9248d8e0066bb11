//! Which revision takes a call while another is starting, waking or on trial.

use crate::revisions::fixtures::*;
use crate::support::*;

const EU_RULE: &str = "calls: [{when: {headers: {region: eu}}, backends: [west]}]";

async fn from_eu(federator: &Federator) -> Reply {
    federator.call("derek").header("region", "eu").await
}

async fn with_west_unready(settings: &str) -> DerekOnBoth {
    let routing = format!("routes: [{{backends: [east, west], {settings}, {EU_RULE}}}]");
    let world = DerekOnBoth::start(&routing, &["1.0.0"]).await;
    world.west.set(|quirks| (quirks.never_ready, quirks.no_scale_from_zero) = (true, true));
    world.deploy(derek("2.0.0")).await.expect(202);
    world
}

#[tokio::test]
async fn a_call_that_may_go_only_to_west_gets_a_revision_that_west_serves() {
    let world = with_west_unready("revisions: true, keep_revisions: 1").await;
    world.deploy(derek("3.0.0")).await.expect(202);
    world.await_current("3.0.0").await;
    world.east.await_listings(16).await;
    assert_eq!(revision(&from_eu(&world).await.expect(200)), "1.0.0");
    let pinned = world.call("derek").header("x-federation-backend", "west").await;
    assert_eq!(revision(&pinned.expect(200)), "1.0.0");

    world.west.set_ready("derek-3-0-0", true);
    eventually_eq("the revision on west", "3.0.0", async || revision(&from_eu(&world).await)).await;
    world.await_held(&["derek-2-0-0", "derek-3-0-0"]).await;
}

#[tokio::test]
async fn a_rollout_is_not_promoted_until_every_backend_that_is_up_can_run_it() {
    let world = with_west_unready("rollout: {steps: [50], interval: 100ms, min_calls: 5}").await;
    eventually("the hold", async || {
        world.call("derek").await.expect(200);
        assert_eq!(revision(&from_eu(&world).await.expect(200)), "1.0.0");
        world.report("wait/derek").await["detail"].to_string().contains("starting on west")
    })
    .await;
    assert_eq!(world.roles().await, ["on-trial", "current"]);
    world.west.set_ready("derek-2-0-0", true);
    await_state(&world, "done").await;
}

#[tokio::test]
async fn a_canary_is_judged_by_the_calls_that_only_it_can_take() {
    let world =
        DerekOnBoth::start(&rolling("steps: [5], interval: 100ms, min_calls: 10"), &[]).await;
    world.deploy(derek("1.0.0").on("east")).await.expect(202);
    world.deploy(derek("2.0.0").on("west")).await.expect(202);
    world.east.kill();
    let _load = Load::start(&world, "/function/derek", 1);
    await_state(&world, "done").await;
}

#[tokio::test]
async fn older_code_bridges_a_start_but_no_outage() {
    let world = with_west_unready("revisions: true").await;
    world.await_current("2.0.0").await;
    world.east.kill();
    world.await_down("east").await;
    assert_eq!(world.current().await, "1.0.0");

    let moved = DerekOnBoth::start(ON, &[]).await;
    moved.deploy(derek("1.0.0").on("west")).await.expect(202);
    moved.deploy(derek("2.0.0").on("east")).await.expect(202);
    moved.await_current("2.0.0").await;
    moved.east.kill();
    moved.await_down("east").await;
    assert_eq!(moved.current().await, "503");
}

#[tokio::test]
async fn calls_wait_for_a_current_revision_that_is_waking() {
    for kind in [Kind::Gateway, Kind::Netes] {
        let east = Backend::start("east", kind);
        let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
        for tag in ["1.0.0", "2.0.0"] {
            federator.deploy(derek(tag)).await.expect(202);
        }
        east.set(|quirks| quirks.never_ready = true);
        ["derek-1-0-0", "derek-2-0-0"].into_iter().for_each(|slot| east.set_cold(slot));
        east.await_listings(4).await;

        let later_calls = async {
            eventually("the waking", async || east.function("derek-2-0-0").unwrap().replicas > 0)
                .await;
            east.await_listings(4).await;
            let waking = async {
                east.await_listings(4).await;
                ["derek-1-0-0", "derek-2-0-0"]
                    .into_iter()
                    .for_each(|slot| east.set_ready(slot, true));
            };
            tokio::join!(reach(&federator, "/function/derek"), waking).0
        };
        let reached = tokio::join!(reach(&federator, "/function/derek"), later_calls);
        assert_eq!(reached, ("2.0.0".into(), "2.0.0".into()), "{kind:?}");
    }
}

#[tokio::test]
async fn a_queued_call_goes_to_no_canary_on_trial() {
    let world = DerekOnBoth::start(&rolling("steps: [90], interval: 1h"), &["1.0.0"]).await;
    world.deploy(derek("1.0.0").env("MODE", "new")).await.expect(202);
    for is_current_ready in [true, false] {
        world.backends().iter().for_each(|one| one.set_ready("derek-1-0-0", is_current_ready));
        world.list().await;
        for _ in 0..10 {
            world.post("/async-function/derek").await.expect(202);
            if is_current_ready {
                world.post("/async-release/derek/1.0.0/").await.expect(202);
            }
        }
    }
    let calls = world.backends().map(Backend::invocations).concat();
    assert!(calls.len() == 30 && calls.iter().all(|call| call.name == "derek-1-0-0"), "{calls:?}");

    let (canary, slot) = world.last_deploy().await;
    world.backends().iter().for_each(|backend| backend.set_ready("derek-1-0-0", true));
    world.edit(&format!("{}\nreleases: {{derek: {{current: {canary}}}}}", rolling(""))).await;
    world.list().await;
    world.post("/async-function/derek").await.expect(202);
    assert_eq!(world.east.last_invocation().name, slot, "a pin names its revision");
}
