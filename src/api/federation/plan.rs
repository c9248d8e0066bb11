//! `plan`: what a routing file would change.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{Finding, FindingKind, Plan, Rename};
use crate::config::Config;
use crate::inventory::{ReadScope, Reading};
use crate::model::Function;
use crate::policy::placement::admit;
use crate::policy::preview::{self, Effect, Preview};
use crate::source;

impl Api {
    pub(in crate::api) async fn plan(&self, context: &RequestContext) -> Result<Plan, ApiError> {
        let config = source::load_offline(&context.body)
            .map_err(|error| ApiError::Invalid(error.to_string()))?;
        Ok(self.preview(context, config.with_teams_of(context.view.config())).await)
    }

    pub(in crate::api) async fn plan_team(
        &self,
        context: &RequestContext,
    ) -> Result<Plan, ApiError> {
        let (main, name) = (context.view.config(), &context.user.name);
        let team = main.team(name).ok_or_else(|| {
            ApiError::Invalid(format!(
                "you, {name}, are not under `teams` in the routing file; ask an admin to add you \
                 there"
            ))
        })?;
        let config = main
            .with_upload_of(team, &context.body)
            .map_err(|error| ApiError::Invalid(error.to_string()))?;
        Ok(self.preview(context, config).await)
    }

    async fn preview(&self, context: &RequestContext, config: Config) -> Plan {
        let config = Arc::new(config);
        let view = self.listing(context, &ReadScope::All).await;
        let mut preview =
            Preview::new(view.evidence(), config.clone(), self.inventory.now_millis());
        let mut changes = Vec::new();
        let mut lacks = BTreeSet::new();
        // A change may name any backend in the function's fence, so the user must have them all.
        let is_in_sight = |function: &&Arc<Function>| {
            let fences = function.revisions.iter().map(|revision| &revision.fence);
            fences.flat_map(|fence| &fence.backends).all(|name| context.user.has_backend(name))
        };
        for function in writable(context, &view).into_iter().filter(is_in_sight) {
            for change in preview.changes(function, self.inventory.observations(&function.id)) {
                let known_as = change.backend.as_ref().map(|name| preview.renames().old_name(name));
                if known_as.is_some_and(|name| !context.sees(name)) {
                    continue;
                }
                let kind = match change.effect {
                    Effect::Create => FindingKind::Create,
                    Effect::Rewrite => FindingKind::Rewrite,
                    Effect::Shift => FindingKind::Shift,
                    Effect::Strand => FindingKind::Strand,
                    Effect::Prune => FindingKind::Prune,
                    Effect::Warning => {
                        lacks.insert(change.detail);
                        continue;
                    }
                };
                let (revision, backend) = (change.revision.as_deref(), change.backend.as_deref());
                changes.push(Finding::new(&function.id, revision, backend, kind, change.detail));
            }
        }
        let renames = preview.renames().iter().filter(|(from, _)| context.sees(from));
        let renames =
            renames.map(|(from, to)| Rename { from: from.to_string(), to: to.to_string() });
        let cautions = preview::cautions(view.evidence(), &config, &context.user);
        let warnings = config.warnings.iter().cloned().chain(cautions).chain(lacks).collect();
        Plan { renames: renames.collect(), changes, warnings }
    }
}

/// The functions that lie wholly within the user's grant, in order.
pub fn writable<'a>(context: &RequestContext, view: &'a Reading) -> Vec<&'a Arc<Function>> {
    let is_writable = |function: &&Arc<Function>| {
        context.user.has_namespace(&function.id.namespace)
            && admit::may_write(&context.user, view.config(), function)
    };
    let mut functions: Vec<_> = view.snapshot.functions().filter(is_writable).collect();
    functions.sort_unstable_by_key(|function| &function.id);
    functions
}
