//! Decides whether a canary advances, holds or is withdrawn.
//!
//! Both tests may be looked at after every call (arXiv 2205.14762). If the two sides are equally
//! good, then with 5% of the calls the canary has 5% of the failures. The chance that the
//! mean likelihood ratio over a few alternatives ever reaches 1,000 is then at most 1 in 1,000.

use std::time::Duration;

use super::tally::{Cell, Sides, Tally};
use crate::config::{Rollout, Share};
use crate::model::{Counts, Withdrawal};

/// The likelihood ratio at which a canary is withdrawn.
const PROOF: f64 = 1_000.0;
/// The likelihood ratio at which a canary may be held at its step.
const SUSPICION: f64 = 10.0;
/// How many times as often the canary may fail.
const FAILURE_RATIOS: [f64; 4] = [2.0, 5.0, 20.0, 200.0];
/// The part of the canary's calls that may be too slow. With its median at the limit, half are.
const SLOW_PARTS: [f64; 3] = [0.6, 0.75, 0.95];
/// A slowdown of less than this many milliseconds does not matter.
const MARGIN_MILLIS: f64 = 25.0;
/// Fewer calls do not give current's median.
const FEWEST_TIMES: u64 = 30;
/// By how much the canary's rate of failures must exceed current's to hold it: with a suspicion,
/// and without. Either wears off as further calls succeed.
const SUSPECT_EXCESS: f64 = 0.005;
const PLAIN_EXCESS: f64 = 0.05;
const OUTAGE_RATE: f64 = 0.5;

/// All that the judge is told of one rollout, at one moment, on one federator.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub rollout: &'a Rollout,
    pub step: Share,
    pub tally: &'a Tally,
    /// The time since the canary was deployed.
    pub age: Duration,
    /// How long the canary has had its share at this step.
    pub at_step: Duration,
    /// What keeps calls from being compared, if anything does.
    pub obstacle: Option<Hold>,
}

/// What [`judge`] decides should happen to a canary now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Withdraw(Withdrawal),
    Hold(Hold),
    Advance(Share),
    Promote,
}

/// Why a canary stays at its step, in the words that users see.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Hold {
    #[error("it is not ready yet")]
    Unready,
    #[error("`releases` in the routing file pins the current revision")]
    Pinned,
    #[error("it gets no calls until the secrets of all its backends have been listed")]
    MarksUnread,
    #[error("an outage affects both it and current")]
    Outage,
    #[error("its step lasts another {}", humantime::format_duration(*.0))]
    Interval(Duration),
    #[error("{0} of the {1} calls that it needs have succeeded on this federator")]
    TooFewCalls(u64, u64),
    #[error("it may be failing more often than current")]
    MayFail,
    #[error("it may be too slow")]
    MayBeSlow,
}

pub fn judge(case: Case<'_>) -> Ruling {
    let Case { rollout, step, tally, .. } = case;
    let (slowness, medians) = slowness(tally, rollout.max_slowdown);
    if failures(tally.cells.iter()) >= PROOF {
        let Sides { canary, current } = tally.counts(None);
        return Ruling::Withdraw(Withdrawal::Errors { canary, current });
    } else if slowness >= PROOF {
        return Ruling::Withdraw(Withdrawal::Slow {
            canary: medians.canary as u32,
            current: medians.current as u32,
        });
    }
    let Sides { canary, current } = tally.counts(Some(step));
    let succeeded = canary.calls - canary.failed;
    let suspicion = failures(tally.cells.iter().filter(|cell| cell.step == step));
    let left = rollout.interval.saturating_sub(case.at_step);
    match case.obstacle {
        Some(Hold::Unready) if case.age > rollout.deadline => Ruling::Withdraw(Withdrawal::Unready),
        Some(obstacle) => Ruling::Hold(obstacle),
        None if current.failure_rate() > OUTAGE_RATE => Ruling::Hold(Hold::Outage),
        None if !left.is_zero() => {
            Ruling::Hold(Hold::Interval(Duration::from_secs(left.as_secs() + 1)))
        }
        None if may_fail(canary, current, suspicion) => Ruling::Hold(Hold::MayFail),
        None if succeeded < rollout.min_calls => {
            Ruling::Hold(Hold::TooFewCalls(succeeded, rollout.min_calls))
        }
        None if slowness >= SUSPICION => Ruling::Hold(Hold::MayBeSlow),
        None => match rollout.steps.iter().find(|next| **next > step) {
            Some(next) => Ruling::Advance(*next),
            None => Ruling::Promote,
        },
    }
}

fn may_fail(canary: Counts, current: Counts, suspicion: f64) -> bool {
    let excess = canary.failure_rate() - current.failure_rate();
    let allowed = if suspicion >= SUSPICION { SUSPECT_EXCESS } else { PLAIN_EXCESS };
    excess > allowed
}

/// The evidence that the canary fails more often.
fn failures<'a>(cells: impl Iterator<Item = &'a Cell> + Clone) -> f64 {
    let of_cell = |cell: &Cell, ratio: f64| {
        let of_canary = (cell.counts.canary.failed - cell.unfair) as f64;
        let all = of_canary + cell.counts.current.failed as f64;
        of_canary * ratio.ln() - all * (ratio * cell.chance + 1.0 - cell.chance).ln()
    };
    mean(FAILURE_RATIOS.map(|ratio| cells.clone().map(|cell| of_cell(cell, ratio)).sum()))
}

/// The evidence that the canary's median is too high, and both sides' medians on the backend where
/// the canary's is highest.
fn slowness(tally: &Tally, max_slowdown: f64) -> (f64, Sides<f64>) {
    let mut slow = 0.0;
    let mut quick = 0.0;
    let mut medians = Sides::default();
    for (_, Sides { canary, current }) in
        tally.times.iter().filter(|(_, times)| times.current.count() >= FEWEST_TIMES)
    {
        let limit = (current.median() * max_slowdown).max(current.median() + MARGIN_MILLIS);
        slow += canary.above(limit) as f64;
        quick += (canary.count() - canary.above(limit)) as f64;
        if canary.median() > medians.canary {
            medians = Sides { canary: canary.median(), current: current.median() };
        }
    }
    (
        mean(SLOW_PARTS.map(|part| slow * (2.0 * part).ln() + quick * (2.0 * (1.0 - part)).ln())),
        medians,
    )
}

/// The mean of likelihood ratios, which are given as their logarithms.
fn mean<const N: usize>(logarithms: [f64; N]) -> f64 {
    logarithms.map(f64::exp).iter().sum::<f64>() / N as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::revisions::tally::{CountedCall, Side};

    /// Each side's calls are `SUCCEEDED FAILED MILLIS`, at the first step, after its interval.
    fn ruling(canary: [u64; 3], current: [u64; 3], edit: impl Fn(&mut CountedCall)) -> Ruling {
        let (backend, rollout) = ("east".into(), Rollout::default());
        let mut tally = Tally::default();
        for (side, [succeeded, failed, millis]) in
            [(Side::Canary, canary), (Side::Current, current)]
        {
            for number in 0..succeeded + failed {
                let took = (number < succeeded).then(|| Duration::from_millis(millis));
                let mut call = CountedCall {
                    side,
                    step: 500,
                    chance: 0.05,
                    backend: Some(&backend),
                    took,
                    caller: None,
                };
                edit(&mut call);
                tally.record(call);
            }
        }
        judge(Case {
            rollout: &rollout,
            step: 500,
            tally: &tally,
            age: Duration::ZERO,
            at_step: rollout.interval,
            obstacle: None,
        })
    }

    #[test]
    fn each_case_has_its_ruling() {
        let errors = Withdrawal::Errors {
            canary: Counts { failed: 3, calls: 3 },
            current: Counts { failed: 0, calls: 57 },
        };
        #[rustfmt::skip]
        let table = [
            ("just enough calls", [50, 0, 10], [950, 0, 10], Ruling::Advance(2_500)),
            ("one call too few",
                [49, 0, 10], [950, 0, 10], Ruling::Hold(Hold::TooFewCalls(49, 50))),
            ("only the canary fails", [0, 3, 10], [57, 0, 10], Ruling::Withdraw(errors)),
            ("a few failures in few calls", [50, 2, 10], [950, 0, 10], Ruling::Hold(Hold::MayFail)),
            ("a few failures in many calls", [5000, 2, 10], [95000, 0, 10], Ruling::Advance(2_500)),
            ("both fail alike", [70, 30, 10], [1330, 570, 10], Ruling::Advance(2_500)),
            ("both mostly fail", [50, 450, 10], [950, 8550, 10], Ruling::Hold(Hold::Outage)),
            ("three times as slow",
                [50, 0, 300], [950, 0, 100], Ruling::Withdraw(Withdrawal::Slow { canary: 302, current: 98 })),
            ("under twice as slow", [50, 0, 190], [950, 0, 100], Ruling::Advance(2_500)),
            ("slower within the margin", [50, 0, 10], [950, 0, 1], Ruling::Advance(2_500)),
        ];
        for (name, canary, current, expected) in table {
            assert_eq!(ruling(canary, current, |_| {}), expected, "{name}");
        }
    }

    #[test]
    fn one_caller_or_a_backend_that_current_has_left_proves_nothing() {
        let of_one_caller = |call: &mut CountedCall| call.caller = call.took.is_none().then_some(7);
        assert_eq!(ruling([60, 500, 10], [950, 0, 10], of_one_caller), Ruling::Advance(2_500));
        let uncompared =
            |call: &mut CountedCall| call.backend = call.backend.filter(|_| call.took.is_some());
        assert_eq!(ruling([60, 500, 10], [950, 0, 10], uncompared), Ruling::Hold(Hold::MayFail));
    }
}
