//! Rollouts under calls: what a withdrawal looks like from outside, and what must hold of one.

use std::time::Duration;

use tokio::time::Instant;

use super::world::{CALM, State, deploy_of};
use crate::converge::Rollouts;
use crate::inventory::View;
use crate::model::{Function, Revision, Stage};
use crate::policy::revisions::tally::{CountedCall, Side, Sides, compared_on};
use crate::policy::routing::rank::CallOptions;
use crate::policy::routing::resolve;

const CALLS_PER_STEP: usize = 12;

/// Every third deploy fails all its calls.
pub fn is_bad(deploy: usize) -> bool {
    deploy % 3 == 2
}

pub fn deploy_in(revision: &Revision) -> usize {
    deploy_of(revision.name())
}

/// The deploy that a mark withdraws.
pub fn withdrawn_by(mark: &str) -> Option<usize> {
    let parts: Vec<&str> = mark.split('.').collect();
    let is_withdrawal = ["errors", "unready", "rollback"]
        .iter()
        .any(|kind| parts.get(2).is_some_and(|part| part.starts_with(kind)));
    if !is_withdrawal {
        return None;
    }
    parts.get(4)?.rsplit('-').next()?.parse().ok()
}

/// Assigns and counts calls as the data path does.
pub fn call(view: &View, rollouts: &Rollouts, function: &Function) {
    let Some(trial) = &function.table.trial else { return };
    let Some(chance) = trial.chance else { return };
    let mut random = fastrand::Rng::with_seed(fastrand::u64(..));
    let current = &function.revisions[trial.current];
    for _ in 0..CALLS_PER_STEP {
        let position = resolve::draw(&function.table.current, &mut random).unwrap();
        let revision = &function.revisions[position];
        let mut rank =
            |revision| view.rank(revision, CallOptions::default(), Instant::now(), &mut random);
        let Some((target, _)) = rank(revision).tries.first().copied() else { continue };
        let (side, backend) = match deploy_in(revision) {
            deploy if deploy == deploy_in(current) => {
                (Side::Current, Some(target.instance.backend()))
            }
            deploy if deploy == deploy_in(&function.revisions[trial.canary]) => {
                let sides = Sides { canary: revision, current };
                (Side::Canary, compared_on(sides, &rank(current), target.instance.backend()))
            }
            _ => continue,
        };
        let took = (!is_bad(deploy_in(revision))).then_some(Duration::from_millis(5));
        let call = CountedCall { side, step: trial.step, chance, backend, took, caller: None };
        rollouts.trials.record(&function.id, trial.key, call);
    }
}

/// A withdrawn revision never gets its share back, unless a user releases it.
pub fn check(state: &mut State, federator: usize, function: &Function) {
    for revision in
        function.revisions.iter().filter(|revision| matches!(revision.stage, Stage::Withdrawn(_)))
    {
        state.federators[federator]
            .withdrawn
            .entry(deploy_in(revision))
            .or_insert_with(Instant::now);
    }
    for (position, _) in &function.table.current {
        let deploy = deploy_in(&function.revisions[*position]);
        let known = state.federators[federator].withdrawn.get(&deploy);
        let stored =
            state.withdrawals.get(&deploy).filter(|at| state.has_caught_up(federator, **at));
        // A rollback may release the revision that was current before.
        let is_released = |at: &Instant| {
            state.releases.contains_key(&Some(deploy))
                || state.releases.get(&None).is_some_and(|asked| *asked + CALM * 4 > *at)
                    && !is_rolled_back(state, deploy)
        };
        if known.or(stored).is_some_and(|at| !is_released(at)) {
            state.violate(
                "a withdrawn revision gets its share back",
                format!("{federator} chooses #{deploy}"),
            );
        }
    }
}

/// Whether the only mark of its release that stands is a rollback's.
fn is_rolled_back(state: &State, deploy: usize) -> bool {
    let marks = state
        .clusters
        .iter()
        .flat_map(|cluster| cluster.namespaces.values())
        .flat_map(|namespace| namespace.secrets.keys());
    let mut releases = marks
        .filter(|name| name.contains(".v3.") && name.contains(&format!("-1-{deploy}.")))
        .peekable();
    releases.peek().is_some() && releases.all(|name| name.contains(".rollback."))
}

/// What one federator makes of a function, to be compared with the other's.
pub fn verdict(function: &Function) -> Vec<(usize, u64)> {
    function
        .table
        .current
        .iter()
        .map(|(at, weight)| (deploy_in(&function.revisions[*at]), *weight))
        .collect()
}
