//! Counts a call that this federator has assigned to one side of a rollout.

use std::time::Duration;

use tokio::time::Instant;

use super::Invoker;
use crate::config::{BackendName, Share};
use crate::inventory::View;
use crate::model::{Function, Outcome, OutcomeKind, Party};
use crate::openfaas::FunctionId;
use crate::policy::revisions::tally::{CountedCall, Side, Sides, compared_on};
use crate::policy::routing::rank::CallOptions;
use crate::policy::routing::steer::Steering;
use crate::telemetry::Trials;

/// The terms on which one attempt counts towards a rollout. They are fixed as the attempt begins,
/// since the rollout may have moved on by its end. The fields are those of [`CountedCall`].
pub struct TrialEntry {
    trial: u64,
    side: Side,
    step: Share,
    chance: f64,
    backend: Option<BackendName>,
    caller: Option<u64>,
}

impl Invoker {
    /// `None` unless the revision at `position` is one of two that a rollout is comparing.
    #[cold]
    pub(super) fn trial_entry(
        &self,
        view: &View,
        function: &Function,
        position: usize,
        backend: &BackendName,
        steering: &Steering,
    ) -> Option<Box<TrialEntry>> {
        let trial = function.table.trial.as_ref()?;
        let chance = trial.chance?;
        let (side, compared) = if position == trial.current {
            (Side::Current, Some(backend))
        } else if position == trial.canary {
            let [canary, current] = [trial.canary, trial.current].map(|at| &function.revisions[at]);
            let near = CallOptions { near: &self.context.near, ..CallOptions::default() };
            let random = &mut self.random.borrow_mut();
            let ranking = view.rank(current, steering.options(near), Instant::now(), random);
            (Side::Canary, compared_on(Sides { canary, current }, &ranking, backend))
        } else {
            return None;
        };
        Some(Box::new(TrialEntry {
            trial: trial.key,
            side,
            step: trial.step,
            chance,
            backend: compared.cloned(),
            caller: steering.key,
        }))
    }
}

impl TrialEntry {
    /// Only a success, or a failure of the function itself, says something about its code.
    pub fn count(&self, trials: &Trials, function: &FunctionId, outcome: Outcome, took: Duration) {
        let took = match outcome {
            Outcome { kind: OutcomeKind::Served, .. } => Some(took),
            Outcome { at_fault: Party::Function, .. } => None,
            _ => return,
        };
        let Self { trial, side, step, chance, ref backend, caller } = *self;
        let call = CountedCall { side, step, chance, backend: backend.as_ref(), took, caller };
        trials.record(function, trial, call);
    }
}
