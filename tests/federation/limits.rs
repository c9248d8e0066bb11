//! What is too large, too slow or malformed is refused, and the federator goes on.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::federation::fixtures::*;
use crate::support::*;

const MIB: usize = 1 << 20;

fn head(target: &str, headers: &str) -> String {
    format!("POST {target} HTTP/1.1\r\nHost: test\r\n{headers}\r\n")
}

async fn status_of(endpoint: &Endpoint, request: String) -> Option<u16> {
    let mut raw = endpoint.raw().await;
    raw.send(request).await;
    raw.status().await
}

#[tokio::test]
async fn a_control_body_over_4_mib_is_a_413() {
    let (east, west, federator) = two_regions("").await;
    let login = format!("Authorization: {}\r\n", basic("admin", &password("admin")));
    for target in ["/system/functions", "/system/secrets"] {
        let declared = head(target, &format!("{login}Content-Length: {}\r\n", 4 * MIB + 1));
        assert_eq!(status_of(&federator, declared).await, Some(413), "before the body is sent");
        let chunked = head(target, &format!("{login}Transfer-Encoding: chunked\r\n"));
        let chunk = format!("{:x}\r\n{}", 4 * MIB + 1, " ".repeat(4 * MIB + 1));
        assert_eq!(status_of(&federator, chunked + &chunk).await, Some(413));
    }
    assert_unwritten(&[&east, &west]);

    let mut padded = function("echo").0.to_string();
    padded += &" ".repeat(4 * MIB - padded.len());
    federator.post("/system/functions").body(padded).await.expect(202);
}

#[tokio::test]
async fn deeply_nested_json_is_a_400() {
    let (east, west, federator) = two_regions("").await;
    let nest = "[".repeat(100_000) + &"]".repeat(100_000);
    let deep = format!(r#"{{"service": "echo", "image": "echo", "extra": {nest}}}"#);
    federator.post("/system/functions").body(deep).await.expect(400);
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn oversized_heads_are_a_431_and_large_ones_pass() {
    let (east, _west, federator) = echo_on_both().await;
    let long = |size| head("/function/echo", &format!("Cookie: {}\r\n", "c".repeat(size)));
    let many = |count| head("/function/echo", &"X-Same: 1\r\n".repeat(count));
    assert_eq!(status_of(&federator, long(65 << 10)).await, Some(431));
    assert_eq!(status_of(&federator, many(101)).await, Some(431));
    let second = federator.over_http2().call("echo").header("cookie", &"c".repeat(65 << 10));
    assert!(second.try_send().await.map_or(true, |reply| reply.status == 431));
    assert!(east.invocations().is_empty());

    assert_eq!(status_of(&federator, long(60 << 10)).await, Some(200));
    assert_eq!(status_of(&federator, many(90)).await, Some(200));
}

#[tokio::test]
async fn dot_segments_and_conflicting_lengths_never_reach_a_backend() {
    let (east, west, federator) = echo_on_both().await;
    for suffix in ["/..", "/./a", "/../../system/functions", "/%2e%2E/a", "/a%2f..%2fb", "/%252e"] {
        for route in ["function", "async-function"] {
            federator.post(&format!("/{route}/echo{suffix}")).await.expect(400);
        }
    }
    federator.post("/function/../system/functions").await.expect(400);
    for framing in [
        "Content-Length: 5\r\nContent-Length: 6\r\n",
        "Content-Length: -5\r\n",
        "Transfer-Encoding: gzip\r\n",
        "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
    ] {
        let request = head("/function/echo", framing) + "0\r\n\r\n";
        assert_eq!(status_of(&federator, request).await, Some(400), "{framing}");
    }
    assert!(east.invocations().is_empty() && west.invocations().is_empty());
    federator.call("echo/.well-known/a..b").await.expect(200);
}

#[tokio::test]
async fn clients_that_trickle_or_say_nothing_are_timed_out() {
    let (east, west) = planted(&[function("echo")]);
    let launch = Federator::with(&[&east, &west], "").args(&["--header-timeout", "500ms"]);
    let federator = launch.start().await;
    let mut silent = [federator.raw().await, federator.admin.raw().await];
    let mut half_a_preface = federator.raw().await;
    half_a_preface.send("PRI * HTTP/2.0\r\n").await;

    let mut trickling = federator.raw().await;
    trickling.send("GET /function/echo HTTP/1.1\r\nX-Slow: ").await;
    eventually("the trickle to be cut off", async || !trickling.send("x").await).await;
    for raw in silent.iter_mut().chain([&mut half_a_preface]) {
        assert!(!raw.rest().await.contains("200"));
    }
    assert!(east.invocations().is_empty());
}

#[tokio::test]
async fn connections_over_the_limit_wait_for_a_free_one() {
    let (east, west) = planted(&[function("echo")]);
    let launch = Federator::with(&[&east, &west], "").args(&["--max-connections", "4"]);
    let federator = launch.start().await;
    let mut held = Vec::new();
    for _ in 0..4 {
        let mut connection = federator.connect().await.unwrap();
        connection.send(federator.call("echo")).await.unwrap().expect(200);
        held.push(connection);
    }
    let waiting = federator.call("echo").spawn();
    east.await_listings(3).await;
    assert_eq!(east.runs(), 4);
    federator.admin.get("/healthz").await.expect(200);
    held.pop();
    waiting.await.unwrap().expect(200);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn running_out_of_descriptors_pauses_accepting() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let (_east, _west, mut federator) = echo_on_both().await;
    let pid = federator.process.pid();
    let open = || std::fs::read_dir(format!("/proc/{}/fd", pid.as_raw_nonzero())).unwrap().count();
    let most = open() + 20;
    let limit = Rlimit { current: Some(most as u64), maximum: Some(most as u64) };
    prlimit(Some(pid), Resource::Nofile, limit).unwrap();

    let mut first = federator.connect().await.unwrap();
    first.send(federator.get("/healthz")).await.unwrap().expect(200);
    let mut crowd = Vec::new();
    for _ in 0..60 {
        crowd.push(federator.raw().await);
    }
    eventually("every descriptor to be in use", async || open() >= most).await;
    first.send(federator.get("/healthz")).await.unwrap().expect(200);

    drop(crowd);
    federator.await_served_by("echo", "east").await;
    assert_eq!(federator.process.exit_status(), None);
}

#[tokio::test]
async fn a_probe_does_not_read_an_endless_page_to_its_end() {
    let east = Backend::gateway("east");
    let cut_off = Arc::new(Mutex::new(0));
    let counted = cut_off.clone();
    east.intercept(move |request| {
        let counted = counted.clone();
        let page = request.is("GET", "/healthz").then(|| {
            let (feed, endless) = body::streamed();
            tokio::spawn(async move {
                feed.send(vec![b' '; 1 << 20]).await;
                feed.reader_gone().await;
                *counted.lock() += 1;
            });
            body::respond_with(200, &[], endless)
        });
        async { page }
    });
    let federator = Federator::start(&[&east], "").await;
    eventually("probes to end", async || *cut_off.lock() >= 20).await;
    federator.await_metric("faas_federated_backend_up", &[("backend", "east")], 1).await;
    assert!(!federator.logs().contains("backend is down"), "{}", federator.logs());
}

#[tokio::test]
async fn an_endless_listing_is_cut_off() {
    let (east, _west, federator) = echo_on_both().await;
    let (feed, endless) = body::streamed();
    let once = Arc::new(Mutex::new(Some(endless)));
    east.intercept(move |request| {
        let body = request.is("GET", "/system/functions").then(|| once.lock().take()).flatten();
        std::future::ready(body.map(|body| body::respond_with(200, &[], body)))
    });
    let padding = bytes::Bytes::from(" ".repeat(MIB));
    let mut sent = 0;
    while in_time("the federator to read", feed.send(padding.clone())).await {
        sent += 1;
        assert!(sent < 128, "it read far more than 64 MiB");
    }
    assert_eq!(federator.function_names().await, ["echo"]);
    federator.await_up("east").await;
}
