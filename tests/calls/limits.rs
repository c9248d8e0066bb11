//! A route's `limits`.

use futures_util::future::join_all;

use crate::calls::{accept_websockets, as_user, open_websocket, routing, shop};
use crate::support::*;

#[tokio::test]
async fn inflight_is_exact_across_workers_and_spares_the_neighbours() {
    let (east, _west, federator) = shop("limits: {inflight: 3}").await;
    east.hold_calls();
    let calls = Vec::from_iter((0..20).map(|_| federator.call("shop").spawn()));
    eventually_eq("refusals", 17, async || calls.iter().filter(|call| call.is_finished()).count())
        .await;
    let neighbour = federator.call("echo").spawn();
    east.await_running(4).await;
    east.release_calls();

    neighbour.await.unwrap().expect(200);
    for refusal in join_all(calls).await.into_iter().flatten().filter(|reply| reply.status != 200) {
        assert_eq!(refusal.expect_own(429).naming(&["3 at once"]).header("retry-after"), Some("1"));
    }
    federator.call("shop").await.expect(200);
    assert_eq!(federator.count("gateway_function_invocation_total", &[("code", "429")]).await, 17);
}

#[tokio::test]
async fn a_stream_and_a_websocket_count_until_they_end() {
    let (east, _west, federator) = shop("limits: {inflight: 1}").await;
    let other = async || federator.call("shop-1.0.0").await.status;
    let feed = east.stream("shop-2-0-0", &[("content-type", "text/plain")]);
    let _stream = federator.call("shop").open().await;
    assert_eq!(other().await, 429);
    drop(feed);
    eventually_eq("a free place", 200, other).await;

    accept_websockets(&east);
    let socket = open_websocket(&federator, "").await;
    assert_eq!(other().await, 429);
    drop(socket);
    eventually_eq("a free place", 200, other).await;
}

#[tokio::test]
async fn each_caller_has_a_rate_that_wrong_logins_do_not_spend() {
    let (_east, _west, federator) = shop("private: true, limits: {rate: 0.01, per: caller}").await;
    federator.call("shop").header("authorization", &basic("app", "wrong")).await.expect(401);
    let calls =
        join_all((0..8).map(|_| as_user(federator.call("shop"), "app").into_future())).await;
    assert_eq!(calls.iter().filter(|reply| reply.status == 200).count(), 1);
    let refusal = as_user(federator.call("shop"), "app").await.expect_own(429);
    assert!(refusal.header("retry-after").unwrap().parse::<u32>().unwrap() > 60);
    as_user(federator.call("shop"), "viewer").await.expect(200);
}

#[tokio::test]
async fn an_address_is_a_caller_whatever_it_claims_and_a_namespace_shares_one_rate() {
    let (_east, _west, federator) = shop("limits: {rate: 0.01, per: caller}").await;
    federator.call("shop").header("x-forwarded-for", "192.0.2.1").await.expect(200);
    federator.call("shop").header("x-forwarded-for", "192.0.2.2").await.expect(429);

    federator.edit(&(routing("") + "\n    limits: {rate: 0.01, per: namespace}")).await;
    federator.call("shop").await.expect(200);
    federator.call("echo").await.expect_own(429).naming(&["namespace"]);
}
