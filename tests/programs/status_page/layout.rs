//! The page stays readable: with long names, on a phone, and after a reload.

use super::NAMES;
use crate::programs::browser::Browser;
use crate::support::*;

const LONG: &str = "invoice-reconciliation-nightly-export-to-the-data-warehouse-eu";
const REGIONS: [&str; 4] = ["us-east-1", "us-west-2", "eu-central-1", "ap-southeast-2"];

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn two_thousand_functions_on_twelve_long_named_backends_fit_a_laptop_and_a_phone() {
    let browser = Browser::start().await;
    let zones: Vec<String> = REGIONS
        .iter()
        .flat_map(|region| ["a", "b", "c"].map(|zone| format!("{region}{zone}")))
        .collect();
    let backend = |zone| Backend::gateway(&format!("production-kubernetes-{zone}"));
    let backends: Vec<Backend> = zones.iter().map(backend).collect();
    for number in 1..2_000 {
        for copy in 0..2 {
            backends[(number + 5 * copy) % 12]
                .plant(function(&format!("order-service-{number:04}")));
        }
    }
    let routing = "sync: {interval: 2s}";
    let federator = Federator::start(&Vec::from_iter(&backends), routing).await;
    federator.deploy(function(LONG).on("*").federation("strategy", "weighted")).await.expect(202);
    backends[11].kill();
    let load = Load::paced(&federator, &format!("/function/{LONG}"), 1, || ms(20));
    browser.resize(1366, 768).await;
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts("#count", &["2,000 functions"]).await;
    browser.await_words("#split", "%").await;

    assert_eq!(browser.texts("#grid-head .copy").await, zones);
    let colours = "new Set([...document.querySelectorAll('#split span')]
        .map((part) => getComputedStyle(part).backgroundColor)).size";
    assert_eq!(browser.evaluate(colours).await, 12);
    let overflowing =
        "[document.documentElement, ...document.querySelectorAll('.name, .head span')]
        .filter((element) => element.scrollWidth > element.clientWidth + 1
            || element.tagName === 'SPAN' && element.scrollHeight > element.clientHeight + 3)
        .map((element) => element.textContent.slice(0, 80))";

    for (device, width, height) in [("laptop", 1366, 768), ("phone", 390, 844)] {
        browser.resize(width, height).await;
        for theme in ["light", "dark"] {
            browser.evaluate("scrollTo(0, 0)").await;
            if device == "phone" {
                browser.await_in_sight("#search").await;
                browser.await_in_sight("#grid-rows .summary .bad").await;
                browser.await_words("#grid-rows .summary", "unreachable ap-southeast-2c").await;
            }
            assert_eq!(browser.evaluate(overflowing).await, serde_json::json!([]));
            browser.photograph(&format!("{device}-{theme}-top")).await;
            browser.evaluate("document.getElementById('functions-title').scrollIntoView()").await;
            browser.photograph(&format!("{device}-{theme}-functions")).await;
            browser.click(NAMES).await;
            browser.await_words("#detail-placement", "Kept").await;
            browser.await_in_sight("#detail-title").await;
            let why = browser.evaluate("document.querySelector('.why').clientWidth").await;
            assert!(why.as_u64().unwrap() > 300);
            browser.photograph(&format!("{device}-{theme}-panel")).await;
            browser.click("#detail-close").await;
            browser.evaluate("document.getElementById('theme').click()").await;
        }
    }
    load.stop().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_link_a_reload_and_a_background_tab_keep_what_matters_in_sight() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    (0..100).for_each(|number| east.plant(function(&format!("f{number:02}"))));
    let routing = "routes: [{match: {names: [shop]}, revisions: true}]";
    let mut federator = Federator::start(&[&east, &west], routing).await;
    federator.deploy(function("shop").tag("1.0.0")).await.expect(202);
    federator.deploy(function("shop").tag("1.7.0").federation("canary", "5")).await.expect(202);
    browser.resize(1100, 500).await;
    browser.open(&federator, "admin", "/ui/#function=f90&namespace=openfaas-fn").await;
    browser.await_texts(".cursor .name", &["f90.openfaas-fn"]).await;
    browser.await_in_sight("#detail-title").await;

    let background = "getComputedStyle(document.body).backgroundColor";
    browser.click("#theme").await;
    let chosen = browser.evaluate(background).await;
    for word in ["1.7", "canary"] {
        browser.click("#detail-title").await;
        browser.press("/").await;
        browser.press(word).await;
        browser.reload().await;
        browser.await_texts(NAMES, &["shop.openfaas-fn"]).await;
        assert_eq!(browser.evaluate("document.getElementById('search').value").await, word);
    }
    assert_eq!(browser.evaluate(background).await, chosen);

    browser.set_hidden(true).await;
    west.kill();
    let title = async || browser.evaluate("document.title").await;
    eventually_eq("the title", "west is down · faas-federated", title).await;
    browser.set_hidden(false).await;

    federator.kill();
    browser.await_words("#unreachable", "unreachable").await;
    let scrolled = browser.evaluate("(scrollTo(0, 9999), scrollY)").await;
    assert!(scrolled.as_f64().unwrap() > 100.0);
    browser.await_in_sight("#unreachable").await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_name_stays_selected_while_its_rate_changes() {
    let browser = Browser::start().await;
    let (_east, _west, federator) = two_regions("").await;
    federator.deploy(function("shop")).await.expect(202);
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts("#grid-rows .rate", &["0"]).await;
    let name = format!("document.querySelector('{NAMES} strong')");
    browser.evaluate(&format!("getSelection().selectAllChildren({name})")).await;

    let load = Load::paced(&federator, "/function/shop", 1, || ms(20));
    eventually("a rate", async || browser.texts("#grid-rows .rate").await != ["0"]).await;
    assert_eq!(browser.evaluate("getSelection().toString()").await, "shop");
    load.stop().await;
}
