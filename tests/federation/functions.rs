//! Deploying, listing, scaling and removing across backends.

use serde_json::json;

use crate::federation::fixtures::*;
use crate::support::*;

#[tokio::test]
async fn a_function_lives_and_goes_on_both_backends() {
    let (east, west, federator) = two_regions("default: [east, west]").await;
    assert_eq!(federator.get("/system/functions").await.expect(200).json(), json!([]));
    federator.update(function("echo")).await.expect(404);
    federator.create(function("echo")).await.expect(202);
    assert_eq!(holders(&[&east, &west], "echo"), "east,west");
    assert_eq!(federator.function_names().await, ["echo"]);
    federator.create(function("echo")).await.expect(409).naming(&["echo"]);

    federator.update(function("echo").tag("2")).await.expect(202);
    for backend in ["east", "west"] {
        let answer = federator.call("echo").pinned(backend).await.expect(200).json();
        assert_eq!(
            (&answer["backend"], &answer["image"]),
            (&json!(backend), &json!("example/echo:2"))
        );
    }

    federator.remove("echo").await.expect(202);
    assert_eq!(holders(&[&east, &west], "echo"), "");
    assert!(federator.list().await.is_empty());
    federator.describe("echo").await.expect(404);
    federator.remove("echo").await.expect(404);
    federator.call("echo").await.expect_own(404).naming(&["echo"]);
}

#[tokio::test]
async fn a_deploy_reaches_the_backend_whole() {
    let (east, _west, federator) = two_regions("").await;
    east.plant_secret(DEFAULT_NAMESPACE, "api-key", "value");
    let spec = function("echo")
        .env("MODE", "a=b")
        .label("team", "a")
        .annotation("topic", "orders")
        .entry("limits", "memory", "128Mi")
        .entry("requests", "cpu", "100m")
        .field("envProcess", "cat")
        .field("secrets", ["api-key"])
        .field("constraints", ["disk=ssd"])
        .field("readOnlyRootFilesystem", true)
        .field("nextYearsField", json!({"nested": [1, null]}));
    federator.deploy(spec.clone()).await.expect(202);

    let copy = east.function("echo").unwrap();
    for (field, sent) in spec.0.as_object().unwrap() {
        assert!(field == "annotations" || copy.spec[field] == *sent, "{field}: {}", copy.spec);
    }
    assert_eq!(copy.annotation("topic"), Some("orders"));
}

#[tokio::test]
async fn copies_carry_a_stamp_that_clients_neither_see_nor_set() {
    let (east, _west, federator) = two_regions("").await;
    let spec = function("echo").federation("stamp", "mine").federation("stamp.7", "mine");
    federator.deploy(spec).await.expect(202);

    let stamp = east.function("echo").unwrap().stamp();
    assert!(!stamp.is_empty() && stamp.values().all(|part| part != "mine"), "{stamp:?}");
    for target in ["/system/functions", "/system/function/echo"] {
        let text = federator.get(target).await.expect(200).text();
        assert!(!text.contains("federation.stamp"), "{text}");
    }
}

#[tokio::test]
async fn a_listing_is_sorted_with_one_summed_entry_per_function() {
    let (east, west, federator) = two_regions("").await;
    east.plant(function("both").label("com.openfaas.scale.min", "2"));
    west.plant(function("both").label("com.openfaas.scale.min", "3"));
    east.edit("both", |function| function.invocations = 10);
    west.edit("both", |function| function.invocations = 7);
    east.plant(function("zebra"));
    west.plant(function("apple"));

    let names = async || federator.function_names().await;
    eventually_eq("the planted functions", ["apple", "both", "zebra"], names).await;
    let listing = federator.list().await;
    assert_eq!(listing[0]["annotations"][HOLDERS], "west");
    federator.await_available("both", 5).await;
    for entry in [federator.list().await.remove(1), federator.describe("both").await.json()] {
        assert_eq!(entry["replicas"], 5, "{entry}");
        assert_eq!(entry["invocationCount"].as_f64(), Some(17.0), "{entry}");
        assert_eq!(entry["annotations"][HOLDERS], "east,west");
        assert_eq!(entry["namespace"], DEFAULT_NAMESPACE);
    }
    assert_eq!(federator.names_at("/system/functions?backend=east").await, ["both", "zebra"]);
    assert_eq!(federator.describe("both?backend=west").await.expect(200).json()["replicas"], 3);
    federator.describe("apple?backend=east").await.expect(404);
    federator.get("/system/functions?backend=north").await.expect(400).naming(&["north"]);
}

#[tokio::test]
async fn a_function_deployed_straight_to_a_backend_answers_before_the_next_poll() {
    let (east, west, federator) = two_regions("sync: {interval: 10m, settle: 1h}").await;
    west.plant(function("direct"));
    assert_eq!(federator.call("direct").await.expect(200).backend(), "west");
    east.plant(function("listed"));
    assert_eq!(federator.function_names().await, ["direct", "listed"]);
    east.plant(function("described"));
    federator.describe("described").await.expect(200);
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn reads_that_a_gateway_in_front_repeats_spare_the_backends() {
    let routing = "sync: {interval: 10m, settle: 1h}";
    let (east, _west, federator) = two_regions_with(&[function("echo")], routing).await;
    east.forget_requests();
    for _ in 0..20 {
        federator.describe("echo?namespace=openfaas-fn&usage=false").await.expect(200);
    }
    assert_eq!(east.reads("/system/function"), 0, "a ready function's status comes from memory");

    let calls: Vec<_> = (0..60).map(|n| federator.call(&format!("unknown-{n}")).spawn()).collect();
    for call in calls {
        call.await.unwrap().expect_own(404);
    }
    assert!(east.reads("/system/function") < 30, "unknown names share their look-ups");
    assert!(east.invocations().is_empty());
}

#[tokio::test]
async fn scaling_spreads_the_total_over_the_copies() {
    let (east, west, federator) = echo_on_both().await;
    let replicas = || [&east, &west].map(|backend| backend.function("echo").unwrap().replicas);
    east.set(|quirks| quirks.scales_freely = true);
    west.set(|quirks| quirks.scales_freely = true);
    for (total, spread) in [(5, [3, 2]), (1, [1, 1]), (0, [0, 0]), (4, [2, 2])] {
        federator.scale("echo", total).await.expect(202);
        assert_eq!(replicas(), spread, "a total of {total}");
        let status = federator.describe("echo").await.expect(200).json();
        assert_eq!(status["replicas"].as_u64().unwrap_or(0), spread[0] + spread[1], "{total}");
    }
    let narrowed = federator.post("/system/scale-function/echo?backend=west");
    narrowed.json(json!({"serviceName": "echo", "replicas": 7})).await.expect(202);
    assert_eq!(replicas(), [2, 7]);
    federator.scale("unknown", 2).await.expect(404);
}

#[tokio::test]
async fn writes_go_out_together_and_outlive_their_caller() {
    let (east, west, federator) = two_regions("default: [east, west]").await;
    let holds = [east.hold_writes(), west.hold_writes()];
    let caller = federator.create(function("echo")).spawn();
    let both_asked = async || !east.writes().is_empty() && !west.writes().is_empty();
    eventually("both writes to be under way", both_asked).await;
    drop(caller);
    east.await_listings(2).await;
    drop(holds);
    eventually_eq("the copies", "east,west", async || holders(&[&east, &west], "echo")).await;
}

#[tokio::test]
async fn a_failed_write_names_each_backend_and_a_repeat_completes_it() {
    let (east, west, federator) = two_regions("default: [east, west]").await;
    west.override_route("POST", "/system/functions", 500, "the disk is on fire");
    let failed = federator.deploy(function("echo")).await.expect(502).text();
    let line_of = |backend| failed.lines().find(|line| line.contains(backend)).unwrap_or_default();
    assert!(line_of("west").contains("the disk is on fire"), "{failed}");
    assert!(!line_of("east").is_empty() && !line_of("east").contains("fire"), "{failed}");

    west.stop_intercepting();
    federator.update(function("echo")).await.expect(202);
    assert_eq!(holders(&[&east, &west], "echo"), "east,west");

    west.override_route("DELETE", "/system/functions", 500, "the disk is on fire");
    federator.remove("echo").await.expect(502).naming(&["west", "on fire"]);
    west.stop_intercepting();
    federator.remove("echo").await.expect(202);
    assert_eq!(holders(&[&east, &west], "echo"), "");
}

#[tokio::test]
async fn a_backends_own_401_or_404_becomes_a_502() {
    let (east, _west, federator) = two_regions("").await;
    for status in [401, 404] {
        east.override_route("POST", "/system/functions", status, "go away");
        let reply = federator.create(function("echo")).await.expect(502).naming(&["east"]);
        assert_eq!(reply.header("www-authenticate"), None);
    }
}

#[tokio::test]
async fn a_write_that_does_not_read_back_is_not_accepted() {
    let (east, _west, federator) = two_regions("timeouts: {control: 1s}").await;
    east.override_route("POST", "/system/functions", 202, "");
    let reply = federator.create(function("echo")).await.naming(&["east"]);
    assert!(reply.status >= 500, "{reply:?}");
    assert!(federator.list().await.is_empty());
}

#[tokio::test]
async fn the_system_routes_need_a_login_and_invocations_do_not() {
    let (east, west, federator) = echo_on_both().await;
    let strangers = [
        federator.anonymous(),
        federator.authorized("Bearer"),
        federator.authorized("Basic not-base64"),
        federator.authorized(&basic("admin", "")),
        federator.authorized(&basic("admin", &password("east"))),
        federator.authorized(&basic("nobody", &password("admin"))),
    ];
    for stranger in strangers {
        for route in ["functions", "function/echo", "secrets", "namespaces", "info", "logs"] {
            let refusal = stranger.get(&format!("/system/{route}")).await.expect(401);
            assert!(refusal.header("www-authenticate").unwrap().starts_with("Basic realm="));
        }
        stranger.create(function("new")).await.expect(401);
        stranger.remove("echo").await.expect(401);
        stranger.scale("echo", 2).await.expect(401);
    }
    assert_unwritten(&[&east, &west]);
    federator.anonymous().call("echo").await.expect(200);
    federator.anonymous().get("/healthz").await.expect(200);
    federator.admin.get("/healthz").await.expect(200);
    federator.anonymous().get("/metrics").await.expect(404);

    federator.edit("auth: none").await;
    assert_eq!(federator.anonymous().function_names().await, ["echo"]);
}

#[tokio::test]
async fn namespaces_are_merged() {
    let (east, west) = east_and_west();
    east.add_namespace("team-b", &[]);
    west.add_namespace("team-a", &[]);
    let federator = Federator::start(&[&east, &west], "").await;
    let namespaces = federator.get("/system/namespaces").await.expect(200).json();
    assert_eq!(namespaces, json!(["openfaas-fn", "team-a", "team-b"]));
}
