//! Federations of any size, as their backends would list them.

use std::sync::Arc;

use faas_federated::internals::{
    Deployment, FunctionId, FunctionStatus, Generation, Keyring, STOCK_NAMESPACE, Secret, Stamp,
};
use serde_json::json;

pub const KEY: &str = "a-key-for-benchmarks-only-0123456789abcdef";

pub fn keys() -> Keyring {
    Keyring::derive(&[Secret::new(KEY)]).unwrap()
}

pub fn backend_name(index: usize) -> String {
    format!("b{index}")
}

pub fn function_name(index: usize) -> String {
    format!("function-{index}")
}

/// A ready function with a sealed stamp, and about as much metadata as one in use.
/// With `region`, it is as an outer federator deploys it to that backend of its own.
pub fn status(
    region: Option<usize>,
    index: usize,
    backends: &[usize],
    keys: &Keyring,
) -> FunctionStatus {
    let name = function_name(index);
    let request: Deployment = serde_json::from_value(json!({
        "service": name,
        "image": format!("registry.example.com/shop/{name}:1.4.{index}"),
        "envVars": {"LOG_LEVEL": "info", "read_timeout": "30s", "write_timeout": "30s"},
        "labels": {"com.openfaas.scale.min": "1", "team": "shop"},
        "annotations": {"team": "shop", "topic": "orders"},
        "limits": {"memory": "128Mi"},
    }))
    .unwrap();
    let generation = Generation { millis: 1_700_000_000_000, write: 1 };
    let stamp = |backends: &[usize]| Stamp {
        backends: backends.iter().map(|index| backend_name(*index).into()).collect(),
        ..Stamp::new(
            &FunctionId::new(STOCK_NAMESPACE, name.as_str()),
            "anonymous".into(),
            generation,
        )
    };
    let outer = region.map(|region| Arc::new(stamp(&[region]).write(&request, keys).unwrap()));
    let mut annotations = Stamp { outer, ..stamp(backends) }.write(&request, keys).unwrap();
    annotations.extend(request.annotations);
    FunctionStatus {
        name,
        image: request.image,
        namespace: STOCK_NAMESPACE.into(),
        labels: request.labels,
        annotations,
        limits: request.limits,
        replicas: 1,
        available_replicas: 1,
        created_at: Some("2026-01-01T00:00:00Z".into()),
        ..FunctionStatus::default()
    }
}

pub fn routing_file(urls: impl IntoIterator<Item = String>) -> String {
    let entry = |(index, url)| format!("  {}: {{url: '{url}'}}\n", backend_name(index));
    let backends: String = urls.into_iter().enumerate().map(entry).collect();
    format!("auth: none\nkey_file: key\nbackends:\n{backends}")
}
