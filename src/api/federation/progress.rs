//! How far a function's last deploy has come towards taking all its calls.

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{Progress, RolloutReport};
use crate::config::percent;
use crate::inventory::{ReadScope, Reading};
use crate::model::{Function, Stage, Trial};
use crate::policy::converge::{self, PlanOptions};
use crate::policy::revisions::judge::{Hold, Ruling};
use crate::policy::revisions::{self, progress};
use crate::policy::routing::resolve;

impl Api {
    /// By a live read, since the deploy may just have gone through another federator.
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
        let mut progress =
            self.progress(view, function, |name| context.sees(name)).filter(|_| is_seen(0))?;
        if !(0..function.revisions.len()).all(is_seen) && progress.state == "idle" {
            progress.detail = format!("another revision than {} is current", last.name());
        }
        progress.rollout.take_if(|_| {
            function.table.trial.as_ref().is_some_and(|trial| !is_seen(trial.current))
        });
        Some(progress)
    }

    pub(in crate::api) fn progress(
        &self,
        view: &Reading,
        function: &Function,
        sees: impl Fn(&str) -> bool,
    ) -> Option<Progress> {
        let (evidence, last) = (view.evidence(), function.revisions.first()?);
        let mut rollout = None;
        let (state, detail) =
            match (&function.table.trial, progress::why_not_current(evidence, function, 0)) {
                (_, Some(why)) => match last.stage {
                    Stage::Withdrawn(_) => ("withdrawn", why),
                    Stage::OnTrial(_) if function.table.trial.is_none() => ("holding", why),
                    _ => ("idle", why),
                },
                (Some(trial), None) => {
                    let (state, detail, report) = self.rollout(view, function, trial);
                    rollout = Some(report);
                    (state, detail)
                }
                (None, None) => {
                    let mut wanted =
                        converge::wanted(evidence, last, PlanOptions::default()).wanted;
                    wanted.retain(|name| sees(name));
                    match progress::why_not_ready(evidence, last, &wanted) {
                        Some(why) => ("starting", why),
                        None => ("done", "it is ready, and takes all calls".to_owned()),
                    }
                }
            };
        Some(Progress {
            namespace: function.id.namespace.to_string(),
            function: function.id.name.to_string(),
            revision: last.tag.as_deref().map(str::to_owned),
            share: revisions::share(&function.table.current, 0),
            state: state.to_owned(),
            detail,
            rollout,
        })
    }

    fn rollout(
        &self,
        view: &Reading,
        function: &Function,
        trial: &Trial,
    ) -> (&'static str, String, RolloutReport) {
        let assessment = self.rollouts.assess(view, function, trial);
        let (state, detail) = match assessment.ruling {
            Ruling::Hold(hold @ Hold::Interval(_)) => ("running", hold.to_string()),
            Ruling::Hold(hold) if assessment.is_overdue => {
                ("stuck", format!("its deadline has passed, and {hold}"))
            }
            Ruling::Hold(hold) => ("holding", hold.to_string()),
            Ruling::Advance(_) | Ruling::Promote | Ruling::Withdraw(_) => {
                ("running", "its step is ending".to_owned())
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
        (state, detail, report)
    }
}

/// Whether the last deploy may be anything but simply current. It saves asking of every function.
pub fn is_noteworthy(function: &Function) -> bool {
    function.has_revisions() && revisions::share(&function.table.current, 0) < 100.0
        || function.table.trial.is_some()
}
