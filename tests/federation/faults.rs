//! Numbered POSTs under repeated faults, counted where they run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::federation::fixtures::*;
use crate::support::*;

/// Expects that no call ran twice and that each success ran, and returns the failures.
fn failures_of(outcomes: Vec<Outcome>, backends: &[&Backend]) -> Vec<Outcome> {
    let mut ran_on = BTreeMap::new();
    for backend in backends {
        for call in backend.invocations().iter().filter(|call| call.ran) {
            let earlier = ran_on.insert(call.text().parse::<usize>().unwrap(), backend.name());
            assert_eq!(earlier, None, "call {} ran again on {}", call.text(), backend.name());
        }
    }
    let (succeeded, failed): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Outcome::succeeded);
    for Outcome { number, reply, .. } in &succeeded {
        let answered = reply.as_ref().unwrap().backend();
        assert_eq!(ran_on.get(number), Some(&answered.as_str()), "call {number}");
    }
    println!("{} calls succeeded, {} failed, none ran twice", succeeded.len(), failed.len());
    failed
}

#[tokio::test]
async fn twenty_kills_run_no_call_twice_and_fail_only_those_in_flight() {
    let (east, west, federator) = echo_on_both().await;
    east.set(|quirks| quirks.latency = ms(5));
    let load = Load::paced(&federator, "/function/echo", 32, || ms(fastrand::u64(10..60)));
    let mut kills = Vec::new();
    for _ in 0..20 {
        let before = east.runs();
        eventually("east to take calls", async || east.runs() >= before + 5).await;
        let began = Instant::now();
        east.kill();
        kills.push((began, Instant::now()));
        let before = west.runs();
        eventually("west to take calls", async || west.runs() >= before + 20).await;
        east.restore();
    }
    for failure in failures_of(load.stop().await, &[&east, &west]) {
        let spans = |(began, ended): &(_, _)| failure.started <= *ended && failure.ended >= *began;
        assert!(kills.iter().any(spans), "it was not in flight at a kill: {failure:?}");
        failure.reply.unwrap().expect_own(502).naming(&["east"]);
    }
}

#[tokio::test]
async fn a_backend_that_closes_idle_connections_loses_no_call_and_runs_none_twice() {
    const IDLE_MS: u64 = 200;
    let (east, west) = planted(&[function("echo")]);
    east.set(|quirks| quirks.idle_timeout = Some(ms(IDLE_MS)));
    west.set(|quirks| quirks.idle_timeout = Some(ms(IDLE_MS)));
    let federator = Federator::start(&[&east, &west], EAST_THEN_WEST).await;

    // Bursts, so that every pooled connection is wanted again just as it is being closed.
    let mut outcomes = Vec::new();
    for burst in 0..16 {
        east.hold_calls();
        let call = |n: usize| {
            let (number, started) = (burst * 32 + n, Instant::now());
            let sent = federator.call("echo").body(number.to_string());
            async move {
                let reply = sent.try_send().await.map_err(|error| error.to_string());
                Outcome { number, started, ended: Instant::now(), reply }
            }
        };
        let calls: Vec<_> = (0..32).map(|n| tokio::spawn(call(n))).collect();
        let ended = || calls.iter().filter(|call| call.is_finished()).count();
        eventually("the burst to arrive", async || east.running() + ended() == 32).await;
        east.release_calls();
        outcomes.extend(futures_util::future::try_join_all(calls).await.unwrap());
        tokio::time::sleep(ms(IDLE_MS - 16) + Duration::from_millis(burst as u64)).await;
    }
    assert!(east.connections().closed_for_calls > 0, "no connection ever idled");
    let (calls, failures) = (outcomes.len(), failures_of(outcomes, &[&east, &west]));
    assert!(failures.is_empty(), "{} of {calls} calls failed", failures.len());
}

#[tokio::test]
async fn a_connection_that_was_closed_while_idle_fails_no_call() {
    let (east, west) = planted(&[function("echo")]);
    east.set(|quirks| quirks.idle_timeout = Some(ms(200)));
    let federator = Federator::start(&[&east, &west], EAST_THEN_WEST).await;
    let mut connection = federator.connect().await.unwrap();
    for closed in 1..=3 {
        let reply = connection.send(federator.call("echo").body("pay")).await.unwrap();
        assert_eq!(reply.expect(200).backend(), "east");
        eventually("the idle close", async || east.connections().closed_for_calls >= closed).await;
    }
    assert_eq!(east.runs(), 3);
}
