//! Canaries that advance or withdraw themselves.

use crate::revisions::fixtures::*;
use crate::support::*;

const QUICK: &str = "steps: [20, 50], interval: 300ms, min_calls: 10";

#[tokio::test]
async fn a_bad_canary_is_withdrawn_and_a_good_one_promoted_on_every_federator() {
    let world = DerekOnBoth::start(&rolling(QUICK), &["2.0.0"]).await;
    let other = Federator::start(&world.backends(), &rolling(QUICK)).await;
    await_state(&world, "done").await;
    fail(&world.backends(), "derek-bad");
    let load = Load::start(&world, "/function/derek", 1);

    world.deploy(derek("bad")).await.expect(202);
    assert!(await_state(&other, "withdrawn").await["detail"].to_string().contains("it failed"));
    other.await_metric("faas_federated_rollout_verdicts_total", &[], 0).await;
    assert!(
        other
            .metrics()
            .await
            .get("faas_federated_release_share", &[("state", "withdrawn")])
            .is_some()
    );

    world.deploy(derek("1.0.0")).await.expect(202);
    await_state(&other, "done").await;
    assert_eq!(reach(&other, "/function/derek").await, "1.0.0");
    let failed = load.stop().await.iter().filter(|call| !call.succeeded()).count();
    assert!(failed < 30, "{failed} calls failed");
    assert_eq!(world.count("faas_federated_rollout_verdicts_total", &[]).await, 3);
    assert!(
        world
            .backends()
            .iter()
            .all(|backend| backend.function("derek-1-0-0").unwrap().updates == 0)
    );

    world.deploy(derek("1.0.0")).await.expect(202);
    assert_eq!(
        world.report("wait/derek").await["share"],
        100.0,
        "the same request starts no rollout"
    );
    world.post("/system/federation/rollback/derek").await.expect(200);
    assert_eq!(world.current().await, "2.0.0");
}

#[tokio::test]
async fn a_canary_that_hangs_or_breaks_off_is_withdrawn() {
    for trouble in [Trouble::Hangs, Trouble::BreaksOff] {
        let world = DerekOnBoth::start(&rolling("steps: [20], interval: 1h"), &["1"]).await;
        for _ in 0..30 {
            world.call("derek").await.expect(200);
        }
        for backend in world.backends() {
            trouble.afflict(backend, "derek-2");
        }
        world.deploy(derek("2")).await.expect(202);
        eventually("the withdrawal", async || {
            let calls = (0..10).map(|_| served_within(PATIENCE * 2, world.call("derek")));
            futures_util::future::join_all(calls).await;
            world.report("wait/derek").await["state"] == "withdrawn"
        })
        .await;
    }
}

#[tokio::test]
async fn calls_that_the_federator_refuses_count_for_no_revision() {
    let routing = "routes: [{backends: [east, west], revisions: true, limits: {rate: 0.001}}]";
    let world = DerekOnBoth::start(routing, &["1"]).await;
    world.call("derek").await.expect(200);
    for _ in 0..9 {
        world.call("derek").await.expect_own(429);
    }
    let revision = world.report("revisions/derek").await["revisions"][0].take();
    assert_eq!([&revision["calls"], &revision["errors"]], [1, 0]);
    let traffic = world.report("traffic").await["functions"]["derek.openfaas-fn"].take();
    assert_eq!([&traffic["calls"], &traffic["errors"]], [10, 9]);
    let refused = [("revision", ""), ("code", "429")];
    assert_eq!(world.count("gateway_function_invocation_total", &refused).await, 9);
}

#[tokio::test]
async fn callers_who_name_the_canary_cannot_get_it_withdrawn() {
    let world = DerekOnBoth::start(&rolling(QUICK), &["1", "2"]).await;
    fail(&world.backends(), "derek-2");
    for _ in 0..20 {
        world.post("/release/derek/2/").await.expect(500);
        world.call("derek").header("x-federation-revision", "2").await.expect(500);
    }
    let held = await_state(&world, "holding").await;
    assert_eq!((&held["rollout"]["canary"]["calls"], &held["share"]), (&0.into(), &20.0.into()));
    assert!(held["detail"].to_string().contains("0 of the 10 calls"), "{held}");
    assert_eq!(world.report("status").await["releases"][0], held);
    assert_eq!(world.report("explain/derek").await["progress"], held);
}

#[tokio::test]
async fn a_backend_that_fails_both_sides_withdraws_nothing() {
    let world =
        DerekOnBoth::start(&rolling("steps: [5], interval: 300ms, min_calls: 20"), &["1"]).await;
    ["derek-1", "derek-2"].iter().for_each(|slot| fail(&[&world.east], slot));
    let load = Load::start(&world, "/function/derek", 4);
    load.await_calls(50).await;
    world.deploy(derek("2")).await.expect(202);
    await_state(&world, "done").await;
}

#[tokio::test]
async fn a_fix_replaces_a_current_revision_that_fails_or_does_not_run() {
    for is_running in [true, false] {
        let world = DerekOnBoth::start(&rolling(QUICK), &["1"]).await;
        fail(&world.backends(), "derek-1");
        world.backends().iter().for_each(|backend| backend.set_ready("derek-1", is_running));
        world.deploy(derek("2")).await.expect(202);
        let _load = Load::start(&world, "/function/derek", 2);
        await_state(&world, "done").await;
    }
}

#[tokio::test]
async fn a_canary_that_answers_404_to_half_its_calls_is_withdrawn() {
    let world = DerekOnBoth::start(&rolling("steps: [20], interval: 1h"), &["1", "2"]).await;
    world.east.answer("derek-2", |call| {
        let number: u32 = call.text().parse().unwrap();
        respond(if number.is_multiple_of(2) { 404 } else { 200 }, &[], "")
    });
    let _load = Load::start(&world, "/function/derek", 1);
    assert!(await_state(&world, "withdrawn").await["detail"].to_string().contains("4xx"));
}

#[tokio::test]
async fn a_canary_that_fails_one_sticky_key_for_good_is_withdrawn_at_its_deadline() {
    let routing = |deadline: &str| {
        format!(
            "routes: [{{backends: [east, west], sticky: {{header: tenant}}, rollout: {{steps: [5], interval: 100ms, deadline: {deadline}}}}}]"
        )
    };
    let world = DerekOnBoth::start(&routing("1h"), &["1", "2"]).await;
    fail(&world.backends(), "derek-2");
    world.await_available("derek-2", 2).await;
    let status =
        async |tenant: u32| world.call("derek").header("tenant", &tenant.to_string()).await.status;
    let mut unlucky = 0;
    while status(unlucky).await == 200 {
        unlucky += 1;
    }
    for _ in 0..20 {
        assert_eq!(status(unlucky).await, 500);
    }
    await_state(&world, "holding").await;

    world.edit(&routing("1ms")).await;
    assert!(await_state(&world, "withdrawn").await["detail"].to_string().contains("sticky key"));
    assert_eq!(status(unlucky).await, 200);
}

#[tokio::test]
async fn on_deadline_decides_for_a_canary_that_has_had_no_calls() {
    for (choice, state) in [("promote", "done"), ("withdraw", "withdrawn"), ("hold", "stuck")] {
        let settings = format!("interval: 100ms, deadline: 2s, on_deadline: {choice}");
        await_state(&*DerekOnBoth::start(&rolling(&settings), &["1", "2"]).await, state).await;
    }
}

#[tokio::test]
async fn a_slow_canary_is_withdrawn() {
    let world = DerekOnBoth::start(&rolling("steps: [30], interval: 1h"), &["1", "2"]).await;
    world.east.serve("derek-2", async |_| {
        tokio::time::sleep(ms(400)).await;
        respond(200, &[], "late")
    });
    let _load = Load::start(&world, "/function/derek", 8);
    assert!(await_state(&world, "withdrawn").await["detail"].to_string().contains("median"));
}

#[tokio::test]
async fn past_its_deadline_it_is_withdrawn_if_unready_and_else_stuck() {
    let world =
        DerekOnBoth::start(&rolling("interval: 100ms, deadline: 1s"), &["1", "never-ready"]).await;
    assert!(await_state(&world, "withdrawn").await["detail"].to_string().contains("not ready"));
    world.deploy(derek("2").federation("rollout", "10, 60")).await.expect(202);
    assert_eq!(
        await_state(&world, "stuck").await["rollout"]["steps"],
        serde_json::json!([10.0, 60.0])
    );

    world.deploy(derek("3").federation("rollout", "false")).await.expect(202);
    assert_eq!(world.current().await, "3");
    assert!(
        world.report("revisions/derek").await["revisions"][1]["note"]
            .to_string()
            .contains("replaced")
    );
}
