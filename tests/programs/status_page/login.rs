//! Logging in and out.

use crate::browser::Browser;
use crate::support::*;

const USERS: &str = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    ann: {password_file: ann-password, role: viewer}
    app: {password_file: app-password, role: caller}";

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn the_form_refuses_changes_user_and_comes_back_after_a_password_change() {
    let browser = Browser::start().await;
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], USERS).await;
    browser.go(&format!("{}/", federator.url())).await;
    browser.log_in("ann", "wrong").await;
    browser.await_texts("#login-message", &["The user or the password is wrong."]).await;
    browser.photograph("login").await;
    browser.log_in("app", &password("app")).await;
    browser.await_words("#login-message", "needs a viewer").await;
    browser.log_in("admin", &password("admin")).await;
    browser.await_texts("#user", &["admin (admin)"]).await;

    let neighbour = Federator::start(&[&east], USERS).await;
    browser.open(&neighbour, "ann", "/ui/").await;
    browser.go(&format!("{}/ui/", federator.url())).await;
    browser.await_texts("#user", &["admin (admin)"]).await;

    browser.click("#log-out").await;
    browser.await_texts("main, #user", &[]).await;
    browser.reload().await;
    browser.log_in("ann", &password("ann")).await;
    browser.await_texts("#user", &["ann (viewer)"]).await;

    federator.reload_after(|routing| routing.write("ann-password", "pässwörd:2")).await;
    browser.await_words("#login-message", "no longer accepts your login").await;
    assert!(browser.texts("main, #unreachable").await.is_empty());
    browser.log_in("ann", "pässwörd:2").await;
    browser.await_words("h1", "east is healthy").await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_login_holds_over_tls_on_every_federator_and_reaches_no_function() {
    let browser = Browser::start().await;
    let east = Backend::gateway("east");
    let start = async || Federator::with(&[&east], USERS).tls().start().await;
    let (mut one, other) = (start().await, start().await);
    one.deploy(function("echo")).await.expect(202);
    let balancer = Relay::to(one.address).await;
    browser.go(&format!("https://{}/ui/", balancer.address)).await;
    browser.log_in("ann", &password("ann")).await;
    browser.await_texts("#count", &["1 function"]).await;

    balancer.point_at(Some(other.address));
    one.kill();
    other.deploy(function("later")).await.expect(202);
    browser.await_texts("#count", &["2 functions"]).await;

    assert_eq!(
        browser.evaluate("fetch('/function/echo').then((answer) => answer.status)").await,
        200
    );
    let call = east.last_invocation();
    assert_eq!([call.header("cookie"), call.header("authorization")], [None; 2]);
    assert_eq!(browser.evaluate("document.cookie").await, "");
}

#[tokio::test]
async fn a_session_only_reads_what_the_page_shows_and_basic_login_stays() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], &format!("key_file: federation-key{USERS}")).await;
    let begin = || federator.post("/system/federation/session");
    let reply = begin().header("origin", "https://example.com").await.expect(204);
    let (cookie, attributes) = reply.header("set-cookie").unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "HttpOnly; SameSite=Strict; Secure");
    assert!(!begin().await.header("set-cookie").unwrap().contains("Secure"));

    let nobody = federator.anonymous();
    let from_page = |method, route| {
        let call = nobody.request(method, &format!("/system/{route}"));
        call.header("x-federation-page", "0").header("cookie", cookie)
    };
    assert_eq!(from_page("GET", "federation/status").await.expect(200).json()["user"], "admin");
    for (method, route) in
        [("GET", "functions"), ("POST", "federation/prune"), ("POST", "federation/session")]
    {
        assert_eq!(from_page(method, route).await.expect(401).header("www-authenticate"), None);
    }
    let plain = nobody.get("/system/federation/status").header("cookie", cookie).await.expect(401);
    assert!(plain.header("www-authenticate").unwrap().starts_with("Basic"));
    assert!(!federator.logs().contains(cookie.rsplit('.').next().unwrap()));
}
