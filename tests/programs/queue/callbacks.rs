//! Each call's one result, posted to a URL or to another function.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::support::*;

/// A server outside the federation, whose function `hook` takes callbacks.
fn receiver() -> (Backend, String) {
    let outside = Backend::gateway("outside");
    outside.plant(function("hook"));
    let url = format!("{}/function/hook", outside.url());
    (outside, url)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_callback_has_the_workers_headers_and_is_sent_until_it_is_taken() {
    let (nats, east, (outside, url)) = (Nats::start().await, Backend::gateway("east"), receiver());
    let keys = format!("callbacks: ['{}/function/*']", outside.url());
    let federator = Federator::start(&[&east], &routing(&nats, &keys, "")).await;
    federator.deploy(function("shop")).await.expect(202);
    east.answer("shop", |_| {
        respond(201, &[("content-type", "image/png"), ("x-own", "yes")], "made")
    });
    let tries = AtomicUsize::new(0);
    outside.answer("hook", move |_| {
        respond(if tries.fetch_add(1, Ordering::Relaxed) == 0 { 503 } else { 200 }, &[], "")
    });

    let call = federator.post("/async-function/shop").header("x-callback-url", &url);
    assert_eq!(id_of(call.header("x-call-id", "order-7").await), "order-7");
    let callback = await_runs(&outside, "hook", 2).await.remove(1);
    assert_eq!(callback.text(), "made");
    for (name, value) in [
        ("x-call-id", "order-7"),
        ("x-function-status", "201"),
        ("x-function-name", "shop.openfaas-fn"),
        ("x-retry", "0"),
        ("content-type", "image/png"),
        ("x-own", "yes"),
    ] {
        assert_eq!(callback.header(name), Some(value), "{name}");
    }
    assert!(callback.header("x-duration-seconds").unwrap().parse::<f64>().is_ok());

    east.answer("shop", |_| respond(200, &[], "a".repeat(1_000_000)));
    federator.post("/async-function/shop").header("x-callback-url", &url).await.expect(202);
    let callback = await_runs(&outside, "hook", 3).await.remove(2);
    assert_eq!(
        (callback.header("x-federation-truncated"), callback.text().len()),
        (Some("true"), 0)
    );
    await_empty(&federator).await;
    assert_eq!(runs_of(&east, "shop").len(), 2);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_callback_goes_only_where_the_routing_file_allows() {
    let (nats, east, (outside, url)) = (Nats::start().await, Backend::gateway("east"), receiver());
    let keys = format!("callbacks: ['{url}', 'https://*.example.com']");
    let federator = Federator::start(&[&east], &routing(&nats, &keys, "")).await;
    federator.deploy(function("shop")).await.expect(202);
    let call = |url: &str| federator.post("/async-function/shop").header("x-callback-url", url);
    for refused in [
        &format!("{url}/../../system/functions"),
        &format!("{url}s"),
        &format!("{}/system/functions", federator.url()),
        &format!("{}/function/absent", federator.url()),
        "https://other.test/.example.com",
        "https://a.example.com@other.test/",
        "https://a.example.com:8443/",
        "file:///etc/passwd",
        "nonsense",
    ] {
        call(refused).await.expect_own(400).naming(&["X-Callback-Url"]);
    }

    outside.plant(function("other"));
    outside.answer("hook", |_| respond(307, &[("location", "/function/other")], ""));
    call(&url).await.expect(202);
    await_listed(&federator, true, "its callback failed: it was answered with a redirect").await;
    assert!(runs_of(&outside, "other").is_empty());
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_callback_to_a_private_function_is_made_as_the_same_user() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    federator.deploy(function("shop")).await.expect(202);
    federator.deploy(function("ledger").federation("private", "true")).await.expect(202);
    east.answer("shop", |_| respond(500, &[("x-federation-user", "forged")], "oops"));
    let url = format!("{}/async-function/ledger/done?a=1", federator.url());
    let call = || federator.post("/async-function/shop").header("x-callback-url", &url);
    call().await.expect_own(401);
    call().header("authorization", &basic("admin", &password("admin"))).await.expect(202);

    let callback = await_runs(&east, "ledger", 1).await.remove(0);
    assert_eq!((callback.text().as_str(), callback.suffix.as_str()), ("oops", "/done"));
    assert_eq!(callback.header("x-function-status"), Some("500"));
    assert_eq!(callback.header("x-federation-user"), Some("admin"));
    let run = runs_of(&east, "shop").remove(0);
    assert_eq!((run.header("authorization"), run.header("x-federation-user")), (None, None));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_cancelled_call_never_runs_and_its_callback_says_so() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", "")).await;
    for name in ["shop", "hook"] {
        federator.deploy(function(name)).await.expect(202);
    }
    east.hold_calls();
    federator.post("/async-function/shop").body("first").await.expect(202);
    east.await_running(1).await;
    let hook = format!("{}/function/hook", federator.url());
    let given_id =
        id_of(federator.post("/async-function/shop").header("x-callback-url", &hook).await);
    let own_id = id_of(federator.post("/async-function/shop").header("x-call-id", "order-7").await);
    let cancel = |id: &str| federator.delete(&format!("/async-function/{id}"));
    // An ID with the right place in the stream, and other random bits.
    cancel(&format!("{}0000{}", &given_id[..19], &given_id[23..])).await.expect(404);
    for id in [&given_id, &own_id] {
        cancel(id).await.expect(202);
        cancel(id).await.expect(404);
    }
    east.release_calls();
    let callback = await_runs(&east, "hook", 1).await.remove(0);
    assert_eq!(callback.header("x-function-status"), Some("499"));
    assert_eq!(callback.header("x-retry-max"), Some("9"));
    await_empty(&federator).await;
    assert_eq!((runs_of(&east, "shop").len(), listed(&federator).await.len()), (1, 0));
}
