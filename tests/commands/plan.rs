//! What `plan` foretells, and that saving the file then does it.

use super::{Ran, as_user, ask, run};
use crate::support::{Backend, Federator, east_and_west, eventually, eventually_eq, function};

const PRUNING: &str = "sync: {interval: 100ms, settle: 500ms, prune: true}\n";

fn route(keys: &str) -> String {
    format!("routes: [{{name: all, {keys}}}]\n")
}

async fn with_pay(routing: &str) -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], routing).await;
    federator.deploy(function("pay")).await.expect(202);
    (east, west, federator)
}

async fn plan(federator: &Federator, text: &str, flags: &str) -> Ran {
    federator.routing().write("new.yaml", federator.routing().render(text));
    ask(federator, &format!("plan new.yaml{flags}")).await
}

/// Each as `KIND FUNCTION [REVISION] [BACKEND]`.
async fn changes(federator: &Federator, text: &str) -> Vec<String> {
    let report = plan(federator, text, " --json").await.json();
    let line = |change: &serde_json::Value| {
        let words = ["kind", "function", "revision", "backend"].map(|key| change[key].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    report["changes"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn a_move_creates_then_shifts_and_strands_until_pruning_is_on() {
    let (east, west, federator) = with_pay(&route("backends: east")).await;
    let moved = route("backends: west");
    assert_eq!(
        changes(&federator, &moved).await,
        ["create pay west", "strand pay east", "shift pay"]
    );
    federator.edit(&moved).await;
    federator.await_served_by("pay", "west").await;
    assert!(east.has("pay"));
    plan(&federator, &moved, "").await.exits(0);

    let pruning = moved + PRUNING;
    assert_eq!(changes(&federator, &pruning).await, ["prune pay east"]);
    federator.edit(&pruning).await;
    eventually("the copy to go", async || !east.has("pay")).await;
    assert!(west.has("pay"));
}

#[tokio::test]
async fn order_strategy_and_draining_only_shift_calls() {
    let both = "backends: [east, west]";
    let (_east, _west, federator) = with_pay(&route(both)).await;
    let weighted = |weights| route(&format!("{both}, strategy: weighted, weights: {weights}"));
    let draining = route(both) + "backends: {east: {$east, drain: true}, west: {$west}}";
    for (case, text, calls) in [
        ("another order", route("backends: [west, east]"), "west"),
        ("a draining backend", draining, "west"),
        ("weights", weighted("{east: 3}"), "east (75%), west (25%)"),
        ("a weight of zero", weighted("{east: 0}"), "west"),
        ("fastest", route(&format!("{both}, strategy: fastest")), "the fastest of east, west"),
    ] {
        (plan(&federator, &text, "").await.case(case).exits(3))
            .shows(&[&format!("calls go to {calls}, in place of east")])
            .shows(&["1 to shift. Nothing has been applied."]);
    }
    plan(&federator, &weighted("{west: 0}"), "").await.exits(0);

    federator.edit(&weighted("{east: 1}")).await;
    let same_shares = "backends: [west, east], strategy: weighted, weights: {east: 5, west: 5}";
    plan(&federator, &route(same_shares), "").await.exits(0);
}

#[tokio::test]
async fn for_a_plain_stamp_no_copy_is_promised_and_calls_stay() {
    let (east, _west, mut federator) = with_pay("routes: [{backends: east}]").await;
    federator.kill();
    east.unseal();
    federator.restart().await;
    let moved = "routes: [{backends: west}]";
    assert_eq!(changes(&federator, moved).await, ["create pay west", "strand pay east"]);
    plan(&federator, moved, "").await.shows(&["create", "only a deploy creates it"]);
    federator.edit(moved).await;
    assert_eq!(federator.call("pay").await.expect(200).backend(), "east");
}

#[tokio::test]
async fn planned_copies_use_up_a_backends_room() {
    let (_east, _west, federator) = with_pay(&route("backends: east")).await;
    federator.deploy(function("ship")).await.expect(202);
    let small = route("backends: [east, west]")
        + "backends: {east: {$east}, west: {$west, max_functions: 1}}";
    assert_eq!(changes(&federator, &small).await, ["create pay west"]);
}

#[tokio::test]
async fn a_function_that_loses_its_backend_is_stranded() {
    let labelled = |region| format!("backends: {{east: {{$east, labels: {{at: {region}}}}}}}");
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], &labelled("us")).await;
    let pay = function("pay").field("constraints", ["federation.at == us"]);
    federator.deploy(pay).await.expect(202);

    let dropped = "backends: {west: {$west}}";
    (plan(&federator, dropped, "").await.exits(3))
        .shows(&["strand", "east", "out of the federation"])
        .shows(&["shift", "no copy is left"]);

    let relabelled = labelled("eu") + "\n" + PRUNING;
    assert_eq!(changes(&federator, &relabelled).await, ["strand pay east"]);
    plan(&federator, &relabelled, "").await.shows(&["this copy stays and serves"]);
    federator.edit(&relabelled).await;
    federator.call("pay").await.expect(200);
}

#[tokio::test]
async fn another_default_namespace_takes_the_bare_name_away() {
    let (east, _west, federator) = with_pay("").await;
    east.add_namespace("other", &[]);
    let moved = "default_namespace: other";
    (plan(&federator, moved, "").await.exits(3))
        .shows(&["strand", "it keeps its namespace"])
        .shows(&["shift", "/function/pay would mean pay.other"]);
    federator.edit(moved).await;
    eventually_eq("the bare name", 404, async || federator.call("pay").await.status).await;
}

#[tokio::test]
async fn releases_shift_and_revisions_expire() {
    let east = Backend::gateway("east");
    let versioned = route("revisions: true");
    let federator = Federator::start(&[&east], &versioned).await;
    for tag in ["1.0.0", "1.1.0", "1.2.0"] {
        federator.deploy(function("pay").tag(tag)).await.expect(202);
    }
    let pinned =
        versioned + "releases: {pay: {current: {1.1.0: 9, 1.2.0: 1}, aliases: {old: 0.9}}}";
    (plan(&federator, &pinned, "").await.exits(3))
        .shows(&["current reaches 1.1.0 (90%), 1.2.0 (10%), in place of 1.2.0 (100%)"])
        .shows(&["warning: old of pay.openfaas-fn names 0.9, which is not deployed"]);

    let fewer = route("revisions: true, keep_revisions: 2");
    assert_eq!(changes(&federator, &fewer).await, ["prune pay 1.0.0"]);
    federator.edit(&fewer).await;
    eventually_eq("revisions", ["pay-1-1-0", "pay-1-2-0"], async || east.function_names()).await;
}

#[tokio::test]
async fn it_warns_of_what_no_function_shows() {
    let domains = "domains: {a.example: /function/pay, b.example: /function/pay}";
    let (_east, west, federator) = with_pay(domains).await;
    let text = "
        routes: [{name: idle}]
        auth: {users: {root: {password_file: absent, role: admin}}}
        backends: {east: {url: $east.url/v2}, west: {$west}}
        domains: {a.example: /function/ship}";
    west.kill();
    federator.await_down("west").await;
    (plan(&federator, text, "").await.exits(0))
        .shows(&["warning: new.yaml:1:", "sets no backends"])
        .shows(&["you, admin, would no longer be an admin"])
        .shows(&["east has a new URL"])
        .shows(&["a.example would reach /function/ship, in place of /function/pay"])
        .shows(&["b.example would no longer lead to /function/pay"])
        .shows(&["west is not answering"]);
}

#[tokio::test]
async fn warnings_keep_within_an_admins_grant() {
    let (east, west) = east_and_west();
    let users =
        "auth: {users: {ann: {password_file: ann-password, role: admin, backends: east}}}\n";
    let before = format!("{users}domains: {{a.example: /function/pay}}");
    let federator = Federator::start(&[&east, &west], &before).await;
    let after = format!("{users}backends: {{east: {{$east}}, west: {{url: $west.url/v2}}}}");
    federator.routing().write("new.yaml", federator.routing().render(&after));
    let report = run(&mut as_user(&federator, "ann", "plan new.yaml --json")).await.exits(0);
    assert_eq!(report.json()["warnings"], serde_json::json!([]));
}

#[tokio::test]
async fn warns_of_a_function_whose_private_revisions_would_all_expire() {
    let (_east, _west, federator) = with_pay(&route("backends: east, revisions: true")).await;
    federator.deploy(function("pay").tag("2").federation("private", "true")).await.expect(202);
    for tag in ["3", "4"] {
        federator.deploy(function("pay").tag(tag)).await.expect(202);
    }
    let keeping = |count: usize| route(&format!("backends: east, keep_revisions: {count}"));
    plan(&federator, &keeping(2), "").await.shows(&["warning", "turns public"]);
    let harmless = plan(&federator, &keeping(3), "").await;
    assert!(!harmless.has_line(&["turns public"]), "{harmless:?}");
}
