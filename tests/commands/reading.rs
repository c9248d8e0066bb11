//! `status`, `explain` and `revisions`.

use serde_json::json;

use super::{as_user, ask, run};
use crate::support::{Federator, east_and_west, eventually, function, password};

const ROUTES: &str = "
    backends:
      east: {$east, labels: {region: us}}
      west: {$west, labels: {region: eu}, max_function_memory: 1Gi}
    routes:
      - name: production
        match: {annotations: {tier: 1.10}}
        backends: [west, east]
";

async fn await_status(federator: &Federator, code: i32, words: &[&str]) {
    eventually(&format!("status to exit {code} and show {words:?}"), async || {
        let status = ask(federator, "status").await;
        status.code == Some(code) && status.has_line(words)
    })
    .await;
}

#[tokio::test]
async fn status_leads_with_whatever_needs_attention() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTES).await;
    await_status(&federator, 0, &["west", "healthy", "gateway", "region=eu"]).await;

    west.kill();
    await_status(&federator, 3, &["west is down: "]).await;
    assert!(ask(&federator, "status").await.stdout.starts_with("west is down: "));
    let report = ask(&federator, "status --json").await.exits(3).json();
    assert_eq!(report["backends"][1]["health"], "down");
    west.restore();
    await_status(&federator, 0, &["Every backend is healthy"]).await;

    federator.spoil(federator.routing().render("defualt: [east]")).await;
    await_status(&federator, 3, &["rejected", "defualt"]).await;
}

#[tokio::test]
async fn status_lists_drift() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], "sync: {interval: 100ms, settle: 1h}").await;
    federator.deploy(function("pay").on("east,west")).await.expect(202);
    // Until the deploy's second look has ended, that would write the copy again.
    west.await_listings(16).await;
    west.erase("pay");
    await_status(&federator, 3, &["pending", "pay.openfaas-fn", "west"]).await;
}

#[tokio::test]
async fn explain_shows_a_deployed_functions_route_copies_and_next_call() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTES).await;
    federator.deploy(function("pay").annotation("tier", "1.10")).await.expect(202);
    federator.await_available("pay", 2).await;
    for words in ["explain pay", "explain pay.openfaas-fn", "explain pay -n openfaas-fn"] {
        (ask(&federator, words).await.exits(0))
            .shows(&["pay.openfaas-fn is deployed"])
            .shows(&["Backends", "production"])
            .shows(&["west", "kept", "ready"])
            .shows(&["west, then east"]);
    }
}

#[tokio::test]
async fn explain_previews_a_deploy_and_writes_nothing() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTES).await;
    ask(&federator, "explain new").await.exits(0).shows(&["not deployed"]).shows(&["east", "kept"]);
    let narrowed = "explain new --annotation tier=1.10 --constraint federation.region==eu";
    ask(&federator, narrowed).await.exits(0).shows(&["west", "kept"]).shows(&["east", "dropped"]);
    let unknown = "explain new --annotation com.openfaas.federation.gateway=north";
    ask(&federator, unknown).await.exits(3).shows(&["would be refused", "north"]);
    assert_eq!(east.writes().len() + west.writes().len(), 0);

    west.kill();
    federator.await_down("west").await;
    ask(&federator, "explain new").await.exits(0).shows(&["what a deploy would do"]);
}

#[tokio::test]
async fn explain_reads_a_stack_file_as_faas_cli_does() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTES).await;
    let stack = "
functions:
  other: {image: other}
  new:
    image: example/new:${TAG:-1}
    annotations: {tier: 1.10, gpu: true, empty: }
    limits:
      memory: ${MEMORY:-128Mi}
      cpu: 1
";
    federator.routing().write("stack.yaml", stack);
    let report = ask(&federator, "explain new -f stack.yaml --json").await.exits(0).json();
    assert_eq!(report["annotations"], json!({"tier": "1.10", "gpu": "true", "empty": ""}));
    assert_eq!(report["routes"]["backends"], "production");

    let mut explain = as_user(&federator, "admin", "explain new -f stack.yaml");
    run(&mut explain).await.shows(&["west", "kept"]);
    run(explain.env("MEMORY", "2Gi")).await.shows(&["west", "dropped"]);

    ask(&federator, "explain nwe -f stack.yaml").await.fails(&["`nwe`", "new, other"]);
    for (case, text, cause) in [
        ("an empty file", "", "no `functions`"),
        ("broken YAML", "functions:\n  new: [\n", "line"),
        ("a bad substitution", "functions:\n  new:\n    image: ${TAG!}\n", "line 3"),
    ] {
        federator.routing().write("stack.yaml", text);
        ask(&federator, "explain new -f stack.yaml").await.case(case).fails(&["stack.yaml", cause]);
    }
}

#[tokio::test]
async fn explain_takes_the_stacks_that_faas_cli_deploys() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ROUTES).await;
    let copies: String = (0..120).map(|number| format!("  f{number}: *base\n")).collect();
    let gateway = federator.url().replace("://", &format!("://admin:{}@", password("admin")));
    let stack = format!(
        "provider: {{name: openfaas, gateway: '{gateway}'}}\nfunctions:\n  empty:\n  new: &base\n    \
         image: new:${{SHA:0:7}}\n    annotations: {{tier: '1.10'}}\n    \
         constraints: [federation.region==eu]\n{copies}---\n"
    );
    federator.routing().write("stack.yaml", stack);
    let mut explain = as_user(
        &federator,
        "admin",
        "explain f119 -f stack.yaml --constraint federation.region==mars --json",
    );
    let report =
        run(explain.env_remove("OPENFAAS_URL").env("SHA", "0123456789")).await.exits(0).json();
    assert_eq!(report["backends"][1]["image"], "new:0123456");
}

#[tokio::test]
async fn revisions_shows_shares_and_aliases() {
    let (east, west) = east_and_west();
    let federator =
        Federator::start(&[&east, &west], "routes: [{name: all, revisions: true}]").await;
    federator
        .deploy(function("derek").tag("0.6.0").federation("alias", "stable"))
        .await
        .expect(202);
    federator.deploy(function("derek").tag("0.6.1").federation("canary", "10")).await.expect(202);
    eventually("the canary to take its share", async || {
        ask(&federator, "revisions derek").await.has_line(&["0.6.1 (canary)", "10%"])
    })
    .await;
    let table = ask(&federator, "revisions derek.openfaas-fn").await.exits(0);
    table.shows(&["90%", "stable", "east", "example/derek:0.6.0"]);
    let report = ask(&federator, "revisions derek --json").await.json();
    assert_eq!(report["revisions"][0]["backend_name"], "derek-0-6-1");
    assert!(!ask(&federator, "revisions derek").await.has_line(&["without revisions"]));
    east.plant(function("plain"));
    federator.await_served_by("plain", "east").await;
    ask(&federator, "revisions plain").await.exits(0).shows(&["deployed without revisions"]);
    ask(&federator, "revisions nope").await.fails(&["nope"]);
}
