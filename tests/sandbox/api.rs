//! The `/system/` routes.

use serde_json::{Value, json};

use super::{Sandbox, program, script};
use crate::support::{basic, function, password};

#[tokio::test]
async fn every_system_route_needs_the_login() {
    let sandbox = Sandbox::with(program("echo", "cat")).await;
    let wrong = [basic("admin", "wrong"), basic("root", &password("admin")), "Bearer ".into()];
    let strangers = wrong.iter().map(|login| sandbox.authorized(login));
    for stranger in strangers.chain([sandbox.anonymous()]) {
        for (method, route) in [
            ("GET", "info"),
            ("POST", "functions"),
            ("GET", "function/echo"),
            ("POST", "scale-function/echo"),
            ("GET", "secrets"),
            ("GET", "logs?name=echo"),
            ("GET", "namespaces"),
            ("POST", "namespace/"),
            ("DELETE", "namespace/team-a"),
        ] {
            let reply = stranger.request(method, &format!("/system/{route}")).await.expect(401);
            assert_eq!(reply.header("www-authenticate"), Some(r#"Basic realm="Restricted""#));
        }
    }
    sandbox.anonymous().get("/healthz").await.expect(200);
    let info = sandbox.get("/system/info").await.expect(200).json();
    assert_eq!(info["provider"]["provider"], "sandbox");
    assert_eq!(info["provider"]["version"]["release"], info["version"]["release"]);
}

#[tokio::test]
async fn a_function_is_created_updated_and_removed() {
    let sandbox = Sandbox::start().await;
    let first = program("greet", "echo one").annotation("team", "a").env("token", "hidden");
    sandbox.update(first.clone()).await.expect(404);
    sandbox.create(first.clone()).await.expect(202);
    sandbox.create(first).await.expect(500).naming(&["already exists"]);
    let status = sandbox.describe("greet").await.expect(200);
    assert!(!status.text().contains("hidden"));
    assert_eq!(status.json()["annotations"], json!({"team": "a"}));
    assert_eq!(status.json()["envProcess"], "echo one");

    sandbox.update(program("greet", "echo two").tag("2")).await.expect(202);
    assert_eq!(sandbox.list().await[0]["image"], "example/greet:2");
    assert_eq!(sandbox.call("greet").await.text(), "two\n");

    sandbox.remove("greet").await.expect(202);
    sandbox.remove("greet").await.expect(404);
    sandbox.describe("greet").await.expect(404);
    sandbox.call("greet").await.expect(404);
}

#[tokio::test]
async fn a_bad_deploy_is_refused_with_its_cause() {
    let sandbox = Sandbox::start().await;
    for (case, spec, cause) in [
        ("no name", function(""), "service: is required"),
        ("invalid name", function("No_Good"), "No_Good"),
        ("no image", function("a").image(""), "image: is required"),
        (
            "unknown namespace",
            function("a").namespace("nope"),
            "valid namespaces are: openfaas-fn, team-a",
        ),
        ("missing secret", function("a").field("secrets", ["absent"]), "absent"),
        ("number for labels", function("a").field("labels", 7), "labels"),
    ] {
        println!("case: {case}");
        sandbox.create(spec).await.expect(400).naming(&[cause]);
    }
    sandbox.post("/system/functions").body("{").await.expect(400).naming(&["JSON"]);
    sandbox.post("/system/functions").body(vec![b' '; (4 << 20) + 1]).await.expect(413);
    assert!(sandbox.list().await.is_empty());
}

#[tokio::test]
async fn a_call_wakes_a_function_that_was_scaled_to_zero() {
    let sandbox = Sandbox::with(program("echo", "cat").label("com.openfaas.scale.min", "2")).await;
    let replicas = async || sandbox.describe("echo").await.json()["availableReplicas"].clone();
    assert_eq!(replicas().await, 2);
    for wanted in [7, 0] {
        sandbox.scale("echo", wanted).await.expect(202);
        assert_eq!(replicas().await, wanted);
    }
    sandbox.call("echo").await.expect(200);
    assert_eq!(replicas().await, 2);
    sandbox.scale("nope", 1).await.expect(404);
}

#[tokio::test]
async fn a_function_reads_the_secrets_that_it_lists() {
    let sandbox = Sandbox::start().await;
    sandbox.write_secret("PUT", "key", "one").await.expect(404);
    sandbox.write_secret("POST", "key", "one").await.expect(202);
    sandbox.write_secret("POST", "key", "again").await.expect(409);
    sandbox.write_secret("POST", "other", "not listed").await.expect(202);
    sandbox.write_secret("POST", "../key", "outside").await.expect(422);
    let reader = script("reader", r#"stat -c %a .; cat "$SANDBOX_SECRETS"/*"#);
    sandbox.deploy(reader.field("secrets", ["key"])).await.expect(202);
    assert_eq!(sandbox.call("reader").await.text(), "700\none");

    let raw =
        |value| sandbox.put("/system/secrets").json(json!({"name": "key", "rawValue": value}));
    raw("not base64").await.expect(400);
    raw("AP8=").await.expect(202);
    assert_eq!(sandbox.call("reader").await.body, b"700\n\x00\xff");

    sandbox.write_secret("DELETE", "other", "").await.expect(202);
    let listed = sandbox.get("/system/secrets").await.json();
    assert_eq!(listed, json!([{"name": "key", "namespace": "openfaas-fn"}]));
}

#[tokio::test]
async fn namespaces_keep_their_functions_apart() {
    let sandbox = Sandbox::with(program("who", "echo default")).await;
    let create = |name| sandbox.post("/system/namespace/").json(json!({"name": name}));
    create("team-b").await.expect(201);
    create("team-b").await.expect(409);
    create("Team B").await.expect(400);
    let labels = json!({"group": "b"});
    sandbox.put("/system/namespace/team-b").json(json!({"labels": labels})).await.expect(202);
    assert_eq!(sandbox.get("/system/namespace/team-b").await.json()["labels"], labels);
    let names = sandbox.get("/system/namespaces").await.json();
    assert_eq!(names, json!(["openfaas-fn", "team-a", "team-b"]));

    for namespace in ["team-a", "team-b"] {
        let spec = program("who", &format!("echo {namespace}")).namespace(namespace);
        sandbox.deploy(spec).await.expect(202);
        assert_eq!(sandbox.call(&format!("who.{namespace}")).await.text().trim(), namespace);
    }
    sandbox.remove_in("team-a", "who").await.expect(202);
    sandbox.delete("/system/namespace/team-b").await.expect(202);
    sandbox.delete("/system/namespace/openfaas-fn").await.expect(400);
    sandbox.get("/system/namespace/team-b").await.expect(404);
    sandbox.call("who.team-a").await.expect(404);
    sandbox.call("who.team-b").await.expect(404);
    assert_eq!(sandbox.call("who").await.text(), "default\n");
}

#[tokio::test]
async fn logs_have_a_tail_a_start_and_a_bound() {
    let talker = script("talker", "seq 3000 >&2; echo hi").env("combine_output", "false");
    let sandbox = Sandbox::with(talker).await;
    sandbox.call("talker").await.expect(200);
    let read = |query: &str| sandbox.get(&format!("/system/logs?name=talker&{query}"));

    assert_eq!(read("tail=-1").await.json_lines().len(), 1000);
    let last = read("tail=2").await.json_lines();
    assert_eq!((last.len(), &last[0]["text"]), (2, &json!("3000")));
    assert!(last[1]["text"].as_str().unwrap().starts_with("Wrote 3 Bytes"));
    assert_eq!(read("since=2000-01-01T00:00:00Z&tail=2").await.json_lines(), last);
    assert_eq!(read("since=9000-01-01T00:00:00Z").await.expect(200).text(), "");
    read("tail=many").await.expect(422);
    read("namespace=team-a").await.expect(500);
}

#[tokio::test]
async fn a_followed_log_runs_until_the_function_is_removed() {
    let sandbox = Sandbox::with(program("echo", "cat")).await;
    let mut log = sandbox.get("/system/logs?name=echo&follow=true").open().await;
    sandbox.call("echo").await.expect(200);
    let first: Value = serde_json::from_str(&log.line().await.unwrap()).unwrap();
    assert_eq!((&first["name"], &first["text"]), (&json!("echo"), &json!("Forking fprocess.")));
    assert!(log.line().await.unwrap().contains("Wrote 0 Bytes"));
    sandbox.remove("echo").await.expect(202);
    assert_eq!(log.line().await, None);
}
