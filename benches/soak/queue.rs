//! The soak's second part: queued calls, while each NATS server, federator and backend is killed in turn.
//!
//! Every accepted call must end in a run or a listed failure, and none that is not idempotent may run twice.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::sleep;

use crate::journal::Journal;
use crate::support::*;

/// Each function's `queue list` shows 200 failures, so the calls are spread over several.
const FUNCTIONS: [&str; 4] = ["once-a", "once-b", "once-c", "safe"];
const CALLERS: usize = 8;
/// How long each victim stays dead, and how long all are well before the next is killed.
const DEAD_FOR: Duration = Duration::from_secs(4);
const WELL_FOR: Duration = Duration::from_secs(5);
const VICTIMS: usize = 7;
const DRAIN_TIME: Duration = Duration::from_secs(60);

/// Each call's body is its number.
#[derive(Default)]
struct Calls {
    sent: usize,
    /// The number of each call that got a 202, by its ID.
    accepted: HashMap<String, usize>,
    /// The calls that were told for certain that they were not queued.
    refused: HashSet<usize>,
}

pub async fn run(count: usize, journal: &Journal) {
    let mut servers = Nats::cluster().await;
    let urls: Vec<String> = servers.iter().map(Nats::url).collect();
    let backends = [Backend::gateway("east"), Backend::start("west", Kind::Netes)];
    let text = format!(
        "queue: {{url: '{}'}}\ndefault: [east, west]\nsync: {{interval: 1s}}",
        urls.join(",")
    );
    let all = backends.each_ref();
    let mut federators = [Federator::start(&all, &text).await, Federator::start(&all, &text).await];
    for name in FUNCTIONS {
        let spec = function(name).federation("idempotent", &(name == "safe").to_string());
        federators[0].deploy(spec).await.expect(202);
    }
    for federator in &federators {
        federator.await_metric("faas_federated_queue_up", &[], 1).await;
    }

    let endpoints = Mutex::new(federators.each_ref().map(|federator| federator.anonymous()));
    let calls = Mutex::new(Calls::default());
    // The calls are paced to last until each victim has had its turn.
    let pace = (DEAD_FOR + WELL_FOR) * VICTIMS as u32 / count as u32;
    let started = Instant::now();
    let callers =
        (0..CALLERS).map(|_| keep_calling(&endpoints, &calls, count, (started, pace), journal));
    let killing = async {
        for victim in 0..VICTIMS {
            sleep(WELL_FOR).await;
            // Calls that have run and have no answer yet are the ones that could run twice.
            backends[0].hold_calls();
            sleep(ms(100)).await;
            match victim {
                0..3 => servers[victim].kill(),
                3..5 => federators[victim - 3].kill(),
                _ => backends[victim - 5].kill(),
            }
            backends[0].release_calls();
            sleep(DEAD_FOR).await;
            match victim {
                0..3 => servers[victim].restart().await,
                3..5 => {
                    federators[victim - 3].restart().await;
                    endpoints.lock()[victim - 3] = federators[victim - 3].anonymous();
                }
                _ => backends[victim - 5].restore(),
            }
            journal.count("queue: servers, federators and backends killed");
        }
    };
    tokio::join!(futures_util::future::join_all(callers), killing);

    await_drained(&federators[0], journal).await;
    for line in federators
        .iter()
        .flat_map(|federator| Vec::from_iter(federator.logs().lines().map(str::to_owned)))
    {
        if line.contains("passed over is queued again") {
            journal.count("queue: calls that JetStream had passed over");
        }
    }
    audit(&calls.into_inner(), &backends, &failed_ids(&federators[0]).await, journal);
    println!("{count} queued calls in {:.0?}", started.elapsed());
}

async fn keep_calling(
    endpoints: &Mutex<[Endpoint; 2]>,
    calls: &Mutex<Calls>,
    count: usize,
    (started, pace): (Instant, Duration),
    journal: &Journal,
) {
    loop {
        let (number, accepted) = {
            let mut calls = calls.lock();
            calls.sent += 1;
            (calls.sent, calls.accepted.len())
        };
        if accepted >= count {
            return;
        }
        tokio::time::sleep_until((started + pace * accepted as u32).into()).await;
        let endpoint = endpoints.lock()[fastrand::usize(..2)].clone();
        let call =
            endpoint.post(&format!("/async-function/{}", FUNCTIONS[number % FUNCTIONS.len()]));
        let Ok(reply) = call.body(number.to_string()).try_send().await else {
            journal.count("queue: calls to a dead federator");
            continue;
        };
        journal.count(format!("queue: calls answered {}", reply.status));
        match reply.status {
            202 => drop(
                calls.lock().accepted.insert(reply.header("x-call-id").unwrap().to_owned(), number),
            ),
            502 => {}
            503 => {
                calls.lock().refused.insert(number);
                sleep(ms(50)).await;
            }
            _ => journal.violation(format!("a wrong answer: {reply:?}")),
        }
    }
}

async fn await_drained(federator: &Federator, journal: &Journal) {
    let deadline = Instant::now() + DRAIN_TIME;
    loop {
        sleep(Duration::from_secs(2)).await;
        let queue = federator.report("status").await["queue"].clone();
        let mut backlogs = queue["functions"].as_array().unwrap().iter();
        if queue["trouble"].is_null() && backlogs.all(|backlog| backlog["waiting"] == 0) {
            return;
        }
        if Instant::now() > deadline {
            let mut calls = federator.report("queue").await["calls"].as_array().unwrap().clone();
            calls.retain(|call| call["has_failed"] == false);
            let what = format!("the queue has not drained. It counts {queue}, and lists {calls:?}");
            return journal.violation(what);
        }
    }
}

async fn failed_ids(federator: &Federator) -> HashSet<String> {
    let mut ids = HashSet::new();
    for name in FUNCTIONS {
        let listing = federator.report(&format!("queue?name={name}")).await;
        let id = |call: &Value| call["id"].as_str().unwrap().to_owned();
        let calls = listing["calls"].as_array().unwrap().iter();
        ids.extend(calls.filter(|call| call["has_failed"] == true).map(id));
    }
    ids
}

fn audit(calls: &Calls, backends: &[Backend], failed: &HashSet<String>, journal: &Journal) {
    let mut have_run = HashSet::new();
    for run in backends.iter().flat_map(Backend::take_invocations).filter(|call| call.ran) {
        let number: usize = run.text().parse().unwrap();
        if calls.refused.contains(&number) {
            journal.violation(format!("a call that got a 503 has run: {run:?}"));
        }
        match (have_run.insert(number), run.name.as_str()) {
            (true, _) => {}
            (false, "safe") => journal.count("queue: idempotent calls that ran again"),
            (false, _) => journal.violation(format!("a queued call ran twice: {run:?}")),
        }
    }
    for (id, number) in &calls.accepted {
        match (have_run.contains(number), failed.contains(id)) {
            (true, false) => journal.count("queue: accepted calls that ran"),
            (true, true) => {
                journal.count("queue: accepted calls that ran, and are listed as in doubt")
            }
            (false, true) => {
                journal.count("queue: accepted calls that did not run, and are listed as in doubt")
            }
            (false, false) => journal.violation(format!("the queued call {id} is lost")),
        }
    }
}
