//! What the page shows, and how it is worked.

use fantoccini::key::Key;

use crate::programs::browser::Browser;
use crate::support::*;

use super::{COPIES, NAMES, ON_BOTH};

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_tenant_must_log_in_and_sees_only_its_grant() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        backend.add_namespace("team-a", &[]);
    }
    let routing = "
        auth:
          users:
            admin: {password_file: admin-password, role: admin}
            ann: {password_file: ann-password, role: viewer, namespaces: [team-a], backends: [east]}";
    let federator = Federator::start(&[&east, &west], routing).await;
    federator.deploy(function("ours").namespace("team-a").on("east")).await.expect(202);
    federator.deploy(function("far").namespace("team-a").on("west")).await.expect(202);
    federator.deploy(function("payroll").on("east")).await.expect(202);
    for route in ["status", "functions", "traffic", "secrets"] {
        federator.anonymous().get(&format!("/system/federation/{route}")).await.expect(401);
    }

    browser.open(&federator, "ann", "/ui/").await;
    browser.await_texts("#user", &["ann (viewer)"]).await;
    browser.await_texts(NAMES, &["ours.team-a"]).await;
    assert_eq!(browser.texts(".card h3").await, ["east"]);
    assert_eq!(browser.texts("#total-functions").await, ["1"]);
    browser.click(NAMES).await;
    browser.await_words("#detail-placement", "east ✓ ready Kept").await;
    let page = browser.texts("body").await.concat();
    assert!(!page.contains("west") && !page.contains("payroll"), "{page}");

    browser.go(&format!("{}/ui/#function=payroll&namespace=openfaas-fn", federator.url())).await;
    browser.await_words("#detail-error", "403").await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn markup_stays_text() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let routing = "
        backends: {east: {$east, labels: {site: <b>here</b>}}}
        routes: [{name: <b>all</b>, backends: [east]}]";
    let federator = Federator::start(&[&east, &west], routing).await;
    let markup = r#"<b>bold</b><img src="icon.svg"> &amp;"#;
    federator.deploy(function("echo").annotation("note", markup)).await.expect(202);

    browser.open(&federator, "admin", "/ui/#function=echo&namespace=openfaas-fn").await;
    browser.await_words(".annotations", markup).await;
    browser.await_words("#detail-placement", "Backends route <b>all</b>").await;
    browser.await_words(".card", "site=<b>here</b>").await;
    federator.spoil("<b>key</b>: 1\n").await;
    browser.await_words("#problems", "<b>key</b>").await;
    assert_eq!(browser.evaluate("document.querySelectorAll('b, main img').length").await, 0);

    let page = federator.get("/ui/").await.expect(200);
    assert!(page.header("content-security-policy").unwrap().contains("default-src 'self'"));
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn banners_show_a_rejected_file_and_a_lost_federator() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let mut federator = Federator::start(&[&east, &west], "").await;
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_words("h1", "All backends are healthy").await;
    browser.await_texts("#grid-note", &["No functions are deployed."]).await;
    browser.await_texts(".banner", &[]).await;

    federator.spoil(federator.routing().render("default: [wset]")).await;
    browser.await_words("#problems", "wset").await;
    browser.await_words("#problems", "Mend the file before the next restart").await;
    assert_eq!(
        browser.evaluate("document.title").await,
        "The routing file was rejected · faas-federated"
    );
    federator.edit("default: [west]").await;
    browser.await_texts(".banner", &[]).await;

    federator.kill();
    browser.await_words("#unreachable", "The federator is unreachable.").await;
    browser.await_words("h1", "No status").await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn calls_are_seen_to_leave_a_stopped_backend_and_to_return() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], ON_BOTH).await;
    federator.deploy(function("echo")).await.expect(202);
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts(COPIES, &["ready", "ready"]).await;
    let load = Load::paced(&federator, "/function/echo", 1, || ms(25));
    browser.await_texts("#split", &["east 100%"]).await;
    browser.await_words("#rates-note", "this one federator's").await;

    east.kill();
    browser.await_words("h1", "east is down").await;
    browser.await_texts(".card header .word", &["down", "healthy"]).await;
    browser.await_texts("#split", &["west 100%"]).await;
    browser.await_texts(COPIES, &["unreachable", "ready"]).await;
    let plotted = "document.querySelector('[aria-label=west] .line.calls').getBBox().height > 0";
    assert_eq!(browser.evaluate(plotted).await, true);

    federator.deploy(function("late")).await.expect(202);
    browser.await_words("#drift", "late").await;
    browser.photograph("outage").await;

    east.restore();
    browser.await_words("#split", "east").await;
    load.stop().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn the_keyboard_finds_and_opens_a_function_with_its_revisions() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let routing = "
        routes: [{match: {names: [shop-pay]}, revisions: true}]
        releases: {shop-pay: {current: {1.0.0: 90, 1.1.0: 10}}}";
    let federator = Federator::start(&[&east, &west], routing).await;
    let pay = |tag| function("shop-pay").tag(tag);
    for spec in [function("mail"), function("shop-cart"), pay("1.0.0"), pay("1.1.0")] {
        federator.deploy(spec).await.expect(202);
    }
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts("#count", &["3 functions"]).await;

    browser.press("/").await;
    browser.press("shop").await;
    browser.await_texts(NAMES, &["shop-cart.openfaas-fn", "shop-pay.openfaas-fn"]).await;
    for key in [Key::Down, Key::Down, Key::Enter] {
        browser.press(&key).await;
    }
    browser.await_texts("#detail-title", &["shop-pay.openfaas-fn"]).await;
    browser.await_texts(".revisions strong, .share", &["1.1.0", "10%", "1.0.0", "90%"]).await;

    browser.press(&(Key::Up + &Key::Enter)).await;
    browser.await_texts("#detail-title", &["shop-cart.openfaas-fn"]).await;
    browser.await_texts("#detail-calls li", &["east"]).await;
    assert!(browser.texts(".revisions, #detail-error").await.is_empty());

    browser.press(&Key::Tab).await;
    browser.press(&Key::Tab).await;
    assert_eq!(browser.evaluate("document.activeElement.id").await, "detail");
    browser.press(&Key::Escape).await;
    browser.await_texts("#detail", &[]).await;
    assert_eq!(browser.evaluate("document.activeElement.id").await, "grid");

    let background = "getComputedStyle(document.body).backgroundColor";
    let before = browser.evaluate(background).await;
    browser.click("#theme").await;
    assert_ne!(browser.evaluate(background).await, before);
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn ten_thousand_functions_take_a_screenful_of_rows() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    for number in 0..10_000 {
        east.plant(function(&format!("f{number:04}")));
    }
    east.set_ready("f7777", false);
    let federator = Federator::start(&[&east, &west], "sync: {interval: 1m}").await;
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_texts("#count", &["10,000 functions"]).await;
    assert!(browser.texts(NAMES).await.len() < 60);

    browser.press("/").await;
    browser.press(&Key::Down).await;
    browser.press(&Key::End).await;
    browser.await_texts(".cursor .name", &["f9999.openfaas-fn"]).await;
    let names = browser.texts(NAMES).await;
    assert!(names.len() < 60 && names.is_sorted(), "{names:?}");

    browser.click("#attention").await;
    browser.await_texts(NAMES, &["f7777.openfaas-fn"]).await;
    browser.await_texts("#count", &["1 of 10,000 functions"]).await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_rollout_shows_its_steps_both_sides_and_its_verdict() {
    let browser = Browser::start().await;
    let (east, west) = east_and_west();
    let routing = "
        routes: [{backends: [east], rollout: {steps: [20, 50], interval: 1h}}]";
    let federator = Federator::start(&[&east, &west], routing).await;
    for tag in ["1", "2"] {
        federator.deploy(function("shop").tag(tag)).await.expect(202);
    }
    browser.open(&federator, "admin", "/ui/#function=shop&namespace=openfaas-fn").await;
    for part in ["#releases", "#detail-progress"] {
        browser.await_texts(&format!("{part} .steps li"), &["20%", "50%"]).await;
        browser.await_texts(&format!("{part} [aria-current]"), &["20%"]).await;
        let sides = ["Canary 2 has had no calls yet", "Current 1 has had no calls yet"];
        browser.await_texts(&format!("{part} .sides p"), &sides).await;
    }

    east.fail("shop-2", Failure::CannotReach);
    let load = Load::paced(&federator, "/function/shop", 1, || ms(10));
    browser.await_texts("#releases .word, #detail-progress .word", &["withdrawn"; 2]).await;
    browser.await_words("#detail-progress", "failed").await;
    browser.await_words("#detail-concerns", "revision 2 is withdrawn").await;
    for part in ["#releases", "#detail-progress"] {
        browser.await_texts(&format!("{part} [aria-current]"), &["20%"]).await;
        let sides = browser.texts(&format!("{part} .sides p")).await;
        let starts = ["Canary 2: ", "Current 1", "Withdrawn at "];
        assert!(
            sides.len() == 3
                && sides.iter().zip(starts).all(|(side, start)| side.starts_with(start)),
            "{sides:?}"
        );
    }
    browser.press("/").await;
    browser.press("withdrawn").await;
    browser.await_texts(NAMES, &["shop.openfaas-fn"]).await;
    load.stop().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn secrets_overrides_rules_teams_and_inner_backends_are_shown() {
    let browser = Browser::start().await;
    let [east, west, paris] = ["east", "west", "paris"].map(Backend::gateway);
    let eu = Federator::start(&[&paris], "").await;
    let routing = format!(
        "backends:
  east: {{$east}}
  west: {{$west}}
  eu: {{url: '{}', auth: {{username: admin, password_file: admin-password}}}}
teams: {{admin: {{file: team.yaml}}}}
routes:
  - backends: [east, west]
    private: true
    calls: [{{when: {{headers: {{x-region: us}}}}, backends: [west]}}]",
        eu.url()
    );
    let launch = Federator::with(&[&east, &west], &routing);
    let federator = launch.file("team.yaml", "routes: []").start().await;
    federator.deploy(function("shop").env("DB_URL@west", "hush-hush")).await.expect(202);
    federator.write_secret("POST", "token", "hush-hush").await.expect(202);
    west.override_route("PUT", "/system/secrets", 500, "no");
    federator.write_secret("PUT", "token", "hush-hush-2").await.expect(502);
    federator.routing().write("team.yaml", "routes: [{backends: [mars]}]");

    browser.open(&federator, "admin", "/ui/#function=shop&namespace=openfaas-fn").await;
    browser.await_words("#secrets", "old west ✓ current east, eu").await;
    paris.kill();
    browser.await_texts(".overrides", &["Its own env DB_URL"]).await;
    browser.await_texts(".rules li", &["header x-region=us: only to west"]).await;
    browser.await_words("#detail-calls", "Login needed").await;
    browser.await_words("#problems", "no backend `mars`").await;
    assert!(browser.evaluate("document.title").await.to_string().contains("Team admin has routes"));
    browser.click("#secrets summary").await;
    browser.await_words("#secrets-legend", "old Missed a write").await;
    browser.await_texts("[aria-label=eu] .inner .word", &["paris down"]).await;
    assert!(!browser.texts("body").await.concat().contains("hush"));
    browser.photograph("everything").await;
}
