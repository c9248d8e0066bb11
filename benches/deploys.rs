//! Many deploys at once to slow backends, on default settings. It fails if any deploy does.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::time::Instant;

use self::support::*;

const DEPLOYS: usize = 1_000;
const AT_ONCE: usize = 8;
const DEFAULT_TIMES: &str = "routes: [{backends: [east, west]}]\nsync: {}\ntimeouts: {}";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        backend.set(|quirks| quirks.control_delay = ms(700));
    }
    let federator = Federator::start(&[&east, &west], DEFAULT_TIMES).await;
    let started = Instant::now();
    let failures = federator.deploy_many(DEPLOYS, AT_ONCE).await;
    let held = [&east, &west].map(|backend| backend.function_names().len());
    println!(
        "{} of {DEPLOYS} deploys failed, in {:.0?}. The backends hold {held:?} functions.",
        failures.len(),
        started.elapsed()
    );
    for failure in failures.iter().take(10) {
        println!("{failure:?}");
    }
    if failures.is_empty() && held == [DEPLOYS; 2] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
