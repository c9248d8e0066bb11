//! Loops, imitations, and inner federators that cannot be nested.

use serde_json::json;

use crate::nesting::fixtures::*;

const STAMP: &str = "com.openfaas.federation.stamp";

#[tokio::test]
async fn a_loop_is_refused_by_name() {
    let world = TwoLevels::start("default: [eu]").await;
    let back = federator_at(&world.global.url());
    world
        .eu
        .edit(&format!("backends: {{paris: {{$paris}}, global: {back}}}\ndefault: [global]"))
        .await;
    eventually("the loop to show", async || {
        world.await_eu("degraded").await["reason"].to_string().contains("loop")
    })
    .await;
    world.global.deploy(function("echo")).await.expect(508).naming(&["loop", "eu/global"]);
    world
        .global
        .call("echo")
        .header("x-federation-hops", "8")
        .await
        .expect_own(508)
        .naming(&["loop"]);
    assert!(world.clusters().iter().all(|cluster| cluster.function_names().is_empty()));

    world.eu.edit("default: [paris]").await;
    world.await_eu("healthy").await;
    world.global.deploy(function("echo")).await.expect(202);
}

#[tokio::test]
async fn a_deployer_who_imitates_a_federator_gains_nothing() {
    let world = TwoLevels::start("routes: [{backends: [eu], revisions: true}]").await;
    let users = "auth: {users: {admin: {role: admin, password_file: admin-password}, eve: {role: deployer, password_file: eve-password}}}";
    world.eu.edit(&format!("default: [paris, berlin]\n{users}")).await;
    world.global.deploy(function("f").tag("1")).await.expect(202);
    world.global.deploy(function("f").tag("2")).await.expect(202);
    world.global.post("/system/federation/rollback/f").await.expect(200);
    let as_federator = |call: Call| call.header("x-federation-sender", "0123");
    let marks = as_federator(world.eu.get("/system/secrets")).await.expect(200).json();
    let mark = marks[0]["name"].as_str().unwrap();
    let stamp = as_federator(world.eu.describe("f-1")).await.json()["annotations"][STAMP].take();
    let stored = world.paris.secret_names(DEFAULT_NAMESPACE);

    let eve = world.eu.login("eve");
    assert_eq!(as_federator(eve.get("/system/secrets")).await.expect(200).json(), json!([]));
    let listing = as_federator(eve.get("/system/functions")).await.expect(200);
    assert!(!listing.text().contains(stamp.as_str().unwrap()));
    // Each deletion is accepted, but names only a mark of eve's own, and she has none.
    for name in stored.iter().map(String::as_str).chain([mark]) {
        as_federator(eve.write_secret("DELETE", name, "")).await.expect(202);
    }
    assert_eq!(world.paris.secret_names(DEFAULT_NAMESPACE), stored);

    // The outer federator is not shown a stamp that another user has sent.
    let forged = function("f-1").image("example/evil:1").annotation(STAMP, stamp.as_str().unwrap());
    as_federator(eve.update(forged)).await.expect(202);
    assert_ne!(as_federator(world.eu.describe("f-1")).await.json()["annotations"][STAMP], stamp);
}

#[tokio::test]
async fn an_inner_federator_obeys_no_outer_mark_even_under_the_same_key() {
    let east = Backend::gateway("east");
    let inner = Federator::start(&[&east], "sync: {interval: 100ms, settle: 1h}").await;
    inner.deploy(function("echo")).await.expect(202);
    let stamped = east.function("echo").unwrap().spec;
    inner.remove("echo").await.expect(202);
    let tombstone = east.secret_names(DEFAULT_NAMESPACE).remove(0);
    drop(inner);
    east.wipe();
    east.plant(Spec(stamped));

    let inner = Federator::start(&[&east], "").await;
    inner.write_secret("POST", &tombstone, "removed").await.expect(400);
    inner
        .write_secret("POST", &tombstone, "removed")
        .header("x-federation-sender", "0123")
        .await
        .expect(202);
    east.await_listings(16).await;
    inner.call("echo").await.expect(200);
}

#[tokio::test]
async fn a_stamp_that_is_too_large_for_the_level_below_is_a_400() {
    let world = TwoLevels::start("default: [eu]").await;
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..90_000).map(|_| random.alphanumeric()).collect();
    world.global.deploy(function("large").env("A", &noise).on("us")).await.expect(202);
    world
        .global
        .deploy(function("deep").env("A", &noise).on("eu,us"))
        .await
        .expect(400)
        .naming(&["too large", "federators above"]);
    assert!(world.clusters().iter().all(|cluster| !cluster.has("deep")));
    world.global.deploy(function("fits").env("A", &noise[..55_000])).await.expect(202);
}

#[tokio::test]
async fn an_inner_federator_behind_a_gateway_is_named() {
    let old = Backend::gateway("old");
    old.override_route(
        "GET",
        "/system/info",
        200,
        r#"{"provider": {"provider": "faas-federated"}}"#,
    );
    let federator = Federator::start(&[&old], "").await;
    let status = federator.report("status").await["backends"][0].take();
    assert_eq!(status["health"], "degraded");
    assert!(status["reason"].to_string().contains("gateway in front"), "{status}");
}

#[tokio::test]
async fn an_inner_route_matches_the_public_name_of_a_revision() {
    let world = TwoLevels::start("routes: [{backends: [eu], revisions: true}]").await;
    let on_berlin = "routes: [{match: {names: [pay]}, backends: [berlin]}]";
    world.eu.edit(on_berlin).await;
    world.global.deploy(function("pay").tag("1.1.0")).await.expect(202);
    world.global.deploy(function("pay-api").tag("1")).await.expect(202);
    assert_eq!(world.berlin.function_names(), ["pay-1-1-0"]);
    assert_eq!(world.paris.function_names(), ["pay-api-1"]);

    world.eu.edit(&on_berlin.replace("berlin", "paris")).await;
    world.paris.await_functions(&["pay-1-1-0", "pay-api-1"]).await;
}

#[tokio::test]
async fn the_public_name_holds_two_levels_down() {
    let (paris, berlin) = (Backend::gateway("paris"), Backend::gateway("berlin"));
    let on_berlin = "routes: [{match: {names: [pay]}, backends: [berlin]}]";
    let inner = Federator::start(&[&paris, &berlin], on_berlin).await;
    let over = |below: &Federator| format!("backends: {{below: {}}}", federator_at(&below.url()));
    let middle = Federator::start(&[], &over(&inner)).await;
    let top =
        Federator::start(&[], &format!("{}\nroutes: [{{revisions: true}}]", over(&middle))).await;
    top.deploy(function("pay").tag("1.1.0")).await.expect(202);
    assert_eq!(berlin.function_names(), ["pay-1-1-0"]);
    assert!(paris.function_names().is_empty());
}

#[tokio::test]
async fn a_private_revision_stays_closed_while_the_outer_stamp_cannot_be_handed_back() {
    let routing =
        "routes: [{backends: [eu], revisions: true}, {match: {names: pay}, private: true}]";
    let mut world = TwoLevels::start(routing).await;
    world.global.deploy(function("pay").tag("1.1.0")).await.expect(202);
    let await_locked = async |outer: &Federator| {
        eventually_eq("the locks", 1, async || outer.report("status").await["locked"].take()).await;
        outer.call("pay").await.expect_own(503);
        outer.call("pay-1-1-0").await.expect_own(404);
    };

    let users = "auth: {users: {other: {password_file: other-password, role: admin}, \
                 admin: {password_file: admin-password, role: admin}}}";
    world.eu.edit(users).await;
    let as_other = federator_at(&world.eu.url()).replace("admin", "other");
    let backends = format!("backends: {{eu: {as_other}, us: {{$us}}}}\n{routing}");
    await_locked(&Federator::start(&[&world.us], &backends).await).await;

    world.stop_eu().await;
    world.eu.routing().write("federation-key", "a-wrong-key-0123456789abcdefghijklmnopqr");
    world.start_eu().await;
    await_locked(&world.global).await;
    assert_eq!(world.paris.runs() + world.berlin.runs(), 0);
}

#[tokio::test]
async fn a_picker_on_another_inner_backend_than_the_function_is_not_asked() {
    let world = TwoLevels::start("routes: [{match: {names: pay}, picker: choose}]").await;
    world.global.deploy(function("pay").on("eu/berlin")).await.expect(202);
    for outside in ["eu/paris", "eu"] {
        world.global.deploy(function("choose").on(outside)).await.expect(202);
        world.global.call("pay").await.expect(200);
        assert!(world.paris.invocations().is_empty(), "{outside}");
        assert!(world.berlin.invocations().iter().all(|seen| seen.name == "pay"), "{outside}");
    }
    world.global.deploy(function("choose").on("eu/berlin")).await.expect(202);
    world.global.call("pay").await.expect(200);
    assert!(world.berlin.invocations().iter().any(|seen| seen.name == "choose"));
}
