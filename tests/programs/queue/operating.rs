//! What an operator sets and sees: the routing file, the commands, the metrics and the page.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;
use crate::commands::run;
use crate::programs::browser::Browser;
use crate::programs::monitoring;
use crate::support::*;

/// A federator with one failed call to `broken`, and one call to `away` that waits.
async fn troubled(nats: &Nats, east: &Backend) -> (Federator, String) {
    let federator = Federator::start(&[east], &routing(nats, "", "")).await;
    east.answer("broken", |_| respond(500, &[], ""));
    east.fail("away", Failure::NoEndpoints);
    let mut id = String::new();
    for name in ["away", "broken"] {
        federator.deploy(function(name)).await.expect(202);
        id = id_of(federator.post(&format!("/async-function/{name}")).await);
    }
    await_listed(&federator, true, "answered with 500").await;
    let is_counted =
        async || federator.report("status").await["queue"]["functions"][0]["is_failing"] == true;
    eventually("the census to have the failure", is_counted).await;
    (federator, id)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn status_the_listing_and_the_metrics_show_backlogs_and_failures() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let (federator, id) = troubled(&nats, &east).await;
    let gateway = federator.url().replace("://", &format!("://admin:{}@", password("admin")));
    let command =
        async |words: &[&str]| run(binary().args(words).args(["--gateway", &gateway])).await;
    command(&["status"])
        .await
        .exits(3)
        .shows(&["Queued calls to 1 function have failed"])
        .shows(&["away.openfaas-fn", "1"]);
    command(&["queue", "list"])
        .await
        .exits(3)
        .shows(&[&id, "broken.openfaas-fn", "failed", "500"])
        .shows(&["away.openfaas-fn", "waiting"]);
    assert_eq!(
        command(&["queue", "list", "away", "--json"]).await.exits(0).json()["calls"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    federator
        .await_metric("faas_federated_queue_waiting", &[("function_name", "away.openfaas-fn")], 1)
        .await;
    federator
        .await_metric("faas_federated_queue_failed", &[("function_name", "broken.openfaas-fn")], 1)
        .await;
    monitoring::check_metrics_in_use(&federator.metrics().await, monitoring::is_of_the_queue);

    east.mend("broken");
    command(&["queue", "retry", &id]).await.exits(0).shows(&["broken.openfaas-fn", "queued again"]);
    await_runs(&east, "broken", 2).await;
    command(&["queue", "list", "awya"]).await.fails(&["awya", "not found"]);
    command(&["queue", "list", "-n", "tema-a"]).await.fails(&["namespace `tema-a` is not found"]);
    let next_steps = ["unknown", "not found", "faas-federated queue list", "DELETE"];
    command(&["queue", "retry", "unknown"]).await.fails(&next_steps);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_that_waits_out_an_outage_has_not_failed() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    east.fail("shop", Failure::NoEndpoints);
    federator.deploy(function("shop")).await.expect(202);
    federator.post("/async-function/shop").await.expect(202);
    await_listed(&federator, false, "explain shop.openfaas-fn`. east: ").await;
    await_listed(&federator, false, "waits after attempt 3").await;
    east.mend("shop");
    await_runs(&east, "shop", 1).await;
    await_empty(&federator).await;

    let status = federator.report("status").await.to_string();
    assert!(!status.contains("calls failed"), "{status}");
    let unavailable = [("code", "503")];
    assert_eq!(federator.count("gateway_function_invocation_total", &unavailable).await, 0);
    assert_eq!(federator.count("faas_federated_refused_calls_total", &unavailable).await, 0);
}

#[tokio::test]
#[ignore = "needs nats-server, chromium and chromedriver"]
async fn the_status_page_shows_the_queue() {
    let (mut nats, east, browser) =
        (Nats::start().await, Backend::gateway("east"), Browser::start().await);
    let (federator, _) = troubled(&nats, &east).await;
    browser.open(&federator, "admin", "/ui/").await;
    browser.await_words("#queue-table", "broken openfaas-fn 0 1 just now").await;
    browser.await_words("#queue-table", "away openfaas-fn 1 just now 0").await;
    browser.await_words("#troubled", "2 functions need attention").await;
    nats.kill();
    browser.await_words("#problems", "Asynchronous calls are refused").await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_reload_adds_the_queue_mends_its_login_and_changes_its_size() {
    let identity = Authority::generate();
    let server = identity.issue();
    let folder = tempfile::tempdir().unwrap();
    let saved = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let (certificate, key) = (saved("tls.crt", &server.certificate), saved("tls.key", &server.key));
    let nats = Nats::with(&[
        "--user",
        "faas",
        "--pass",
        "hush-right",
        "--tls",
        "--tlscert",
        &certificate,
        "--tlskey",
        &key,
    ])
    .await;
    let east = Backend::start("east", Kind::Netes);
    let launch = Federator::with(&[&east], "")
        .file("nats-login", "faas:hush-wrong\n")
        .file("ca.crt", identity.pem());
    let federator = launch.start().await;
    federator.deploy(function("shop")).await.expect(202);
    federator.post("/async-function/shop").await.expect(501);

    let keys = "credentials_file: nats-login, tls: {ca_file: ca.crt}";
    federator.edit(&routing(&nats, keys, "")).await;
    federator.await_log(&["the queue is down", "authorization violation"]).await;
    federator.post("/async-function/shop").await.expect(503);
    federator.reload_after(|files| files.write("nats-login", "faas:hush-right\n")).await;
    federator.post("/async-function/shop").await.expect(202);
    await_runs(&east, "shop", 1).await;

    federator.edit(&routing(&nats, &format!("{keys}, max_bytes: 1M"), "")).await;
    east.hold_calls();
    let large = || federator.post("/async-function/shop").body(vec![0; 500_000]);
    large().await.expect(202);
    large().await.expect(429);
    assert!(!federator.logs().contains("hush"));
}

#[tokio::test]
async fn mistakes_in_the_queues_section_are_named() {
    let east = Backend::gateway("east");
    for (keys, words) in [
        ("url: 'nats://faas:hush@nats:4222'", "credentials_file"),
        ("url: 'http://nats:4222'", "nats://HOST:PORT"),
        ("url: 'nats://a:4222,'", "nats://HOST:PORT"),
        ("url: 'nats://a', replicas: 7", "5 at most"),
        ("url: 'nats://a', max_age: 0s", "1s or more"),
        ("url: 'nats://a', name: 'a.b'", "no name for a queue"),
        ("url: 'nats://a', callbacks: ['*']", "https://HOST/PATH"),
        ("url: 'nats://a', schedule: true", "schedules"),
    ] {
        let launch = Federator::with(&[&east], &format!("queue: {{{keys}}}"));
        let checked = run(launch.command().args(["check", "routes.yaml"])).await.fails(&[words]);
        assert!(!checked.stderr.contains("hush"));
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_lower_max_bytes_loses_no_call_and_leaves_room_for_results() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", "")).await;
    east.answer("shop", |_| respond(200, &[], "a".repeat(850_000)));
    for name in ["shop", "hook"] {
        federator.deploy(function(name)).await.expect(202);
    }
    east.hold_calls();
    let hook = format!("{}/function/hook", federator.url());
    for _ in 0..6 {
        let call = federator.post("/async-function/shop").header("x-callback-url", &hook);
        call.body(vec![0; 500_000]).await.expect(202);
    }
    federator.edit(&routing(&nats, "max_bytes: 1Mi", "")).await;
    federator.post("/async-function/shop").await.expect(429);
    east.release_calls();
    await_runs(&east, "hook", 6).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn status_names_a_server_that_is_away_and_a_lost_majority() {
    let (mut servers, east) = (Nats::cluster().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&servers[0], "", "")).await;
    let queue = async || federator.report("status").await["queue"].clone();
    await_empty(&federator).await;
    servers[2].kill();
    eventually("the server to be named", async || queue().await["servers_away"][0] == "n2").await;
    servers[1].kill();
    eventually("the loss of the leader", async || {
        queue().await["trouble"].as_str().is_some_and(|trouble| trouble.contains("no leader"))
    })
    .await;
}

/// Greets each client as a NATS server with these fields does, and answers nothing but pings.
async fn greet_as_nats(listener: TcpListener, fields: &str) {
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        let (reader, mut writer) = client.split();
        let mut lines = BufReader::new(reader).lines();
        let greeting = format!("INFO {{\"max_payload\":1048576,\"headers\":true,{fields}}}\r\n");
        writer.write_all(greeting.as_bytes()).await.unwrap();
        while let Ok(Some(line)) = lines.next_line().await {
            if line == "PING" {
                let _ = writer.write_all(b"PONG\r\n").await;
            }
        }
    }
}

#[tokio::test]
async fn a_cluster_whose_version_deletes_waiting_calls_is_refused() {
    let cases = [
        (r#""version":"2.9.16","cluster":"faas""#, true),
        (r#""version":"2.10.25","cluster":"faas""#, true),
        (r#""version":"2.9.15","cluster":"faas""#, false),
        (r#""version":"2.10.26","cluster":"faas""#, false),
        (r#""version":"2.10.18""#, false),
    ];
    let check = async |(fields, is_refused): (&'static str, bool)| {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let text = format!("queue: {{url: 'nats://{}'}}", listener.local_addr().unwrap());
        tokio::spawn(greet_as_nats(listener, fields));
        let east = Backend::gateway("east");
        east.plant(function("shop"));
        let federator = Federator::start(&[&east], &text).await;
        // A server that passes the check is asked for the streams, and this one never answers.
        let cause = if is_refused { "Upgrade each server to 2.10.26" } else { "timed out" };
        eventually(cause, async || {
            federator.report("status").await["queue"]["trouble"].to_string().contains(cause)
        })
        .await;
        federator.post("/async-function/shop").await.expect(503);
    };
    futures_util::future::join_all(cases.map(check)).await;
}
