//! Where a tenant's own function or request touches what is hidden from them.

use crate::support::*;
use crate::tenants::fixtures::*;

const READS: [&str; 8] = [
    "functions",
    "functions?namespace=*",
    "function/derek",
    "logs?name=derek",
    "federation/status",
    "federation/functions",
    "federation/explain/derek",
    "federation/revisions/derek",
];

async fn assert_reads_hide(world: &TwoTenants) {
    for path in READS {
        let reply = world.federator.login("viewer").get(&format!("/system/{path}")).await;
        without(&[HIDDEN], reply.expect(200));
    }
}

fn derek() -> Spec {
    function("derek").namespace("team-a")
}

#[tokio::test]
async fn a_function_that_is_also_on_a_hidden_backend_can_be_read_but_not_written() {
    let world = TwoTenants::start("default: [hush-site, east]").await;
    world.federator.deploy(derek()).await.expect(202);
    world.east.forget_requests();
    let user = world.federator.login("deployer");
    for write in [user.update(derek()), user.scale("derek", 3), user.remove("derek")] {
        without(&[HIDDEN], write.await.expect(403));
    }
    assert_unwritten(&[&world.east]);
    assert_eq!(user.describe("derek").await.json()["replicas"], 1);
    assert_reads_hide(&world).await;

    world.hush.kill();
    world.federator.await_down("hush-site").await;
    assert_reads_hide(&world).await;
    // Its outage neither shows nor holds up the tenant's own writes.
    without(&[HIDDEN], user.deploy(function("solo")).await.expect(202));
    without(&[HIDDEN], user.write_secret("POST", "new", "value").await.expect(202));
    without(&[HIDDEN], user.remove("solo").await.expect(202));
    without(&[HIDDEN], user.remove("solo").await.expect(404));
}

#[tokio::test]
async fn a_revision_that_is_only_on_a_hidden_backend_does_not_show() {
    let world = TwoTenants::start("routes: [{revisions: true}]").await;
    world.federator.deploy(derek().tag("first").on("east")).await.expect(202);
    world.federator.deploy(derek().tag("hush-tag").on("hush-site")).await.expect(202);
    assert_reads_hide(&world).await;
    // Nor once a copy of it is wanted on east.
    world.federator.deploy(derek().tag("hush-tag")).await.expect(202);
    let wanted_on_east = "
sync: {settle: 1h}
routes: [{match: {names: derek}, revisions: true, backends: [hush-site, east]}]";
    world.edit(wanted_on_east).await;
    assert_reads_hide(&world).await;

    let viewer = world.federator.login("viewer");
    for path in ["function/", "logs?name=", "federation/explain/", "federation/revisions/"] {
        viewer.get(&format!("/system/{path}derek-hush-tag")).await.expect(404);
    }
    let functions = viewer.get("/system/federation/functions").await.json();
    assert_eq!((&functions[0]["name"], &functions[0]["revisions"]), (&"derek".into(), &1.into()));
}

#[tokio::test]
async fn a_clash_does_not_name_a_hidden_function() {
    let world = TwoTenants::start("routes: [{revisions: true}]").await;
    world.federator.deploy(derek().tag("1.2").on("hush-site")).await.expect(202);
    let reply = world.federator.login("deployer").deploy(function("derek-1-2").tag("latest")).await;
    without(&[HIDDEN, "function derek"], reply.expect(409));
}

#[tokio::test]
async fn routes_do_not_give_away_the_namespaces_and_backends_of_others() {
    let world = TwoTenants::start(
        "routes:
  - {name: named, match: {annotations: {by: name}}, namespace: hush-space}
  - {name: one, match: {annotations: {by: one}}, namespace_selector: {group: b}}
  - {name: many, match: {annotations: {by: many}}, namespace_selector: {openfaas: 1}}
  - {name: placed, match: {annotations: {by: place}}, backends: hush-site}",
    )
    .await;
    world.hush.add_namespace("hush-space", &[("group", "b")]);
    let user = world.federator.login("deployer");
    for (by, status) in [("name", 403), ("one", 403), ("many", 400), ("place", 400)] {
        for spec in [function("derek"), derek()].map(|spec| spec.annotation("by", by)) {
            without(&[HIDDEN, DEFAULT_NAMESPACE], user.create(spec.clone()).await.expect(status));
            let explained = user.post("/system/federation/explain").json(spec).await;
            assert!(without(&[HIDDEN], explained.expect(200)).json()["refusal"].is_string());
        }
    }
    assert_unwritten(&[&world.east]);
    assert_unwritten(&[&world.hush]);
}

#[tokio::test]
async fn drift_and_a_bad_routing_file_show_in_full_only_to_those_who_may_know() {
    let world = TwoTenants::start("").await;
    world.federator.login("deployer").deploy(function("derek")).await.expect(202);
    world.edit("routes: [{match: {names: derek}, namespace: hush-space}]").await;
    world.federator.spoil("hush-key: 1").await;
    assert_reads_hide(&world).await;

    let status = world.federator.login("viewer").get("/system/federation/status").await.json();
    assert_eq!(status["drift"][0]["kind"], "namespace");
    assert!(status["config"]["error"].is_string());
    world.federator.get("/system/federation/status").await.naming(&["hush-space", "hush-key"]);
}

#[tokio::test]
async fn removing_a_bare_name_tells_only_of_the_callers_namespaces() {
    let world = TwoTenants::start("").await;
    let reply = world.federator.login("deployer").remove("hush-fn").await.expect(404);
    without(&["hush-space", "hush-site"], reply);
    world.federator.remove("own-fn").await.expect(409).naming(&["team-a"]);
    assert_unwritten(&[&world.east]);
}

#[tokio::test]
async fn a_narrowed_grant_is_in_force_at_once() {
    let world = TwoTenants::start("").await;
    let user = world.federator.login("deployer");
    user.describe("own-fn.team-a").await.expect(200);
    world.federator.edit(&USERS.replace("namespaces: team-a", "namespaces: other")).await;
    user.describe("own-fn.team-a").await.expect(403);
    world.federator.edit("").await;
    user.describe("own-fn.team-a").await.expect(401);
}
