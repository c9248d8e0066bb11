//! The limits on what the federator holds: files, listings, logs and waiting requests.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::federation::fixtures::*;
use crate::support::*;

fn unfinished_deploy() -> String {
    format!(
        "POST /system/functions HTTP/1.1\r\nHost: test\r\nAuthorization: {}\r\n\
         Content-Length: 1\r\n\r\n",
        basic("admin", &password("admin"))
    )
}

#[track_caller]
fn assert_memory_stayed_low(federator: &Federator) {
    if cfg!(target_os = "linux") {
        let path = format!("/proc/{}/status", federator.process.pid().as_raw_nonzero());
        let status = std::fs::read_to_string(path).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        let kib: usize = peak.trim_end_matches("kB").trim().parse().unwrap();
        assert!(kib < 256 << 10, "it took {kib} KiB");
    }
}

#[tokio::test]
async fn a_routing_file_beyond_a_limit_is_refused_in_little_memory() {
    let (_east, _west, federator) = echo_on_both().await;
    let laughs = (1..12)
        .map(|level| format!("x-{level}: &{level} [{}]\n", format!("*{},", level - 1).repeat(9)));
    let backends = (0..=1_000).map(|n| format!("b{n}: {{url: 'http://127.0.0.1:1/{n}'}},"));
    federator.routing().write("long-key", "a".repeat((16 << 10) + 1));
    for (case, text, cause) in [
        ("huge file", "#".repeat(5 << 20), "4 MiB"),
        ("billion laughs", format!("x-0: &0 a\n{}", laughs.collect::<String>()), "100000 values"),
        ("long list", format!("x-a: [{}]", "a,".repeat(500_000)), "500000 values"),
        (
            "many backends",
            format!("backends: {{{}}}", backends.collect::<String>()),
            "1000 backends",
        ),
        (
            "long pattern",
            format!("routes: [{{match: {{names: {}}}}}]", "a".repeat(257)),
            "256 bytes",
        ),
        (
            "huge weight",
            "routes: [{backends: east, weights: {east: 1000001}}]".into(),
            "must be a weight",
        ),
        (
            "long password",
            "auth: {users: {a: {role: admin, password_file: long-key}}}".into(),
            "16 KiB",
        ),
    ] {
        println!("case: {case}");
        federator.spoil(federator.routing().render(&text)).await;
        let error = federator.report("status").await["config"]["error"].take();
        assert!(error.as_str().unwrap().contains(cause), "{error}");
    }
    assert_memory_stayed_low(&federator);
    federator.call("echo").await.expect(200);
}

#[tokio::test]
async fn a_backend_that_lists_too_much_counts_as_unread() {
    let namespaces = json!(Vec::from_iter((0..=1_000).map(|n| format!("n{n}"))));
    let functions = json!(vec![json!({"name": "a"}); 100_001]);
    for (path, listing, cause) in [
        ("/system/namespaces", namespaces, "over 1000 namespaces"),
        ("/system/functions", functions, "over 100000 functions"),
    ] {
        let (east, _west, federator) = echo_on_both().await;
        east.override_route("GET", path, 200, &listing.to_string());
        eventually(cause, async || {
            federator.report("status").await["backends"][0]["reason"].to_string().contains(cause)
        })
        .await;
        assert_eq!(federator.function_names().await, ["echo"]);
        assert_memory_stayed_low(&federator);
    }
}

#[tokio::test]
async fn past_logs_keep_their_newest_8_mib() {
    let (east, _west, federator) = echo_on_both().await;
    for number in 0..100 {
        east.log("echo", &format!("{number:02}{}", "x".repeat(100 << 10)));
    }
    let reply = federator.get("/system/logs?name=echo").await.expect(200);
    let lines = reply.json_lines();
    assert_eq!(lines.len(), (8 << 10) / 100);
    assert!(lines.last().unwrap()["text"].as_str().unwrap().starts_with("99"));
}

#[tokio::test]
async fn a_log_stream_follows_the_newest_64_copies() {
    let (east, _west, federator) = two_regions("routes: [{revisions: true}]").await;
    for tag in 0..=64 {
        federator.deploy(function("echo").tag(&tag.to_string())).await.expect(202);
        east.log(&format!("echo-{tag}"), "started");
    }
    east.log("echo-0", "from the oldest");
    let reply = federator.get("/system/logs?name=echo").await.expect(200);
    assert!(reply.json_lines().len() == 64 && !reply.text().contains("oldest"));
}

#[tokio::test]
async fn json_may_nest_127_levels() {
    let (_east, _west, federator) = two_regions("").await;
    for (levels, status) in [(128, 400), (127, 200)] {
        let nest = "[".repeat(levels - 1) + &"]".repeat(levels - 1);
        let body = format!(r#"{{"service": "echo", "image": "echo", "extra": {nest}}}"#);
        federator.post("/system/federation/explain").body(body).await.expect(status);
    }
}

#[tokio::test]
#[ignore = "takes a minute"]
async fn a_control_body_that_never_ends_is_a_408() {
    let (_east, _west, federator) = two_regions("").await;
    let mut transport = federator.transport().await.unwrap();
    transport.write_all(unfinished_deploy().as_bytes()).await.unwrap();
    let mut start = [0; 12];
    tokio::time::timeout(ms(90_000), transport.read_exact(&mut start)).await.unwrap().unwrap();
    assert_eq!(&start, b"HTTP/1.1 408");
}

#[tokio::test]
async fn log_streams_over_the_limit_are_a_429() {
    let (east, _west, federator) = echo_on_both().await;
    east.log("echo", "first");
    let follow = || federator.get("/system/logs?name=echo&follow=true&backend=east");
    let mut streams = futures_util::future::join_all((0..128).map(|_| follow().open())).await;
    assert!(streams.iter().all(|stream| stream.head.status == 200));
    follow().open().await.head.expect(429);
    streams.pop();
    eventually_eq("a place", 200, async || follow().open().await.head.status).await;
}

#[tokio::test]
async fn control_requests_over_the_limit_are_a_429_and_calls_go_on() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.unwrap_or(10_240));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
    let users = "auth: {users: {admin: {password_file: admin-password, role: admin}, \
                 al: {password_file: al-password, role: viewer}}}";
    let (_east, _west, federator) = two_regions_with(&[function("echo")], users).await;
    let mut waiting = Vec::new();
    // A probe may hold the place that one of the 4,096 came for, so each probe adds another.
    let mut add = async |count| {
        for _ in 0..count {
            let mut raw = federator.raw().await;
            raw.send(unfinished_deploy()).await;
            waiting.push(raw);
        }
        federator.get("/system/info").await.status
    };
    assert_eq!(add(4_095).await, 200);
    eventually_eq("/system/info", 429, async || add(1).await).await;
    federator.get("/system/info").await.expect(429).naming(&["requests", "4096"]);
    federator.login("al").get("/system/info").await.expect(200);
    federator.call("echo").await.expect(200);
    assert_memory_stayed_low(&federator);
    drop(waiting);
    eventually_eq("/system/info", 200, async || federator.get("/system/info").await.status).await;
}

#[tokio::test]
async fn http_2_clients_are_told_the_limit_on_streams() {
    const MAX_CONCURRENT_STREAMS_256: [u8; 6] = [0, 3, 0, 0, 1, 0];
    let (_east, _west, federator) = two_regions("").await;
    let mut transport = federator.transport().await.unwrap();
    transport.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await.unwrap();
    let mut head = [0; 9];
    in_time("a frame", transport.read_exact(&mut head)).await.unwrap();
    let mut settings = vec![0; head[2].into()];
    in_time("the settings", transport.read_exact(&mut settings)).await.unwrap();
    assert!(settings.chunks(6).any(|setting| setting == MAX_CONCURRENT_STREAMS_256));
}

#[tokio::test]
async fn unknown_names_cost_a_backend_under_fifty_listings_a_second() {
    let listings = listings_under_a_flood(600).await;
    assert!(listings < 50.0, "{listings}");
}
