//! How often, and how soon, the judge withdraws a canary. Run `cargo bench --bench judge`.

use std::time::Duration;

use faas_federated::internals::{
    Case, CountedCall, Rollout, Ruling, Share, Side, Tally, WHOLE_SHARE, judge,
};
use fastrand::Rng;

const CALLS_PER_SECOND: usize = 50;
const RUNS: u64 = 2_000;

/// The rates at which current and the canary fail, and how many federators there are.
const CASES: [(f64, f64, usize); 8] = [
    (0.001, 1.0, 1),
    (0.005, 0.05, 1),
    (0.001, 0.001, 1),
    (0.02, 0.02, 1),
    (0.3, 0.3, 1),
    (0.001, 0.001, 10),
    (0.02, 0.02, 10),
    (0.3, 0.3, 10),
];

struct Ending {
    is_withdrawn: bool,
    failed_calls: u64,
}

struct Traffic {
    random: Rng,
    current_fails: f64,
    canary_fails: f64,
}

impl Traffic {
    /// Its side, and whether it failed.
    fn call(&mut self, step: Share) -> (Side, bool) {
        match self.random.u16(..WHOLE_SHARE) < step {
            true => (Side::Canary, self.random.f64() < self.canary_fails),
            false => (Side::Current, self.random.f64() < self.current_fails),
        }
    }
}

/// Each federator takes the full rate of calls, and the first verdict of any counts.
fn by_the_judge(mut traffic: Traffic, federators: usize) -> Ending {
    let rollout = Rollout::default();
    let backend = "east".into();
    let mut tallies = vec![Tally::default(); federators];
    let mut step = rollout.steps[0];
    let mut step_began = 0;
    let mut failed_calls = 0;
    for second in 0..rollout.deadline.as_secs() {
        for (number, tally) in
            (0..CALLS_PER_SECOND).flat_map(|number| (0..federators).map(move |own| (number, own)))
        {
            let tally = &mut tallies[tally];
            let (side, has_failed) = traffic.call(step);
            let took = (!has_failed).then(|| Duration::from_millis(traffic.random.u64(20..200)));
            let chance = f64::from(step) / f64::from(WHOLE_SHARE);
            tally.record(CountedCall {
                side,
                step,
                chance,
                backend: Some(&backend),
                took,
                caller: None,
            });
            let is_canarys_failure = side == Side::Canary && has_failed;
            failed_calls += u64::from(is_canarys_failure);
            if !is_canarys_failure && number > 0 {
                continue;
            }
            let [age, at_step] = [second, second - step_began].map(Duration::from_secs);
            match judge(Case { rollout: &rollout, step, tally, age, at_step, obstacle: None }) {
                Ruling::Hold(_) => {}
                Ruling::Advance(next) => (step, step_began) = (next, second),
                ruling => return Ending { is_withdrawn: ruling != Ruling::Promote, failed_calls },
            }
        }
    }
    Ending { is_withdrawn: false, failed_calls }
}

/// Withdraws the canary after any minute in which under 99% of its calls succeed.
fn by_a_fixed_rule(mut traffic: Traffic) -> Ending {
    let rollout = Rollout::default();
    let minutes = rollout
        .steps
        .iter()
        .flat_map(|step| (0..rollout.interval.as_secs() / 60).map(move |_| *step));
    let mut failed_calls = 0;
    for step in minutes {
        let calls = (0..60 * CALLS_PER_SECOND).map(|_| traffic.call(step));
        let own: Vec<bool> =
            calls.filter(|(side, _)| *side == Side::Canary).map(|(_, failed)| failed).collect();
        let failed = own.iter().filter(|failed| **failed).count();
        failed_calls += failed as u64;
        if failed * 100 > own.len() {
            return Ending { is_withdrawn: true, failed_calls };
        }
    }
    Ending { is_withdrawn: false, failed_calls }
}

fn summary(endings: impl Iterator<Item = Ending>) -> String {
    let mut failed: Vec<u64> =
        endings.filter(|own| own.is_withdrawn).map(|own| own.failed_calls).collect();
    failed.sort();
    let part = 100.0 * failed.len() as f64 / RUNS as f64;
    match failed.get(failed.len() / 2).zip(failed.last()) {
        Some((median, most)) => format!("{part:.2}%, after {median} ({most})"),
        None => "0%".to_owned(),
    }
}

fn main() {
    println!(
        "Runs withdrawn, of {RUNS}, after the median (and the most) failed calls of the canary"
    );
    println!("| Current fails | Canary fails | Federators | The judge | The fixed rule |");
    for (current_fails, canary_fails, federators) in CASES {
        let runs = || {
            (0..RUNS).map(|seed| Traffic {
                random: Rng::with_seed(seed),
                current_fails,
                canary_fails,
            })
        };
        let judged = summary(runs().map(|traffic| by_the_judge(traffic, federators)));
        let fixed = summary(runs().map(by_a_fixed_rule));
        println!(
            "| {}% | {}% | {federators} | {judged} | {fixed} |",
            current_fails * 100.0,
            canary_fails * 100.0
        );
    }
}
