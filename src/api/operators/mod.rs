//! A seeded test of what operators do, through the real API and on a paused clock.
//!
//! The simulation in `converge` has outages and races, but few edits. Here nothing fails, and the
//! steps are deploys, releases, rollbacks, removals and edits of the routing file. Each step is left
//! to settle, and then `checks` asks three things about every URL.
//!
//! | Variable | Sets |
//! |---|---|
//! | `OPERATOR_SEQUENCES` | How many sequences run |
//! | `OPERATOR_SEED` | The first seed |
//!
//! | File | Holds |
//! |---|---|
//! | `sequence` | One run, and the steps that it draws |
//! | `checks` | What must hold after each step |
//! | `file` | The routing file, and its edits |
//! | `federator` | One federator, and where it sends each URL's calls |
//! | `clusters` | The backends |

mod checks;
mod clusters;
mod federator;
mod file;
mod sequence;

use std::sync::atomic::{AtomicU64, Ordering};

const USUAL_SEQUENCES: u64 = 24;

/// The story of a sequence, if it ends in a violation.
fn run(seed: u64) -> Option<String> {
    // The federators draw too, as for a generation's random part.
    fastrand::seed(seed);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(sequence::run(fastrand::Rng::with_seed(seed))).err()
}

#[test]
fn every_sequence_is_foreseen_and_survives_a_restart_and_a_restore() {
    let variable = |name: &str| Some(std::env::var(name).ok()?.parse::<u64>().expect("a number"));
    let first = variable("OPERATOR_SEED").unwrap_or(0);
    let count = variable("OPERATOR_SEQUENCES").unwrap_or(USUAL_SEQUENCES);
    let next = AtomicU64::new(first);
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let own_seeds = seeds.take_while(|seed| *seed < first + count);
        own_seeds.filter_map(|seed| Some((seed, run(seed)?))).collect::<Vec<_>>()
    };
    let mut violations: Vec<(u64, String)> = std::thread::scope(|scope| {
        let threads = [scope.spawn(work), scope.spawn(work)];
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    violations.sort_by_key(|(_, story)| story.len());
    for (seed, story) in &violations {
        println!("seed {seed}: {}", story.lines().last().unwrap());
    }
    if let Some((seed, story)) = violations.first() {
        panic!("{story}\nTo run it again: OPERATOR_SEED={seed} OPERATOR_SEQUENCES=1");
    }
    println!("{count} sequences from seed {first}, with no violation");
}
