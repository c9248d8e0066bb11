//! A single-namespace installation as one team's namespace.

use serde_json::json;

use crate::support::*;
use crate::tenants::fixtures::*;

const RENAMED: &str = "
    backends: {west: {$west, namespaces: {team-b: openfaas-fn}}}
    default_namespace: team-b";

#[tokio::test]
async fn clients_see_only_the_public_name() {
    for kind in [Kind::Gateway, Kind::Netes, Kind::FaasdGateway] {
        let west = Backend::start("west", kind);
        west.plant(function("planted"));
        let federator = Federator::start(&[&west], RENAMED).await;
        federator.write_secret("POST", "token", "value").await.expect(202);
        federator.deploy(function("echo").namespace("team-b")).await.expect(202);
        assert_eq!(west.function_names(), ["echo", "planted"]);
        assert_eq!(
            west.secret_names(DEFAULT_NAMESPACE)[1..],
            ["token"],
            "after its version's mark"
        );
        west.log("echo", "a line");
        // The last is what faas-cli sends unasked.
        for name in ["echo", "planted.team-b", "echo.openfaas-fn"] {
            assert_eq!(
                federator.call(name).await.expect(200).json()["namespace"],
                DEFAULT_NAMESPACE
            );
        }
        for path in [
            "namespaces",
            "functions",
            "functions?namespace=*",
            "function/planted",
            "secrets",
            "logs?name=echo",
            "federation/functions",
            "federation/explain/echo",
            "federation/revisions/echo",
        ] {
            let reply = federator.get(&format!("/system/{path}")).await.expect(200);
            without(&[DEFAULT_NAMESPACE], reply).naming(&["team-b"]);
        }
        without(&[DEFAULT_NAMESPACE], federator.admin.get("/metrics").await)
            .naming(&["echo.team-b"]);
        federator.remove("echo.team-b").await.expect(202);
        assert!(!west.has("echo"));
    }
}

#[tokio::test]
async fn a_backends_errors_are_put_in_public_terms() {
    let west = cluster("west", &[]);
    west.plant(function("echo"));
    let federator = Federator::start(&[&west], RENAMED).await;
    let deploy = |name| json!(function(name));
    for (method, path, query, body) in [
        ("POST", "functions", "", deploy("new")),
        ("PUT", "functions", "", deploy("echo")),
        ("POST", "scale-function/echo", "", json!({"replicas": 2})),
        ("POST", "secrets", "", json!({"name": "token", "value": "value"})),
        ("GET", "logs", "?name=echo", json!(null)),
        ("GET", "namespace/team-b", "", json!(null)),
        ("DELETE", "functions", "", json!({"functionName": "echo"})),
    ] {
        let own_path = format!("/system/{}", path.replace("team-b", DEFAULT_NAMESPACE));
        west.override_route(method, &own_path, 500, "broken in \"openfaas-fn\"");
        let reply = federator.request(method, &format!("/system/{path}{query}")).json(body).await;
        without(&[DEFAULT_NAMESPACE], reply.expect(502)).naming(&["west", "broken in \"team-b\""]);
    }
}

#[tokio::test]
async fn a_failed_listing_is_put_in_public_terms() {
    let west = cluster("west", &[]);
    let federator = Federator::start(&[&west], RENAMED).await;
    west.override_route("GET", "/system/functions", 500, "broken in openfaas-fn");
    federator.get("/system/functions").await.expect(200);
    let status = federator.get("/system/federation/status").await;
    without(&[DEFAULT_NAMESPACE], status).naming(&["broken in team-b"]);
}

#[tokio::test]
async fn a_list_of_namespaces_keeps_the_others_out_of_reach() {
    let east = cluster("east", &["team-a", "private"]);
    east.plant(function("echo").namespace("private"));
    let federator =
        Federator::start(&[&east], "backends: {east: {$east, namespaces: team-a}}").await;
    assert_eq!(federator.get("/system/namespaces").await.json(), json!(["team-a"]));
    assert!(federator.names_at("/system/functions?namespace=*").await.is_empty());
    federator.call("echo.private").await.expect_own(404);
    federator.remove("echo.private").await.expect(404);
    federator.delete("/system/namespace/private").await.expect(404);
    assert_unwritten(&[&east]);
}
