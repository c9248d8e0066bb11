//! `calls`, `pinning` and `timeout`.

use crate::calls::{accept_websockets, open_websocket, reached, routing, shop};
use crate::support::*;

const EU: &str = "calls: [{when: {headers: {X-Region: eu}}, backends: west}, {when: {headers: {X-Region: us}}, backends: east}]";

#[tokio::test]
async fn a_rules_backends_are_a_fence_for_every_kind_of_call() {
    let (east, west, federator) = shop(EU).await;
    let eu = |call: Call| reached(call.header("x-region", "eu"));
    assert_eq!(reached(federator.call("shop")).await, "2.0.0 east");
    assert_eq!(eu(federator.call("shop")).await, "2.0.0 west");
    assert_eq!(eu(federator.post("/release/shop/1/")).await, "1.0.0 west");
    assert_eq!(eu(federator.post("/async-function/shop")).await, "2.0.0 west");
    assert_eq!(eu(federator.get("/").header("host", "shop.example.com")).await, "2.0.0 west");
    assert_eq!(eu(federator.call("shop").pinned("east")).await, "404");
    accept_websockets(&west);
    assert!(open_websocket(&federator, "X-Region: eu\r\n").await.1.contains("backend: west"));

    west.kill();
    assert_eq!(eu(federator.get("/function/shop")).await, "503");
    assert_eq!(east.runs(), 1);
}

#[tokio::test]
async fn no_spelling_dodges_a_rule() {
    let rules = "calls: [
        {when: {headers: {X-Region: eu}}, backends: west}, {when: {query: {region: eu}}, backends: west},
        {when: {cookies: {region: eu}}, backends: west}, {when: {path: [/eu, /eu/*, /a%20b//c]}, backends: west},
        {when: {methods: put}, backends: west}, {when: {headers: {Host: eu.example.com}}, backends: west}]";
    let (_east, _west, federator) = shop(rules).await;
    let huge = format!("Cookie: a={}; region=eu", "b".repeat(30_000));
    let headers = [
        &b"x-REGION: EU"[..],
        b"X-Region: us\r\nX-Region: eu",
        b"X-Region: \xff\r\nX-Region: eu",
        b"X-Region: us, eu",
        b"X-Region: eu\r\nConnection: x-region",
        b"Cookie: a=\xff; Region=\"eu\"",
        b"Cookie: region=us\r\nCookie: region=%65u",
        b"Cookie: %72egion=eu",
        huge.as_bytes(),
    ];
    for header in headers {
        let mut raw = federator.raw().await;
        raw.send([b"GET /function/shop HTTP/1.1\r\nHost: a\r\n", header, b"\r\n\r\n"].concat())
            .await;
        assert!(
            raw.head().await.contains("backend: west"),
            "{:.80}",
            String::from_utf8_lossy(header)
        );
    }
    for end in [
        "?region=us&r%65gion=E%55",
        "?a=b;region=eu",
        "/eu/",
        "//EU//a",
        "/%65u",
        "/%2565u/a",
        "/eu%2Fa",
        "/eu%3Fa",
        "/eu;a/b",
        "/a%20b/c",
    ] {
        assert_eq!(federator.get(&format!("/function/shop{end}")).await.backend(), "west", "{end}");
    }
    assert_eq!(federator.request("put", "/function/shop").await.backend(), "west");
    assert_eq!(federator.call("shop").header("host", "EU.example.com.:80").await.backend(), "west");
    for end in ["/europe", "?region=eur", "/a/eu"] {
        assert_eq!(federator.get(&format!("/function/shop{end}")).await.backend(), "east", "{end}");
    }
}

#[tokio::test]
async fn a_value_for_an_earlier_rule_cannot_be_added() {
    let (_east, _west, federator) = shop(EU).await;
    federator
        .call("shop")
        .header("x-region", "eu")
        .header("x-region", "us")
        .await
        .expect_own(400)
        .naming(&["repeats"]);
}

#[tokio::test]
async fn a_rules_revision_gives_way_to_the_callers_and_is_kept() {
    let rule = "keep_revisions: 1, calls: [{when: {headers: {X-App: '1.*'}}, revision: v1}]";
    let (east, _west, federator) = shop(rule).await;
    let old = |call: Call| reached(call.header("x-app", "1.4"));
    assert_eq!(old(federator.call("shop")).await, "1.0.0 east");
    assert_eq!(old(federator.call("shop-2.0.0")).await, "2.0.0 east");
    assert_eq!(
        old(federator.call("shop").header("x-federation-revision", "2")).await,
        "2.0.0 east"
    );

    federator.deploy(function("shop").tag("3.0.0")).await.expect(202);
    // Until a further deploy, a rollback would return to 2.0.0.
    federator.deploy(function("shop").tag("4.0.0")).await.expect(202);
    eventually("2.0.0 to expire", async || !east.has("shop-2-0-0")).await;
    assert_eq!(old(federator.call("shop")).await, "1.0.0 east");
    federator.remove("shop-1.0.0").await.expect(202);
    assert_eq!(old(federator.call("shop")).await, "404");
    assert!(federator.report("status").await["drift"].to_string().contains("call rule 1 names v1"));
}

#[tokio::test]
async fn of_a_split_only_the_sides_inside_the_fence_take_the_call() {
    let (_east, _west, federator) = shop(EU).await;
    federator
        .deploy(function("shop").tag("3.0.0").on("east").federation("canary", "90"))
        .await
        .expect(202);
    for _ in 0..10 {
        assert_eq!(reached(federator.call("shop").header("x-region", "eu")).await, "2.0.0 west");
    }
}

#[tokio::test]
async fn pins_can_be_ignored_and_a_route_has_its_own_timeout() {
    let (east, _west, federator) = shop("pinning: false").await;
    let pinned = federator.call("shop").pinned("west").header("x-federation-revision", "1");
    assert_eq!(reached(pinned).await, "2.0.0 east");
    assert_eq!(federator.call("echo").pinned("west").await.backend(), "west");

    federator.edit(&routing("timeout: 200ms")).await;
    east.hold_calls();
    federator.call("shop").await.expect_own(504).naming(&["200ms"]);
}
