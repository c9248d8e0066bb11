//! In front of gateways, behind one, and in faas-federation's place.

use serde_json::{Value, json};

use crate::federation::fixtures::*;
use crate::support::*;

#[track_caller]
fn assert_provider_shape(info: &Value) {
    let version = &info["version"];
    for text in [&info["provider"], &info["orchestration"], &version["release"], &version["sha"]] {
        assert!(text.as_str().is_some_and(|text| !text.is_empty()), "{info}");
    }
}

#[tokio::test]
async fn in_front_it_looks_like_a_gateway() {
    let (_east, _west, federator) = two_regions("").await;
    let info = federator.get("/system/info").await.expect(200).json();
    assert_provider_shape(&info["provider"]);
    assert!(info["version"]["release"].is_string() && info["version"]["sha"].is_string());
}

#[tokio::test]
async fn behind_a_gateway_it_answers_what_the_gateway_asks() {
    let netes = Backend::start("netes", Kind::Netes);
    netes.plant(function("echo"));
    netes.set_cold("echo");
    let federator = Federator::with(&[&netes], "").args(&["--mode", "provider"]).start().await;
    assert_provider_shape(&federator.get("/system/info").await.expect(200).json());

    // A gateway wakes a function in these steps, then passes the call on with headers of its own.
    let status = "echo?namespace=openfaas-fn&usage=false";
    let cold = federator.describe(status).await.expect(200).json();
    assert_eq!(cold["replicas"].as_u64().unwrap_or(0), 0);
    let scale = federator.post("/system/scale-function/echo?namespace=openfaas-fn");
    scale.json(json!({"serviceName": "echo", "replicas": 1})).await.expect(202);
    federator.await_available(status, 1).await;
    let call = federator.call("echo.openfaas-fn").header("x-call-id", "from-the-gateway");
    call.header("x-start-time", "1").await.expect(200);
    assert_eq!(netes.last_invocation().header("x-call-id"), Some("from-the-gateway"));
    federator.describe("unknown?namespace=openfaas-fn&usage=false").await.expect(404);
}

#[tokio::test]
async fn one_federator_can_be_anothers_backend() {
    let (_east, _west, inner) = echo_on_both().await;
    let login = "auth: {username: admin, password_file: admin-password}";
    let routing = format!("backends: {{inner: {{url: '{}', {login}}}}}", inner.url());
    let outer = Federator::start(&[], &routing).await;
    assert_eq!(outer.function_names().await, ["echo"]);
    let reply = outer.call("echo").await.expect(200);
    assert_eq!(reply.header_values("x-federation-backend"), ["inner"]);
    assert_eq!(reply.json()["backend"], "east");
}

fn drop_in(providers: &str) -> Launch {
    Federator::with(&[], "")
        .without_env("FAAS_FEDERATED_CONFIG")
        .without_env("FAAS_FEDERATED_LISTEN")
        .env("providers", providers)
        .env("port", "0")
}

#[tokio::test]
async fn faas_federations_environment_is_enough() {
    let [netes, lambda] =
        [Kind::OldNetes, Kind::Lambda].map(|kind| Backend::with("old", kind).no_login().start());
    let by_name = format!("http://localhost:{}", lambda.address().port());
    let federator = drop_in(&format!("{} , {by_name}", netes.url()))
        .env("default_provider", &by_name)
        .env("read_timeout", "60")
        .env("write_timeout", "1m30s")
        .env("LOG_FORMAT", "json")
        .env("LOG_LEVEL", "warning")
        .start()
        .await;
    let printed = federator.process.stdout();
    assert!(printed.contains("//0.0.0.0:") || printed.contains("//[::]:"), "{printed}");
    let warning = federator.await_log(&["WARN", "login"]).await;
    assert!(serde_json::from_str::<Value>(&warning).is_ok(), "{warning}");

    let anyone = federator.anonymous();
    assert_provider_shape(&anyone.get("/system/info").await.expect(200).json());
    let (plain, named) = tokio::join!(
        anyone.deploy(function("plain")),
        anyone.deploy(function("named").on("127.0.0.1"))
    );
    assert_eq!((plain.status, named.status), (202, 202), "{plain:?} {named:?}");
    assert_eq!(anyone.call("plain").await.expect(200).backend(), "localhost");
    assert_eq!(anyone.call("named").await.expect(200).backend(), "127.0.0.1");
    assert!(lambda.has("plain") && netes.has("named"));
}

#[tokio::test]
async fn a_bad_environment_exits_1_and_names_the_variable() {
    let mut process = drop_in("not a url").env("default_provider", "not a url").spawn();
    assert_eq!(process.exit_code().await, Some(1));
    assert!(process.stderr().contains("providers"), "{}", process.stderr());
}
