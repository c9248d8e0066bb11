//! Every kind of backend works, and its quirks never reach the user.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

async fn alone(kind: Kind, routing: &str) -> (Backend, Federator) {
    let backend = Backend::start("only", kind);
    let federator = Federator::start(&[&backend], routing).await;
    (backend, federator)
}

#[tokio::test]
async fn a_function_lives_and_goes_on_every_kind() {
    let backends = Kind::ALL.map(|kind| Backend::start(&format!("{kind:?}").to_lowercase(), kind));
    let federator = Federator::start(&backends.each_ref(), "").await;
    join_all(backends.iter().map(async |backend| {
        let name = backend.name();
        for tag in ["1", "2"] {
            federator.deploy(function(name).on(name).tag(tag)).await.expect(202);
            federator.await_available(name, 1).await;
            for addressed in [name.to_owned(), format!("{name}.openfaas-fn")] {
                let answer = federator.call(&addressed).await.expect(200).json();
                assert_eq!(answer["image"], format!("example/{name}:{tag}"));
            }
        }
        federator.scale(name, 1).await.expect(202);
        federator.await_up(name).await;
    }))
    .await;

    let listing = federator.get("/system/functions").await.expect(200);
    assert_eq!(listing.header("x-federation-unreachable"), None);
    assert_eq!(listing.json().as_array().unwrap().len(), Kind::ALL.len());
    for entry in listing.json().as_array().unwrap() {
        assert!(
            entry["namespace"] == DEFAULT_NAMESPACE && entry["availableReplicas"] == 1,
            "{entry}"
        );
    }
    let namespaces = federator.get("/system/namespaces").await.expect(200);
    assert_eq!(namespaces.json(), json!([DEFAULT_NAMESPACE]));

    let status = federator.report("status").await;
    for (backend, shown) in backends.iter().zip(status["backends"].as_array().unwrap()) {
        let (kind, said) = (backend.kind(), shown["kind"].as_str().unwrap());
        assert_eq!(said.contains("gateway"), kind.is_gateway(), "{shown}");
        assert_eq!(said.contains("faasd"), kind.is_faasd(), "{shown}");
        assert_eq!(shown["health"], "healthy", "{shown}");
    }
    join_all(backends.iter().map(async |backend| {
        federator.remove(backend.name()).await.expect(202);
        assert!(!backend.has(backend.name()));
    }))
    .await;
}

#[tokio::test]
async fn each_backend_has_its_own_credentials_and_prefix() {
    let backends = [
        Backend::with("prefixed", Kind::Gateway).prefix("/some/where").start(),
        Backend::with("token", Kind::Gateway).bearer_token().start(),
        Backend::with("open", Kind::Netes).no_login().start(),
    ];
    let federator = Federator::start(&backends.each_ref(), "").await;
    federator.deploy(function("echo").on("*")).await.expect(202);
    for backend in &backends {
        let reply = federator.call("echo/sub").pinned(backend.name()).await.expect(200);
        assert_eq!(reply.json()["path"], "/sub");
        assert_eq!(backend.last_invocation().header("authorization"), None);
        backend.log("echo", backend.name());
    }
    assert_eq!(federator.get("/system/logs?name=echo").await.json_lines().len(), 3);
    let sent_to_open = backends[2].writes();
    assert!(sent_to_open.iter().all(|write| write.header("authorization").is_none()));
}

#[tokio::test]
async fn each_call_has_its_own_target_also_after_the_prefix_is_edited() {
    let [old, new] = [("old", "/first"), ("new", "/second")]
        .map(|(name, prefix)| Backend::with(name, Kind::Gateway).prefix(prefix).start());
    old.plant(function("echo"));
    new.plant(function("echo"));
    let federator = Federator::start(&[&old, &new], "backends: {east: {$old}}").await;
    for (name, path) in [("echo", ""), ("echo/sub", "/sub"), ("echo", "")] {
        assert_eq!(federator.call(name).await.expect(200).json()["path"], path, "{name}");
    }
    federator.call("echo?page=2").await.expect(200);
    assert_eq!(old.last_invocation().query.as_deref(), Some("page=2"));

    federator.edit("backends: {east: {$new}}").await;
    federator.call("echo").await.expect(200);
    assert_eq!(new.invocations().len(), 1);
}

#[tokio::test]
async fn the_namespace_reaches_each_kind_where_it_looks_for_it() {
    for kind in [Kind::Gateway, Kind::Faasd] {
        let backend = Backend::start("only", kind);
        backend.add_namespace("team", &[]);
        backend.plant(function("echo"));
        backend.plant_secret(DEFAULT_NAMESPACE, "key", "untouched");
        backend.set(|quirks| quirks.scales_freely = true);
        let federator = Federator::start(&[&backend], "").await;

        federator.deploy(function("echo").namespace("team")).await.expect(202);
        assert_eq!(federator.call("echo.team").await.expect(200).json()["namespace"], "team");
        let scale = json!({"serviceName": "echo", "namespace": "team", "replicas": 0});
        federator.post("/system/scale-function/echo").json(scale).await.expect(202);
        assert_eq!(backend.function("echo.team").unwrap().replicas, 0);
        federator.remove_in("team", "echo").await.expect(202);
        assert_eq!(backend.function_names(), ["echo"], "{kind:?}");
        assert_eq!(backend.function("echo").unwrap().replicas, 1);

        backend.plant(function("echo").namespace("team"));
        let in_query = federator.delete("/system/functions?namespace=team");
        in_query.json(json!({"functionName": "echo"})).await.expect(202);
        assert_eq!(backend.function_names(), ["echo"], "{kind:?}");

        let secret = json!({"name": "key", "namespace": "team", "value": "x"});
        federator.post("/system/secrets").json(&secret).await.expect(202);
        federator.delete("/system/secrets").json(&secret).await.expect(202);
        assert_eq!(backend.secret("team", "key"), None);
        assert_eq!(backend.secret(DEFAULT_NAMESPACE, "key").unwrap(), b"untouched");
    }
}

#[tokio::test]
async fn the_empty_200_of_a_failed_update_is_a_failure() {
    let (backend, federator) = alone(Kind::OldGateway, "").await;
    federator.deploy(function("echo")).await.expect(202);
    let rejected = function("echo").tag("2").label("regions", "east,west");
    let reply = federator.deploy(rejected).await.naming(&["only"]);
    assert!(reply.status >= 400 && reply.status != 404, "{reply:?}");
    assert_eq!(backend.image("echo").unwrap(), "example/echo:1");
    assert_eq!(federator.call("echo").await.expect(200).json()["image"], "example/echo:1");
    assert_eq!(federator.describe("echo").await.json()["image"], "example/echo:1");
}

#[tokio::test]
async fn a_lagging_read_never_undoes_a_write() {
    let (backend, federator) = alone(Kind::Gateway, "").await;
    backend.set(|quirks| quirks.read_lag = ms(300));
    for tag in ["1", "2"] {
        federator.deploy(function("echo").tag(tag)).await.expect(202);
        let image = format!("example/echo:{tag}");
        assert_eq!(federator.list().await[0]["image"], image);
        assert_eq!(federator.describe("echo").await.expect(200).json()["image"], image);
        federator.call("echo").await.expect(200);
    }
    federator.remove("echo").await.expect(202);
    while !backend.endpoint().list().await.is_empty() {
        assert!(federator.list().await.is_empty());
    }
    federator.describe("echo").await.expect(404);
}

#[tokio::test]
async fn a_replace_outlasts_a_slow_deletion() {
    let (backend, federator) = alone(Kind::OldGateway, "").await;
    backend.set(|quirks| quirks.deletion_time = ms(500));
    federator.deploy(function("echo")).await.expect(202);

    federator.remove("echo").await.expect(202);
    assert!(federator.list().await.is_empty());
    federator.create(function("echo").tag("2")).await.expect(202);
    assert_eq!(backend.image("echo").unwrap(), "example/echo:2");

    // An update of a function that is being deleted would be accepted, and then lost.
    federator.remove("echo").await.expect(202);
    federator.deploy(function("echo").tag("3")).await.expect(202);
    backend.await_listings(8).await;
    assert_eq!(federator.call("echo").await.expect(200).json()["image"], "example/echo:3");
}

#[tokio::test]
async fn a_half_made_function_is_not_left_behind() {
    let (backend, federator) = alone(Kind::Gateway, "").await;
    federator.deploy(function("1abc")).await.expect(400).naming(&["1abc"]);
    assert_unwritten(&[&backend]);

    backend.set(|quirks| quirks.half_makes = true);
    let reply = federator.deploy(function("echo")).await.naming(&["only", "Service"]);
    assert!(reply.status >= 400, "{reply:?}");
    assert!(!backend.has("echo") && federator.list().await.is_empty());

    backend.set(|quirks| quirks.half_makes = false);
    federator.deploy(function("echo")).await.expect(202);
    federator.call("echo").await.expect(200);
}

#[tokio::test]
async fn copies_on_faasd_are_updated_one_at_a_time() {
    let [one, two] = ["one", "two"].map(|name| Backend::start(name, Kind::FaasdGateway));
    let federator = Federator::start(&[&one, &two], "default: [one, two]").await;
    federator.deploy(function("echo")).await.expect(202);
    one.set(|quirks| quirks.failing_updates = true);
    two.set(|quirks| quirks.failing_updates = true);

    let reply = federator.deploy(function("echo").tag("2")).await.naming(&["one", "two"]);
    assert!(reply.status >= 400, "{reply:?}");
    assert!(one.has("echo") || two.has("echo"), "a bad image destroyed every copy");
    assert_eq!(federator.call("echo").await.expect(200).json()["image"], "example/echo:1");
}

#[tokio::test]
async fn a_sealed_stamp_fits_faasds_annotations() {
    let (backend, federator) = alone(Kind::Faasd, "").await;
    let noise = data_encoding::HEXLOWER.encode(&body::patterned(10_000));
    federator.deploy(function("echo").env("NOISE", &noise)).await.expect(202);
    assert!(backend.function("echo").unwrap().stamp().len() > 1);
    federator.call("echo").await.expect(200);
}

#[tokio::test]
async fn a_namespace_that_is_listed_and_not_found_has_no_labels() {
    let edge = Backend::gateway("edge");
    edge.override_route(
        "GET",
        "/system/namespace/openfaas-fn",
        404,
        "namespace openfaas-fn not found",
    );
    let federator = Federator::start(&[&edge], "").await;
    let namespace = federator.get("/system/namespace/openfaas-fn").await.expect(200);
    assert_eq!(namespace.json()["name"], "openfaas-fn");
}

#[tokio::test]
async fn a_missing_right_to_the_info_route_is_named() {
    let east = Backend::gateway("east");
    east.override_route("GET", "/system/info", 403, "forbidden");
    let federator = Federator::start(&[&east], "").await;
    federator.await_log(&["/system/info", "System:Info"]).await;
}
