//! The soak: two federators under load, while backends fail, files change and functions come and go.
//!
//! `docs/contributing/testing.md` says how to run it and what it checks.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod calls;
mod history;
mod journal;
mod queue;
mod resources;
mod world;
mod writes;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use self::calls::Callers;
use self::journal::Journal;
use self::resources::Usage;
use self::world::{PartialFailure, World};

/// The first rounds only warm up, and a trend needs several more.
const FEWEST_ROUNDS: usize = 10;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let is_asked_for = |part: &str| {
        let mut named =
            std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).peekable();
        named.peek().is_none() || named.any(|argument| argument == part)
    };
    let mut is_clean = true;
    if is_asked_for("calls") {
        is_clean &= soak_calls().await;
    }
    if is_asked_for("queue") {
        let journal = Journal::default();
        queue::run(setting("SOAK_QUEUED_CALLS", 20_000) as usize, &journal).await;
        journal.print();
        is_clean &= journal.is_clean();
    }
    if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns whether every promise held.
async fn soak_calls() -> bool {
    let length = Duration::from_secs(setting("SOAK_SECONDS", 20 * 60));
    let seed = setting("SOAK_SEED", fastrand::u64(..));
    println!("soaking for {length:?} with SOAK_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);

    let world = Arc::new(World::start().await);
    let callers = Callers::start(&world, &mut random);
    let (started, mut rounds, mut usage) =
        (Instant::now(), 0, [Usage::default(), Usage::default()]);
    while (started.elapsed() < length || rounds < FEWEST_ROUNDS) && world.journal.is_clean() {
        round(&world, rounds, &mut random).await;
        callers.audit_runs(&world);
        for (usage, federator) in usage.iter_mut().zip(&world.federators) {
            usage.sample(federator).await;
        }
        rounds += 1;
    }
    callers.stop(&world).await;
    writes::await_rest(&world).await;

    println!("{rounds} rounds in {:.0?}", started.elapsed());
    for (number, (usage, federator)) in usage.iter().zip(&world.federators).enumerate() {
        usage.judge(&format!("federator {}", number + 1), &world.journal);
        if let Some(line) = federator.logs().lines().find(|line| line.contains("panicked at")) {
            world.journal.violation(line.into());
        }
    }
    world.journal.print();
    world.journal.is_clean()
}

/// One backend fails, whole or in part, for some seconds. Writes and edits go on before, during and after.
async fn round(world: &World, number: usize, random: &mut fastrand::Rng) {
    let backend = &world.backends[number % world.backends.len()];
    let away = Duration::from_millis(random.u64(500..6_000));
    let partial = PartialFailure::ALL[number / 2 % PartialFailure::ALL.len()];
    let outage = async {
        sleep(Duration::from_secs(1)).await;
        match number.is_multiple_of(2) {
            true => world.interrupt(backend, number.is_multiple_of(4), away).await,
            false => world.impair(backend, partial, away).await,
        }
    };
    let until = Instant::now() + away + Duration::from_secs(2);
    let (mut for_writes, mut for_edits) = (random.fork(), random.fork());
    tokio::join!(
        outage,
        writes::churn(world, until, &mut for_writes),
        world.edit_files(number, &mut for_edits),
    );
    writes::await_convergence(world).await;
}
