//! Decides whether a canary advances, holds or is withdrawn. The first row that fits decides.
//!
//! | Case | Ruling |
//! |---|---|
//! | It is proved to fail more, answer far more 4xx, or be too slow | Withdrawn |
//! | It is ready nowhere by its deadline, and current is | Withdrawn |
//! | Its calls cannot be judged, or both sides mostly fail | Holds |
//! | Past its deadline, it harms the callers of `sticky` keys | Withdrawn |
//! | Its step's time is not up, or there is a sign of harm | Holds |
//! | It has had too few calls | Holds, but past its deadline `on_deadline` decides |
//! | A step is left | Advances |
//! | A wanted backend is up, and cannot run it | Holds |
//! | Otherwise | Promoted |

use std::time::Duration;

use super::evidence;
use super::tally::{Cell, Sides, Tally};
use crate::config::{OnDeadline, Rollout, Share};
use crate::model::{Counts, Withdrawal};

/// The likelihood ratio at which failures or slowness withdraw a canary.
const PROOF: f64 = 1_000.0;
/// The same for 4xx answers and for one key's failures, which have more innocent causes.
const STRONG_PROOF: f64 = 10_000.0;
/// The likelihood ratio at which a canary may be held at its step.
const SUSPICION: f64 = 10.0;
/// By how much the canary's rate of failures must exceed current's to hold it: with a suspicion,
/// and without. Either wears off as further calls succeed.
const SUSPECT_EXCESS: f64 = 0.005;
const PLAIN_EXCESS: f64 = 0.05;
/// A rate of 4xx answers is far above current's if it is both this much more, and this many times.
const FAR_EXCESS: f64 = 0.1;
const FAR_RATIO: f64 = 1.5;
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
    /// What keeps calls from being judged, if anything does.
    pub obstacle: Option<Hold>,
    /// Whether the canary can serve on every wanted backend that is up.
    pub runs_everywhere: bool,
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
    #[error("it may be answering 4xx far more often than current")]
    MayDecline,
    #[error("it is not ready on every backend that should run it")]
    NotEverywhere,
}

/// The table at the top of this file.
pub fn judge(case: Case<'_>) -> Ruling {
    let Case { rollout, step, tally, .. } = case;
    let is_overdue = case.age > rollout.deadline;
    if let Some(withdrawal) = proved_harm(tally, rollout) {
        return Ruling::Withdraw(withdrawal);
    }
    match case.obstacle {
        Some(Hold::Unready) if is_overdue => return Ruling::Withdraw(Withdrawal::Unready),
        Some(obstacle) => return Ruling::Hold(obstacle),
        None => {}
    }
    let Sides { canary, current } = tally.counts(Some(step));
    if canary.failure_rate().min(current.failure_rate()) > OUTAGE_RATE {
        return Ruling::Hold(Hold::Outage);
    }
    if is_overdue && let Some(withdrawal) = harm_to_keys(tally) {
        return Ruling::Withdraw(withdrawal);
    }
    let left = rollout.interval.saturating_sub(case.at_step);
    if !left.is_zero() {
        return Ruling::Hold(Hold::Interval(Duration::from_secs(left.as_secs() + 1)));
    }
    if let Some(hold) = suspected_harm(case) {
        return Ruling::Hold(hold);
    }

    let promotion =
        if case.runs_everywhere { Ruling::Promote } else { Ruling::Hold(Hold::NotEverywhere) };
    let succeeded = canary.calls - canary.failed;
    if succeeded < rollout.min_calls {
        return match rollout.on_deadline {
            OnDeadline::Promote if is_overdue => promotion,
            OnDeadline::Withdraw if is_overdue => Ruling::Withdraw(Withdrawal::Untested),
            _ => Ruling::Hold(Hold::TooFewCalls(succeeded, rollout.min_calls)),
        };
    }
    let next_step = rollout.steps.iter().find(|next| **next > step);
    next_step.map_or(promotion, |next| Ruling::Advance(*next))
}

fn proved_harm(tally: &Tally, rollout: &Rollout) -> Option<Withdrawal> {
    if evidence::of_excess(tally.cells.iter(), Cell::fair_failures) >= PROOF {
        let Sides { canary, current } = tally.counts(None);
        return Some(Withdrawal::Errors { canary, current });
    }
    let (slowness, medians) = evidence::of_slowness(tally, rollout.max_slowdown);
    if slowness >= PROOF {
        let (canary, current) = (medians.canary as u32, medians.current as u32);
        return Some(Withdrawal::Slow { canary, current });
    }
    // Anyone can get a 4xx from the side that their own key leads to. So only drawn calls count.
    far_more_declines(tally, |cell| cell.drawn_declines, STRONG_PROOF)
}

/// The harm that is held against a canary only at its deadline, since its callers chose their side.
fn harm_to_keys(tally: &Tally) -> Option<Withdrawal> {
    if evidence::of_failing_key(tally) >= STRONG_PROOF {
        return Some(Withdrawal::FailsKey);
    }
    far_more_declines(tally, |cell| cell.declines, STRONG_PROOF)
}

fn suspected_harm(Case { rollout, step, tally, .. }: Case<'_>) -> Option<Hold> {
    let Sides { canary, current } = tally.counts(Some(step));
    let at_step = tally.cells.iter().filter(|cell| cell.step == step);
    let is_suspect = evidence::of_excess(at_step, Cell::fair_failures) >= SUSPICION;
    let allowed_excess = if is_suspect { SUSPECT_EXCESS } else { PLAIN_EXCESS };
    if canary.failure_rate() - current.failure_rate() > allowed_excess {
        Some(Hold::MayFail)
    } else if evidence::of_slowness(tally, rollout.max_slowdown).0 >= SUSPICION {
        Some(Hold::MayBeSlow)
    } else {
        far_more_declines(tally, |cell| cell.declines, SUSPICION).map(|_| Hold::MayDecline)
    }
}

/// The withdrawal for 4xx answers, if the canary's rate is far above current's and those that
/// `count` finds reach this likelihood ratio.
fn far_more_declines(
    tally: &Tally,
    count: impl Fn(&Cell) -> Sides<u64>,
    needed: f64,
) -> Option<Withdrawal> {
    let Sides { canary, current }: Sides<Counts> = tally.declines();
    let usual = current.failure_rate();
    let is_far_above = canary.failure_rate() >= (usual + FAR_EXCESS).max(usual * FAR_RATIO);
    let is_shown = evidence::of_excess(tally.cells.iter(), count) >= needed;
    (is_far_above && is_shown).then_some(Withdrawal::Declines { canary, current })
}

#[cfg(test)]
mod tests;
