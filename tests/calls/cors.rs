//! A route's `cors`.

use crate::calls::{as_user, routing, shop};
use crate::support::*;

const ALLOW_ORIGIN: &str = "access-control-allow-origin";
const SHOP: &str = "https://shop.example.com";

fn preflight(federator: &Federator, target: &str, origin: &str) -> Call {
    let call = federator.anonymous().request("OPTIONS", target).header("origin", origin);
    call.header("access-control-request-method", "PUT")
        .header("access-control-request-headers", "authorization")
}

#[tokio::test]
async fn a_preflight_needs_no_login_runs_nothing_and_spends_no_limit() {
    let (east, west, federator) =
        shop("private: true, cors: {origins: [https://shop.example.com]}, limits: {rate: 0.01}")
            .await;
    for target in ["/function/shop/cart", "/async-function/shop"] {
        let answer = preflight(&federator, target, SHOP).await.expect(204);
        assert_eq!(answer.header(ALLOW_ORIGIN), Some(SHOP));
        assert_eq!(answer.header("access-control-allow-methods"), Some("PUT"));
        assert_eq!(answer.header("access-control-allow-headers"), Some("authorization"));
        assert_eq!(answer.header("access-control-allow-credentials"), None);
    }
    assert!(east.invocations().is_empty() && west.invocations().is_empty());

    let from_shop = || federator.call("shop").header("origin", SHOP);
    let logged_in = || as_user(from_shop(), "app");
    for (call, status) in [(from_shop(), 401), (logged_in(), 200), (logged_in(), 429)] {
        let answer = call.await.expect(status);
        assert_eq!(
            (answer.header(ALLOW_ORIGIN), answer.header("vary")),
            (Some(SHOP), Some("Origin"))
        );
    }
}

#[tokio::test]
async fn an_origin_is_reflected_only_if_it_matches_whatever_the_function_says() {
    let (east, _west, federator) =
        shop("cors: {origins: ['https://*.example.com'], credentials: true}").await;
    east.answer("shop-2-0-0", |_| respond(200, &[(ALLOW_ORIGIN, "*")], ""));
    let answer = federator.call("shop").header("origin", SHOP).await;
    assert_eq!(answer.header_values(ALLOW_ORIGIN), [SHOP]);
    assert_eq!(answer.header("access-control-allow-credentials"), Some("true"));
    for origin in [
        "null",
        "https://example.com",
        "http://shop.example.com",
        "https://shop.example.com:8443",
        "https://shop.example.com.other.test",
        "https://otherexample.com",
        "https://other.test/.example.com",
    ] {
        let refusal = preflight(&federator, "/function/shop", origin).await.expect_own(403);
        let answer = federator.call("shop").header("origin", origin).await.expect(200);
        assert_eq!(
            (refusal.header(ALLOW_ORIGIN), answer.header(ALLOW_ORIGIN)),
            (None, None),
            "{origin}"
        );
    }
}

#[tokio::test]
async fn no_private_function_is_open_to_every_origin() {
    let (_east, _west, federator) = shop("cors: {origins: '*'}").await;
    preflight(&federator, "/function/shop", SHOP).await.expect(204);
    let private = function("shop").tag("3.0.0").federation("private", "true");
    federator.deploy(private).await.expect(400).naming(&["cors.origins"]);

    federator
        .spoil(federator.routing().render(&routing("private: true, cors: {origins: '*'}")))
        .await;
    federator.await_log(&["cannot have `*` beside `private`"]).await;
    federator.edit(&(routing("cors: {origins: '*'}") + "\n    private: true")).await;
    preflight(&federator, "/function/shop", SHOP).await.expect_own(403);
}

#[tokio::test]
async fn a_page_of_another_origin_cannot_open_a_websocket() {
    let (east, _west, federator) = shop("cors: {origins: [https://shop.example.com]}").await;
    crate::calls::accept_websockets(&east);
    for (origin, status) in [(SHOP, 101), ("https://other.test", 403)] {
        let mut raw = federator.raw().await;
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a";
        raw.send(format!(
            "GET /function/shop HTTP/1.1\r\nHost: a\r\nOrigin: {origin}\r\n{upgrade}\r\n\r\n"
        ))
        .await;
        assert_eq!(raw.status().await, Some(status), "{origin}");
    }
}
