//! How often, and how soon, the judge withdraws a canary. Run `cargo bench --bench judge`.

use std::time::Duration;

use faas_federated::internals::{
    Answer, Case, CountedCall, Rollout, Ruling, Share, Side, Tally, WHOLE_SHARE, judge,
};
use fastrand::Rng;

const CALLS_PER_SECOND: usize = 50;
const RUNS: u64 = 2_000;

/// The rates at which current and the canary fail, and how many federators there are.
const FAILURE_CASES: [(f64, f64, usize); 8] = [
    (0.001, 1.0, 1),
    (0.005, 0.05, 1),
    (0.001, 0.001, 1),
    (0.02, 0.02, 1),
    (0.3, 0.3, 1),
    (0.001, 0.001, 10),
    (0.02, 0.02, 10),
    (0.3, 0.3, 10),
];

/// The rates at which current and the canary answer 4xx, how many federators there are, and how
/// many sticky keys share the calls. Both sides also fail at [`USUAL_FAILURES`].
const DECLINE_CASES: [(f64, f64, usize, Option<u64>); 7] = [
    (0.01, 0.5, 1, None),
    (0.02, 0.02, 1, None),
    (0.3, 0.3, 1, None),
    (0.02, 0.02, 10, None),
    (0.3, 0.3, 10, None),
    (0.02, 0.02, 1, Some(20)),
    (0.3, 0.3, 1, Some(200)),
];
const USUAL_FAILURES: f64 = 0.02;

struct Ending {
    is_withdrawn: bool,
    failed_calls: u64,
}

struct Traffic {
    random: Rng,
    current_fails: f64,
    canary_fails: f64,
    current_declines: f64,
    canary_declines: f64,
    /// A number from 0 to the whole share for each sticky key. A low one lands on the canary.
    keys: Vec<Share>,
}

impl Traffic {
    fn failing(seed: u64, current_fails: f64, canary_fails: f64) -> Self {
        let random = Rng::with_seed(seed);
        let keys = Vec::new();
        Self {
            random,
            current_fails,
            canary_fails,
            current_declines: 0.0,
            canary_declines: 0.0,
            keys,
        }
    }

    fn declining(
        seed: u64,
        current_declines: f64,
        canary_declines: f64,
        keys: Option<u64>,
    ) -> Self {
        let mut traffic = Self::failing(seed, USUAL_FAILURES, USUAL_FAILURES);
        let keys = (0..keys.unwrap_or(0)).map(|_| traffic.random.u16(..WHOLE_SHARE)).collect();
        Self { current_declines, canary_declines, keys, ..traffic }
    }

    /// A call's side, its answer, and its sticky key.
    fn call(&mut self, step: Share) -> (Side, Answer, Option<u64>) {
        let key = self.random.choice(0..self.keys.len());
        let draw = key.map_or_else(|| self.random.u16(..WHOLE_SHARE), |key| self.keys[key]);
        let (side, fails, declines) = if draw < step {
            (Side::Canary, self.canary_fails, self.canary_declines)
        } else {
            (Side::Current, self.current_fails, self.current_declines)
        };
        let answer = match self.random.f64() {
            draw if draw < fails => Answer::Failed,
            draw if draw < fails + declines => Answer::Declined,
            _ => Answer::Served(Duration::from_millis(self.random.u64(20..200))),
        };
        (side, answer, key.map(|key| key as u64))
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
    for second in 0..(rollout.deadline + rollout.interval).as_secs() {
        let federators_of = |number| (0..federators).map(move |federator| (number, federator));
        for (number, tally) in (0..CALLS_PER_SECOND).flat_map(federators_of) {
            let tally = &mut tallies[tally];
            let (side, answer, caller) = traffic.call(step);
            let chance = f64::from(step) / f64::from(WHOLE_SHARE);
            tally.record(CountedCall {
                side,
                step,
                chance,
                backend: Some(&backend),
                answer,
                caller,
                was_drawn: caller.is_none(),
            });
            let is_canarys_failure = side == Side::Canary && !matches!(answer, Answer::Served(_));
            failed_calls += u64::from(is_canarys_failure);
            if !is_canarys_failure && number > 0 {
                continue;
            }
            let [age, at_step] = [second, second - step_began].map(Duration::from_secs);
            let (obstacle, runs_everywhere) = (None, true);
            match judge(Case {
                rollout: &rollout,
                step,
                tally,
                age,
                at_step,
                obstacle,
                runs_everywhere,
            }) {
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
        let of_canary = calls.filter(|(side, ..)| *side == Side::Canary);
        let answers: Vec<Answer> = of_canary.map(|(_, answer, _)| answer).collect();
        let failed = answers.iter().filter(|answer| **answer == Answer::Failed).count();
        failed_calls += failed as u64;
        if failed * 100 > answers.len() {
            return Ending { is_withdrawn: true, failed_calls };
        }
    }
    Ending { is_withdrawn: false, failed_calls }
}

fn summary(endings: impl Iterator<Item = Ending>) -> String {
    let mut failed: Vec<u64> =
        endings.filter(|ending| ending.is_withdrawn).map(|ending| ending.failed_calls).collect();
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
    for (current_fails, canary_fails, federators) in FAILURE_CASES {
        let runs = || (0..RUNS).map(|seed| Traffic::failing(seed, current_fails, canary_fails));
        let judged = summary(runs().map(|traffic| by_the_judge(traffic, federators)));
        let fixed = summary(runs().map(by_a_fixed_rule));
        println!(
            "| {}% | {}% | {federators} | {judged} | {fixed} |",
            current_fails * 100.0,
            canary_fails * 100.0
        );
    }
    println!("| Current answers 4xx | The canary does | Federators | Sticky keys | The judge |");
    for (of_current, of_canary, federators, keys) in DECLINE_CASES {
        let runs = (0..RUNS).map(|seed| Traffic::declining(seed, of_current, of_canary, keys));
        let judged = summary(runs.map(|traffic| by_the_judge(traffic, federators)));
        let keys = keys.map_or("none".to_owned(), |count| count.to_string());
        let [of_current, of_canary] = [of_current, of_canary].map(|rate| rate * 100.0);
        println!("| {of_current}% | {of_canary}% | {federators} | {keys} | {judged} |");
    }
}
