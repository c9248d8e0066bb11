//! Every function at a glance: its copies, and what needs attention.

use std::sync::Arc;

use super::{copies, is_noteworthy};
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::FunctionReport;
use crate::config::BackendName;
use crate::model::{Function, Revision, Stage, Stop};
use crate::policy::revisions;
use crate::policy::routing::resolve::{self, Found};

/// Of one function.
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
        let tagged = function.revisions.iter().enumerate().filter(|_| function.has_revisions());
        let seen: Vec<_> = tagged.filter(|(_, own)| resolve::is_seen(own, sees)).collect();
        let canary = seen.iter().find(|(position, own)| {
            !matches!(own.stage, Stage::Regular) && revisions::is_canary(function, *position)
        });
        Some(FunctionReport {
            name: function.id.name.to_string(),
            namespace: function.id.namespace.to_string(),
            revisions: seen.len(),
            copies: copies::of(context, &context.view, function, main_revision),
            tags: seen.iter().map(|(_, own)| own.name().to_owned()).collect(),
            canary: canary.map(|(_, own)| own.name().to_owned()),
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

        let progress =
            is_noteworthy(function).then(|| self.visible_progress(context, view, function));
        let failed = progress.flatten().filter(|own| ["withdrawn", "stuck"].contains(&&*own.state));
        concerns.extend(
            failed.map(|own| {
                format!("revision {} is {}", own.revision.unwrap_or_default(), own.state)
            }),
        );

        let is_unready =
            |own: &Revision| !own.can_serve && !matches!(own.stage, Stage::Withdrawn(_));
        if seen.iter().any(|(_, own)| is_unready(own)) {
            let in_use = revisions::in_use(view.config().release(&function.id), function);
            let wanted = seen.iter().filter(|(position, _)| *position == 0 || in_use[*position]);
            let unready = wanted.filter(|(_, own)| is_unready(own));
            concerns
                .extend(unready.map(|(_, own)| format!("revision {} is not ready", own.name())));
        }

        let drift = self.findings_of(context, function).into_iter();
        concerns.extend(drift.map(|own| match own.backend {
            Some(backend) => format!("{} on {backend}: {}", own.kind, own.detail),
            None => own.detail,
        }));
        concerns.truncate(MAX_CONCERNS);
        concerns
    }
}
