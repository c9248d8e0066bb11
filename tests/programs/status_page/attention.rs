//! What needs attention comes first, stays in view, and says what to do.

use super::{NAMES, ON_BOTH};
use crate::programs::browser::Browser;
use crate::support::*;

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_function_that_fails_its_callers_comes_before_those_of_a_backend_that_is_down() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    for number in 0..200 {
        west.plant(function(&format!("a-product-{number:03}")));
    }
    for name in ["product", "rare"] {
        east.plant(function(name));
    }
    let federator = Federator::start(&[&east, &west], "").await;
    west.kill();
    east.fail("rare", Failure::CannotReach);
    // The calls end before the page opens, so no rate can show them.
    for _ in 0..3 {
        federator.call("rare").await.expect(500);
    }

    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts("#troubled .word", &["201 functions need attention"]).await;
    browser.await_texts("#grid-rows .row:first-child .name", &["rare.openfaas-fn"]).await;
    browser
        .await_words("#grid-rows .row:first-child .concern", "3 of its last 3 calls failed")
        .await;
    browser.await_words("#drift", "faas-cli logs rare --namespace openfaas-fn").await;
    let status = federator.report("status").await;
    assert_eq!(status["failing"][0]["function"], "rare");

    browser.press("/").await;
    browser.press("failing").await;
    browser.await_texts(NAMES, &["rare.openfaas-fn"]).await;
    browser.go(&format!("{}/ui/#search=product", federator.url())).await;
    browser.await_texts("#grid-rows .row:first-child .name", &["product.openfaas-fn"]).await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_small_canary_needs_attention_when_it_is_ejected_or_fails() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let routing = "routes: [{backends: [east, west], revisions: true}]";
    let federator = Federator::start(&[&east, &west], routing).await;
    federator.deploy(function("shop").tag("1")).await.expect(202);
    federator.deploy(function("shop").tag("2").federation("canary", "2")).await.expect(202);
    browser.open(&federator, "admin", "/ui/#function=shop&namespace=openfaas-fn").await;
    browser.await_texts("#releases .word, #detail-progress .word", &["canary"; 2]).await;

    let load = Load::paced(&federator, "/function/shop", 2, || ms(2));
    east.fail("shop-2", Failure::CannotReach);
    browser.await_words("#detail-concerns", "revision 2: ejected on east").await;
    west.fail("shop-2", Failure::CannotReach);
    browser.await_words("#detail-concerns", "calls failed").await;
    load.stop().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_link_keeps_its_focus_while_a_rollout_runs_and_a_long_tag_hides_nothing() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let routing = "routes: [{backends: [east], rollout: {steps: [50], interval: 1h}}]";
    let federator = Federator::start(&[&east, &west], routing).await;
    for tag in ["1", &"f".repeat(120)] {
        federator.deploy(function("shop").tag(tag)).await.expect(202);
    }
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts("#releases td:nth-child(2)", &["openfaas-fn"]).await;
    browser.evaluate("document.querySelector('#releases a').focus()").await;

    let load = Load::paced(&federator, "/function/shop", 1, || ms(10));
    browser.await_words("#releases .sides", "calls failed").await;
    load.stop().await;
    assert_eq!(browser.evaluate("document.activeElement.textContent").await, "shop");
    let table = "document.querySelector('#releases-table')";
    assert_eq!(
        browser.evaluate(&format!("{table}.scrollWidth <= {table}.clientWidth")).await,
        true
    );
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn each_next_step_is_a_whole_command_with_its_namespace() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        backend.add_namespace("team-a", &[]);
    }
    let mut federator = Federator::start(&[&east, &west], ON_BOTH).await;
    federator.deploy(function("shop").namespace("team-a")).await.expect(202);
    let secret = serde_json::json!({"name": "token", "namespace": "team-a", "value": "hush"});
    federator.post("/system/secrets").json(&secret).await.expect(202);
    west.override_route("PUT", "/system/secrets", 500, "no");
    federator.request("PUT", "/system/secrets").json(&secret).await.expect(502);
    // Another federator does not have the secret's value.
    federator.kill();
    let federator = Federator::start(&[&east, &west], "routes: [{backends: [east]}]").await;

    browser.open(&federator, "admin", "/ui/").await;
    for command in [
        "faas-federated secret set token --namespace team-a < FILE",
        "faas-federated prune --namespace team-a",
    ] {
        browser.await_words("#drift code", command).await;
    }

    west.kill();
    federator.edit(ON_BOTH).await;
    federator.deploy(function("late")).await.expect(202);
    browser.await_words("#drift", "The federator mends this once west").await;
}
