//! A seeded simulation of two federators and three backends, on a paused clock.
//!
//! Everything above the transport is the real code: polling, planning, deploys and removals.
//! `SIMULATION_SCHEDULES` sets how many schedules run, and `SIMULATION_SEED` the first one.

mod cluster;
mod network;
mod random;
mod routing_file;
mod schedule;
mod verdict;
mod without;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use self::schedule::Outcome;
use self::without::Without;

const USUAL_SCHEDULES: u64 = 300;
/// A rule that no schedule within this many needs is not shown to be needed.
const SEARCHED_SCHEDULES: u64 = 20_000;

fn run(seed: u64, taken_out: Without) -> Outcome {
    fastrand::seed(seed);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(schedule::run(taken_out))
}

/// The first violation that any thread finds, with its seed.
fn search(seeds: Range<u64>, taken_out: Without) -> Option<(u64, Outcome)> {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let mut outcomes =
            mine.take_while(|seed| *seed < seeds.end).map(|seed| (seed, run(seed, taken_out)));
        let found = outcomes.find(|(_, outcome)| outcome.violation.is_some());
        found.inspect(|_| next.store(seeds.end, Ordering::Relaxed))
    };
    std::thread::scope(|scope| {
        let count = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).min_by_key(|found| found.0)
    })
}

fn variable(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().expect("a number"))
}

#[test]
fn every_schedule_converges() {
    let first = variable("SIMULATION_SEED").unwrap_or(0);
    let count = variable("SIMULATION_SCHEDULES").unwrap_or(USUAL_SCHEDULES);
    if let Some((seed, Outcome { violation, story })) =
        search(first..first + count, Without::Nothing)
    {
        let again = format!("SIMULATION_SEED={seed} SIMULATION_SCHEDULES=1");
        panic!("{}\n\n{}\nTo run it again: {again}", story.join("\n"), violation.unwrap());
    }
    println!("{count} schedules from seed {first}, with no violation");
}

#[test]
fn a_seed_always_gives_the_same_schedule() {
    for seed in 0..5 {
        assert_eq!(run(seed, Without::Nothing).story, run(seed, Without::Nothing).story);
    }
}

/// The search starts at a seed that failed before. A change to the code can make it go on from
/// there, and it then prints the seed to put in its place.
#[track_caller]
fn assert_needed(rule: Without, first: u64) {
    let found = search(first..first + SEARCHED_SCHEDULES, rule);
    let (seed, outcome) = found.expect("no schedule fails without the rule");
    println!("without {rule:?}, seed {seed}: {}", outcome.violation.unwrap());
    assert_eq!(run(seed, Without::Nothing).violation, None, "seed {seed} fails with the rule too");
}

#[test]
fn it_fails_if_a_silent_backend_is_taken_for_empty() {
    assert_needed(Without::SilentMayHold, 63);
}

#[test]
fn it_fails_if_background_writes_neither_wait_nor_read_again() {
    assert_needed(Without::WaitAndReread, 9);
}

#[test]
fn it_fails_if_a_copy_of_equal_rank_may_be_deleted() {
    assert_needed(Without::StrictlyOutrank, 944);
}

#[test]
fn it_fails_without_the_second_look() {
    assert_needed(Without::SecondLook, 3627);
}
