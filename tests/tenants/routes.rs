//! How a function gets its namespace.

use serde_json::json;

use crate::support::*;
use crate::tenants::fixtures::*;

async fn start(routing: &str) -> (Backend, Federator) {
    let east = cluster("east", &["team-a", "team-b", "prod-a"]);
    let federator = Federator::start(&[&east], routing).await;
    (east, federator)
}

fn of_group(name: &str, group: &str) -> Spec {
    function(name).annotation("group", group)
}

#[tokio::test]
async fn annotations_alone_or_combined_give_the_namespace() {
    let (east, federator) = start(
        "default_namespace: team-b
routes:
  - {name: production, match: {annotations: {group: a, env: prod}}, namespace: prod-a}
  - {match: {annotations: {group: a}}, namespace: team-a}",
    )
    .await;
    let both = of_group("both", "a").annotation("env", "prod");
    for spec in [both.clone(), of_group("one", "a"), of_group("none", "z")] {
        federator.deploy(spec.clone()).await.expect(202);
        federator.update(spec).await.expect(202);
    }
    assert_eq!(east.function_names(), ["both.prod-a", "one.team-a", "none.team-b"]);
    federator.call("both.prod-a").await.expect(200);
    federator.call("none").await.expect(200);
    // Names never search.
    federator.call("both").await.expect_own(404);

    east.forget_requests();
    let refusal = federator.deploy(both.namespace("team-a")).await.expect(400);
    refusal.naming(&["production", "prod-a", "team-a"]);
    assert_unwritten(&[&east]);
}

#[tokio::test]
async fn a_missing_required_annotation_is_named() {
    let (east, federator) = start("require_annotations: [group, cost-centre]").await;
    federator.deploy(of_group("echo", "a")).await.expect(400).naming(&["cost-centre"]);
    let blank = of_group("echo", " ").annotation("cost-centre", "7");
    federator.deploy(blank).await.expect(400).naming(&["group"]);
    assert_unwritten(&[&east]);
    federator.deploy(of_group("echo", "a").annotation("cost-centre", "7")).await.expect(202);
}

#[tokio::test]
async fn a_selector_must_match_exactly_one_namespace() {
    let (east, federator) = start("routes: [{name: pick, namespace_selector: {group: a}}]").await;
    federator.deploy(function("echo")).await.expect(400).naming(&["pick", "none"]);
    east.add_namespace("team-a", &[("group", "a")]);
    east.add_namespace("prod-a", &[("group", "a")]);
    federator.deploy(function("echo")).await.expect(400).naming(&["team-a", "prod-a"]);
    assert_unwritten(&[&east]);
    east.add_namespace("prod-a", &[("group", "b")]);
    federator.deploy(function("echo")).await.expect(202);
    assert_eq!(east.function_names(), ["echo.team-a"]);
}

#[tokio::test]
async fn a_route_edit_renames_no_running_function_and_is_reported() {
    let routing = |namespace| {
        format!("routes: [{{match: {{annotations: {{group: a}}}}, namespace: {namespace}}}]")
    };
    let (east, mut federator) = start(&routing("team-a")).await;
    federator.deploy(of_group("old", "a")).await.expect(202);
    federator.edit(&routing("team-b")).await;
    federator.restart().await;
    federator.deploy(of_group("old", "a").tag("2")).await.expect(202);
    federator.deploy(of_group("new", "a")).await.expect(202);
    assert_eq!(east.function_names(), ["old.team-a", "new.team-b"]);
    assert_eq!(east.image("old.team-a").unwrap(), "example/old:2");

    let drift = federator.report("status").await["drift"].clone();
    assert_eq!(
        json!([drift[0]["function"], drift[0]["kind"], drift[1]]),
        json!(["old", "namespace", null])
    );
    assert!(drift[0]["detail"].as_str().unwrap().contains("team-b"));

    // Naming the new namespace is how it moves.
    federator.deploy(of_group("old", "a").namespace("team-b")).await.expect(202);
    federator.remove("old.team-a").await.expect(202);
    assert_eq!(east.function_names(), ["new.team-b", "old.team-b"]);
}

#[tokio::test]
async fn check_warns_of_a_hidden_route() {
    let routing = "routes:
  - {name: wide, match: {annotations: {group: a}}, namespace: team-a}
  - {name: narrow, match: {annotations: {group: a, env: prod}}, namespace: prod-a}";
    let launch = Federator::with(&[&Backend::gateway("east")], routing);
    let output = launch.command().args(["check", "routes.yaml"]).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && text.contains("narrow") && text.contains("wide"), "{text}");
}

#[tokio::test]
async fn who_deploys_decides_where_it_runs() {
    let (east, west) = (cluster("east", &["team-a"]), cluster("west", &["team-a", "team-b"]));
    let routing = "
        auth:
          users:
            al: {password_file: al-password, role: deployer, namespaces: [team-a]}
            bo: {password_file: bo-password, role: deployer}
        routes:
          - {match: {users: al}, backends: east}
          - {match: {users: 'b*'}, backends: west, namespace: team-b}";
    let federator = Federator::start(&[&east, &west], routing).await;
    for user in ["al", "bo"].map(|name| federator.login(name)) {
        user.deploy(function("echo")).await.expect(202);
        assert_eq!(user.function_names().await, ["echo"]);
    }
    federator.login("al").deploy(function("echo").on("west")).await.expect(400);
    assert_eq!(east.function_names(), ["echo.team-a"]);
    assert_eq!(west.function_names(), ["echo.team-b"]);
    federator.login("bo").remove("echo").await.expect(202);
    assert!(east.has("echo.team-a") && !west.has("echo.team-b"));
}

#[tokio::test]
async fn every_verb_takes_a_suffix_or_a_namespace() {
    for (name, query) in [("echo.team-a", ""), ("echo", "namespace=team-a")] {
        let (east, federator) = start("").await;
        east.plant(function("echo"));
        let send =
            |method, path: &str| federator.request(method, &format!("/system/{path}{query}"));
        for method in ["POST", "PUT"] {
            send(method, "functions?").json(function(name).image("new:2")).await.expect(202);
        }
        send("POST", &format!("scale-function/{name}?"))
            .json(json!({"replicas": 2}))
            .await
            .expect(202);
        let status = send("GET", &format!("function/{name}?")).await.expect(200).json();
        assert_eq!(json!([status["namespace"], status["replicas"]]), json!(["team-a", 2]));
        east.log("echo.team-a", "a line");
        for path in ["logs?name=", "federation/explain/", "federation/revisions/"] {
            let separator = if path.contains('?') { '&' } else { '?' };
            send("GET", &format!("{path}{name}{separator}")).await.expect(200).naming(&["team-a"]);
        }
        federator.post("/async-function/echo.team-a").await.expect(202);
        assert_eq!(east.last_invocation().namespace, "team-a");
        send("DELETE", "functions?").json(json!({"functionName": name})).await.expect(202);

        assert_eq!(east.function_names(), ["echo"]);
        let namesake = east.function("echo").unwrap();
        assert_eq!((namesake.updates, namesake.replicas), (0, 1));
    }
}
