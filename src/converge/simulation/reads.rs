//! What a backend answers to each read, faults included.

use tokio::time::Instant;

use super::random::chance;
use super::world::Cluster;
use super::world::ListingFault::{
    EmptySecrets, FailingFunctions, FailingSecrets, ShortFunctions, ShortNamespaces,
};
use crate::openfaas::STOCK_NAMESPACE;

/// Whether its listings leave things out, and do not say so.
pub fn misleads(cluster: &Cluster) -> bool {
    matches!(cluster.fault, Some(ShortNamespaces | ShortFunctions | EmptySecrets))
}

/// What the watchdog of the copy `NAME.NAMESPACE` answers to a probe.
fn health(cluster: &Cluster, called: &str) -> (u16, String) {
    let (name, namespace) = called.rsplit_once('.').unwrap();
    let is_ready =
        cluster.namespaces[namespace].pod(name).is_some_and(|pod| pod.is_ready(Instant::now()));
    (if is_ready { 200 } else { 500 }, String::new())
}

pub fn answer(cluster: &Cluster, path: &str, namespace: &str) -> (u16, String) {
    let list = |entries: Vec<String>| (200, format!("[{}]", entries.join(",")));
    if let Some(called) = path.strip_prefix("/function/") {
        return health(cluster, called.trim_end_matches("/_/health"));
    }
    let Some(contents) = cluster.namespaces.get(namespace) else {
        return (400, "valid namespaces are: openfaas-fn".to_owned());
    };
    let statuses = || contents.statuses(cluster.is_faasd);
    match (path, cluster.fault) {
        ("/healthz", _) => (200, String::new()),
        ("/system/info", _) if cluster.is_faasd => (200, r#"{"provider":"faasd"}"#.to_owned()),
        ("/system/info", _) => (200, r#"{"provider":"faas-netes"}"#.to_owned()),
        ("/system/namespaces", Some(ShortNamespaces)) => list(vec![format!("{STOCK_NAMESPACE:?}")]),
        ("/system/namespaces", _) => {
            list(cluster.namespaces.keys().map(|name| format!("{name:?}")).collect())
        }
        ("/system/functions", Some(FailingFunctions))
        | ("/system/secrets", Some(FailingSecrets)) => (500, "it failed".to_owned()),
        ("/system/functions", fault) => {
            let kept = statuses().filter(|_| fault != Some(ShortFunctions) || chance(0.3));
            list(kept.map(|(_, status)| status).collect())
        }
        ("/system/secrets", Some(EmptySecrets)) => list(Vec::new()),
        ("/system/secrets", _) => {
            list(contents.secrets.keys().map(|name| format!(r#"{{"name":"{name}"}}"#)).collect())
        }
        _ => {
            let name = path.strip_prefix("/system/function/").unwrap();
            let found = statuses().find(|(listed, _)| *listed == name);
            found.map_or((404, String::new()), |(_, status)| (200, status))
        }
    }
}
