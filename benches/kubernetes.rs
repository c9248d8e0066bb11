//! How soon an applied route or ConfigMap is in force, beside 1,000 other routes and their
//! functions. Needs etcd, kube-apiserver, kubectl and helm.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use support::api_server::{ApiServer, config_map, route_object};
use support::*;

const ROUTES: usize = 1_000;
const EDITS: usize = 15;
const TEAM: &str = "teams: {admin: {kubernetes: team}}\nsync: {interval: 5s}";

#[tokio::main]
async fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let server = ApiServer::start(&["team"]).await;
    let (east, west) = east_and_west();
    let launch = Federator::with(&[&east, &west], TEAM);
    let text = launch.text();
    server.helm(&text, "kubernetes.routeNamespaces={team},kubernetes.followConfigMap=true");
    server.kubectl("wait --for=condition=Established crd/federationroutes.federation.openfaas.com");
    let route = |index, rest: &str| {
        route_object("team", &format!("r{index}"), &format!("match: {{names: [f{index}]}}, {rest}"))
    };
    server.apply(&String::from_iter((0..ROUTES).map(|index| route(index, "backends: [east]"))));
    (0..ROUTES).for_each(|index| east.plant(function(&format!("f{index}"))));

    let launch = launch
        .env("KUBECONFIG", &server.pods_kubeconfig(&server.url()))
        .file("routing.yaml", &text);
    let federator =
        launch.args(&["--config=routing.yaml", "--config-map=faas-federated"]).start().await;
    let has_verdicts =
        async || server.kubectl("get federationroutes -n team").matches("True").count() == ROUTES;
    eventually("every verdict", has_verdicts).await;

    let of_route = |timeout: &str| route(0, &format!("timeout: {timeout}"));
    let of_file = |timeout: &str| config_map(&format!("{text}routes: [{{timeout: {timeout}}}]"));
    for (what, manifest, first) in [
        ("a route", &of_route as &dyn Fn(&str) -> String, 1),
        ("the ConfigMap", &of_file, 1 + EDITS),
    ] {
        let mut times: Vec<Duration> = Vec::new();
        for timeout in (first..first + EDITS).map(|seconds| format!("{seconds}s")) {
            let started = Instant::now();
            server.apply(&manifest(&timeout));
            eventually_eq(what, timeout.as_str(), async || {
                federator.report("explain/f0").await["call_settings"]["timeout"].take()
            })
            .await;
            times.push(started.elapsed());
        }
        times.sort();
        println!(
            "{what}, from the start of kubectl: median {:.0?}, most {:.0?}",
            times[EDITS / 2],
            times[EDITS - 1]
        );
    }
}
