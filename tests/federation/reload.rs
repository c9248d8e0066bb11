//! Editing the routing file under a running federator.

use crate::federation::fixtures::*;
use crate::support::*;

const SUCCESSFUL: &str = "faas_federated_config_last_reload_successful";
const ERRORS: &str = "faas_federated_config_errors_total";

async fn edits_redirect_deploys(way: Save) {
    let (east, west) = east_and_west();
    let federator = Federator::with(&[&east, &west], "").saved(way).start().await;
    for (name, backend) in [("a", "west"), ("b", "east"), ("c", "west")] {
        federator.edit_by(way, &format!("routes: [{{backends: [{backend}]}}]")).await;
        federator.deploy(function(name)).await.expect(202);
        assert_eq!(holders(&[&east, &west], name), backend);
    }
    assert_eq!(federator.count(SUCCESSFUL, &[]).await, 1);
}

#[tokio::test]
async fn an_edit_in_place_redirects_the_next_deploy() {
    edits_redirect_deploys(Save::InPlace).await;
}

#[tokio::test]
async fn an_edit_by_rename_redirects_the_next_deploy() {
    edits_redirect_deploys(Save::Rename).await;
}

#[tokio::test]
async fn a_config_map_swap_redirects_the_next_deploy() {
    edits_redirect_deploys(Save::DataSwap).await;
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_is_reported() {
    let (east, west, federator) = two_regions("default: [west]").await;
    let metrics = federator.metrics().await;
    assert_eq!((metrics.get(ERRORS, &[]), metrics.get(SUCCESSFUL, &[])), (Some(0.0), Some(1.0)));

    let render = |text| federator.routing().render(text);
    for (case, content, words) in [
        (
            "misspelt key",
            render("default: [east]\nrotues: []"),
            &["routes.yaml:2", "rotues", "`routes`"][..],
        ),
        ("misspelt backend", render("default: [esat]"), &["routes.yaml:1", "esat", "east"]),
        ("repeated key", render("default: [east]\ndefault: [west]"), &["routes.yaml:2", "default"]),
        (
            "no auth",
            format!("backends: {{east: {{url: '{}'}}}}", east.url()),
            &["routes.yaml", "auth"],
        ),
        ("empty file", String::new(), &["routes.yaml", "empty"]),
    ] {
        println!("case: {case}");
        federator.spoil(content).await;
        federator.await_log(words).await;
        federator.await_metric(SUCCESSFUL, &[], 0).await;
    }
    assert_eq!(federator.count(ERRORS, &[]).await, 5, "each bad file counts once");
    assert!(federator.report("status").await["config"]["error"].is_string());
    federator.anonymous().get("/system/functions").await.expect(401);
    federator.admin.get("/readyz").await.expect(200);
    federator.deploy(function("echo")).await.expect(202);
    assert_eq!(holders(&[&east, &west], "echo"), "west");

    federator.routing().save(Save::Rename, render("default: [west]"));
    federator.await_metric(SUCCESSFUL, &[], 1).await;
    assert!(federator.report("status").await["config"]["error"].is_null());
}

#[tokio::test]
async fn a_deleted_file_changes_nothing_and_may_come_back() {
    let (_east, _west, federator) = echo_on_both().await;
    std::fs::remove_file(federator.routing().path()).unwrap();
    federator.await_metric(SUCCESSFUL, &[], 0).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
    federator.edit("routes: [{backends: [west, east]}]").await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
}

#[tokio::test]
async fn a_bad_file_at_start_up_exits_1() {
    let east = Backend::gateway("east");
    let launch = Federator::with(&[&east], "default: [esat]");
    let mut process = launch.spawn();
    assert_eq!(process.exit_code().await, Some(1));
    let said = process.stderr();
    assert!(said.contains("routes.yaml:1") && said.contains("esat"), "{said}");
    assert_eq!((process.stdout().as_str(), east.connections().opened), ("", 0));
}

#[tokio::test]
async fn the_files_that_it_names_reload_too() {
    let (east, _west, federator) = two_regions("").await;
    federator.get("/system/functions").await.expect(200);
    federator.reload_after(|routing| routing.write("admin-password", "rotated\n")).await;
    federator.get("/system/functions").await.expect(401);
    let admin = federator.authorized(&basic("admin", "rotated"));

    east.change_password("rotated-too");
    federator.reload_after(|routing| routing.write("east-password", "rotated-too")).await;
    federator.await_up("east").await;
    admin.deploy(function("echo")).await.expect(202);
}

#[tokio::test]
async fn backends_come_and_go_while_a_call_is_in_flight() {
    let (east, west) = planted(&[function("echo")]);
    west.plant(function("western"));
    let mut federator = Federator::start(&[&east], "").await;
    east.hold_calls();
    let in_flight = federator.call("echo").spawn();
    east.await_running(1).await;

    federator.introduce(&west);
    federator.edit("backends: {west: {$west}}").await;
    assert_eq!(federator.call("western").await.expect(200).backend(), "west");
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
    east.release_calls();
    assert_eq!(in_flight.await.unwrap().expect(200).backend(), "east");

    let left_open = async || east.connections().opened - east.connections().closed;
    eventually_eq("connections to the removed backend", 0, left_open).await;
    let metrics = federator.metrics().await;
    assert_eq!(metrics.get("faas_federated_backend_up", &[("backend", "east")]), None);
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn a_backend_given_another_url_is_called_there() {
    let (east, west) = planted(&[function("echo")]);
    let federator = Federator::start(&[&east, &west], "backends: {main: {$east}}").await;
    assert_eq!(share_of("main", &federator, "echo", 3).await, 3);
    federator.edit("backends: {main: {$west}}").await;
    for _ in 0..6 {
        assert_eq!(federator.call("echo").await.expect(200).json()["backend"], "west");
    }
}

#[tokio::test]
async fn an_unchanged_backend_keeps_its_health_across_a_reload() {
    let (east, _west, federator) = echo_on_both().await;
    east.override_route("GET", "/healthz", 502, "");
    federator.await_metric("faas_federated_backend_up", &[("backend", "east")], 0).await;
    federator.edit(&format!("{EAST_THEN_WEST}\ndefault: [west]")).await;
    assert_eq!(share_of("west", &federator, "echo", 10).await, 10);
}

#[tokio::test]
async fn a_hundred_reloads_under_load_fail_no_call_and_close_no_connection() {
    let (east, _west, federator) = echo_on_both().await;
    let load = Load::start(&federator, "/function/echo", 4);
    load.await_calls(20).await;
    for edit in 0..100 {
        let west = format!("west: {{$west, labels: {{edit: {edit}}}}}");
        federator.edit(&format!("backends: {{east: {{$east}}, {west}}}\n{EAST_THEN_WEST}")).await;
    }
    let connections = east.connections();
    let replies = load.expect_no_failure().await;
    assert!(replies.iter().all(|reply| reply.backend() == "east"));
    assert_eq!(connections.closed_for_calls, 0, "{connections:?}");
    assert!(connections.cold_calls <= 8, "{connections:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_edit_that_is_saved_while_no_descriptor_is_free_applies_once_one_is() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    federator.deploy(function("echo")).await.expect(202);
    let (process, limit) = (Some(federator.process.pid()), getrlimit(Resource::Nofile));
    let usual = prlimit(process, Resource::Nofile, Rlimit { current: Some(0), ..limit }).unwrap();
    let routing = federator.routing();
    routing.save(Save::Rename, routing.render("routes: [{private: true}]"));
    federator.await_log(&["rejected", "Too many open files"]).await;

    prlimit(process, Resource::Nofile, usual).unwrap();
    eventually_eq("a call", 401, async || federator.call("echo").await.status).await;
}
