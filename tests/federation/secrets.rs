//! Secrets go to every backend that takes them.

use serde_json::json;

use crate::support::*;

fn value(backend: &Backend, name: &str) -> Option<String> {
    backend.secret(DEFAULT_NAMESPACE, name).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[tokio::test]
async fn a_secret_lives_and_goes_on_every_kind_of_backend_that_has_secrets() {
    let east = Backend::gateway("east");
    let edge = Backend::start("edge", Kind::Faasd);
    let lambda = Backend::start("lambda", Kind::Lambda);
    let federator = Federator::start(&[&east, &edge, &lambda], "").await;
    let values = || [&east, &edge].map(|backend| value(backend, "key").unwrap_or_default());

    federator.write_secret("PUT", "key", "zero").await.expect(404);
    federator.write_secret("POST", "key", "one").await.expect(202);
    assert_eq!(values(), ["one", "one"]);
    federator.write_secret("POST", "key", "again").await.expect(409);
    assert_eq!(values(), ["one", "one"]);
    federator.write_secret("PUT", "key", "two").await.expect(202);
    assert_eq!(values(), ["two", "two"]);

    let listing = federator.get("/system/secrets").await.expect(200);
    assert_eq!(listing.json(), json!([{"name": "key", "namespace": DEFAULT_NAMESPACE}]));
    assert_eq!(listing.header("x-federation-unreachable"), None);

    federator.write_secret("DELETE", "key", "").await.expect(202);
    assert_eq!(values(), ["", ""]);
    federator.write_secret("DELETE", "key", "").await.expect(404);
    assert_eq!(federator.get("/system/secrets").await.expect(200).json(), json!([]));
}

#[tokio::test]
async fn an_update_creates_the_missing_ones_and_raw_bytes_survive() {
    let (east, west, federator) = two_regions("").await;
    east.plant_secret(DEFAULT_NAMESPACE, "key", "old");
    let raw = json!({"name": "key", "rawValue": "AP8K"});
    federator.put("/system/secrets").json(raw).await.expect(202);
    for backend in [&east, &west] {
        assert_eq!(backend.secret(DEFAULT_NAMESPACE, "key").unwrap(), [0, 255, 10]);
    }
}

#[tokio::test]
async fn a_backend_can_be_left_out_or_singled_out() {
    let routing = "backends: {east: {$east}, west: {$west, secrets: false}}";
    let (east, west, federator) = two_regions(routing).await;
    federator.write_secret("POST", "shared", "x").await.expect(202);
    assert!(value(&east, "shared").is_some());
    assert_unwritten(&[&west]);

    federator.edit("").await;
    let local = json!({"name": "local", "value": "y"});
    federator.post("/system/secrets?backend=west").json(local).await.expect(202);
    assert_eq!((value(&east, "local"), value(&west, "local")), (None, Some("y".into())));
    assert_eq!(federator.names_at("/system/secrets").await, ["local", "shared"]);
    assert_eq!(federator.names_at("/system/secrets?backend=east").await, ["shared"]);
}

#[tokio::test]
async fn a_backend_that_misses_a_secret_is_named_and_the_value_is_not() {
    let (east, west) = east_and_west();
    let launch = Federator::with(&[&east, &west], "").args(&["--log-level", "debug"]);
    let federator = launch.start().await;
    west.kill();
    let failed = federator.write_secret("POST", "key", "hunter2").await;
    let failed = failed.expect(502).naming(&["west"]);
    assert!(!failed.text().contains("hunter2"));

    west.restore();
    federator.await_up("west").await;
    federator.write_secret("PUT", "key", "hunter2").await.expect(202);
    assert_eq!(value(&west, "key").unwrap(), "hunter2");
    let logs = federator.logs();
    for secret in ["hunter2".to_owned(), password("admin"), password("west")] {
        assert!(!logs.contains(&secret), "the logs hold {secret}");
    }
}
