//! Calls that JetStream's index of subjects loses, once the calls around them have left out of order.
//!
//! Each test has three calls. The third leaves, then the first, and the second must still be found.

use super::*;
use crate::support::*;

async fn queue_three(federator: &Federator) -> [String; 3] {
    let queue = async |body| id_of(federator.post("/async-function/shop").body(body).await);
    [queue("first").await, queue("second").await, queue("third").await]
}

async fn backlog(federator: &Federator) -> Value {
    federator.report("status").await["queue"]["functions"][0].clone()
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_runs_though_the_call_behind_it_was_cancelled() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", "")).await;
    federator.deploy(function("shop")).await.expect(202);
    east.hold_calls();
    let [_, _, third] = queue_three(&federator).await;
    east.await_running(1).await;
    federator.delete(&format!("/async-function/{third}")).await.expect(202);
    east.release_calls();

    await_runs(&east, "shop", 2).await;
    await_empty(&federator).await;
    let bodies: Vec<_> = runs_of(&east, "shop").iter().map(|run| run.text().to_owned()).collect();
    assert_eq!(bodies, ["first", "second"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_lost_call_runs_while_an_older_call_waits_for_its_next_attempt() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", "")).await;
    let patient = function("shop").annotation("com.openfaas.retry.codes", "429");
    federator.deploy(patient).await.expect(202);
    east.answer("shop", |_| respond(429, &[("retry-after", "600")], ""));
    // Its size gives this call another subject than the three calls have.
    federator.post("/async-function/shop").body("older".repeat(1_000)).await.expect(202);
    await_listed(&federator, false, "waits after attempt 1").await;

    east.mend("shop");
    east.hold_calls();
    let [_, _, third] = queue_three(&federator).await;
    east.await_running(1).await;
    federator.delete(&format!("/async-function/{third}")).await.expect(202);
    east.release_calls();

    let runs = await_runs(&east, "shop", 3).await;
    assert_eq!([runs[1].text(), runs[2].text()], ["first", "second"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_waiting_call_is_listed_with_its_age_after_its_neighbours_have_left() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let mut federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    east.answer("shop", |_| respond(429, &[], ""));
    let patient = function("shop")
        .annotation("com.openfaas.retry.codes", "429")
        .annotation("com.openfaas.retry.min_wait", "10m")
        .annotation("com.openfaas.retry.max_wait", "10m");
    federator.deploy(patient).await.expect(202);
    let [first, second, third] = queue_three(&federator).await;
    let has_been_tried = |call: &&Value| call["detail"].as_str().unwrap().contains("waits after");
    eventually_eq("calls that wait for their second attempt", 3, async || {
        listed(&federator).await.iter().filter(has_been_tried).count()
    })
    .await;
    for id in [third, first] {
        federator.delete(&format!("/async-function/{id}")).await.expect(202);
    }

    // A new process remembers no age from before.
    federator.restart().await;
    assert_eq!(await_listed(&federator, false, "waits after").await["id"], second);
    eventually("the call's age", async || backlog(&federator).await["waiting_since"].is_string())
        .await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_failed_call_is_listed_and_reported_after_its_neighbours_were_dropped() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let mut federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", "")).await;
    east.answer("shop", |_| respond(500, &[], ""));
    federator.deploy(function("shop")).await.expect(202);
    let [first, second, third] = queue_three(&federator).await;
    await_runs(&east, "shop", 3).await;
    await_empty(&federator).await;

    for id in [third, first] {
        federator.post(&format!("/system/federation/queue/drop?id={id}")).await.expect(200);
        // A new process remembers no time of a failure from before.
        federator.restart().await;
        eventually("the failure", async || backlog(&federator).await["is_failing"] == true).await;
    }
    assert_eq!(await_listed(&federator, true, "answered with 500").await["id"], second);
}
