//! A queued call is routed when it is delivered, and runs at most once.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::support::*;

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_arrives_whole_on_a_backend_that_has_no_queue() {
    let (nats, bare) = (Nats::start().await, Backend::start("bare", Kind::Netes));
    let federator = Federator::start(&[&bare], &routing(&nats, "", "")).await;
    federator.deploy(function("shop")).await.expect(202);
    let body: Vec<u8> = (0..=255).cycle().take(900_000).collect();
    let call = federator
        .post("/async-function/shop/a%2Fb?x=1&x=2")
        .header("x-twice", "one")
        .header("x-twice", "é");
    let id = id_of(call.header("x-forwarded-for", "10.1.1.1").body(body.clone()).await);

    let run = await_runs(&bare, "shop", 1).await.remove(0);
    assert!(run.body == body && !run.is_async);
    assert_eq!((run.suffix.as_str(), run.query.as_deref()), ("/a%2Fb", Some("x=1&x=2")));
    assert_eq!(run.headers.get_all("x-twice").iter().count(), 2);
    assert_eq!(run.header("x-call-id"), Some(id.as_str()));
    assert_eq!(run.header("x-forwarded-for"), Some("10.1.1.1, 127.0.0.1"));
    assert_eq!(run.header("x-forwarded-host"), Some(federator.url().trim_start_matches("http://")));

    federator
        .post("/async-function/shop")
        .body(vec![0; 900_001])
        .await
        .expect(413)
        .naming(&["900000"]);
    federator.get("/async-function/shop").await.expect(405);
    federator.post("/async-function/absent").await.expect(404);
    federator.post("/async-function/shop").pinned("elsewhere").await.expect(404);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn calls_outlive_their_region_their_federator_and_a_release() {
    let (nats, (east, west)) = (Nats::start().await, east_and_west());
    let text = routing(&nats, "", "default: [east, west]\nroutes: [{revisions: true}]");
    let mut first = Federator::start(&[&east, &west], &text).await;
    first.deploy(function("shop").tag("1.0.0")).await.expect(202);
    for backend in [&east, &west] {
        backend.fail("shop-1-0-0", Failure::NoEndpoints);
    }
    for number in 0..8 {
        first.post("/async-function/shop").body(number.to_string()).await.expect(202);
    }
    await_listed(&first, false, "did not run").await;
    first.terminate();
    first.process.exit_code().await;

    let second = Federator::start(&[&east, &west], &text).await;
    east.kill();
    second.await_down("east").await;
    second.deploy(function("shop").tag("2.0.0")).await.expect(202);
    await_empty(&second).await;
    let mut bodies: Vec<String> =
        await_runs(&west, "shop-2-0-0", 8).await.iter().map(|run| run.text()).collect();
    bodies.sort();
    assert_eq!(bodies, ["0", "1", "2", "3", "4", "5", "6", "7"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_whose_federator_died_is_repeated_only_if_it_is_idempotent() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let mut federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    federator.deploy(function("pay")).await.expect(202);
    federator.deploy(function("safe").federation("idempotent", "true")).await.expect(202);
    east.hold_calls();
    let id = id_of(federator.post("/async-function/pay").body("once").await);
    federator.post("/async-function/safe").await.expect(202);
    east.await_running(2).await;
    federator.delete(&format!("/async-function/{id}")).await.expect(409);
    federator.restart().await;
    east.release_calls();

    assert_eq!(await_listed(&federator, true, "may have run").await["id"], id);
    await_runs(&east, "safe", 2).await;
    await_empty(&federator).await;
    assert_eq!(runs_of(&east, "pay").len(), 1);

    let retry = || federator.post(&format!("/system/federation/queue/retry?id={id}"));
    retry().await.expect(200);
    let again = await_runs(&east, "pay", 2).await.remove(1);
    assert_eq!((again.text().as_str(), again.header("x-call-id")), ("once", Some(id.as_str())));
    retry().await.expect(404);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_is_not_repeated_for_the_sake_of_a_revision_that_it_did_not_reach() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let text = routing(&nats, "", "routes: [{revisions: true, pinning: false}]");
    let federator = Federator::start(&[&east], &text).await;
    let safe = function("pay").tag("1.0.0").federation("idempotent", "true");
    for revision in [safe, function("pay").tag("2.0.0")] {
        federator.deploy(revision).await.expect(202);
    }
    east.fail("pay-2-0-0", Failure::BadGateway);
    federator
        .post("/async-function/pay")
        .header("x-federation-revision", "1.0.0")
        .await
        .expect(202);
    await_listed(&federator, true, "may have run").await;
    assert_eq!(east.invocations().len(), 1);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_that_runs_through_a_restart_of_nats_has_one_run_and_no_failure() {
    let (mut nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    federator.deploy(function("pay")).await.expect(202);
    east.hold_calls();
    federator.post("/async-function/pay").await.expect(202);
    east.await_running(1).await;
    nats.kill();
    federator.await_metric("faas_federated_queue_up", &[], 0).await;
    federator.post("/async-function/pay").await.expect_own(503).naming(&["JetStream"]);
    east.release_calls();
    federator.call("pay").await.expect(200);

    nats.restart().await;
    await_empty(&federator).await;
    assert_eq!((runs_of(&east, "pay").len(), listed(&federator).await.len()), (2, 0));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_from_before_nats_lost_its_store_acknowledges_no_later_call() {
    let (mut nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", "")).await;
    federator.deploy(function("pay")).await.expect(202);
    east.hold_calls();
    federator.post("/async-function/pay").body("old").await.expect(202);
    east.await_running(1).await;
    nats.restart_empty().await;
    federator.await_log(&["has lost the queue's stream"]).await;
    federator.post("/async-function/pay").body("new").await.expect(202);
    east.release_calls();
    assert_eq!(await_runs(&east, "pay", 2).await[1].text(), "new");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_that_is_delivered_again_while_it_runs_keeps_its_result() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    federator.deploy(function("pay")).await.expect(202);
    east.hold_calls();
    federator.post("/async-function/pay").await.expect(202);
    east.await_running(1).await;
    // A copy of the message stands for a delivery that follows lost heartbeats.
    let jetstream = nats.jetstream().await;
    let calls = jetstream.get_stream("faas-federated-calls").await.unwrap();
    let message = calls.get_raw_message(1).await.unwrap();
    let client = jetstream.client();
    let mut questions = client.subscribe("faas-federated.running.*").await.unwrap();
    jetstream.publish(message.subject, message.payload).await.unwrap();
    let subject = futures_util::StreamExt::next(&mut questions).await.unwrap().subject;
    drop(questions);
    eventually("its federator to answer", async || {
        client.request(subject.clone(), "".into()).await.is_ok()
    })
    .await;
    east.release_calls();
    await_empty(&federator).await;
    assert_eq!((runs_of(&east, "pay").len(), listed(&federator).await.len()), (1, 0));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn only_the_statuses_that_a_function_names_are_tried_again() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    let retrying = |name| {
        let spec = function(name).annotation("com.openfaas.retry.codes", "429, 502");
        spec.annotation("com.openfaas.retry.attempts", "3")
            .annotation("com.openfaas.retry.min_wait", "10ms")
    };
    let busy_for = AtomicUsize::new(0);
    east.answer("mends", move |_| {
        respond(if busy_for.fetch_add(1, Ordering::Relaxed) < 1 { 429 } else { 200 }, &[], "")
    });
    east.answer("busy", |_| respond(429, &[], ""));
    east.answer("broken", |_| respond(500, &[], "hush"));
    east.fail("lost", Failure::BadGateway);
    for name in ["mends", "busy", "broken", "lost"] {
        federator.deploy(retrying(name)).await.expect(202);
        federator.post(&format!("/async-function/{name}")).await.expect(202);
    }
    assert_eq!(await_listed(&federator, true, "answered with 429").await["function"], "busy");
    assert_eq!(await_listed(&federator, true, "answered with 500").await["function"], "broken");
    assert_eq!(await_listed(&federator, true, "may have run").await["function"], "lost");
    await_empty(&federator).await;
    let tries = |name| east.invocations().iter().filter(|call| call.name == name).count();
    assert_eq!(["mends", "busy", "broken", "lost"].map(tries), [2, 3, 1, 1]);
    assert!(!federator.logs().contains("hush"));

    let failed = await_listed(&federator, true, "answered with 500").await;
    let id = failed["id"].as_str().unwrap();
    federator.post(&format!("/system/federation/queue/drop?id={id}")).await.expect(200);
    assert_eq!((listed(&federator).await.len(), tries("broken")), (2, 1));
    let unreadable = function("odd").annotation("com.openfaas.retry.codes", "5xx");
    federator.deploy(unreadable).await.expect(400).naming(&["retry.codes", "5xx"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_that_never_runs_fails_at_max_age_with_its_last_cause() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_age: 3s", "")).await;
    federator.deploy(function("shop")).await.expect(202);
    east.fail("shop", Failure::NoEndpoints);
    federator.post("/async-function/shop").await.expect(202);
    let failed = await_listed(&federator, true, "`max_age` of 3s").await;
    assert!(failed["detail"].as_str().unwrap().contains("did not run"), "{failed}");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_slow_function_takes_half_of_the_slots_and_holds_up_no_other() {
    let (nats, (east, west)) = (Nats::start().await, east_and_west());
    let federator = Federator::start(&[&east, &west], &routing(&nats, "max_inflight: 8", "")).await;
    federator.deploy(function("slow").on("east")).await.expect(202);
    federator.deploy(function("quick").on("west")).await.expect(202);
    east.hold_calls();
    for _ in 0..30 {
        federator.post("/async-function/slow").await.expect(202);
    }
    east.await_running(4).await;
    federator.post("/async-function/quick").await.expect(202);
    await_runs(&west, "quick", 1).await;
    assert_eq!(east.most_running(), 4);

    federator.edit(&routing(&nats, "max_inflight: 20", "")).await;
    east.await_running(10).await;
    east.release_calls();
    await_runs(&east, "slow", 30).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn queued_calls_alone_withdraw_a_bad_canary() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator =
        Federator::start(&[&east], &routing(&nats, "", "routes: [{rollout: [50]}]")).await;
    federator.deploy(function("shop").tag("1.0.0")).await.expect(202);
    east.answer("shop-2-0-0", |_| respond(500, &[], ""));
    federator.deploy(function("shop").tag("2.0.0")).await.expect(202);
    eventually("the withdrawal", async || {
        federator.post("/async-function/shop").await.expect(202);
        federator.report("wait/shop").await["state"] == "withdrawn"
    })
    .await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn one_functions_calls_outlive_anothers_later_calls_and_a_restart_of_each_server() {
    let (mut servers, east) = (Nats::cluster().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&servers[0], "", "")).await;
    for name in ["away", "busy"] {
        federator.deploy(function(name)).await.expect(202);
    }
    east.fail("away", Failure::NoEndpoints);
    await_empty(&federator).await;
    for name in ["away", "away", "away", "busy"] {
        federator.post(&format!("/async-function/{name}")).await.expect(202);
    }
    await_runs(&east, "busy", 1).await;
    for server in &mut servers {
        server.restart().await;
        let calls = async || server.jetstream().await.get_stream("faas-federated-calls").await;
        eventually("each server to have caught up", async || {
            let cluster = calls().await.ok().and_then(|calls| calls.cached_info().cluster.clone());
            cluster.is_some_and(|cluster| {
                cluster.replicas.iter().filter(|follower| follower.current).count() == 2
            })
        })
        .await;
    }
    east.mend("away");
    await_runs(&east, "away", 3).await;
}
