//! The test backends answer as real ones do. If they did not, the other tests would prove little.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn faas_netes_refuses_with_the_statuses_that_were_recorded() {
    let backend = Backend::start("east", Kind::OldNetes);
    let api = backend.endpoint();
    api.anonymous().get("/system/functions").await.expect(401);
    api.anonymous().get("/system/namespaces").await.expect(200);
    api.update(function("echo")).await.expect(404);
    api.scale("echo", 2).await.expect(500);
    api.create(function("echo")).await.expect(202);
    api.create(function("echo")).await.expect(500).naming(&["already exists"]);
    api.create(function("Echo")).await.expect(400);
    api.create(function("x").label("to", "a,b")).await.expect(500).naming(&["is invalid"]);
    api.create(function("x").field("secrets", ["nope"])).await.expect(400);
    api.create(function("x").namespace("nope")).await.expect(400);

    api.update(function("echo").tag("2").label("to", "a,b")).await.expect(200);
    assert_eq!(backend.image("echo").unwrap(), "example/echo:1");
    api.create(function("1abc")).await.expect(400);
    api.describe("1abc").await.expect(200);
    api.scale("echo", 0).await.expect(400);
    let cold = api.call("echo").await.expect(503);
    assert_eq!(cold.text(), "No endpoints available for: echo.\n");
    assert_eq!(cold.header("x-openfaas-internal"), None);
}

#[tokio::test]
async fn a_namespace_in_the_wrong_place_hits_the_default_one() {
    let netes = Backend::start("netes", Kind::Netes);
    netes.plant(function("echo"));
    netes.endpoint().remove_in("other", "echo").await.expect(202);
    assert!(!netes.has("echo"));

    let faasd = Backend::start("faasd", Kind::Faasd);
    faasd.plant(function("echo"));
    let remove = faasd.endpoint().delete("/system/functions?namespace=other");
    remove.json(json!({"functionName": "echo"})).await.expect(200);
    assert!(!faasd.has("echo"));
}

#[tokio::test]
async fn reads_lag_and_deletions_linger() {
    let backend = Backend::gateway("east");
    let api = backend.endpoint();
    backend.plant(function("old"));
    backend.set(|quirks| (quirks.read_lag, quirks.deletion_time) = (DEADLINE, DEADLINE));
    api.create(function("new")).await.expect(202);
    api.remove("old").await.expect(202);
    assert_eq!(api.function_names().await, ["old"]);
    api.create(function("old")).await.expect(500).naming(&["object is being deleted"]);
}

#[tokio::test]
async fn faasd_loses_a_function_whose_update_fails() {
    let backend = Backend::start("edge", Kind::FaasdGateway);
    let api = backend.endpoint();
    api.create(function("echo")).await.expect(200);
    assert_eq!(api.list().await[0].get("availableReplicas"), None);
    assert_eq!(api.describe("echo").await.json()["availableReplicas"], 1);
    api.update(function("echo").annotation("long", &"x".repeat(4096))).await.expect(500);
    assert!(!backend.has("echo"));
}

#[tokio::test]
async fn a_gateway_marks_only_what_it_relays() {
    let backend = Backend::gateway("east");
    let api = backend.endpoint();
    let refusal = api.call("echo").await.expect(404).naming(&["error finding function"]);
    assert_eq!(refusal.header("x-start-time"), None);
    api.post("/async-function/echo").await.expect(202);

    backend.plant(function("echo"));
    backend.set_cold("echo");
    let woken = api.call("echo.openfaas-fn").await.expect(200);
    assert!(woken.header("x-start-time").is_some());
    assert_eq!(woken.json()["backend"], "east");
}

#[tokio::test]
async fn a_backend_comes_back_on_its_port() {
    let backend = Backend::gateway("east");
    let api = backend.endpoint();
    backend.kill();
    assert!(api.connect().await.is_err());
    backend.restore();
    backend.stall();
    let waiting = api.get("/healthz").spawn();
    eventually("a connection", async || backend.connections().opened == 1).await;
    assert!(!waiting.is_finished());
    backend.restore();
    waiting.await.unwrap().expect(200);
}
