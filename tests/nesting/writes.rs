//! Deploys, removals, moves, secrets and revisions through the levels.

use crate::nesting::fixtures::*;

#[tokio::test]
async fn a_function_reaches_every_cluster_and_leaves_it_again() {
    let world = TwoLevels::start(EVERYWHERE).await;
    for tag in ["1", "2"] {
        world.global.deploy(function("echo").tag(tag)).await.expect(202);
        assert!(
            world
                .clusters()
                .iter()
                .all(|cluster| cluster.image("echo") == Some(format!("example/echo:{tag}")))
        );
    }
    let listed = world.global.list().await.remove(0);
    assert_eq!(listed["annotations"]["com.openfaas.federation.backends"], "eu,us");
    assert!(!listed.to_string().contains("stamp"), "{listed}");
    world.global.await_available("echo", 3).await;
    world.assert_settles().await;

    world.global.remove("echo").await.expect(202);
    for cluster in world.clusters() {
        assert!(!cluster.has("echo"));
        eventually_eq("the marks", 0, async || cluster.secret_names(DEFAULT_NAMESPACE).len()).await;
    }
}

#[tokio::test]
async fn writes_reach_an_inner_federator_that_was_away() {
    let mut world = TwoLevels::start(EVERYWHERE).await;
    for name in ["changed", "removed"] {
        world.global.deploy(function(name)).await.expect(202);
    }
    world.stop_eu().await;
    for spec in [function("changed").tag("2"), function("new")] {
        assert_eq!(
            world.global.deploy(spec).await.expect(202).header("x-federation-pending"),
            Some("eu")
        );
    }
    world.global.remove("removed").await.expect(202);
    world.global.restart().await;
    world.start_eu().await;
    for cluster in world.clusters() {
        cluster.await_functions(&["changed", "new"]).await;
        eventually_eq("the image", "example/changed:2", async || cluster.image("changed").unwrap())
            .await;
    }
    world.assert_settles().await;
}

#[tokio::test]
async fn what_the_inner_one_cannot_see_is_unknown_and_catches_up() {
    let mut world = TwoLevels::start("default: [eu]").await;
    world.global.deploy(function("far").on("eu/berlin")).await.expect(202);
    world.berlin.kill();
    world.stop_eu().await;
    world.start_eu().await;
    world.global.restart().await;

    let eu = world.await_eu("degraded").await;
    assert_eq!(eu["inner"]["backends"][0]["health"], "healthy");
    eventually("the cause", async || {
        world.await_eu("degraded").await["reason"].to_string().contains("eu/berlin is down")
    })
    .await;
    world.global.call("far").await.expect_own(503);
    world.global.describe("far").await.expect(503);
    world.global.deploy(function("both")).await.expect(202);
    world.berlin.restore();
    world.berlin.await_functions(&["both", "far"]).await;
    world.await_eu("healthy").await;
    assert_eq!(world.paris.function_names(), ["both"]);
}

#[tokio::test]
async fn a_route_edit_moves_a_function_into_and_out_of_an_inner_federation() {
    let route = |to| {
        format!(
            "routes: [{{backends: [{to}]}}]\nsync: {{interval: 100ms, settle: 500ms, prune: true}}"
        )
    };
    let world = TwoLevels::start(&route("us")).await;
    world.global.deploy(function("echo").env("A", "b")).await.expect(202);
    let load = Load::start(&world.global, "/function/echo", 2);
    world.edit(&route("eu")).await;
    world.us.await_functions(&[]).await;
    assert_eq!(world.berlin.function("echo").unwrap().spec["envVars"]["A"], "b");
    world.edit(&route("us")).await;
    world.paris.await_functions(&[]).await;
    world.berlin.await_functions(&[]).await;
    load.expect_no_failure().await;
}

#[tokio::test]
async fn paths_name_the_backends_of_a_backend() {
    let world = TwoLevels::start(EVERYWHERE).await;
    let spec = function("shop").env("DB", "any").env("DB@eu", "eu").env("DB@eu/berlin", "berlin");
    world.global.deploy(spec).await.expect(202);
    let env = world
        .clusters()
        .map(|cluster| cluster.function("shop").unwrap().spec["envVars"].to_string());
    assert_eq!(env, [r#"{"DB":"eu"}"#, r#"{"DB":"berlin"}"#, r#"{"DB":"any"}"#]);

    let spec = function("near")
        .on("eu/paris")
        .federation("idempotent", "true")
        .federation("strategy", "fastest");
    world.global.deploy(spec).await.expect(202);
    assert_eq!(world.clusters().map(|cluster| cluster.has("near")), [true, false, false]);
    let copy = world.paris.function("near").unwrap();
    assert_eq!(copy.annotation("com.openfaas.federation.idempotent"), Some("true"));
    assert_eq!(copy.annotation("com.openfaas.federation.strategy"), None);
    let shown = world.global.describe("near").await.expect(200).json();
    assert_eq!(shown["annotations"]["com.openfaas.federation.gateway"], "eu/paris");

    world
        .global
        .deploy(function("a").on("eu/rome"))
        .await
        .expect(400)
        .naming(&["eu/rome", "paris, berlin"]);
    world
        .global
        .deploy(function("a").env("A@us/ohio", "b"))
        .await
        .expect(400)
        .naming(&["us is no federator"]);
}

#[tokio::test]
async fn secrets_reach_every_cluster_and_catch_up() {
    let mut world = TwoLevels::start(EVERYWHERE).await;
    let await_value = async |backend: &Backend, value: Option<&str>| {
        eventually_eq("the secret", value.map(Vec::from), async || {
            backend.secret(DEFAULT_NAMESPACE, "db")
        })
        .await;
    };
    world.global.write_secret("POST", "db", "one").await.expect(202);
    world.global.deploy(function("shop").field("secrets", ["db"])).await.expect(202);
    for federator in [&world.global, &world.eu] {
        assert_eq!(federator.names_at("/system/secrets").await, ["db"]);
    }
    world.stop_eu().await;
    world.global.write_secret("PUT", "db", "two").await.expect(502);
    world.start_eu().await;
    await_value(&world.berlin, Some("two")).await;
    world.await_eu("healthy").await;

    world.berlin.kill();
    world.await_eu("degraded").await;
    world.global.write_secret("PUT", "db", "three").await.expect(502).naming(&["berlin"]);
    await_value(&world.paris, Some("three")).await;
    world.berlin.restore();
    await_value(&world.berlin, Some("three")).await;
    world.assert_settles().await;
}

#[tokio::test]
async fn a_revision_is_named_once_and_a_bad_canary_is_withdrawn() {
    let world = TwoLevels::start(
        "routes: [{backends: [eu], rollout: {steps: [50], interval: 300ms, min_calls: 5}}]",
    )
    .await;
    world.eu.edit("routes: [{backends: [paris, berlin], rollout: true}]").await;
    world.global.deploy(function("f").tag("1.0.0")).await.expect(202);
    assert_eq!(world.paris.function_names(), ["f-1-0-0"]);
    world.global.post("/release/f/1.0.0/").await.expect(200);

    let load = Load::start(&world.global, "/function/f", 1);
    [&world.paris, &world.berlin]
        .iter()
        .for_each(|cluster| cluster.answer("f-2-0-0", |_| respond(500, &[], "broken")));
    for (tag, state) in [("2.0.0", "withdrawn"), ("3.0.0", "done")] {
        world.global.deploy(function("f").tag(tag)).await.expect(202);
        eventually_eq(tag, state, async || world.global.report("wait/f").await["state"].take())
            .await;
    }
    load.stop().await;
    assert_eq!(world.global.call("f").await.expect(200).json()["name"], "f-3-0-0");
}

#[tokio::test]
async fn a_rollback_works_while_an_inner_backend_is_down() {
    let world = TwoLevels::start("routes: [{backends: [eu], revisions: true}]").await;
    for tag in ["1", "2"] {
        world.global.deploy(function("f").tag(tag)).await.expect(202);
    }
    world.paris.kill();
    world.await_eu("degraded").await;
    world.global.post("/system/federation/rollback/f").await.expect(200);
    assert_eq!(world.global.call("f").await.expect(200).json()["name"], "f-1");
}

#[tokio::test]
async fn a_rollback_catches_up_on_an_inner_cluster_that_was_away() {
    let mut world = TwoLevels::start("routes: [{backends: [eu], revisions: true}]").await;
    for tag in ["1", "2"] {
        world.global.deploy(function("f").tag(tag)).await.expect(202);
    }
    world.paris.kill();
    world.await_eu("degraded").await;
    world.global.post("/system/federation/rollback/f").await.expect(200);
    world.paris.restore();
    eventually("the mark on paris", async || {
        world.paris.secret_names(DEFAULT_NAMESPACE).iter().any(|name| name.contains(".rollback."))
    })
    .await;

    world.berlin.kill();
    world.stop_eu().await;
    world.start_eu().await;
    world.global.restart().await;
    assert_eq!(world.global.call("f").await.expect(200).json()["name"], "f-1");
}

#[tokio::test]
async fn three_levels_with_one_key_keep_the_promises() {
    let world = TwoLevels::start(EVERYWHERE).await;
    let moon = Backend::gateway("moon");
    let routing = format!(
        "backends: {{earth: {}, moon: {{$moon}}}}\nroutes: [{{backends: [earth, moon], revisions: true}}]",
        federator_at(&world.global.url())
    );
    let mut top = Federator::start(&[&moon], &routing).await;
    top.deploy(function("f").tag("1.0").env("AT", "any").env("AT@earth/eu/berlin", "berlin"))
        .await
        .expect(202);
    top.deploy(function("f").tag("2.0").on("earth/eu/paris")).await.expect(202);
    assert_eq!(world.berlin.function("f-1-0").unwrap().spec["envVars"]["AT"], "berlin");
    assert_eq!(world.clusters().map(|cluster| cluster.has("f-2-0")), [true, false, false]);
    assert_eq!(cluster_of(top.call("f")).await, "paris");

    // Only the marks that the levels below keep can tell a fresh federator of this.
    top.post("/system/federation/rollback/f").await.expect(200);
    moon.kill();
    top.restart().await;
    assert_eq!(top.call("f").await.expect(200).json()["name"], "f-1-0");
    world.paris.kill();
    eventually("the trouble to show", async || {
        top.report("status").await["backends"][0]["reason"].to_string().contains("eu/paris is down")
    })
    .await;
    world.paris.restore();
    moon.restore();
    top.await_up("earth").await;
    top.remove("f").await.expect(202);
    for cluster in world.clusters().into_iter().chain([&moon]) {
        cluster.await_functions(&[]).await;
        eventually_eq("the marks", 0, async || cluster.secret_names(DEFAULT_NAMESPACE).len()).await;
    }
}

#[tokio::test]
async fn an_inner_federator_that_has_just_started_keeps_the_outer_ones_marks() {
    let (paris, us) = (Backend::gateway("paris"), Backend::gateway("us"));
    let eu = Federator::start(&[&paris], "").await;
    let backends = format!("backends: {{eu: {}, us: {{$us}}}}", federator_at(&eu.url()));
    let global = Federator::start(&[&us], &backends).await;
    global.write_secret("POST", "token", "one").await.expect(202);
    let copies = global.report("secrets").await[0]["copies"].take();
    assert_eq!([&copies[0]["state"], &copies[1]["state"]], ["current"; 2], "{copies}");
}

#[tokio::test]
async fn wait_and_rollouts_at_the_top_go_by_every_inner_cluster() {
    let rollout =
        "routes: [{backends: [eu], rollout: {steps: [50], interval: 100ms, min_calls: 3}}]";
    let world = TwoLevels::start(rollout).await;
    let await_detail = async |field: &str, words: &str| {
        eventually(words, async || {
            world.global.call("echo").await.expect(200);
            world.global.report("wait/echo").await[field].to_string().contains(words)
        })
        .await;
    };
    world.global.deploy(function("echo").tag("1")).await.expect(202);
    world.berlin.set(|quirks| quirks.never_ready = true);
    world.global.deploy(function("echo").tag("2")).await.expect(202);
    await_detail("detail", "it is starting on eu/berlin").await;
    assert_eq!(world.global.report("wait/echo").await["state"], "holding");

    world.berlin.kill();
    world.eu.await_down("berlin").await;
    await_detail("unwritten", "eu/berlin is not answering").await;
    await_detail("state", "starting").await;
    world.berlin.set_ready("echo-2", true);
    world.berlin.restore();
    await_detail("state", "done").await;
}
