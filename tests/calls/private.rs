//! Functions that need a login.

use crate::calls::{USERS, accept_websockets, as_user, open_websocket, routing, shop};
use crate::support::*;

/// The case, the host if it matters, and the path.
const URLS: [(&str, &str, &str); 17] = [
    ("plain name", "", "/function/shop"),
    ("path and query", "", "/function/shop/a/b?c=d"),
    ("namespace", "", "/function/shop.openfaas-fn"),
    ("tag as a suffix", "", "/function/shop-1.0.0"),
    ("range and namespace", "", "/function/shop-v1.openfaas-fn/"),
    ("current as a suffix", "", "/function/shop-current"),
    ("alias as a suffix", "", "/function/shop-stable"),
    ("release", "", "/release/shop"),
    ("release of current", "", "/release/shop/current/"),
    ("release of a range", "", "/release/shop.openfaas-fn/1.0/a"),
    ("release of an alias", "", "/release/shop/stable/"),
    ("queued", "", "/async-function/shop"),
    ("queued, tag and namespace", "", "/async-function/shop-2.0.0.openfaas-fn"),
    ("queued release", "", "/async-release/shop/2/"),
    ("domain", "shop.example.com", "/"),
    ("domain spelt oddly, API path", "SHOP.example.com.:80", "/system/functions"),
    ("domain, another function's path", "one.example.com", "/function/echo"),
];

#[tokio::test]
async fn every_url_needs_a_login_whose_grant_covers_the_namespace() {
    let (east, west, federator) = shop("private: true").await;
    federator
        .deploy(
            function("shop")
                .tag("1.0.0")
                .federation("alias", "stable")
                .federation("private", "false"),
        )
        .await
        .expect(202);
    for (case, host, path) in URLS {
        println!("case: {case}");
        let call = || {
            let call = federator.anonymous().post(path).header("x-federation-user", "admin");
            if host.is_empty() { call } else { call.header("host", host) }
        };
        assert!(call().await.expect_own(401).header("www-authenticate").is_some());
        call().header("authorization", &basic("app", "wrong")).await.expect_own(401);
        call().header("authorization", "Bearer nonsense").pinned("west").await.expect_own(401);
        as_user(call(), "other").await.expect_own(403);
        assert!(east.take_invocations().is_empty() && west.invocations().is_empty(), "{path}");
        let accepted = if path.starts_with("/async-") { 202 } else { 200 };
        for user in ["app", "viewer", "deployer", "admin"] {
            as_user(call(), user).header("connection", "x-federation-user").await.expect(accepted);
            let [seen] = &east.take_invocations()[..] else { panic!("{path}") };
            assert_eq!(Vec::from_iter(seen.headers.get_all("x-federation-user")), [user]);
            assert_eq!(seen.header("authorization"), None);
        }
    }
    accept_websockets(&east);
    assert!(open_websocket(&federator, "").await.1.contains(" 401 "));
    let login = format!("Authorization: {}\r\n", basic("app", &password("app")));
    assert!(open_websocket(&federator, &login).await.1.contains(" 101 "));
    federator.over_http2().post("/function/shop").await.expect_own(401);
    federator.post("/release/shop/9/").await.expect_own(401);
}

#[tokio::test]
async fn no_other_spelling_reaches_it() {
    let (east, _west, federator) = shop("private: true").await;
    for (case, path, status) in [
        ("a revision's slot", "shop-2-0-0", 404),
        ("a slot with its namespace", "shop-2-0-0.openfaas-fn", 404),
        ("capitals", "SHOP", 404),
        ("an encoded letter", "%73hop", 404),
        ("an empty name", "/shop", 404),
        ("a dot segment", "echo/../shop", 400),
        ("encoded dots", "echo/%2e%2e/shop-2-0-0", 400),
        ("encoded slashes", "echo%2F..%2Fshop", 400),
    ] {
        let reply = federator.call(path).await;
        assert_eq!(reply.status, status, "{case}: {reply:?}");
    }
    assert!(east.invocations().is_empty());
}

#[tokio::test]
async fn a_callers_own_user_header_never_passes_and_a_public_functions_login_does() {
    let (east, _west, federator) = shop("").await;
    let call = federator
        .call("echo")
        .header("x-federation-user", "admin")
        .header("x_federation_user", "admin");
    call.header("authorization", "Bearer own").await.expect(200);
    let seen = east.last_invocation();
    assert!(!format!("{:?}", seen.headers).contains("admin"), "{seen:?}");
    assert_eq!(seen.header("authorization"), Some("Bearer own"));
}

#[tokio::test]
async fn the_annotation_on_any_revision_makes_it_private() {
    let (_east, _west, federator) = shop("private: false").await;
    federator.deploy(function("shop").tag("3.0.0").federation("private", "true")).await.expect(202);
    federator.deploy(function("shop").tag("4.0.0")).await.expect(202);
    federator.call("shop").await.expect_own(401);
    federator.remove("shop-3.0.0").await.expect(202);
    federator.call("shop").await.expect(200);
    federator.deploy(function("echo").federation("private", "yes")).await.expect(400);
    federator
        .deploy(function("echo").federation("privat", "true"))
        .await
        .expect(400)
        .naming(&["private"]);
}

#[tokio::test]
async fn a_caller_may_do_nothing_else_and_a_changed_password_ends_a_login() {
    let (_east, _west, federator) = shop("private: true").await;
    for path in ["/system/functions", "/system/info", "/system/federation/status"] {
        federator.login("app").get(path).await.expect(403);
    }
    let mut connection = federator.connect().await.unwrap();
    connection.send(as_user(federator.call("shop"), "app")).await.unwrap().expect(200);
    federator.reload_after(|routing| routing.write("app-password", "another")).await;
    connection.send(as_user(federator.call("shop"), "app")).await.unwrap().expect(401);
}

#[tokio::test]
async fn without_users_nobody_can_call_one() {
    let east = Backend::gateway("east");
    east.plant(function("found").federation("private", "true"));
    let federator = Federator::start(&[&east], "auth: none").await;
    as_user(federator.call("found"), "admin").await.expect_own(401);
    federator
        .deploy(function("new").federation("private", "true"))
        .await
        .expect(400)
        .naming(&["auth: none"]);
}

#[tokio::test]
async fn logins_that_wait_hold_up_no_other_call_on_their_worker() {
    let (east, west) = east_and_west();
    let issuer = Backend::gateway("issuer");
    issuer.stall();
    let oidc = format!("auth:\n  oidc: {{issuer: '{}', audience: a}}", issuer.url());
    let text = routing("private: true").replace("auth:", &oidc);
    let federator = Federator::with(&[&east, &west], &text).args(&["--workers", "1"]).start().await;
    federator.deploy(function("shop")).await.expect(202);
    let header = data_encoding::BASE64URL_NOPAD.encode(br#"{"alg":"ES256"}"#);
    let token = format!("Bearer {header}.e30.AA");
    let flood = Vec::from_iter(
        (0..200).map(|_| federator.call("shop").header("authorization", &token).spawn()),
    );
    eventually("the issuer to be asked", async || issuer.connections().opened > 0).await;

    as_user(federator.call("shop"), "app").await.expect(200);
    assert!(flood.iter().all(|call| !call.is_finished()));
}

async fn public_echo(routes: &str) -> (Backend, Backend, Federator) {
    let (east, west, federator) = two_regions(&format!("{USERS}\n{routes}")).await;
    federator.deploy(function("echo")).await.expect(202);
    (east, west, federator)
}

#[tokio::test]
async fn a_deploy_that_makes_it_private_is_accepted_only_once_every_holder_has_it() {
    let by_annotation = "routes: [{backends: [east, west]}]";
    let by_route = "routes: [{match: {annotations: {tier: secret}}, private: true}, \
                    {backends: [east, west], revisions: true}]";
    for (case, routes, private) in [
        ("by annotation", by_annotation, function("echo").federation("private", "true")),
        ("by route", by_route, function("echo").tag("2").annotation("tier", "secret")),
    ] {
        println!("case: {case}");
        let (east, west, mut federator) = public_echo(routes).await;
        east.kill();
        federator.deploy(private.clone()).await.expect(502).naming(&["not private", "east"]);
        federator.call("echo").await.expect_own(401);
        // Neither a repeat nor a restart makes it acceptable.
        federator.deploy(private.clone()).await.expect(502);
        federator.restart().await;
        federator.deploy(private.clone()).await.expect(502);

        east.restore();
        federator.await_up("east").await;
        federator.deploy(private.clone()).await.expect(202);
        west.kill();
        // Once it is private everywhere, a backend may catch up later.
        federator.deploy(private).await.expect(202);
        federator.restart().await;
        federator.call("echo").await.expect_own(401);
    }
}

#[tokio::test]
async fn a_deploy_cannot_make_it_private_and_leave_a_public_copy_behind() {
    let (east, west, federator) = public_echo("default: [east, west]").await;
    let private = function("echo").federation("private", "true");
    east.forget_requests();
    west.forget_requests();
    federator.deploy(private.clone().on("west")).await.expect(409).naming(&["public", "east"]);
    assert!(east.writes().is_empty() && west.writes().is_empty());
    federator.deploy(private.clone()).await.expect(202);
    federator.deploy(private.on("west")).await.expect(202);
}

#[tokio::test]
async fn a_deploy_cannot_make_it_private_while_an_unread_backend_may_hold_it() {
    let (_east, west, mut federator) = public_echo("default: [west]").await;
    federator.edit(USERS).await;
    west.kill();
    federator.restart().await;
    let private = function("echo").federation("private", "true");
    federator.deploy(private.clone()).await.expect(409).naming(&["public", "west"]);
    // A public deploy is taken by a stand-in, and that changes nothing of west's copy.
    federator.deploy(function("echo").tag("2")).await.expect(202);
    federator.deploy(private).await.expect(409).naming(&["public", "west"]);
}

#[tokio::test]
async fn no_copy_on_faasd_gets_a_path_that_its_gateway_would_take_for_a_call() {
    let (edge, west) = (Backend::start("edge", Kind::FaasdGateway), Backend::gateway("west"));
    let federator = Federator::start(&[&edge, &west], "routes: [{backends: [edge, west]}]").await;
    federator.deploy(function("both")).await.expect(202);
    federator.deploy(function("dead").on("edge")).await.expect(202);
    for path in ["/function/priv", "//function/priv", "/%66unction%2Fpriv", "/async-function/p"] {
        federator.call(&format!("dead{path}")).await.expect_own(503).naming(&["faasd"]);
        federator.post(&format!("/async-function/dead{path}")).await.expect_own(503);
    }
    assert_eq!(federator.call("both/function/priv").await.expect(200).backend(), "west");
    assert!(edge.invocations().is_empty());
    for path in ["/function", "/functions/priv", "/a/function/priv"] {
        federator.call(&format!("dead{path}")).await.expect(200);
    }
}
