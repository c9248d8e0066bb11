//! A seeded simulation of two federators and three backends, on a paused clock.
//!
//! Everything above the transport is the real code: polling, planning, deploys, removals and the
//! routing of calls. The checks go by what users were told, and use none of the policy's code.
//!
//! | Variable | Sets |
//! |---|---|
//! | `SIMULATION_SCHEDULES` | How many schedules run |
//! | `SIMULATION_SEED` | The first seed |
//! | `SIMULATION_STEP` | The step from seed to seed. 8 keeps to the first seed's theme. |
//! | `SIMULATION_TALLY` | Goes on after a violation, and counts each kind |
//!
//! Start at `schedule.rs`, which tells one run from its first deploy to its verdict.
//!
//! | Part | Files |
//! |---|---|
//! | What a seed and a search choose | `random`, `theme`, `variant`, `without` |
//! | The course of a run | `schedule`, `run`, `events`, `duels`, `operation` |
//! | The federators | `federator`, `nested`, `routing_file` |
//! | The backends and links | `world`, `cluster`, `network`, `reads` |
//! | The checks | `writes` at each write, `calls` at each step, `verdict` after healing |
//! | A theme's events and checks | `rollouts`, `regions`, `overrides` |
//!
//! All draws come from one seeded generator. Adding, dropping or moving a draw changes the
//! schedules, and the seeds that the tests below start from may then have to be found again.

mod calls;
mod cluster;
mod duels;
mod events;
mod federator;
mod nested;
mod network;
mod operation;
mod overrides;
mod random;
mod reads;
mod regions;
mod rollouts;
mod routing_file;
mod run;
mod schedule;
mod theme;
mod variant;
mod verdict;
mod without;
mod world;
mod writes;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use self::schedule::Story;
use self::theme::Theme;
pub use self::variant::{Answer, InnerApi};
use self::variant::{StartApi, Variant};
use self::without::Without;
use self::world::Violation;

const USUAL_SCHEDULES: u64 = 200;
const USUAL_NESTED_SCHEDULES: u64 = 40;

/// A safeguard that no schedule within this many needs is not shown to be needed.
const SEARCHED_SCHEDULES: u64 = 20_000;

fn run(seed: u64, variant: impl Into<Variant>) -> Story {
    fastrand::seed(seed);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let schedule = schedule::run(variant.into(), Theme::of(seed));
    builder.enable_time().start_paused(true).build().unwrap().block_on(schedule)
}

/// The violations by seed. Unless it `goes_on`, the search ends at the first.
fn search(seeds: Range<u64>, variant: Variant, goes_on: bool) -> BTreeMap<u64, Violation> {
    let next = AtomicU64::new(seeds.start);
    let step = variable("SIMULATION_STEP").unwrap_or(1);
    let work = || {
        let mut found = Vec::new();
        loop {
            let seed = next.fetch_add(step, Ordering::Relaxed);
            if seed >= seeds.end {
                return found;
            }
            if let Some(violation) = run(seed, variant).violation {
                if !goes_on {
                    next.store(seeds.end, Ordering::Relaxed);
                }
                found.push((seed, violation));
            }
        }
    };
    std::thread::scope(|scope| {
        let count = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

fn variable(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().expect("a number"))
}

#[test]
fn every_schedule_keeps_the_promises() {
    assert_no_violation(None);
}

pub fn assert_no_violation(nesting: Option<StartApi>) {
    let variant = Variant { without: Without::Nothing, nesting };
    let first = variable("SIMULATION_SEED").unwrap_or(0);
    let count = variable("SIMULATION_SCHEDULES").unwrap_or(if nesting.is_some() {
        USUAL_NESTED_SCHEDULES
    } else {
        USUAL_SCHEDULES
    });
    let goes_on = variable("SIMULATION_TALLY").is_some();
    let found =
        search(first..first + count * variable("SIMULATION_STEP").unwrap_or(1), variant, goes_on);
    let mut by_kind: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    for (seed, violation) in &found {
        by_kind.entry(violation.kind).or_default().push(*seed);
    }
    for (kind, seeds) in &by_kind {
        println!("{:6} {kind}, as with seeds {:?}", seeds.len(), &seeds[..seeds.len().min(8)]);
    }
    if let Some((seed, violation)) = found.first_key_value() {
        let story = if goes_on { Vec::new() } else { run(*seed, variant).lines };
        let again = format!("SIMULATION_SEED={seed} SIMULATION_SCHEDULES=1");
        panic!("{}\n\n{violation}\nTo run it again: {again}", story.join("\n"));
    }
    println!("{count} schedules from seed {first}, with no violation");
}

/// In each of these, a federator is suspended for a tombstone's whole life. It wakes to find a
/// holder silent, and no longer named by the route.
#[test]
fn a_federator_that_has_missed_a_removal_does_not_undo_it() {
    for seed in [67_195, 82_749, 85_957, 99_992] {
        assert_eq!(run(seed, Without::Nothing).violation, None, "seed {seed}");
    }
}

#[test]
fn a_seed_always_gives_the_same_schedule() {
    for seed in 0..20 {
        assert_eq!(run(seed, Without::Nothing).lines, run(seed, Without::Nothing).lines);
    }
}

/// The search starts at a seed that failed before. A change to the code can make it go on from
/// there, and it then prints the seed to put in its place.
#[track_caller]
fn assert_needed(without: Without, known_seed: u64) {
    let first = variable("SIMULATION_SEED").unwrap_or(known_seed);
    let found = search(first..first + SEARCHED_SCHEDULES, without.into(), false);
    let (seed, violation) = found.first_key_value().expect("no schedule fails without it");
    println!("without {without:?}, seed {seed}: {violation}");
    assert_eq!(run(*seed, Without::Nothing).violation, None, "seed {seed} fails with it too");
}

#[test]
fn it_fails_if_a_silent_backend_is_taken_for_empty() {
    assert_needed(Without::SilentMayHold, 2);
}

#[test]
fn it_fails_if_background_writes_neither_wait_nor_read_again() {
    assert_needed(Without::WaitAndReread, 2180);
}

#[test]
fn it_fails_if_a_copy_of_equal_rank_may_be_deleted() {
    assert_needed(Without::StrictlyOutrank, 2819);
}

#[test]
fn it_fails_without_the_second_look() {
    assert_needed(Without::SecondLook, 22658);
}

#[test]
fn it_fails_if_no_answer_waits_for_the_second_look() {
    assert_needed(Without::LookBeforeAnswer, 10775);
}

#[test]
fn it_fails_if_a_look_may_write_however_late_it_comes() {
    assert_needed(Without::AgeOfLook, 191);
}
