//! Calls, logs and readiness through the levels.

use crate::nesting::fixtures::*;

#[tokio::test]
async fn a_call_leaves_a_region_whose_clusters_are_down() {
    let world = TwoLevels::start(EVERYWHERE).await;
    world.global.deploy(function("echo")).await.expect(202);
    assert_eq!(cluster_of(world.global.call("echo")).await, "paris");
    for (stopped, next) in [(&world.paris, "berlin"), (&world.berlin, "us")] {
        stopped.kill();
        world.eu.await_down(stopped.name()).await;
        assert_eq!(cluster_of(world.global.call("echo")).await, next);
    }
    world.eu.anonymous().get("/readyz").await.expect(503).naming(&["no backend is up"]);
    world.eu.admin.get("/readyz").await.expect(200);
    world.await_eu("down").await;
    world.berlin.restore();
    world.global.await_served_by("echo", "eu").await;
    world.eu.anonymous().get("/readyz").await.expect(200);
}

#[tokio::test]
async fn the_inner_ones_own_answers_mean_what_they_say() {
    let world = TwoLevels::start("routes: [{backends: [eu, us], eject_after: 0}]").await;
    world.global.deploy(function("echo").on("eu/paris,us")).await.expect(202);
    for failure in [Failure::NoEndpoints, Failure::WatchdogFull] {
        world.paris.fail("echo", failure);
        assert_eq!(cluster_of(world.global.call("echo")).await, "us");
    }
    world.us.forget_requests();
    world.paris.fail("echo", Failure::Disconnect);
    world.global.call("echo").await.expect(502).naming(&["may have run"]);
    // What a function says is not the inner federator's word, whatever it looks like.
    world.paris.answer("echo", |_| respond(503, &[("x-openfaas-internal", "federation")], "mine"));
    world.global.call("echo").await.expect(503).naming(&["mine"]);
    assert_eq!(world.us.runs(), 0);

    world
        .global
        .deploy(function("safe").on("eu/paris,us").federation("idempotent", "true"))
        .await
        .expect(202);
    world.paris.fail("safe", Failure::Disconnect);
    assert_eq!(cluster_of(world.global.call("safe")).await, "us");
}

#[tokio::test]
async fn log_lines_name_their_cluster() {
    let world = TwoLevels::start(EVERYWHERE).await;
    world.global.deploy(function("echo")).await.expect(202);
    world.clusters().iter().for_each(|cluster| cluster.log("echo", "hello"));
    let lines = world.global.get("/system/logs?name=echo").await.expect(200).json_lines();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| &line["backend"])),
        ["eu/paris", "eu/berlin", "us"]
    );
    let target =
        format!("/system/logs?name=echo&instance={}", lines[1]["instance"].as_str().unwrap());
    assert_eq!(world.global.get(&target).await.expect(200).json_lines(), lines[1..2]);
}

#[tokio::test]
async fn a_private_functions_user_passes_the_levels_and_cannot_be_claimed() {
    let world = TwoLevels::start("routes: [{backends: [eu], private: true}]").await;
    world.global.deploy(function("pay")).await.expect(202);
    world.global.call("pay").await.expect_own(401);
    world
        .global
        .call("pay")
        .header("authorization", &basic("admin", &password("admin")))
        .await
        .expect(200);
    let seen = world.paris.last_invocation();
    assert_eq!(seen.header("x-federation-user"), Some("admin"));
    assert_eq!([seen.header("x-federation-voucher"), seen.header("authorization")], [None; 2]);

    let claim =
        world.eu.call("pay").header("x-federation-user", "admin").header("x-federation-hops", "1");
    claim.header("x-federation-voucher", "guess").await.expect(200);
    assert_eq!(world.paris.last_invocation().header("x-federation-user"), None);
}

#[tokio::test]
async fn readyz_on_the_main_listener_drains_a_stopping_federator() {
    let east = Backend::gateway("east");
    let mut federator =
        Federator::with(&[&east], "").args(&["--shutdown-delay", "1m"]).start().await;
    federator.deploy(function("echo")).await.expect(202);
    eventually_eq("/readyz", 200, async || federator.get("/readyz").await.status).await;
    federator.terminate();
    eventually_eq("/readyz", 503, async || federator.get("/readyz").await.status).await;
    federator.call("echo").await.expect(200);
}
