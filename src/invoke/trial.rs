//! Counts a call that this federator has assigned to one side of a rollout.

use tokio::time::Instant;

use super::Invoker;
use super::assignment::Assignment;
use super::attempt::Attempt;
use crate::backend::{FailureCause, Outcome};
use crate::inventory::View;
use crate::policy::revisions::tally::{CountedCall, Side, Sides, compared_on};
use crate::policy::routing::rank::CallOptions;

impl Invoker {
    /// Adds an attempt to the rollout's tally. A call that did not run, or that its caller got
    /// wrong, says nothing about the function's code, and is left out.
    #[cold]
    pub(super) fn count_for_trial(
        &self,
        view: &View,
        assigned: Assignment<'_>,
        attempt: &Attempt<'_>,
        outcome: Outcome,
    ) {
        let Assignment { function, steering } = assigned;
        let Some(trial) = &function.table.trial else { return };
        let Some(chance) = trial.chance else { return };
        let took = match outcome {
            Outcome::Served(took) => Some(took),
            Outcome::Failed(
                FailureCause::ServerError | FailureCause::Timeout | FailureCause::Broken,
            ) => None,
            _ => return,
        };
        let current = &function.revisions[trial.current];
        let went_to =
            |position: usize| std::ptr::eq(attempt.revision, &function.revisions[position]);
        let (side, backend) = if went_to(trial.current) {
            (Side::Current, Some(attempt.instance.backend()))
        } else if went_to(trial.canary) {
            let options = steering
                .options(CallOptions { near: &self.context.near, ..CallOptions::default() });
            let ranking =
                view.rank(current, options, Instant::now(), &mut self.random.borrow_mut());
            let sides = Sides { canary: attempt.revision, current };
            (Side::Canary, compared_on(sides, &ranking, attempt.instance.backend()))
        } else {
            return;
        };
        let call =
            CountedCall { side, step: trial.step, chance, backend, took, caller: steering.key };
        self.context.trials.record(&function.id, trial.key, call);
    }
}
