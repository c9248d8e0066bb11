//! How far a function's last deploy has come towards taking all its calls.

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{Progress, ProgressState, RolloutReport};
use crate::config::{BackendName, percent};
use crate::converge::Look;
use crate::inventory::{ReadScope, Reading};
use crate::model::{Function, Lag, Role, Trial};
use crate::openfaas::FunctionId;
use crate::openfaas::name::listed;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::revisions::judge::{Hold, Ruling};
use crate::policy::revisions::progress;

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
        let is_seen = |position: usize| context.sees_revision(&function.revisions[position]);
        let mut progress = self.progress(view, function, |name| context.sees(name))?;
        if !is_seen(0) {
            return None;
        }
        // The detail and the rollout may name a revision that is hidden from the user.
        let sees_all = (0..function.revisions.len()).all(is_seen);
        if !sees_all && progress.state == ProgressState::Idle {
            progress.detail = format!("another revision than {} is current", last.name());
        }
        let sees_other_side = match &function.table.trial {
            Some(trial) => is_seen(trial.current),
            None => sees_all,
        };
        if !sees_other_side {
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
        let why_not_current =
            progress::why_not_current(evidence, function, 0, function.with_role(Role::Current));
        let mut wanted = converge::wanted(evidence, last, PlanOptions::default()).wanted;
        wanted.retain(|name| sees(name));
        let lags = progress::lags(evidence, last, &wanted);
        let Outlook { state, detail, rollout } = if let Some(detail) = why_not_current {
            let state = match last.role {
                Role::Withdrawn(_) => ProgressState::Withdrawn,
                Role::OnTrial(_) if trial.is_none() => ProgressState::Holding,
                Role::Canary(1..) => ProgressState::Canary,
                _ => ProgressState::Idle,
            };
            let mut rollout = None;
            if state == ProgressState::Withdrawn
                && let Some(look) = self.rollouts.last_look(&function.id, last)
            {
                rollout = Some(RolloutReport { withdrawn_at: Some(look.time), ..report(look) });
            }
            Outlook { state, detail, rollout }
        } else if let Some(trial) = trial {
            self.rollout(view, function, trial, &wanted)
        } else {
            readiness(&function.id, &lags, progress::hiding_an_update(evidence, last, &wanted))
        };
        Some(Progress {
            namespace: function.id.namespace.to_string(),
            function: function.id.name.to_string(),
            revision: last.tag.as_deref().map(str::to_owned),
            share: function.table.current.percent_of(0),
            unwritten: lags.first().filter(|lag| lag.is_unwritten()).map(Lag::to_string),
            state,
            detail,
            rollout,
        })
    }

    fn rollout(
        &self,
        view: &Reading,
        function: &Function,
        trial: &Trial,
        wanted: &[BackendName],
    ) -> Outlook {
        let assessment = self.rollouts.assess(view, function, trial);
        let canary = &function.revisions[trial.canary];
        let in_words = |hold: Hold| match progress::lag_of_canary(view.evidence(), canary, wanted) {
            Some(why) if hold == Hold::NotEverywhere => format!("{hold}: {why}"),
            _ => hold.to_string(),
        };
        let (state, detail) = match assessment.ruling {
            Ruling::Hold(hold @ Hold::Interval(_)) => (ProgressState::Running, hold.to_string()),
            Ruling::Hold(hold) if assessment.is_overdue => {
                let detail = format!(
                    "it is stuck: its deadline has passed, and {}. To end it, run `faas-federated \
                     rollback {id}` or `faas-federated release {id} {}`",
                    in_words(hold),
                    function.exact_name(canary),
                    id = function.id,
                );
                (ProgressState::Stuck, detail)
            }
            Ruling::Hold(hold) => (ProgressState::Holding, in_words(hold)),
            Ruling::Advance(_) | Ruling::Promote | Ruling::Withdraw(_) => {
                (ProgressState::Running, "its step is ending".to_owned())
            }
        };
        let report = report(Look::new(function, trial, assessment.counts));
        Outlook { state, detail, rollout: Some(report) }
    }
}

fn report(Look { against, trial, counts, .. }: Look) -> RolloutReport {
    let steps = &trial.rollout.steps;
    RolloutReport {
        against,
        steps: steps.iter().copied().map(percent).collect(),
        step: steps.iter().filter(|step| **step <= trial.step).count(),
        canary: counts.canary,
        current: counts.current,
        withdrawn_at: None,
    }
}

/// The outlook of a last deploy that is current, and has only to start.
/// `hiding` are the backends that hide whether it has.
fn readiness(id: &FunctionId, lags: &[Lag], hiding: Vec<&BackendName>) -> Outlook {
    let (state, detail) = match lags.iter().find(|lag| lag.has_failed()).or(lags.first()) {
        Some(lag) if lag.has_failed() => (ProgressState::Stuck, lag.to_string()),
        Some(lag) => (ProgressState::Starting, lag.to_string()),
        None if hiding.is_empty() => {
            (ProgressState::Done, "it is ready, and takes all calls".into())
        }
        None => {
            let detail = format!(
                "the federator cannot tell whether the new code has started: it was updated in \
                 place on {}, where old and new replicas are counted alike. Use a `rollout` to \
                 know, or run `faas-federated wait {id} --for written`",
                listed(hiding)
            );
            (ProgressState::Unknown, detail)
        }
    };
    Outlook { state, detail, rollout: None }
}

/// Whether the last deploy may be anything but simply current. This cheap test saves working out
/// the progress of every function.
pub fn is_noteworthy(function: &Function) -> bool {
    let misses_calls = function.has_revisions() && function.table.current.percent_of(0) < 100.0;
    let has_failed =
        function.instances().any(|copy| copy.reported_lags.iter().any(Lag::has_failed));
    misses_calls || function.table.trial.is_some() || has_failed
}
