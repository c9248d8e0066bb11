//! `plan` and `prune`.

use serde_json::json;

use super::{answering, as_user, ask, command, on_terminal, run};
use crate::support::{Backend, Federator, east_and_west, eventually_eq, function};

fn routed_to(backends: &str) -> String {
    format!("routes: [{{name: all, backends: [{backends}]}}]")
}

async fn await_prunable(federator: &Federator, flags: &str, count: usize) {
    let words = format!("prune --dry-run --json{flags}");
    eventually_eq("what can be pruned", count, async || {
        ask(federator, &words).await.exits(0).json()["items"].as_array().unwrap().len()
    })
    .await;
}

/// `pay` is on both backends, and its route now wants only east.
async fn with_a_spare_copy(east: &Backend, west: &Backend) -> Federator {
    let federator = Federator::start(&[east, west], &routed_to("east, west")).await;
    federator.deploy(function("pay")).await.expect(202);
    federator.edit(&routed_to("east")).await;
    await_prunable(&federator, "", 1).await;
    federator
}

#[tokio::test]
async fn plan_shows_what_would_move_and_moves_nothing() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], &routed_to("east")).await;
    federator.deploy(function("pay")).await.expect(202);
    ask(&federator, "plan routes.yaml").await.exits(0).shows(&["No function would change"]);

    federator.routing().write("new.yaml", federator.routing().render(&routed_to("west")));
    (ask(&federator, "plan new.yaml").await.exits(3))
        .shows(&["create", "pay.openfaas-fn", "west"])
        .shows(&["1 to create"]);
    let elsewhere = ask(&federator, "plan new.yaml --json -n other").await.exits(0);
    assert_eq!(elsewhere.json()["changes"], json!([]));
    assert!(east.has("pay") && !west.has("pay"));

    federator.routing().write("bad.yaml", federator.routing().render(&routed_to("wset")));
    ask(&federator, "plan bad.yaml").await.fails(&["error: bad.yaml:1: unknown", "wset", "west"]);
}

#[tokio::test]
async fn plan_and_prune_are_for_admins() {
    let east = Backend::gateway("east");
    let users = "auth: {users: {ann: {password_file: ann-password, role: deployer}}}";
    let federator = Federator::start(&[&east], users).await;
    for words in ["plan routes.yaml", "prune --yes"] {
        run(&mut as_user(&federator, "ann", words)).await.fails(&["admin"]);
    }
}

#[tokio::test]
async fn prune_removes_nothing_without_consent() {
    let (east, west) = east_and_west();
    let federator = with_a_spare_copy(&east, &west).await;
    let listed = ["copy", "pay.openfaas-fn", "west"];
    ask(&federator, "prune --dry-run").await.exits(0).shows(&listed);
    ask(&federator, "prune").await.shows(&listed).fails(&["no terminal", "--yes"]);
    ask(&federator, "prune --yes -n other").await.exits(0).shows(&["Nothing to prune"]);
    let prune = as_user(&federator, "admin", "prune");
    on_terminal(&prune, "\n").await.exits(1).shows(&["nothing was removed"]);
    assert!(west.has("pay"));

    on_terminal(&prune, "y\n").await.exits(0).shows(&listed).shows(&["Removed 1 item."]);
    assert!(east.has("pay") && !west.has("pay"));
}

#[tokio::test]
async fn prune_keeps_as_many_revisions_as_asked() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "routes: [{name: all, revisions: true}]").await;
    for tag in ["1.0.0", "1.1.0", "1.2.0"] {
        federator.deploy(function("pay").tag(tag)).await.expect(202);
    }
    await_prunable(&federator, " --keep 2", 1).await;
    let pruned = ask(&federator, "prune --keep 2 --yes --json").await.exits(0).json();
    assert_eq!(pruned["removed"][0]["revision"], "1.0.0");
    assert_eq!(east.function_names(), ["pay-1-1-0", "pay-1-2-0"]);
}

#[tokio::test]
async fn prune_reports_what_failed_and_what_was_skipped() {
    let item = |name| json!({"namespace": "a", "function": name, "kind": "copy", "detail": "busy"});
    let answer = json!({"items": [item("x"), item("y"), item("z")], "removed": [item("x")], "failed": [item("y")]});
    let server = answering(200, "");
    server.intercept(move |_| {
        let body = crate::support::body::full(answer.to_string());
        async { Some(http::Response::new(body)) }
    });
    (run(&mut command(&server.url(), "prune --yes")).await.fails(&["1 of 3"]))
        .shows(&["Removed 1 item."])
        .shows(&["Skipped 1 item"])
        .shows(&["NOT REMOVED"]);
}
