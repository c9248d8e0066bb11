//! A rolling upgrade from the build that `EARLIER_BINARY` names: see `docs/contributing/testing.md`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::path::PathBuf;

use tokio::time::sleep;

use self::support::*;

const ROUTING: &str = "key_file: federation-key
routes: [{match: {names: [tagged]}, revisions: true, keep_revisions: 3}, {backends: [east, west]}]
sync: {interval: 200ms, settle: 2s}";
const ROUNDS: usize = 6;

/// Several times `sync.settle`.
const REST_MS: u64 = 8_000;

#[tokio::main]
async fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let earlier = PathBuf::from(std::env::var_os("EARLIER_BINARY").expect("EARLIER_BINARY"));
    let (east, west) = east_and_west();
    let launch = || Federator::with(&[&east, &west], ROUTING);
    let mut federators =
        [launch().program(&earlier).start().await, launch().program(&earlier).start().await];
    for name in ["plain", "tagged"] {
        federators[0].deploy(function(name).tag("0")).await.expect(202);
    }
    for stage in 0..=federators.len() {
        let calls = work(&federators, &west, stage).await;
        let last = format!("example/plain:{}", (stage + 1) * ROUNDS);
        eventually("the backends to agree", async || {
            [&east, &west].iter().all(|own| {
                own.image("plain").as_ref() == Some(&last)
                    && !own.has("passing")
                    && own.secret_names(DEFAULT_NAMESPACE).iter().all(|name| stays(name))
                    && own.function_names().len() == 4
            })
        })
        .await;
        sleep(ms(REST_MS)).await;
        let writes = || east.writes().len() + west.writes().len();
        let before = writes();
        sleep(ms(REST_MS)).await;
        assert_eq!(writes(), before, "writes at rest: {:?}", east.writes().last());
        println!("{stage} of 2 upgraded: none of {calls} calls lost, and no write at rest");
        if let Some(federator) = federators.get_mut(stage) {
            *federator = launch().start().await;
        }
    }
}

/// The secret and its version stay, and so do the marks of removals and expiries, which the present
/// build remembers for `sync.remember`.
fn stays(secret: &str) -> bool {
    secret == "token" || [".set.", ".v1.", ".expired."].iter().any(|kind| secret.contains(kind))
}

/// Each federator in turn overwrites what the other wrote. Returns how many calls were made.
async fn work(federators: &[Federator; 2], west: &Backend, stage: usize) -> usize {
    let mut loads = Vec::new();
    for (federator, name) in federators.iter().flat_map(|own| [(own, "plain"), (own, "tagged")]) {
        federator.await_served_by(name, "east").await;
        loads.push(Load::paced(federator, &format!("/function/{name}"), 2, || ms(5)));
    }
    for round in 1..=ROUNDS {
        let (one, other) = (&federators[round % 2], &federators[1 - round % 2]);
        let tag = (stage * ROUNDS + round).to_string();
        one.deploy(function("passing").tag(&tag)).await.expect(202);
        // West misses the last writes, which then reach it in the background.
        if round == ROUNDS {
            west.kill();
            tokio::join!(one.await_down("west"), other.await_down("west"));
        } else {
            let method = if tag == "1" { "POST" } else { "PUT" };
            other.write_secret(method, "token", &tag).await.expect(202);
        }
        other.remove("passing").await.expect(202);
        for name in ["plain", "tagged"] {
            one.deploy(function(name).tag(&tag)).await.expect(202);
        }
        sleep(ms(500)).await;
    }
    west.restore();
    sleep(ms(3_000)).await;
    let mut calls = 0;
    for load in loads {
        calls += load.expect_no_failure().await.len();
    }
    calls
}
