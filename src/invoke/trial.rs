//! Counts a call that this federator has assigned to one side of a rollout.

use std::time::Duration;

use tokio::time::Instant;

use super::Invoker;
use crate::config::{BackendName, Share};
use crate::inventory::View;
use crate::model::{Function, Outcome, OutcomeKind, Party};
use crate::openfaas::FunctionId;
use crate::policy::revisions::tally::{Answer, CountedCall, Side, Sides, compared_on};
use crate::policy::routing::rank::CallOptions;
use crate::policy::routing::steer::Steering;
use crate::telemetry::Trials;

/// How a call came to its side of a rollout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Draw {
    /// Either side could have taken it.
    Fair,
    /// Only this side could. Such a call shows whether the canary works, but compares it with nothing.
    Narrowed,
}

/// The terms on which one attempt counts towards a rollout. They are fixed as the attempt begins,
/// since the rollout may have moved on by its end. The fields are those of [`CountedCall`].
pub struct TrialEntry {
    trial: u64,
    side: Side,
    step: Share,
    chance: f64,
    backend: Option<BackendName>,
    caller: Option<u64>,
    was_drawn: bool,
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
        draw: Draw,
    ) -> Option<Box<TrialEntry>> {
        let trial = function.table.trial.as_ref()?;
        let chance = trial.chance?;
        let (side, compared) = if draw == Draw::Narrowed {
            (position == trial.canary).then_some((Side::Canary, None))?
        } else if position == trial.current {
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
            was_drawn: steering.key.is_none() || steering.is_key_new,
        }))
    }
}

impl TrialEntry {
    /// Only the function's own answers and failures say something about its code.
    pub fn count(&self, trials: &Trials, function: &FunctionId, outcome: Outcome, took: Duration) {
        let answer = match outcome {
            Outcome { kind: OutcomeKind::Served, .. } => Answer::Served(took),
            Outcome { kind: OutcomeKind::Declined | OutcomeKind::Busy, .. } => Answer::Declined,
            Outcome { at_fault: Party::Function, .. } => Answer::Failed,
            _ => return,
        };
        let Self { trial, side, step, chance, ref backend, caller, was_drawn } = *self;
        let backend = backend.as_ref();
        let call = CountedCall { side, step, chance, backend, answer, caller, was_drawn };
        trials.record(function, trial, call);
    }
}
