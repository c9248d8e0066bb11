//! The page says nothing that is not so.

use rustix::process::Signal;
use serde_json::json;

use super::{COPIES, NAMES, ON_BOTH};
use crate::programs::browser::Browser;
use crate::support::*;

const TENANTS: &str = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    ann: {password_file: ann-password, role: viewer, namespaces: [team-a], backends: [east]}";
const RECORD_RESTS: &str = "(() => {
    const original = setTimeout;
    window.rests = [];
    window.setTimeout = (task, rest) => (rests.push(rest), original(task, rest));
})()";
const ECHO: &str = "/ui/#function=echo&namespace=openfaas-fn";

async fn await_figure(browser: &Browser, selector: &str, range: std::ops::RangeInclusive<f64>) {
    eventually_eq(selector, "in range", async || {
        let text = browser.texts(selector).await.concat();
        let figure = text.trim_end_matches('%').parse();
        if figure.is_ok_and(|figure| range.contains(&figure)) { "in range".into() } else { text }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_suspended_federator_is_not_shown_as_live_and_the_list_catches_up() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let mut federator = Federator::start(&[&east, &west], "").await;
    federator.deploy(function("echo")).await.expect(202);
    browser.open(&federator, "admin", "/ui/").await;
    let load = Load::paced(&federator, "/function/echo", 1, || ms(25));
    await_figure(&browser, "#total-rate", 5.0..=50.0).await;
    load.stop().await;

    federator.process.signal(Signal::STOP);
    browser.await_words("#grid-note", "This list is not current").await;
    browser.await_texts("#total-rate, #grid-rows .rate", &["–", "–"]).await;
    // Each poll that times out must be followed by the next as soon as ever.
    browser.evaluate(RECORD_RESTS).await;
    eventually("three polls time out", async || {
        browser.evaluate("rests.length >= 12").await == true
    })
    .await;
    assert_eq!(browser.evaluate("rests.filter((rest) => rest > 5000).length").await, 0);
    federator.process.signal(Signal::CONT);
    browser.await_texts("#grid-note, #unreachable", &[]).await;
    assert!(["–", "0"].contains(&&*browser.texts("#total-rate").await[0]));
    federator.deploy(function("echo").on("west")).await.expect(202);
    browser.await_texts("#grid-rows .copy:last-child .word", &["ready"]).await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn old_rates_end_with_a_restart_or_a_return_to_the_tab() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let (one, other) =
        (Federator::start(&[&east, &west], "").await, Federator::start(&[&east, &west], "").await);
    one.deploy(function("echo")).await.expect(202);
    let balancer = Relay::to(one.address).await;
    browser.open(&Endpoint::at(balancer.address), "admin", "/ui/").await;
    let be_busy = async || {
        let load = Load::paced(&one, "/function/echo", 1, || ms(25));
        await_figure(&browser, "#total-rate", 5.0..=50.0).await;
        load.stop().await;
    };
    let assert_next_is_unknown = async || {
        let next = eventually_some("a figure that is not the old one", async || {
            browser.texts("#total-rate").await.pop().filter(|text| ["–", "0"].contains(&&**text))
        });
        assert_eq!(next.await, "–");
    };

    be_busy().await;
    browser.set_hidden(true).await;
    browser.set_hidden(false).await;
    assert_next_is_unknown().await;

    be_busy().await;
    balancer.point_at(Some(other.address));
    balancer.cut();
    assert_next_is_unknown().await;
    browser.await_texts("#total-rate", &["0"]).await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn the_headline_counts_what_callers_sent_and_got() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let routing = "backends: {east: {$east, max_inflight: 1}}";
    let federator = Federator::start(&[&east, &west], routing).await;
    federator.deploy(function("echo")).await.expect(202);
    browser.open(&federator, "admin", ECHO).await;
    let rare = Load::paced(&federator, "/function/echo", 1, || ms(2_000));
    browser.await_texts("#total-rate, #grid-rows .rate", &["0.5", "0.5"]).await;
    rare.stop().await;

    east.set(|quirks| quirks.latency = ms(500));
    let load = Load::paced(&federator, "/function/echo", 3, || ms(100));
    await_figure(&browser, "#total-rate", 10.0..=25.0).await;
    for errors in ["#total-errors", "#grid-rows .errors", "#detail-rates dd:nth-of-type(2)"] {
        await_figure(&browser, errors, 75.0..=95.0).await;
    }
    load.stop().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_backend_that_has_not_been_read_is_not_taken_for_empty() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    east.add_namespace("team-a", &[]);
    east.plant(function("ours").namespace("team-a"));
    east.stall();
    let federator = Federator::with(&[&east, &west], TENANTS).start_unready().await;
    browser.open(&federator, "ann", "/ui/").await;
    browser.await_words("#grid-note", "east has not been read").await;
    assert_eq!(browser.texts("#total-functions").await, ["–"]);
    east.restore();
    browser.await_texts(NAMES, &["ours.team-a"]).await;
    browser.await_texts("#grid-note", &[]).await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn copies_that_serve_but_cannot_be_listed_are_stale_and_not_unreachable() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ON_BOTH).await;
    federator.deploy(function("echo")).await.expect(202);
    federator.await_available("echo", 2).await;
    east.change_password("another");
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts(COPIES, &["stale", "ready"]).await;
    assert_eq!(browser.texts("#grid-rows .replicas").await, ["1/1", "1/1"]);
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn failing_calls_a_missing_pin_and_a_canary_that_never_starts_need_attention() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let routing = "routes: [{revisions: true}]\nreleases: {pinned: {current: '9'}}";
    let federator = Federator::start(&[&east, &west], routing).await;
    for name in ["failing", "fine", "pinned", "waiting"] {
        federator.deploy(function(name).tag("1")).await.expect(202);
    }
    let canary = function("waiting").image("never-ready:2").federation("canary", "10");
    federator.deploy(canary).await.expect(202);
    east.fail("failing-1", Failure::CannotReach);
    let load = Load::paced(&federator, "/function/failing", 1, || ms(100));

    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts("#troubled .word", &["3 functions need attention"]).await;
    assert!(browser.evaluate("document.title").await.to_string().contains("3 functions need"));
    browser.click("#troubled").await;
    browser.await_texts("#grid-rows .name strong", &["failing", "pinned", "waiting"]).await;
    for why in ["calls failed", "a revision that does not exist", "2 is not ready"] {
        browser.await_words(".concern", why).await;
    }
    load.stop().await;

    federator.call("pinned").await.expect_own(404);
    let counts = federator.report("traffic").await["functions"]["pinned.openfaas-fn"].take();
    assert_eq!([&counts["calls"], &counts["errors"]], [&json!(1); 2]);
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn the_next_call_says_why_and_holds_still() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let weighted =
        "routes: [{backends: [east, west], strategy: weighted, weights: {east: 2, west: 3}}]";
    let federator = Federator::start(&[&east, &west], weighted).await;
    federator.deploy(function("echo")).await.expect(202);
    browser.open(&federator, "admin", ECHO).await;
    let shares = [
        "west: its weight gives it 60% of the calls",
        "east: its weight gives it 40% of the calls",
    ];
    browser.await_texts(".order li", &shares).await;
    for _ in 0..30 {
        assert_eq!(
            federator.report("explain/echo").await["calls"][0]["backends"],
            json!(["west", "east"])
        );
    }

    federator
        .edit(&format!("backends: {{east: {{$east, drain: true}}, west: {{$west}}}}\n{ON_BOTH}"))
        .await;
    browser.await_texts(".order li", &["west", "east: its backend is draining"]).await;

    federator.edit(ON_BOTH).await;
    east.fail("echo", Failure::CannotReach);
    let load = Load::paced(&federator, "/function/echo", 1, || ms(10));
    browser.await_words(".order", "west east: it is ejected: ").await;
    load.stop().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_tenant_sees_its_own_traffic_and_no_other_backends_name() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        backend.add_namespace("team-a", &[]);
    }
    let federator = Federator::start(&[&east, &west], TENANTS).await;
    federator.deploy(function("ours").namespace("team-a").on("east, West")).await.expect(202);
    federator.deploy(function("payroll").on("east")).await.expect(202);
    let neighbour = Load::paced(&federator, "/function/payroll", 2, || ms(10));
    browser.open(&federator, "ann", "/ui/#function=ours&namespace=team-a").await;
    let rates = "#total-rate, .card .plot:first-child strong";
    browser.await_texts(rates, &["0", "0"]).await;
    let ours = Load::paced(&federator, "/function/ours.team-a", 1, || ms(200));
    await_figure(&browser, ".card .plot:first-child strong", 1.0..=6.0).await;
    tokio::join!(ours.stop(), neighbour.stop());

    browser.await_words(".annotations", "gateway east").await;
    let mut seen = browser.texts("body").await.concat();
    for target in ["/system/functions", "/system/function/ours", "/system/federation/traffic"] {
        seen += &federator.login("ann").get(target).await.expect(200).text();
    }
    assert!(!seen.to_lowercase().contains("west") && !seen.contains("payroll"), "{seen}");
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_tenants_rates_hold_when_it_gains_a_namespace_or_removes_a_function() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    east.add_namespace("team-a", &[]);
    let federator = Federator::start(&[&east, &west], TENANTS).await;
    federator.deploy(function("ours").namespace("team-a").on("east")).await.expect(202);
    federator.deploy(function("busy").on("east")).await.expect(202);
    for _ in 0..1_000 {
        federator.call("busy").await.expect(200);
    }
    let load = Load::paced(&federator, "/function/ours.team-a", 1, || ms(200));
    browser.open(&federator, "ann", "/ui/").await;
    await_figure(&browser, "#total-rate", 1.0..=6.0).await;
    let watch = "(() => {
        window.rates = [];
        const note = () => document.querySelectorAll('#total-rate, #grid-rows .rate')
            .forEach((rate) => rates.push(parseFloat(rate.textContent) || 0));
        new MutationObserver(note).observe(document.body, {childList: true, subtree: true});
    })()";
    browser.evaluate(watch).await;

    federator.edit(&TENANTS.replace("[team-a]", "[team-a, openfaas-fn]")).await;
    browser.await_texts("#grid-rows .row:first-child .rate", &["0"]).await;
    await_figure(&browser, "#total-rate", 1.0..=6.0).await;
    federator.remove("busy").await.expect(202);
    browser.await_texts(NAMES, &["ours.team-a"]).await;
    await_figure(&browser, "#total-rate", 1.0..=6.0).await;
    assert_eq!(browser.evaluate("Math.max(...rates) < 10").await, true);
    load.stop().await;
}
