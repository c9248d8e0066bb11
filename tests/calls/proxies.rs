//! The federator behind a balancer, and in front of a backend's edge.

use crate::calls::{routing, shop};
use crate::support::*;

const ONE_CALL_EACH: &str = "limits: {rate: 0.01, per: caller}";

#[tokio::test]
async fn the_client_is_the_last_address_that_is_no_trusted_proxy() {
    let east = Backend::gateway("east");
    let text = format!("trusted_proxies: [127.0.0.1, 10.0.0.0/8]\nroutes: [{{{ONE_CALL_EACH}}}]");
    let federator = Federator::with(&[&east], &text).args(&["--access-log"]).start().await;
    let deploy = federator.create(function("shop")).header("x-forwarded-for", "192.0.2.9");
    deploy.await.expect(202);
    federator.await_log(&["deploy", "192.0.2.9"]).await;
    for (case, chain, status) in [
        ("a new client", "192.0.2.1, 10.1.1.1", 200),
        ("the same, with a made-up start", "198.51.100.7, 192.0.2.1:4711, 10.2.2.2", 429),
        ("another client", "192.0.2.1, 192.0.2.2", 200),
        ("nonsense names the proxy that passed it on", "192.0.2.3, what, 10.1.1.1", 200),
        ("other nonsense", "192.0.2.4, else, 10.1.1.1", 429),
    ] {
        let answer = federator.call("shop").header("x-forwarded-for", chain).await;
        assert_eq!(answer.status, status, "{case}");
    }
    assert_eq!(
        east.invocations()[0].header("x-forwarded-for"),
        Some("192.0.2.1, 10.1.1.1, 127.0.0.1")
    );
    federator.await_log(&["/function/shop", "192.0.2.2"]).await;
    assert!(!federator.logs().contains("198.51.100.7"));
}

#[tokio::test]
async fn a_strangers_forwarding_headers_change_no_limit_and_no_log_and_reach_no_function() {
    let east = Backend::gateway("east");
    let text = format!("trusted_proxies: [10.0.0.0/8]\nroutes: [{{{ONE_CALL_EACH}}}]");
    let federator = Federator::with(&[&east], &text).args(&["--access-log"]).start().await;
    federator.deploy(function("shop")).await.expect(202);
    let claims = [
        "x-forwarded-for",
        "x_forwarded_for",
        "x-forwarded-host",
        "x-forwarded-proto",
        "forwarded",
        "x-real-ip",
    ];
    for (address, status) in [("192.0.2.1", 200), ("192.0.2.2", 429)] {
        let call = claims
            .into_iter()
            .fold(federator.call("shop"), |call, name| call.header(name, address));
        call.await.expect(status);
    }
    federator.await_log(&["429", "127.0.0.1"]).await;
    let run = east.invocations().remove(0);
    assert_eq!(run.header("x-forwarded-for"), Some("127.0.0.1"));
    assert!(!format!("{:?}{}", run.headers, federator.logs()).contains("192.0.2"));
}

#[tokio::test]
async fn each_value_of_a_header_has_a_burst_and_calls_without_it_share_one() {
    let (_east, _west, federator) =
        shop("limits: {rate: 0.01, burst: 2, per: {header: X-Key}}").await;
    for key in [Some("a"), Some("b"), None] {
        for status in [200, 200, 429] {
            let call = federator.call("shop");
            key.into_iter().fold(call, |call, key| call.header("x-key", key)).await.expect(status);
        }
    }
    federator.spoil(federator.routing().render(&routing("limits: {inflight: 1, burst: 2}"))).await;
    federator.await_log(&["`limits.burst` needs `rate`"]).await;
}

#[tokio::test]
async fn a_header_is_removed_only_for_the_backend_that_asks() {
    let (east, west) = east_and_west();
    let text = "default: [east, west]\nbackends: {east: {$east, remove_headers: [CF-Connecting-IP, X-Forwarded-Proto]}, west: {$west}}";
    let federator = Federator::start(&[&east, &west], text).await;
    federator.deploy(function("shop")).await.expect(202);
    for (backend, is_kept) in [(&east, false), (&west, true)] {
        federator
            .call("shop")
            .pinned(backend.name())
            .header("cf-connecting-ip", "192.0.2.1")
            .await
            .expect(200);
        let run = backend.invocations().remove(0);
        assert_eq!(
            ["cf-connecting-ip", "x-forwarded-proto"].map(|name| run.header(name).is_some()),
            [is_kept; 2]
        );
    }
}

#[tokio::test]
async fn an_idle_connection_is_closed_after_the_idle_timeout() {
    let east = Backend::gateway("east");
    let federator = Federator::with(&[&east], "").args(&["--idle-timeout", "200ms"]).start().await;
    let mut raw = federator.raw().await;
    raw.send("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n").await;
    assert!(raw.rest().await.ends_with("OK\n"));
}

#[tokio::test]
async fn the_process_stays_ready_on_the_serving_port_while_every_backend_is_down() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    east.kill();
    federator.await_down("east").await;
    federator.anonymous().get("/readyz").await.expect(503);
    federator.anonymous().get("/readyz/process").await.expect(200);
}

#[tokio::test]
async fn the_headers_that_an_outer_federator_adds_do_not_count_against_the_callers() {
    let (_east, _west, federator) = shop("timeout: 5s").await;
    for (count, further, status) in
        [(99, "", 200), (100, "", 431), (110, "X-Federation-Hops: 1\r\n", 200)]
    {
        let lines: String = (0..count).map(|number| format!("X-{number}: a\r\n")).collect();
        let mut raw = federator.raw().await;
        raw.send(format!("GET /function/shop HTTP/1.1\r\nHost: a\r\n{lines}{further}\r\n")).await;
        assert_eq!(raw.status().await, Some(status), "{count}");
    }
}
