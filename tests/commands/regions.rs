//! `adopt` and `secret`.

use std::fs::File;

use serde_json::json;

use super::{as_user, ask, run};
use crate::support::*;

const ROUTING: &str = "routes: [{backends: [east, west]}]";
const STACK: &str = "
functions:
  pay:
    image: example/pay:2
    lang: node
    environment: {DB: east-db, TRIES: 3}
    environment_file: [env.yaml]
    readonly_root_filesystem: true
  new: {image: example/new:1}
";

#[tokio::test]
async fn adopt_shows_what_runs_and_takes_it_over_with_consent() {
    let (east, west) = east_and_west();
    east.plant(function("pay").tag("2"));
    west.plant(function("pay").tag("1"));
    east.plant(function("lone"));
    let federator = Federator::start(&[&east, &west], ROUTING).await;
    let status =
        ask(&federator, "status").await.exits(0).shows(&["differs", "pay", "west", "adopt"]);
    assert!(!status.stdout.contains("pending"));
    let routing = federator.routing();
    routing.write("stack.yaml", STACK);
    routing.write("env.yaml", "environment: {DB@west: west-db}");
    ask(&federator, "adopt").await.fails(&["template/node", "template pull"]);
    std::fs::create_dir_all(routing.directory().join("template/node")).unwrap();
    routing.write("template/node/template.yml", "fprocess: node index.js");

    (ask(&federator, "adopt -f stack.yaml --dry-run").await.exits(0))
        .shows(&["west", "example/pay:1", "example/pay:2", "env DB"])
        .shows(&["new is left alone"])
        .shows(&["Environments cannot be compared"]);
    ask(&federator, "adopt").await.fails(&["no terminal", "--yes"]);
    assert!(east.writes().is_empty() && west.writes().is_empty());

    west.kill();
    ask(&federator, "adopt --yes").await.fails(&["nothing was deployed", "west"]);
    west.restore();
    federator.await_up("west").await;
    ask(&federator, "adopt --yes").await.exits(0).shows(&["Adopted pay"]);
    let sent = west.function("pay").unwrap().spec;
    assert_eq!(sent["envVars"], json!({"DB": "west-db", "TRIES": "3"}));
    assert_eq!(
        (&sent["envProcess"], &sent["readOnlyRootFilesystem"]),
        (&json!("node index.js"), &json!(true))
    );
    assert!(!east.has("new"));
    eventually("west's return", async || ask(&federator, "status").await.code == Some(0)).await;
    ask(&federator, "status").await.exits(0).shows(&["nothing has drifted"]);
    ask(&federator, "adopt --yes").await.exits(0).shows(&["pay is left alone"]);
}

#[tokio::test]
async fn secret_set_fails_unless_every_backend_took_the_value() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTING).await;
    let set = async |words: &str, value: &str| {
        federator.routing().write("value", value);
        let value = File::open(federator.routing().directory().join("value")).unwrap();
        run(as_user(&federator, "admin", words).stdin(value)).await
    };
    set("secret set db", "one\n").await.exits(0).shows(&["db.openfaas-fn", "west", "current"]);
    set("secret set db --backend west", "own").await.exits(0).shows(&["west", "own"]);
    let values = [&east, &west].map(|backend| backend.secret(DEFAULT_NAMESPACE, "db").unwrap());
    assert_eq!(values, [b"one", b"own"]);
    set("secret set db --backend wset", "x").await.fails(&["wset", "east, west"]);
    set("secret set db --backend=", "x").await.exits(2);
    set("secret set db", "").await.fails(&["empty"]);
    ask(&federator, "secret list").await.exits(0);

    west.kill();
    set("secret set db", "two").await.fails(&["east: stored", "west"]);
    ask(&federator, "secret list").await.exits(3).shows(&["west", "old"]);
    ask(&federator, "status").await.exits(3).shows(&["secret-old", "db.openfaas-fn", "west"]);
}

#[tokio::test]
async fn skipped_backends_log_lines_and_audit_lines_are_named() {
    let (east, west) = east_and_west();
    east.set(|quirks| quirks.manages_namespaces = true);
    let federator =
        Federator::start(&[&east, &west], "routes: [{backends: west, revisions: true}]").await;
    let created = federator.post("/system/namespace/").json(json!({"name": "team"})).await;
    assert_eq!(
        created.expect(201).naming(&["skipped", "west"]).header("x-federation-skipped"),
        Some("west")
    );

    federator.deploy(function("pay").tag("1.2")).await.expect(202);
    federator.await_log(&["audit", "image=\"example/pay:1.2\"", "revision=\"1.2\""]).await;
    west.log("pay-1-2", "paid");
    let line = federator.get("/system/logs?name=pay").await.expect(200).json();
    assert_eq!(
        (&line["backend"], &line["instance"]),
        (&json!("west"), &json!("west/pay-1-2-west"))
    );
}

#[tokio::test]
async fn adopt_reads_a_stack_as_faas_cli_does_and_shows_each_field_that_would_change() {
    let east = Backend::gateway("east");
    let running = function("pay").image("pay:latest").label("team", "old").annotation("topic", "a");
    east.plant(running.field("limits", json!({"memory": "128Mi", "cpu": "500m"})));
    let federator = Federator::start(&[&east], "").await;
    ask(&federator, "status").await.shows(&["1 not adopted yet"]);
    let stack = r"
functions:
  pay:
    image: pay
    readonly_root_filesystem: y
    environment: {PATTERN: '\\d\/', PASSWORD: '${UNSET:-pa$$}', WORDS: one_SPACE_two, ~: a, N: nULL}
    labels: {team: new}
    limits: {cpu: 0.5, gpu: 1}
    requests: {memory: ''}";
    federator.routing().write("stack.yml", stack.replace("_SPACE_", "\u{3000}"));
    let preview = ask(&federator, "adopt --yes").await.exits(0);
    let preview = preview
        .shows(&["label `team` goes from `old` to `new`"])
        .shows(&["annotation `topic` goes from `a` to nothing"]);
    assert!(
        !preview.shows(&["limit `memory` goes from `128Mi` to nothing"]).stdout.contains("cpu")
    );

    let sent = east.function("pay").unwrap().spec;
    assert_eq!(
        sent["envVars"],
        json!({"PATTERN": r"\d/", "PASSWORD": "pa$$", "N": "nULL", "WORDS": "one\u{3000}two"})
    );
    assert_eq!(
        (&sent["image"], &sent["readOnlyRootFilesystem"]),
        (&json!("pay:latest"), &json!(true))
    );
    assert_eq!((&sent["limits"], &sent["requests"]), (&json!({"cpu": "0.5"}), &json!(null)));
    assert!(!ask(&federator, "status").await.stdout.contains("not adopted"));
}
