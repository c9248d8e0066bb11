//! The federation's queue, on a real NATS server.

mod callbacks;
mod delivery;
mod guards;
mod messages;
mod operating;
mod overlooked;
mod schedules;
mod strays;

use serde_json::Value;

use crate::support::{
    Backend, Federator, Invocation, Nats, Reply, eventually, eventually_eq, eventually_some,
};

/// A routing file whose `queue` has these further keys, followed by `rest`.
fn routing(nats: &Nats, keys: &str, rest: &str) -> String {
    format!("queue: {{url: '{}', {keys}}}\n{rest}", nats.url())
}

fn id_of(accepted: Reply) -> String {
    accepted.expect(202).header("x-call-id").unwrap().to_owned()
}

fn runs_of(backend: &Backend, name: &str) -> Vec<Invocation> {
    backend.invocations().into_iter().filter(|call| call.ran && call.name == name).collect()
}

async fn await_runs(backend: &Backend, name: &str, count: usize) -> Vec<Invocation> {
    eventually_eq(&format!("runs of {name}"), count, async || runs_of(backend, name).len()).await;
    runs_of(backend, name)
}

/// The calls of `queue list`. It is empty while the queue is down.
async fn listed(federator: &Federator) -> Vec<Value> {
    let reply = federator.get("/system/federation/queue").await.expect_one_of(&[200, 503]);
    if reply.status == 200 { reply.json()["calls"].as_array().unwrap().clone() } else { Vec::new() }
}

/// Waits until `queue list` has a call whose detail holds these words.
async fn await_listed(federator: &Federator, has_failed: bool, words: &str) -> Value {
    let is_it = |call: &Value| {
        call["has_failed"] == has_failed && call["detail"].as_str().unwrap().contains(words)
    };
    eventually_some(words, async || listed(federator).await.into_iter().find(is_it)).await
}

/// Waits until no call waits, so that no further run can come.
async fn await_empty(federator: &Federator) {
    eventually("the queue to be empty", async || {
        let queue = federator.report("status").await["queue"].clone();
        let mut backlogs = queue["functions"].as_array().unwrap().iter();
        queue["trouble"].is_null() && backlogs.all(|backlog| backlog["waiting"] == 0)
    })
    .await;
}
