//! Rollouts under calls: what a verdict looks like from outside, and what must hold of one.

use std::time::Duration;

use tokio::time::Instant;

use super::world::{CALM, State, deploy_of};
use crate::converge::Rollouts;
use crate::inventory::View;
use crate::model::{Function, Revision, Role, TrafficSplit};
use crate::policy::revisions::tally::{Answer, CountedCall, Side, Sides, compared_on};
use crate::policy::routing::narrow::Confines;
use crate::policy::routing::rank::CallOptions;
use crate::policy::routing::resolve;
use crate::policy::routing::steer::Steering;

const CALLS_PER_STEP: usize = 12;

/// One deploy in three is bad: it fails all its calls, or answers them with a 4xx.
pub fn answer_of(deploy: usize) -> Answer {
    match deploy % 6 {
        2 => Answer::Failed,
        5 => Answer::Declined,
        _ => Answer::Served(Duration::from_millis(5)),
    }
}

pub fn is_bad(deploy: usize) -> bool {
    !matches!(answer_of(deploy), Answer::Served(_))
}

pub fn deploy_in(revision: &Revision) -> usize {
    deploy_of(&revision.newest.status().image)
}

/// Notes what a release's mark says, as it is stored.
pub fn note_mark(state: &mut State, mark: &str) {
    let [_, "v3", kind, _, slot, ..] = mark.split('.').collect::<Vec<_>>()[..] else { return };
    let in_slot = state.operations.iter().filter(|deploy| deploy.slot.as_deref() == Some(slot));
    // The mark of a slot that two deploys have had may be about either.
    let [deploy] = in_slot.map(|deploy| deploy.index).collect::<Vec<_>>()[..] else { return };
    let record = match kind.split('-').next() {
        Some("share") => return,
        Some("current") => &mut state.promotions,
        Some("replaced") => &mut state.replacements,
        _ => &mut state.withdrawals,
    };
    record.entry(deploy).or_insert_with(Instant::now);
}

/// Assigns and counts calls as the data path does.
pub fn call(view: &View, rollouts: &Rollouts, function: &Function) {
    let Some(trial) = &function.table.trial else { return };
    let Some(chance) = trial.chance else { return };
    let mut random = fastrand::Rng::with_seed(fastrand::u64(..));
    let [canary, current] = [trial.canary, trial.current].map(|side| &function.revisions[side]);
    let answers = [canary, current].map(|side| answer_of(deploy_in(side)));
    for _ in 0..CALLS_PER_STEP {
        let position = resolve::draw(&function.table.current, &mut random).unwrap();
        let mut rank =
            |revision| view.rank(revision, CallOptions::default(), Instant::now(), &mut random);
        let ranking = rank(&function.revisions[position]);
        let Some(called) = ranking.tries.first().map(|(target, _)| target.instance.backend())
        else {
            continue;
        };
        let (side, backend, answer) = if position == trial.canary {
            (
                Side::Canary,
                compared_on(Sides { canary, current }, &rank(current), called),
                answers[0],
            )
        } else if position == trial.current {
            (Side::Current, Some(called), answers[1])
        } else {
            continue;
        };
        let step = trial.step;
        let call =
            CountedCall { side, step, chance, backend, answer, caller: None, was_drawn: true };
        rollouts.trials.record(&function.id, trial.key, call);
    }
}

/// Checks the revisions that three calls may get: a plain one, one that may go only to west, and a
/// queued one.
pub fn check(state: &mut State, federator: usize, view: &View, function: &Function) {
    let is_withdrawn = |revision: &&Revision| matches!(revision.role, Role::Withdrawn(_));
    for revision in function.revisions.iter().filter(is_withdrawn) {
        let withdrawn = &mut state.federators[federator].withdrawn;
        withdrawn.entry(deploy_in(revision)).or_insert_with(Instant::now);
    }
    let to_west = Steering { fence: Some(["west".into()].into()), ..Steering::default() };
    let reached = |steering: &Steering, is_queued: bool| -> Vec<&Revision> {
        let whole: &TrafficSplit = &function.table.current;
        let narrowed = view.narrowed(function, whole, Confines { steering, pin: None, is_queued });
        let split = narrowed.as_ref().unwrap_or(whole);
        split.sharers().map(|position| &function.revisions[position]).collect()
    };
    let [plain, fenced, queued] =
        [(Steering::NONE, false), (&to_west, false), (Steering::NONE, true)]
            .map(|(steering, is_queued)| reached(steering, is_queued));

    if queued.iter().any(|revision| revision.role.is_on_trial()) {
        state.violate("a queued call goes to a canary on trial", format!("through {federator}"));
    }
    let serves_on_west = |revision: &Revision| revision.serves_on(&"west".into());
    let is_west_up = view.backend("west").is_some_and(|west| !west.health.is_down());
    if is_west_up
        && function.with_role(Role::Current).is_some_and(serves_on_west)
        && !fenced.iter().all(|revision| serves_on_west(revision))
    {
        state.violate("a call to west gets a revision that west lacks", federator.to_string());
    }
    for deploy in [plain, fenced, queued].concat().into_iter().map(deploy_in) {
        if is_out(state, federator, deploy) {
            let detail = format!("{federator} chooses #{deploy}");
            state.violate("a withdrawn or replaced revision takes a call", detail);
        }
    }
}

/// Whether this federator must know that a deploy was withdrawn or replaced, and not released since.
fn is_out(state: &State, federator: usize, deploy: usize) -> bool {
    let known = state.federators[federator].withdrawn.get(&deploy);
    // A promotion on one federator outranks a replacement on the other.
    let replaced =
        state.replacements.get(&deploy).filter(|_| !state.promotions.contains_key(&deploy));
    let stored = state.withdrawals.get(&deploy).or(replaced);
    let stored = stored.filter(|at| state.has_caught_up(federator, **at));
    // A rollback may release the revision that was current before.
    let is_released = |at: &Instant| {
        state.releases.contains_key(&Some(deploy))
            || state.releases.get(&None).is_some_and(|asked| *asked + CALM * 4 > *at)
                && state.promotions.contains_key(&deploy)
    };
    known.or(stored).is_some_and(|at| !is_released(at))
}

/// What one federator makes of a function, to be compared with the other's.
pub fn verdict(function: &Function) -> Vec<(usize, u64)> {
    let shares = function.table.current.iter();
    shares.map(|(at, weight)| (deploy_in(&function.revisions[*at]), *weight)).collect()
}
