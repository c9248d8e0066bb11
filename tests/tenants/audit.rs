//! One line for each write.

use serde_json::{Value, json};

use crate::support::*;
use crate::tenants::fixtures::*;

#[tokio::test]
async fn each_write_logs_who_what_where_and_the_outcome_but_no_value() {
    const VALUE: &str = "hunter2-value";
    let east = cluster("east", &["team-a"]);
    let launch = Federator::with(&[&east], USERS);
    let federator = launch.args(&["--log-format", "json", "--log-level", "trace"]).start().await;
    let (user, spec) = (federator.login("deployer"), function("echo").env("TOKEN", VALUE));
    let shop = || json!({"name": "shop"});
    let calls = [
        ("deploy", user.create(spec.clone()), "deployer deploy echo team-a east 202"),
        ("update", user.update(spec.clone()), "deployer update echo team-a east 202"),
        ("name taken", user.create(spec.clone()), "deployer deploy echo team-a  409"),
        (
            "foreign namespace",
            user.create(spec.clone().namespace("other")),
            "deployer deploy echo other  403",
        ),
        (
            "malformed body",
            user.create(spec.clone().field("envVars", [VALUE])),
            "deployer deploy    400",
        ),
        ("scale", user.scale("echo", 2), "deployer scale echo team-a east 202"),
        ("remove", user.remove("echo"), "deployer remove echo team-a east 202"),
        (
            "new secret",
            user.write_secret("POST", "key", VALUE),
            "deployer create-secret key team-a east 202",
        ),
        (
            "changed secret",
            user.write_secret("PUT", "key", VALUE),
            "deployer update-secret key team-a east 202",
        ),
        (
            "deleted secret",
            user.write_secret("DELETE", "key", ""),
            "deployer delete-secret key team-a east 202",
        ),
        ("role too low", federator.login("viewer").remove("echo"), "viewer remove echo   403"),
        (
            "role too low for a secret",
            federator.login("viewer").write_secret("PUT", "key", VALUE),
            "viewer update-secret key   403",
        ),
        (
            "role too low for a rollback",
            federator.login("viewer").post("/system/federation/rollback/echo?namespace=team-a"),
            "viewer rollback echo team-a  403",
        ),
        (
            "new namespace",
            federator.post("/system/namespace/").json(shop()),
            "admin create-namespace shop shop east 201",
        ),
        (
            "changed namespace",
            federator.put("/system/namespace/shop"),
            "admin update-namespace shop shop east 202",
        ),
        (
            "deleted namespace",
            federator.delete("/system/namespace/shop"),
            "admin delete-namespace shop shop east 202",
        ),
        (
            "prune",
            federator.post("/system/federation/prune").json(json!({"items": []})),
            "admin prune    200",
        ),
    ];
    let mut expected = Vec::new();
    for (case, call, line) in calls {
        println!("case: {case}");
        without(&[VALUE], call.await);
        user.list().await;
        expected.push(line);
    }
    east.override_route("POST", "/system/functions", 500, &format!("cannot set {VALUE}"));
    user.create(spec).await.expect(502);
    expected.push("deployer deploy echo team-a east 502");
    federator.await_log(&["audit", "\"status\":502"]).await;

    let logs = federator.logs();
    let entries = logs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let lines = entries.filter(|entry| entry["target"] == "audit").map(|entry| {
        let fields = ["user", "action", "name", "namespace", "backends", "status"];
        fields.map(|key| entry[key].to_string().replace('"', "")).join(" ")
    });
    assert_eq!(lines.collect::<Vec<_>>(), expected);
    for secret in [VALUE, "open-sesame", KEY] {
        assert!(!logs.contains(secret), "{secret} is in the logs");
    }
}

#[tokio::test]
async fn failed_logins_are_logged_at_a_bounded_rate_and_without_what_was_typed() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "routes: [{private: true}]").await;
    federator.deploy(function("echo")).await.expect(202);
    let failures = || federator.logs().matches("login failed").count();
    let stranger = federator.authorized(&basic("admin", "typed-1"));
    let form = federator.anonymous().post("/ui/login").body("user=admin&password=typed-1");
    let private_call = federator.call("echo").header("authorization", &basic("admin", "typed-1"));
    for (count, call) in (1..).zip([stranger.get("/system/info"), private_call, form]) {
        federator.anonymous().get("/system/info").await.expect(401);
        call.await.expect(401);
        eventually_eq("the lines", count, async || failures()).await;
    }
    federator.await_log(&["audit", "login failed", "user=\"admin\"", "client=\"127.0.0.1\""]).await;

    for _ in 0..200 {
        federator.authorized(&basic("typed-2", "typed-3")).get("/system/info").await.expect(401);
    }
    federator.remove("echo").await.expect(202);
    federator.await_log(&["audit", "remove"]).await;
    // On a very slow machine, a second minute may have begun.
    assert!((60..=120).contains(&failures()), "{}", failures());
    assert!(!federator.logs().contains("typed-"));
}

#[tokio::test]
async fn a_name_cannot_forge_a_line() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    federator.create(function("a\nforged")).await.expect(400);
    assert!(federator.await_log(&["forged"]).await.contains("status=400"));
    assert!(!federator.logs().lines().any(|line| line.starts_with("forged")));
}
