//! Every function at a glance: its copies, and what needs attention.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use super::{attention, copies, is_noteworthy};
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::{
    Concern, Finding, FindingKind, FunctionReport, Progress, ProgressState, Severity,
};
use crate::config::BackendName;
use crate::model::{Function, Revision, Role, Stop};
use crate::openfaas::FunctionId;
use crate::policy::revisions;
use crate::policy::routing::resolve::{self, Found};

/// The most concerns that are shown for one function.
const MAX_CONCERNS: usize = 5;

impl Api {
    pub(in crate::api) fn overview(&self, context: &RequestContext) -> Vec<FunctionReport> {
        let mut functions: Vec<&Arc<Function>> = context.functions().collect();
        functions.sort_unstable_by_key(|function| &function.id);
        let mut ejected = BTreeMap::<FunctionId, Vec<Finding>>::new();
        for finding in attention::ejected(context) {
            ejected.entry(finding.id()).or_default().push(finding);
        }
        let report = |function: &Arc<Function>| {
            let ejected = ejected.get(&function.id).map_or(&[][..], Vec::as_slice);
            self.at_a_glance(context, function, ejected)
        };
        functions.into_iter().filter_map(report).collect()
    }

    fn at_a_glance(
        &self,
        context: &RequestContext,
        function: &Arc<Function>,
        ejected: &[Finding],
    ) -> Option<FunctionReport> {
        let sees = |backend: &BackendName| context.sees(backend);
        let main_revision = Found { function, revision: None }.main_revision_among(sees)?;
        let mut seen = Vec::new();
        if function.has_revisions() {
            let all = function.revisions.iter().enumerate();
            seen.extend(all.filter(|(_, revision)| context.sees_revision(revision)));
        }
        let canary = seen.iter().find(|(_, revision)| revision.role.is_canary());
        Some(FunctionReport {
            name: function.id.name.to_string(),
            namespace: function.id.namespace.to_string(),
            revisions: seen.len(),
            copies: copies::of(context, &context.view, function, main_revision),
            tags: seen.iter().map(|(_, revision)| revision.name().to_owned()).collect(),
            canary: canary.map(|(_, revision)| revision.name().to_owned()),
            attention: self.concerns(context, function, &seen, ejected),
        })
    }

    /// The findings that `status` has for the function, the worst first. A withdrawn or unready
    /// revision is a concern too, though `status` only lists it among the last deploys.
    fn concerns(
        &self,
        context: &RequestContext,
        function: &Function,
        seen: &[(usize, &Revision)],
        ejected: &[Finding],
    ) -> Vec<Concern> {
        let mut concerns = Vec::from_iter(self.failing(context, function).map(Concern::from));
        concerns.extend(refusal(context, function));
        concerns.extend(self.release_concern(context, function));
        concerns.extend(ejected.iter().cloned().map(Concern::from));
        concerns.extend(unready_revisions(context, function, seen));
        concerns.extend(
            self.queue_concerns(&function.id).into_iter().map(|text| warning("queue", text)),
        );
        concerns.extend(self.findings_of(context, function).into_iter().map(Concern::from));
        concerns.truncate(MAX_CONCERNS);
        concerns
    }

    fn release_concern(&self, context: &RequestContext, function: &Function) -> Option<Concern> {
        if !is_noteworthy(function) {
            return None;
        }
        let Progress { revision, state, detail, .. } =
            self.visible_progress(context, &context.view, function)?;
        if !matches!(state, ProgressState::Withdrawn | ProgressState::Stuck) {
            return None;
        }
        let text = revision.map_or(detail, |revision| format!("revision {revision} is {state}"));
        Some(warning(state, text))
    }
}

/// Why the federator refuses the function's calls, if it does.
fn refusal(context: &RequestContext, function: &Function) -> Option<Concern> {
    let stop = function.calls.as_ref().and_then(|policy| policy.stop.as_ref());
    let unresolved = || resolve::select(&context.view.snapshot, function, None).err();
    match stop.map(Stop::for_users).or_else(|| Some(unresolved()?.to_string())) {
        Some(text) => Some(Concern { severity: Severity::Critical, ..warning("refused", text) }),
        None => attention::unserved(context, function).map(Concern::from),
    }
}

/// The last deploy, and the revisions in use, where no copy of them can serve.
fn unready_revisions(
    context: &RequestContext,
    function: &Function,
    seen: &[(usize, &Revision)],
) -> Vec<Concern> {
    let is_unready =
        |revision: &Revision| !revision.can_serve() && !matches!(revision.role, Role::Withdrawn(_));
    let mut concerns = Vec::new();
    if seen.iter().any(|(_, revision)| is_unready(revision)) {
        let in_use = revisions::in_use(context.view.config(), function);
        for &(position, revision) in seen {
            let is_last_deploy = position == 0;
            if (is_last_deploy || in_use[position]) && is_unready(revision) {
                concerns
                    .push(warning("unready", format!("revision {} is not ready", revision.name())));
            }
        }
    }
    concerns
}

fn warning(kind: impl Display, text: String) -> Concern {
    Concern { severity: Severity::Warning, kind: kind.to_string(), text, next_step: None }
}

impl From<Finding> for Concern {
    fn from(Finding { kind, revision, backend, detail, next_step, .. }: Finding) -> Self {
        let severity = match kind {
            FindingKind::Failing | FindingKind::Unserved => Severity::Critical,
            _ => Severity::Warning,
        };
        let subject = revision.map(|tag| format!("revision {tag}: ")).unwrap_or_default();
        let place = backend.map(|backend| format!("{kind} on {backend}: ")).unwrap_or_default();
        Self {
            severity,
            kind: kind.to_string(),
            text: format!("{subject}{place}{detail}"),
            next_step,
        }
    }
}
