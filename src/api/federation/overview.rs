//! Every function at a glance: its copies, and what needs attention.

use std::sync::Arc;

use tokio::time::Instant;

use super::{copies, is_noteworthy};
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::{FunctionReport, Progress, ProgressState};
use crate::config::BackendName;
use crate::model::{Function, Revision, Role, Stop};
use crate::policy::revisions;
use crate::policy::routing::resolve::{self, Found};

/// The most concerns that are shown for one function.
const MAX_CONCERNS: usize = 5;

impl Api {
    pub(in crate::api) fn overview(&self, context: &RequestContext) -> Vec<FunctionReport> {
        let mut functions: Vec<&Arc<Function>> = context.functions().collect();
        functions.sort_unstable_by_key(|function| &function.id);
        functions.into_iter().filter_map(|function| self.at_a_glance(context, function)).collect()
    }

    fn at_a_glance(
        &self,
        context: &RequestContext,
        function: &Arc<Function>,
    ) -> Option<FunctionReport> {
        let sees = |backend: &BackendName| context.sees(backend);
        let main_revision = Found { function, revision: None }.main_revision_among(sees)?;
        let mut seen = Vec::new();
        if function.has_revisions() {
            let all = function.revisions.iter().enumerate();
            seen.extend(all.filter(|(_, revision)| resolve::is_seen(revision, sees)));
        }
        let canary = seen.iter().find(|(_, revision)| revision.role.is_canary());
        Some(FunctionReport {
            name: function.id.name.to_string(),
            namespace: function.id.namespace.to_string(),
            revisions: seen.len(),
            copies: copies::of(context, &context.view, function, main_revision),
            tags: seen.iter().map(|(_, revision)| revision.name().to_owned()).collect(),
            canary: canary.map(|(_, revision)| revision.name().to_owned()),
            attention: self.concerns(context, function, &seen),
        })
    }

    fn concerns(
        &self,
        context: &RequestContext,
        function: &Function,
        seen: &[(usize, &Revision)],
    ) -> Vec<String> {
        let view = &context.view;
        let stop = function.calls.as_ref().and_then(|policy| policy.stop.as_ref());
        let mut concerns = Vec::from_iter(stop.map(Stop::for_users));
        let refusal = resolve::select(&view.snapshot, function, None).err();
        concerns.extend(refusal.map(|refusal| refusal.to_string()));
        if concerns.is_empty()
            && let Some(unserved) = view.unserved(function, Instant::now())
        {
            concerns.push(unserved.describe(|backend| context.sees(backend)));
        }

        if is_noteworthy(function)
            && let Some(Progress { revision, state, detail, .. }) =
                self.visible_progress(context, view, function)
            && matches!(state, ProgressState::Withdrawn | ProgressState::Stuck)
        {
            concerns.push(
                revision.map_or(detail, |revision| format!("revision {revision} is {state}")),
            );
        }

        let is_unready = |revision: &Revision| {
            !revision.can_serve() && !matches!(revision.role, Role::Withdrawn(_))
        };
        if seen.iter().any(|(_, revision)| is_unready(revision)) {
            let in_use = revisions::in_use(view.config(), function);
            for &(position, revision) in seen {
                let is_last_deploy = position == 0;
                if (is_last_deploy || in_use[position]) && is_unready(revision) {
                    concerns.push(format!("revision {} is not ready", revision.name()));
                }
            }
        }

        concerns.extend(self.queue_concerns(&function.id));
        for finding in self.findings_of(context, function) {
            concerns.push(match finding.backend {
                Some(backend) => format!("{} on {backend}: {}", finding.kind, finding.detail),
                None => finding.detail,
            });
        }
        concerns.truncate(MAX_CONCERNS);
        concerns
    }
}
