//! Listing and writing namespaces, and backends that lack one or have very many.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;
use crate::tenants::fixtures::*;

#[tokio::test]
async fn listings_merge_the_backends_within_the_grant() {
    let (east, west) = (cluster("east", &["team-a"]), cluster("west", &["team-a", "team-b"]));
    east.plant(function("one").namespace("team-a"));
    west.plant(function("two").namespace("team-a"));
    west.plant(function("three").namespace("team-b"));
    let federator = Federator::start(&[&east, &west], USERS).await;
    let all = federator.get("/system/namespaces").await.json();
    assert_eq!(all, json!([DEFAULT_NAMESPACE, "team-a", "team-b"]));
    assert_eq!(federator.names_at("/system/functions?namespace=*").await, ["one", "two", "three"]);

    let viewer = federator.login("viewer");
    assert_eq!(viewer.get("/system/namespaces").await.json(), json!(["team-a"]));
    assert_eq!(viewer.names_at("/system/functions?namespace=*").await, ["one"]);
}

#[tokio::test]
async fn a_namespace_is_written_on_the_backends_that_support_it() {
    let (east, west, plain) =
        (cluster("east", &[]), cluster("west", &[]), Backend::gateway("plain"));
    let federator = Federator::start(&[&east, &west, &plain], "default: [east, west, plain]").await;
    let labelled = |tier| json!({"name": "shop", "labels": {"tier": tier}});
    let at = "/system/namespace/shop";
    for method in ["GET", "PUT", "DELETE"] {
        federator.request(method, at).json(labelled("1")).await.expect(404);
    }
    federator.post("/system/namespace/").json(labelled("1")).await.expect(201);
    federator.post("/system/namespace/").json(labelled("1")).await.expect(409);
    federator.put(at).json(labelled("2")).await.expect(202);
    assert_eq!(federator.get(at).await.expect(200).json()["labels"]["tier"], "2");
    assert_eq!(west.namespace("shop").unwrap()["labels"]["tier"], "2");

    federator.deploy(function("echo").namespace("shop")).await.expect(202);
    assert!(east.has("echo.shop") && west.has("echo.shop") && plain.function_names().is_empty());
    federator.delete(at).await.expect(502).naming(&["east", "west", "must be empty"]);
    federator.remove("echo.shop").await.expect(202);
    federator.delete(at).await.expect(202);
    assert_eq!((east.namespace("shop"), west.namespace("shop")), (None, None));
    assert_eq!(federator.get("/system/namespaces").await.json(), json!([DEFAULT_NAMESPACE]));

    federator.post("/system/namespace/").json(json!({"name": "Not_A_Label"})).await.expect(400);
    federator.put("/system/namespace/other").json(labelled("1")).await.expect(400);
}

#[tokio::test]
async fn where_no_backend_supports_it_the_answer_is_501() {
    for kind in [Kind::Gateway, Kind::OldGateway, Kind::Lambda] {
        let east = Backend::start("east", kind);
        let federator = Federator::start(&[&east], "").await;
        let created = federator.post("/system/namespace/").json(json!({"name": "shop"})).await;
        created.expect(501).naming(&["no backend supports", "east"]);
        for method in ["GET", "PUT", "DELETE"] {
            federator.request(method, "/system/namespace/openfaas-fn").await.expect(501);
        }
    }
}

#[tokio::test]
async fn a_missing_or_forbidden_namespace_is_named_with_its_backend() {
    let (east, west) = (cluster("east", &["team-a", "closed"]), cluster("west", &[]));
    let routing = "
        default: [east, west]
        backends:
          east: {$east, namespaces: [team-a]}
          west: {$west, namespaces: [team-a]}";
    let federator = Federator::start(&[&east, &west], routing).await;
    // The file promises team-a on west, so a deploy must not quietly leave west out.
    for (namespace, backend) in [("team-a", "west"), ("closed", "east"), ("absent", "east")] {
        let spec = function("echo").namespace(namespace);
        for spec in [spec.clone(), spec.on(backend)] {
            federator.deploy(spec).await.expect(400).naming(&[namespace, backend]);
        }
        let narrowed = format!("namespace={namespace}&backend={backend}");
        let secret = json!({"name": "token", "value": "value"});
        for call in [
            federator.get(&format!("/system/functions?{narrowed}")),
            federator.get(&format!("/system/secrets?{narrowed}")),
            federator.post(&format!("/system/secrets?{narrowed}")).json(secret),
        ] {
            call.await.expect(400).naming(&[namespace, backend]);
        }
    }
    assert_unwritten(&[&east]);
    assert_unwritten(&[&west]);
}

#[tokio::test]
async fn reads_stay_bounded_with_100_namespaces_a_backend() {
    let names: Vec<String> = (0..100).map(|number| format!("team-{number}")).collect();
    let backends = ["east", "west"].map(Backend::gateway);
    for (backend, name) in backends.iter().flat_map(|one| names.iter().map(move |name| (one, name)))
    {
        backend.add_namespace(name, &[]);
        backend.plant(function("echo").namespace(name));
    }
    let [east, west] = &backends;
    let federator = Federator::start(&[east, west], "sync: {interval: 1h}").await;
    let listings = || east.reads("/system/functions");
    assert_eq!(listings(), 101, "each namespace is read once at the start");
    assert!(east.connections().opened_for_control <= 7, "{:?}", east.connections());

    // What is about one namespace reads only that one.
    east.forget_requests();
    assert_eq!(federator.names_at("/system/functions?namespace=team-7").await, ["echo"]);
    federator.get("/system/namespaces").await.expect(200);
    federator.deploy(function("new").namespace("team-7")).await.expect(202);
    federator.call("echo.team-99").await.expect(200);
    federator.call("unknown.team-99").await.expect_own(404);
    assert!(listings() <= 6, "{} listings", listings());

    // Callers share a round.
    east.forget_requests();
    let callers = (0..20).map(|_| federator.names_at("/system/functions?namespace=*"));
    assert!(join_all(callers).await.iter().all(|names| names.len() == 101));
    assert!(listings() <= 5 * 101, "{} listings for 20 callers", listings());
}

#[tokio::test]
async fn secrets_that_no_backend_can_list_are_an_error_and_not_an_empty_list() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], "").await;
    east.override_route("GET", "/system/secrets", 500, "broken");
    let partial = federator.get("/system/secrets").await.expect(200);
    assert_eq!(partial.header("x-federation-unreachable"), Some("east"));
    west.override_route("GET", "/system/secrets", 401, "");
    federator.get("/system/secrets").await.expect(502).naming(&["east", "west", "credentials"]);
}

#[tokio::test]
async fn a_plan_names_no_backend_outside_the_admins_grant() {
    let (east, west) = east_and_west();
    east.plant(function("echo"));
    let admin =
        "auth: {users: {admin: {password_file: admin-password, role: admin, backends: east}}}";
    let routing = format!("{admin}\nroutes: [{{backends: [west, east]}}]");
    let federator = Federator::start(&[&east, &west], &routing).await;
    let draft = format!("{admin}\nbackends: {{east: {{url: '{}'}}}}", east.url());
    let plan = federator.post("/system/federation/plan").body(draft).await.expect(200).text();
    assert!(!plan.contains("west"), "{plan}");
}
