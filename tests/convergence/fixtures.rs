//! Starting points and observations that many tests share.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use crate::support::*;

pub const BOTH: &str = "routes: [{backends: [east, west]}]";
pub const ONLY_EAST: &str = "routes: [{backends: [east]}]";
pub const ONLY_WEST: &str = "routes: [{backends: [west]}]";

/// Two gateways, with `echo` deployed through the federator.
pub async fn with_echo(routing: &str) -> (Backend, Backend, Federator) {
    let (east, west, federator) = two_regions(routing).await;
    federator.deploy(echo("1")).await.expect(202);
    // Once it has had its second look, only the reconciler can mend it.
    east.await_listings(4).await;
    (east, west, federator)
}

/// Its tag is in its environment too, which backends do not give back.
pub fn echo(tag: &str) -> Spec {
    function("echo").tag(tag).env("TAG", tag)
}

/// Text that hardly compresses.
pub fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| random.alphanumeric()).collect()
}

pub async fn await_echo(backend: &Backend, tag: &str) {
    let wanted = Some((format!("example/echo:{tag}"), json!(tag)));
    eventually_eq(&format!("echo on {}", backend.name()), wanted, async || {
        let copy = backend.function("echo")?;
        Some((copy.image().to_owned(), copy.spec["envVars"]["TAG"].clone()))
    })
    .await;
}

pub async fn await_gone(backend: &Backend, name: &str) {
    eventually(&format!("{name} to leave {}", backend.name()), async || !backend.has(name)).await;
}

pub async fn take_down(backend: &Backend, federator: &Federator) {
    backend.kill();
    federator.await_down(backend.name()).await;
}

/// Each finding, as `KIND FUNCTION BACKEND`.
pub fn findings(list: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let word = |key: &str| finding[key].as_str().unwrap_or("-");
        ["kind", "function", "backend"].map(word).join(" ")
    };
    let mut lines: Vec<String> = list.as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

/// Waits until this is all the drift, and returns its details.
pub async fn await_drift(federator: &Federator, expected: &[&str]) -> String {
    let mut seen = Value::Null;
    eventually_eq("the drift", expected, async || {
        seen = federator.report("status").await["drift"].take();
        findings(&seen)
    })
    .await;
    seen.to_string()
}

/// Watches for several times `sync.settle`, counted in the first backend's listings.
pub async fn assert_at_rest(backends: &[&Backend]) {
    forget_requests(backends);
    backends[0].await_listings(16).await;
    assert_unwritten(backends);
}

pub fn tombstones(backend: &Backend) -> Vec<String> {
    let mut names = backend.secret_names(DEFAULT_NAMESPACE);
    names.retain(|name| name.starts_with("faas-federated-tombstone."));
    names
}

pub async fn await_no_tombstones(backends: &[&Backend]) {
    eventually_eq("the tombstones", 0, async || {
        backends.iter().map(|backend| tombstones(backend).len()).sum::<usize>()
    })
    .await;
}

pub fn stamp_on(backend: &Backend, name: &str) -> BTreeMap<String, String> {
    backend.function(name).unwrap().stamp()
}

/// The image that answers a call.
pub async fn served(federator: &Federator, name: &str) -> Value {
    federator.call(name).await.expect(200).json()["image"].take()
}

/// The value of the secret `db`, or nothing.
pub fn db(backend: &Backend) -> String {
    String::from_utf8_lossy(&backend.secret(DEFAULT_NAMESPACE, "db").unwrap_or_default()).into()
}

pub async fn await_db(backend: &Backend, value: &str) {
    eventually_eq(&format!("the secret on {}", backend.name()), value, async || db(backend)).await;
}

/// The state of the first secret on each backend.
pub async fn secret_states(federator: &Federator) -> Vec<Value> {
    let copies = federator.report("secrets").await[0]["copies"].take();
    copies.as_array().unwrap().iter().map(|copy| copy["state"].clone()).collect()
}
