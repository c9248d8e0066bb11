//! One key keeps to one side of a split.

use std::collections::BTreeSet;

use crate::calls::{reached, routing, shop};
use crate::support::*;

async fn on_the_canary(federator: &Federator) -> BTreeSet<u32> {
    let mut keys = BTreeSet::new();
    for key in 0..100 {
        if reached(federator.call("shop").header("x-user", &key.to_string()))
            .await
            .starts_with("1.0.0")
        {
            keys.insert(key);
        }
    }
    keys
}

async fn share(federator: &Federator, share: u32) {
    let body = serde_json::json!({"revision": "1.0.0", "share": share});
    federator.post("/system/federation/release/shop").json(body).await.expect(200);
}

#[tokio::test]
async fn federators_agree_and_a_rising_share_moves_keys_only_to_the_canary() {
    const STICKY: &str = "sticky: {header: X-User}";
    let (east, west, federator) = shop(STICKY).await;
    share(&federator, 20).await;
    let few = on_the_canary(&federator).await;
    let other = Federator::start(&[&east, &west], &routing(STICKY)).await;
    assert_eq!(on_the_canary(&other).await, few);
    // Federators of different releases must agree too.
    assert_eq!(Vec::from_iter(few.iter().copied().take(5)), [0, 1, 8, 10, 11]);

    share(&federator, 60).await;
    let many = on_the_canary(&federator).await;
    assert!(many.is_superset(&few), "{few:?} {many:?}");
    assert!((10..=30).contains(&few.len()) && (48..=72).contains(&many.len()), "{few:?} {many:?}");
    let key = many.first().unwrap();
    let explained = federator.report(&format!("explain/shop?header=X-User%3D{key}")).await;
    assert_eq!(
        explained["calls"],
        serde_json::json!([{"revision": "1.0.0", "share": 100.0, "backends": ["east", "west"], "reasons": {"east": "it is first in the order"}}])
    );
}

#[tokio::test]
async fn a_missing_cookie_is_set_and_keeps_the_side_of_its_first_call() {
    let (east, _west, federator) = shop("sticky: {cookie: side}").await;
    share(&federator, 50).await;
    for slot in ["shop-1-0-0", "shop-2-0-0"] {
        east.answer(slot, |_| respond(200, &[("set-cookie", "own=1")], ""));
    }
    for _ in 0..12 {
        let first = federator.call("shop").await;
        let [functions, ours] = first.header_values("set-cookie")[..] else { panic!("{first:?}") };
        let second = federator
            .call("shop")
            .header("cookie", &format!("{functions}; {}", ours.split(';').next().unwrap()))
            .await;
        assert_eq!(second.header("x-federation-revision"), first.header("x-federation-revision"));
        assert_eq!(second.header_values("set-cookie"), [functions]);
    }
}

#[tokio::test]
async fn one_caller_cannot_get_a_canary_withdrawn() {
    let (east, _west, federator) = shop("sticky: {header: X-User}").await;
    federator.deploy(function("shop").tag("3").federation("rollout", "20")).await.expect(202);
    east.answer("shop-3", |_| respond(500, &[], "broken"));
    let call = |key: u32| federator.call("shop").header("x-user", &key.to_string());
    let mut key = 0;
    while call(key).await.status == 200 {
        key += 1;
    }
    for _ in 0..3 {
        call(key).await.expect(500);
    }
    assert_eq!(federator.report("wait/shop").await["rollout"]["canary"]["failed"], 1);
}

#[tokio::test]
async fn a_cookie_that_the_function_sets_itself_is_spared() {
    let (east, _west, federator) = crate::calls::shop("sticky: {cookie: session}").await;
    east.answer("shop-2-0-0", |_| respond(200, &[("set-cookie", "session=own; Path=/")], ""));
    assert_eq!(federator.call("shop").await.header_values("set-cookie"), ["session=own; Path=/"]);
    east.answer("shop-2-0-0", |_| respond(200, &[("set-cookie", "session2=own")], ""));
    assert_eq!(federator.call("shop").await.header_values("set-cookie").len(), 2);
}

#[tokio::test]
async fn no_shared_cache_may_hand_one_callers_cookie_to_others() {
    let (east, _west, federator) = crate::calls::shop("sticky: {cookie: side}").await;
    east.answer("shop-2-0-0", |_| respond(200, &[("cache-control", "max-age=60")], ""));
    let first = federator.call("shop").await;
    assert_eq!(first.header_values("cache-control"), ["max-age=60", r#"private="Set-Cookie""#]);
    let later = federator.call("shop").header("cookie", "side=a").await;
    assert_eq!(later.header_values("cache-control"), ["max-age=60"]);
}
