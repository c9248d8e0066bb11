//! Scheduled functions.

use std::collections::BTreeSet;

use super::*;
use crate::support::*;

fn scheduled(name: &str, schedule: &str) -> Spec {
    function(name).annotation("topic", "cron-function").annotation("schedule", schedule)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn two_federators_fire_each_tick_of_a_private_function_once() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let text = routing(&nats, "schedules: true", "");
    let (first, second) =
        (Federator::start(&[&east], &text).await, Federator::start(&[&east], &text).await);
    let began = jiff::Timestamp::now().as_second();
    first.deploy(scheduled("tick", "@every 1s").federation("private", "true")).await.expect(202);
    first
        .deploy(function("other").annotation("topic", "orders").annotation("schedule", "@every 1s"))
        .await
        .expect(202);
    second.await_available("tick", 1).await;
    eventually("five ticks", async || runs_of(&east, "tick").len() >= 5).await;

    let runs = runs_of(&east, "tick");
    let seconds = jiff::Timestamp::now().as_second() - began;
    assert!(runs.len() as i64 <= seconds, "{} runs in {seconds} s", runs.len());
    assert_eq!(
        BTreeSet::from_iter(runs.iter().map(|run| run.header("x-call-id"))).len(),
        runs.len()
    );
    assert_eq!(runs[0].header("x-connector"), Some("cron-connector"));
    assert_eq!(runs[0].header("x-topic"), Some("cron-function"));
    assert!(runs_of(&east, "other").is_empty());
}

#[tokio::test]
async fn a_bad_schedule_is_refused_only_where_the_federator_fires_schedules() {
    let east = Backend::gateway("east");
    let federator =
        Federator::start(&[&east], "queue: {url: 'nats://127.0.0.1:1', schedules: true}").await;
    for (schedule, cause) in [
        ("61 * * * *", "0 to 59"),
        ("* * * *", "4 fields"),
        ("", "0 fields"),
        ("@daily ly", "@hourly"),
    ] {
        federator
            .deploy(scheduled("tick", schedule))
            .await
            .expect(400)
            .naming(&["`schedule`", cause]);
    }
    federator.deploy(scheduled("tick", "*/5 * * * mon-fri")).await.expect(202);
    // Synchronous calls never depend on the queue.
    federator.call("tick").await.expect(200);
    federator.post("/async-function/tick").await.expect_own(503);

    federator.edit("").await;
    federator.deploy(scheduled("tick", "for another connector")).await.expect(202);
    assert_eq!(federator.post("/async-function/tick").await.expect(202).backend(), "east");
}
