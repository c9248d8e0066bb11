//! The alert rules, the dashboard and their manual, held against the real `/metrics`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::programs::program::{ROOT, program, succeeds};
use crate::support::{Failure, Federator, Metrics, east_and_west, eventually, function};

const RULES: &str = "config/prometheus/alerts.yaml";
const RULE_TESTS: &str = "config/prometheus/alerts.test.yaml";
const DASHBOARD: &str = "config/grafana/dashboard.json";
const MANUAL: &str = "docs/reference/monitoring.md";
const PREFIX: &str = "faas_federated_";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

fn saved(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect()
}

/// `/metrics` after a little of everything, since a labelled series appears with its first use.
async fn busy_metrics() -> String {
    let (east, west) = east_and_west();
    let routing = "
        backends: {east: {$east, max_inflight: 9}, west: {$west}}
        routes: [{backends: [east, west]}]
        teams: {admin: {file: team.yaml}}";
    let federator =
        Federator::with(&[&east, &west], routing).file("team.yaml", "routes: []").start().await;
    federator.deploy(function("echo")).await.expect(202);
    federator.await_served_by("echo", "east").await;
    west.erase("echo");
    eventually("the copy to be made again", async || west.has("echo")).await;
    east.fail("echo", Failure::NoEndpoints);
    federator.await_served_by("echo", "west").await;
    federator.call("missing").await.expect(404);
    for tag in ["1", "2"] {
        federator.deploy(function("shop").tag(tag).federation("rollout", "true")).await.expect(202);
    }
    federator.deploy(function("stuck").tag("never-ready")).await.expect(202);
    east.kill();
    federator.await_down("east").await;
    federator.deploy(function("late").federation("picker", "missing")).await.expect(202);
    federator.call("late").await.expect(200);
    eventually("drift", async || federator.count("faas_federated_drift", &[]).await > 0).await;
    federator.admin.get("/metrics").await.expect(200).text()
}

#[test]
#[ignore = "needs promtool"]
fn every_alert_is_tested_and_documented() {
    succeeds(program("promtool").args(["check", "rules", RULES]));
    succeeds(program("promtool").args(["test", "rules", RULE_TESTS]));

    let rules: Value = serde_saphyr::from_str(&read(RULES)).unwrap();
    let (tests, manual) = (read(RULE_TESTS), read(MANUAL));
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        let alert = rule["alert"].as_str().unwrap();
        assert!(words(&tests).contains(alert), "{alert} has no test");
        assert!(words(&manual).contains(alert), "{alert} is not in {MANUAL}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_dashboards_queries_parse() {
    let dashboard: Value = serde_json::from_str(&read(DASHBOARD)).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let rules: Vec<_> = panels
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .map(|target| target["expr"].as_str().unwrap().replace("$__rate_interval", "1m"))
        .enumerate()
        .map(|(number, query)| json!({"record": format!("query:{number}"), "expr": query}))
        .collect();
    assert!(!rules.is_empty());
    let file = saved(&json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string());
    succeeds(program("promtool").args(["check", "rules"]).arg(file.path()));
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn the_metrics_pass_promtools_lint() {
    let file = saved(&busy_metrics().await);
    succeeds(program("promtool").args(["check", "metrics"]).stdin(File::open(&file).unwrap()));
}

#[tokio::test]
async fn the_metrics_in_use_exist_and_those_that_exist_are_documented() {
    check_metrics_in_use(&Metrics::parse(&busy_metrics().await), |name| !is_of_the_queue(name));
}

/// These exist only with a queue, so a test that has NATS checks them.
pub fn is_of_the_queue(name: &str) -> bool {
    name.starts_with("faas_federated_queue_")
}

pub fn check_metrics_in_use(metrics: &Metrics, is_checked: fn(&str) -> bool) {
    let exported: BTreeSet<_> = metrics.samples.iter().map(|sample| sample.name.as_str()).collect();

    for path in [RULES, DASHBOARD] {
        let text = read(path);
        let mut named = words(&text);
        named.retain(|word| word.starts_with(PREFIX) || word.starts_with("gateway_"));
        let missing: Vec<_> = named.difference(&exported).filter(|name| is_checked(name)).collect();
        assert!(!named.is_empty() && missing.is_empty(), "{path} names {missing:?}");
    }

    let manual = read(MANUAL);
    for name in exported {
        let family = ["_bucket", "_sum", "_count"].iter().find_map(|end| name.strip_suffix(end));
        let short = family.unwrap_or(name).trim_start_matches(PREFIX);
        assert!(manual.contains(&format!("`{short}`")), "{name} is not in {MANUAL}");
    }
}
