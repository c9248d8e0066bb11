//! How far a function's last deploy has come towards taking all its calls.

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{Progress, ProgressState, RolloutReport};
use crate::config::percent;
use crate::inventory::{ReadScope, Reading};
use crate::model::{Function, Stage, Trial};
use crate::policy::converge::{self, PlanOptions};
use crate::policy::revisions::judge::{Hold, Ruling};
use crate::policy::revisions::{self, progress};
use crate::policy::routing::resolve;

/// The part of a [`Progress`] that depends on how the last deploy is being released.
struct Outlook {
    state: ProgressState,
    detail: String,
    rollout: Option<RolloutReport>,
}

impl Api {
    /// Reads the backends first, since the deploy may just have gone through another federator.
    pub(in crate::api) async fn await_progress(
        &self,
        context: &RequestContext,
        name: &str,
    ) -> Result<Progress, ApiError> {
        let id = context.function(name, "")?.id;
        let view = self.listing(context, &ReadScope::Namespace(id.namespace.clone())).await;
        let function = context.find(&view, &id)?.function;
        // A listing that is merely late says nothing against its backend's last one.
        self.visible_progress(context, &view.view.clone().into(), function)
            .ok_or_else(|| ApiError::no_function(&id))
    }

    /// `None` unless the user can see the last deploy.
    pub(super) fn visible_progress(
        &self,
        context: &RequestContext,
        view: &Reading,
        function: &Function,
    ) -> Option<Progress> {
        let last = function.revisions.first()?;
        let is_seen = |position: usize| {
            resolve::is_seen(&function.revisions[position], |name| context.sees(name))
        };
        let mut progress = self.progress(view, function, |name| context.sees(name))?;
        if !is_seen(0) {
            return None;
        }
        // The detail and the rollout may name a revision that is hidden from the user.
        let sees_all = (0..function.revisions.len()).all(is_seen);
        if !sees_all && progress.state == ProgressState::Idle {
            progress.detail = format!("another revision than {} is current", last.name());
        }
        if function.table.trial.as_ref().is_some_and(|trial| !is_seen(trial.current)) {
            progress.rollout = None;
        }
        Some(progress)
    }

    pub(in crate::api) fn progress(
        &self,
        view: &Reading,
        function: &Function,
        sees: impl Fn(&str) -> bool,
    ) -> Option<Progress> {
        let (evidence, last) = (view.evidence(), function.revisions.first()?);
        let trial = function.table.trial.as_ref();
        let why_not_current = progress::why_not_current(evidence, function, 0);
        let Outlook { state, detail, rollout } = if let Some(detail) = why_not_current {
            let state = match last.stage {
                Stage::Withdrawn(_) => ProgressState::Withdrawn,
                Stage::OnTrial(_) if trial.is_none() => ProgressState::Holding,
                _ => ProgressState::Idle,
            };
            Outlook { state, detail, rollout: None }
        } else if let Some(trial) = trial {
            self.rollout(view, function, trial)
        } else {
            let mut wanted = converge::wanted(evidence, last, PlanOptions::default()).wanted;
            wanted.retain(|name| sees(name));
            let (state, detail) = match progress::why_not_ready(evidence, last, &wanted) {
                Some(why) => (ProgressState::Starting, why),
                None => (ProgressState::Done, "it is ready, and takes all calls".to_owned()),
            };
            Outlook { state, detail, rollout: None }
        };
        Some(Progress {
            namespace: function.id.namespace.to_string(),
            function: function.id.name.to_string(),
            revision: last.tag.as_deref().map(str::to_owned),
            share: revisions::share(&function.table.current, 0),
            state,
            detail,
            rollout,
        })
    }

    fn rollout(&self, view: &Reading, function: &Function, trial: &Trial) -> Outlook {
        let assessment = self.rollouts.assess(view, function, trial);
        let (state, detail) = match assessment.ruling {
            Ruling::Hold(hold @ Hold::Interval(_)) => (ProgressState::Running, hold.to_string()),
            Ruling::Hold(hold) if assessment.is_overdue => {
                (ProgressState::Stuck, format!("its deadline has passed, and {hold}"))
            }
            Ruling::Hold(hold) => (ProgressState::Holding, hold.to_string()),
            Ruling::Advance(_) | Ruling::Promote | Ruling::Withdraw(_) => {
                (ProgressState::Running, "its step is ending".to_owned())
            }
        };
        let steps = &trial.rollout.steps;
        let report = RolloutReport {
            against: function.revisions[trial.current].name().to_owned(),
            steps: steps.iter().copied().map(percent).collect(),
            step: steps.iter().filter(|step| **step <= trial.step).count(),
            canary: assessment.counts.canary,
            current: assessment.counts.current,
        };
        Outlook { state, detail, rollout: Some(report) }
    }
}

/// Whether the last deploy may be anything but simply current. This cheap test saves working out
/// the progress of every function.
pub fn is_noteworthy(function: &Function) -> bool {
    let misses_calls =
        function.has_revisions() && revisions::share(&function.table.current, 0) < 100.0;
    misses_calls || function.table.trial.is_some()
}
