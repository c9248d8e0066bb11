//! Logging in and out.

use crate::programs::browser::Browser;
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

    browser.reload().await;
    browser.await_texts("#user", &["ann (viewer)"]).await;

    browser.go(&format!("https://{}/function/echo", balancer.address)).await;
    let call = east.last_invocation();
    assert_eq!([call.header("cookie"), call.header("authorization")], [None; 2]);
    assert_eq!(browser.evaluate("document.cookie").await, "");
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_session_outlasts_a_403_and_a_logout_outlasts_an_outage() {
    let browser = Browser::start().await;
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], USERS).await;
    federator.deploy(function("payroll")).await.expect(202);
    let balancer = Relay::to(federator.address).await;
    let page = "/ui/#function=payroll&namespace=openfaas-fn";
    browser.open(&Endpoint::at(balancer.address), "ann", page).await;
    browser.await_texts("#detail-title", &["payroll.openfaas-fn"]).await;

    federator.edit(&USERS.replace("role: viewer", "role: caller")).await;
    browser.await_words("#unreachable", "403").await;
    federator.edit(USERS).await;
    browser.await_words("h1", "east is healthy").await;

    balancer.point_at(None);
    balancer.cut();
    browser.await_words("#unreachable", "unreachable").await;
    browser.click("#log-out").await;
    browser.await_words("#login-message", "not logged out yet").await;
    balancer.point_at(Some(federator.address));
    browser.await_texts("#login-message", &[]).await;
    browser.reload().await;
    browser.await_texts("#login h2", &["Log in"]).await;
    assert!(!browser.evaluate("location.href").await.to_string().contains("payroll"));
}

#[tokio::test]
async fn a_session_only_reads_what_the_page_shows() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], USERS).await;
    let nobody = federator.anonymous();
    let form = format!("user=admin&password={}", password("admin"));
    let session = nobody.post("/ui/login").body(form).await.expect(200).text();
    federator.post("/ui/login").await.expect(401);

    let from_page = |method, route| {
        let call = nobody.request(method, &format!("/system/{route}"));
        call.header("x-federation-session", &session)
    };
    assert_eq!(from_page("GET", "federation/status").await.expect(200).json()["user"], "admin");
    for (method, route) in [("GET", "functions"), ("POST", "federation/prune")] {
        assert_eq!(from_page(method, route).await.expect(401).header("www-authenticate"), None);
    }

    let navigation = |call: Call, destination: &str| {
        call.header("sec-fetch-dest", destination).header("sec-fetch-mode", "navigate")
    };
    let keep = navigation(nobody.post("/ui/"), "document");
    let kept = keep.body(format!("session={session}&protocol=https:")).await.expect(303);
    let (cookie, attributes) = kept.header("set-cookie").unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "HttpOnly; SameSite=Lax; Secure");
    let page = || nobody.get("/ui/").header("cookie", cookie);
    assert!(navigation(page(), "document").await.text().contains(&session));
    assert!(!navigation(page(), "iframe").await.text().contains(&session));
    assert!(!page().await.text().contains(&session));

    let by_cookie = nobody.get("/system/federation/status").header("cookie", cookie).await;
    assert!(by_cookie.expect(401).header("www-authenticate").unwrap().starts_with("Basic"));
    assert!(!federator.logs().contains(&session));
}

#[tokio::test]
async fn only_a_browsers_basic_login_is_refused_and_not_behind_a_gateway() {
    const CHROME: &str = "Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140";
    const POWERSHELL: &str = "Mozilla/5.0 (Windows NT 10.0) WindowsPowerShell/5.1";
    let east = Backend::gateway("east");
    for (case, mode, agent, route, status) in [
        ("browser at a gateway", "gateway", CHROME, "functions", 403),
        ("script at a gateway", "gateway", POWERSHELL, "functions", 200),
        ("browser at a provider", "provider", CHROME, "functions", 200),
        ("browser at a provider's federation API", "provider", CHROME, "federation/status", 403),
    ] {
        println!("case: {case}");
        let federator = Federator::with(&[&east], USERS).args(&["--mode", mode]).start().await;
        let path = format!("/system/{route}");
        federator.get(&path).header("user-agent", agent).await.expect(status);
        let refusal = federator.anonymous().get(&path).header("user-agent", agent).await;
        assert_eq!(refusal.header("www-authenticate").is_some(), agent == POWERSHELL);
    }
}
