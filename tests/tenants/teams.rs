//! Teams' own routes and releases, from files.

use serde_json::Value;

use crate::support::*;

const USERS: &str = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    a: {password_file: a-password, role: deployer, namespaces: [team-a, team-a-test], backends: [east, west]}
    b: {password_file: b-password, role: deployer, namespaces: [team-b]}
teams: {a: {file: a.yaml}, b: {file: b.yaml}}
sync: {interval: 100ms, settle: 300ms, prune: true}";

async fn start(main: &str, of_a: &str) -> ([Backend; 3], Federator) {
    let backends = ["east", "west", "hush"].map(Backend::gateway);
    for backend in &backends {
        ["team-a", "team-a-test", "team-b"]
            .iter()
            .for_each(|name| backend.add_namespace(name, &[]));
    }
    let launch = Federator::with(&backends.each_ref(), &format!("{USERS}\n{main}"));
    let federator = launch.file("a.yaml", of_a).file("b.yaml", "routes: []").start().await;
    (backends, federator)
}

async fn save(federator: &Federator, file: &str, text: &str) {
    federator.reload_after(|routing| routing.write(file, text)).await;
}

async fn teams(endpoint: &Endpoint) -> Value {
    endpoint.get("/system/federation/status").await.expect(200).json()["teams"].take()
}

#[tokio::test]
async fn a_team_narrows_the_main_files_backends_and_fills_what_it_leaves_unset() {
    let main = "routes: [{match: {names: [shop]}, backends: [west, hush], timeout: 9s}]";
    let of_a = "routes: [{backends: [east, west], strategy: fastest, timeout: 1s, private: true}]";
    let (backends, federator) = start(main, of_a).await;
    for user in ["a", "b"] {
        federator.login(user).deploy(function("shop")).await.expect(202);
    }
    assert_eq!(backends.each_ref().map(|backend| backend.has("shop.team-a")), [false, true, false]);
    assert_eq!(backends.each_ref().map(|backend| backend.has("shop.team-b")), [false, true, true]);
    federator
        .login("a")
        .deploy(function("shop").on("east"))
        .await
        .expect(400)
        .naming(&["route #1"]);
    let report = federator.report("explain/shop.team-a").await;
    assert_eq!(
        [&report["strategy"], &report["call_settings"]["timeout"], &report["routes"]["calls"]],
        ["fastest", "9s", "#1, then a/#1"]
    );
    federator.call("shop.team-a").await.expect_own(401);
    federator.call("shop.team-b").await.expect(200);
}

#[tokio::test]
async fn an_edit_moves_the_teams_functions_and_pins_its_revisions() {
    let ([east, west, _], federator) =
        start("", "routes: [{backends: [east], revisions: true}]").await;
    for tag in ["1", "2"] {
        federator.login("a").deploy(function("shop").tag(tag)).await.expect(202);
    }
    save(
        &federator,
        "a.yaml",
        "routes: [{backends: [west], revisions: true}]\nreleases: {shop: {current: 1}}",
    )
    .await;
    assert_eq!(federator.call("shop.team-a").await.expect(200).json()["name"], "shop-1");
    eventually("the move", async || {
        east.function_names().is_empty() && west.function_names().len() == 2
    })
    .await;
    federator.edit(&format!("{USERS}\nreleases: {{shop.team-a: {{current: 2}}}}")).await;
    assert_eq!(federator.call("shop.team-a").await.expect(200).json()["name"], "shop-2");
}

#[tokio::test]
async fn a_team_chooses_a_namespace_only_for_its_own_deploys() {
    let ([east, ..], federator) =
        start("", "routes: [{match: {annotations: {env: test}}, namespace: team-a-test}]").await;
    let spec = |name| function(name).annotation("env", "test");
    federator.login("a").deploy(spec("own")).await.expect(202);
    federator.deploy(spec("admins").namespace("team-a")).await.expect(202);
    federator.login("b").deploy(spec("others")).await.expect(202);
    assert_eq!(east.function_names(), ["admins.team-a", "own.team-a-test", "others.team-b"]);
}

#[tokio::test]
async fn a_mistake_is_the_teams_alone_and_its_last_good_routes_stay() {
    let (_backends, federator) = start("", "routes: [{private: true}]").await;
    federator.login("a").deploy(function("shop")).await.expect(202);
    for (case, text, cause) in [
        (
            "route to a foreign namespace",
            "routes: [{namespace: team-b}]",
            "`team-b` is not the team's",
        ),
        (
            "match on a foreign namespace",
            "routes: [{match: {namespaces: [team-b]}, private: true}]",
            "`team-b` is not the team's",
        ),
        ("foreign release", "releases: {shop.team-b: {current: v1}}", "`team-b` is not the team's"),
        (
            "misspelt foreign backend",
            "routes: [{backends: [hus]}]",
            "the team has no backend `hus` (choices: east, west)",
        ),
        (
            "foreign backend in a call rule",
            "routes: [{calls: [{backends: [hush]}]}]",
            "the team has no backend `hush`",
        ),
        ("a key file", "key_file: /etc/passwd", "only `routes` and `releases`, not `key_file`"),
        ("a new backend", "backends: {mine: {url: 'http://example.com'}}", "not `backends`"),
        ("empty file", "", "the file is empty"),
    ] {
        println!("case: {case}");
        save(&federator, "a.yaml", text).await;
        let seen = teams(&federator.login("a")).await;
        assert!(seen[0]["refused"].to_string().contains(cause) && seen[1].is_null(), "{seen}");
        federator.call("shop.team-a").await.expect_own(401);
    }
    assert_eq!(teams(&federator.login("b")).await.as_array().unwrap().len(), 1);
    assert!(federator.report("status").await["config"]["error"].is_null());
    federator.await_metric("faas_federated_team_problems", &[("team", "a")], 1).await;
    federator.login("a").deploy(function("more")).await.expect(202);
}

#[tokio::test]
async fn a_team_can_edit_while_the_main_file_is_rejected() {
    let (_backends, federator) = start("", "routes: []").await;
    federator.login("a").deploy(function("shop")).await.expect(202);
    federator.spoil("nonsense").await;
    federator.routing().write("a.yaml", "routes: [{private: true}]");
    eventually_eq("the call", 401, async || federator.call("shop.team-a").await.status).await;
    assert!(federator.report("status").await["config"]["error"].is_string());
    assert_eq!(federator.count("faas_federated_config_errors_total", &[]).await, 1);
}

#[tokio::test]
async fn after_a_restart_unknown_routes_open_nothing_and_move_nothing() {
    let good = "routes: [{backends: [west], private: true}]";
    let ([east, west, _], mut federator) = start("routes: [{backends: [east, west]}]", good).await;
    for user in ["a", "b"] {
        federator.login(user).deploy(function("shop")).await.expect(202);
    }
    federator.routing().write("a.yaml", "routes: [");
    federator.restart().await;
    federator.call("shop.team-a").await.expect_own(503);
    federator.login("a").deploy(function("new")).await.expect(503).naming(&["team a"]);
    federator.call("shop.team-b").await.expect(200);
    assert_eq!(teams(&federator).await[0]["known"], false);
    west.await_listings(16).await;
    assert!(!east.has("shop.team-a"));

    save(&federator, "a.yaml", good).await;
    federator.call("shop.team-a").await.expect_own(401);
}

#[tokio::test]
async fn a_file_that_was_cut_short_or_names_a_foreign_picker_is_refused() {
    let (_backends, federator) = start("", "routes: [{private: true}]").await;
    federator.login("a").deploy(function("shop")).await.expect(202);
    for (text, cause) in
        [("routes:\n", "is empty"), ("routes: [{picker: b.team-b}]", "takes no namespace")]
    {
        save(&federator, "a.yaml", text).await;
        let refused = teams(&federator.login("a")).await[0]["refused"].to_string();
        assert!(refused.contains(cause), "{refused}");
        federator.call("shop.team-a").await.expect_own(401);
    }
}

#[tokio::test]
async fn the_guards_of_the_main_file_and_of_a_team_all_hold() {
    let main = "routes:
  - backends: [hush, east, west]
    private: false
    pinning: true
    limits: {inflight: 100}
    calls: [{when: {headers: {x-tier: gold}}, backends: [east, west]},
            {when: {headers: {x-tier: tin}}, backends: [hush]}]";
    let of_team = "routes:
  - calls: [{when: {headers: {x-region: eu}}, backends: [west]}]
    pinning: false
  - {match: {names: [vault]}, private: true}
  - {match: {names: [slow]}, limits: {rate: 0.001}}";
    let (_backends, federator) = start(main, of_team).await;
    for name in ["shop", "vault", "slow"] {
        federator.deploy(function(name).namespace("team-a")).await.expect(202);
    }
    for (case, tier, region, expected) in [
        ("no rule", "none", "us", "hush"),
        ("the main file's rule", "gold", "us", "east"),
        ("the team's rule", "none", "eu", "west"),
        ("both rules", "gold", "eu", "west"),
    ] {
        println!("case: {case}");
        let call = federator.call("shop.team-a").header("x-tier", tier).header("x-region", region);
        assert_eq!(call.pinned("east").await.expect(200).backend(), expected, "{tier} {region}");
    }
    let in_neither = federator.call("shop.team-a").header("x-tier", "tin").header("x-region", "eu");
    in_neither.await.expect_own(503).naming(&["call rule 2 and by call rule 3"]);
    let report =
        federator.report("explain/shop.team-a?header=x-tier=gold&header=x-region=eu").await;
    assert_eq!(report["rules_met"], serde_json::json!([1, 3]));

    federator.call("vault.team-a").await.expect_own(401);
    federator.call("slow.team-a").await.expect(200);
    federator.call("slow.team-a").await.expect_own(429);
}
