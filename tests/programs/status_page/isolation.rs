//! A script on a function's page reads nothing under `/system/`, though an admin is logged in to
//! the status page on the same host and port.

use serde_json::{Value, json};

use crate::programs::browser::{Browser, REMOTE_HOST};
use crate::support::*;

/// Only the API's answers hold this name.
const SECRET_NAME: &str = "payroll";

/// A tenant's function, whose page and service worker run in the federator's origin.
async fn with_tenants_page(routing: &str) -> (Backend, Federator) {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], routing).await;
    for name in ["site", SECRET_NAME] {
        federator.deploy(function(name)).await.expect(202);
    }
    east.answer("site", |request| match request.path.ends_with("worker.js") {
        true => {
            let headers = [("content-type", "text/javascript"), ("service-worker-allowed", "/")];
            respond(200, &headers, "addEventListener('fetch', () => {})")
        }
        false => respond(200, &[("content-type", "text/html")], "<h1>A tenant's page</h1>"),
    });
    (east, federator)
}

/// The local machine gets `Sec-Fetch-` headers, as a host with TLS does. A remote one does not.
fn origins(federator: &Federator) -> [String; 2] {
    [federator.url(), format!("http://{REMOTE_HOST}:{}", federator.address.port())]
}

async fn log_in_as_admin(browser: &Browser, origin: &str) {
    browser.go(&format!("{origin}/ui/")).await;
    browser.log_in("admin", &password("admin")).await;
    browser.await_words("main", SECRET_NAME).await;
}

/// Runs the body of an async function on the present page. An exception gives its name.
async fn attempt(browser: &Browser, script: &str) -> Value {
    browser.evaluate(&format!("(async () => {{ {script} }})().catch((error) => error.name)")).await
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_functions_script_gets_nothing_by_fetch_frames_windows_or_storage() {
    let browser = Browser::start().await;
    let (_east, federator) = with_tenants_page("").await;
    for origin in origins(&federator) {
        log_in_as_admin(&browser, &origin).await;
        browser.go(&format!("{origin}/function/site/")).await;

        let fetches = "const statuses = [];
            for (const path of ['federation/status', 'federation/functions', 'functions'])
                for (const headers of [{}, {'X-Federation-Session': 'none'}])
                    statuses.push((await fetch('/system/' + path, {headers})).status);
            return statuses";
        assert_eq!(attempt(&browser, fetches).await, json!([403, 401, 403, 401, 403, 401]));

        let sessions_in_page = "const found = [];
            for (const options of [{}, {cache: 'force-cache'}, {method: 'POST', redirect: 'manual'}]) {
                const page = await (await fetch('/ui/', options)).text();
                found.push(page.match(/name=\"session\" content=\"(.*?)\"/)?.[1] ?? '');
            }
            return found";
        let storage = "return [document.cookie, localStorage.length, sessionStorage.length,
            (await indexedDB.databases?.() ?? []).length, window.name, history.state]";
        assert_eq!(attempt(&browser, storage).await, json!(["", 0, 0, 0, "", null]));

        let frame = "const frame = document.createElement('iframe');
            const loaded = new Promise((resolve) => (frame.onload = resolve));
            frame.src = '/ui/';
            document.body.append(frame);
            await loaded;
            return frame.contentWindow.document.documentElement.outerHTML";
        assert_eq!(attempt(&browser, frame).await, "SecurityError");

        // A new window is blank, and of the opener's origin, until the page has come.
        let window = |path: &str| {
            format!(
                "const opened = window.open('{path}');
                try {{
                    while (!opened.document.body?.innerText) await new Promise((go) => setTimeout(go, 20));
                    return opened.document.body.innerText;
                }} finally {{ opened.close() }}"
            )
        };
        assert_eq!(attempt(&browser, &window("/ui/")).await, "SecurityError");
        let shown = attempt(&browser, &window("/system/federation/status")).await;
        assert!(shown.as_str().unwrap().contains("a browser cannot log in"), "{shown}");
        assert_eq!(attempt(&browser, sessions_in_page).await, json!(["", "", ""]));
    }
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_functions_service_worker_stays_within_the_functions_path() {
    let browser = Browser::start().await;
    let (east, federator) = with_tenants_page("").await;
    browser.go(&format!("{}/function/site/", federator.url())).await;
    let register = |scope: &str| {
        format!(
            "await fetch('static/worker.js');
            const options = {{scope: '{scope}', updateViaCache: 'all'}};
            const worker = await navigator.serviceWorker.register('static/worker.js', options);
            return new URL(worker.scope).pathname"
        )
    };
    for scope in ["/", "/ui/", "/system/", "/function/"] {
        assert_eq!(attempt(&browser, &register(scope)).await, "SecurityError", "{scope}");
    }
    assert_eq!(attempt(&browser, &register("/function/site/")).await, "/function/site/");

    // Without the header, a script's scope is its directory, which here is every function's.
    east.answer("site", |_| respond(200, &[("content-type", "text/javascript")], ""));
    let bare_name = "await navigator.serviceWorker.register('/function/site')";
    assert_eq!(attempt(&browser, bare_name).await, "SecurityError");
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_basic_login_that_the_browser_remembers_opens_nothing() {
    let browser = Browser::start().await;
    let (_east, federator) = with_tenants_page("").await;
    // As an earlier release did, this asks for a login under `/system/`, and the browser keeps it.
    let earlier_release = Backend::gateway("admin");
    let balancer = Relay::to(earlier_release.address()).await;
    for host in ["127.0.0.1", REMOTE_HOST] {
        let address = format!("{host}:{}", balancer.address.port());
        balancer.point_at(Some(earlier_release.address()));
        balancer.cut();
        browser.go(&format!("http://admin:{}@{address}/system/info", password("admin"))).await;
        browser.go(&format!("http://{address}/system/info")).await;
        browser.await_words("body", "orchestration").await;

        balancer.point_at(Some(federator.address));
        balancer.cut();
        browser.go(&format!("http://{address}/function/site/")).await;
        let disguised = "const headers = {'User-Agent': 'faas-cli', 'Sec-Fetch-Site': ''};
            const plain = await fetch('/system/functions');
            return [plain.status, (await fetch('/system/functions', {headers})).status]";
        assert_eq!(attempt(&browser, disguised).await, json!([403, 403]), "{host}");

        log_in_as_admin(&browser, &format!("http://{address}")).await;
        browser.click("#log-out").await;
        browser.await_texts("#login h2", &["Log in"]).await;
        browser.go(&format!("http://{address}/ui/")).await;
        browser.await_texts("#login h2", &["Log in"]).await;
        assert!(browser.texts("main, #user").await.is_empty());
    }
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn under_auth_none_the_page_needs_no_login_and_a_functions_script_is_still_refused() {
    let browser = Browser::start().await;
    let (_east, federator) = with_tenants_page("auth: none").await;
    for origin in origins(&federator) {
        browser.go(&format!("{origin}/ui/")).await;
        browser.await_words("main", SECRET_NAME).await;
        browser.go(&format!("{origin}/function/site/")).await;
        assert_eq!(
            attempt(&browser, "return (await fetch('/system/functions')).status").await,
            403
        );
    }
}
