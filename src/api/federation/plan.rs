//! `plan` and `prune`: what would change, and what can go.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::limits::MAX_PRUNED;
use crate::api::report::{Finding, Plan, Prunable, Pruned};
use crate::config::Config;
use crate::converge::{PruneEntry, PruneRequest};
use crate::inventory::{ReadScope, Reading};
use crate::model::Function;
use crate::openfaas::FunctionId;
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
            ApiError::Invalid(format!("you, {name}, are not under `teams` in the routing file"))
        })?;
        let config = main
            .with_upload_of(team, &context.body)
            .map_err(|error| ApiError::Invalid(error.to_string()))?;
        Ok(self.preview(context, config).await)
    }

    async fn preview(&self, context: &RequestContext, config: Config) -> Plan {
        let config = Arc::new(config);
        let view = self.listing(context, &ReadScope::All).await;
        let mut preview = Preview::new(view.evidence(), config.clone());
        let mut changes = Vec::new();
        let mut lacks = BTreeSet::new();
        // A change is told in terms of the backends that the function may be on.
        let is_in_sight = |function: &&Arc<Function>| {
            let fences = function.revisions.iter().map(|revision| &revision.fence);
            fences.flat_map(|fence| &fence.backends).all(|name| context.user.has_backend(name))
        };
        for function in writable(context, &view).into_iter().filter(is_in_sight) {
            let own =
                preview.changes(function, self.inventory.observations(&function.id)).into_iter();
            let own =
                own.filter(|change| change.backend.as_ref().is_none_or(|name| context.sees(name)));
            let (warned, own): (Vec<_>, Vec<_>) =
                own.partition(|change| change.effect == Effect::Warning);
            lacks.extend(warned.into_iter().map(|change| change.detail));
            changes.extend(own.into_iter().map(|change| {
                let copy = (change.revision.as_deref(), change.backend.as_deref());
                Finding::new(&function.id, copy, change.effect.name(), change.detail)
            }));
        }
        let silent = context
            .backends(&view.snapshot)
            .filter(|backend| !view.evidence().layout(backend.name()).is_current());
        let silent = silent.map(|backend| {
            format!("{} is not answering, so the plan goes by its last listing", backend.name())
        });
        let cautions = preview::cautions(&view.snapshot, &config, &context.user);
        let warnings =
            config.warnings.iter().cloned().chain(cautions).chain(lacks).chain(silent).collect();
        Plan { changes, warnings }
    }

    pub(in crate::api) async fn list_prunable(
        &self,
        context: &RequestContext,
    ) -> Result<Prunable, ApiError> {
        let (by, view) = (prune_request(context)?, self.listing(context, &ReadScope::All).await);
        let functions = writable(context, &view).into_iter();
        let entries =
            functions.flat_map(|function| self.reconciler.prunable(view.evidence(), function, by));
        Ok(Prunable { items: entries.map(|(entry, _)| finding(entry)).take(MAX_PRUNED).collect() })
    }

    pub(in crate::api) async fn prune(&self, context: &RequestContext) -> Result<Pruned, ApiError> {
        let Prunable { items } = serde_json::from_slice(&context.body).map_err(|_| {
            ApiError::Invalid("the body must be what a GET of this route answers".to_owned())
        })?;
        if items.len() > MAX_PRUNED {
            return Err(ApiError::Invalid(format!(
                "one request may prune at most {MAX_PRUNED} entries"
            )));
        }
        let entries = items.into_iter().map(|item| PruneEntry {
            function: FunctionId::new(item.namespace, item.function),
            revision: item.revision.map(Into::into),
            backend: item.backend.map(Into::into),
            detail: item.detail,
        });
        let results = self.reconciler.prune(prune_request(context)?, entries.collect()).await;
        Ok(Pruned {
            removed: results.removed.into_iter().map(finding).collect(),
            failed: results.failed.into_iter().map(finding).collect(),
        })
    }
}

fn finding(entry: PruneEntry) -> Finding {
    let kind = if entry.backend.is_some() { "copy" } else { "revision" };
    let copy = (entry.revision.as_deref(), entry.backend.as_deref());
    Finding::new(&entry.function, copy, kind, entry.detail)
}

fn prune_request(context: &RequestContext) -> Result<PruneRequest<'_>, ApiError> {
    context.refuse_narrowing()?;
    let keep: Option<std::num::NonZeroUsize> = context.parsed("keep", "a number from 1")?;
    Ok(PruneRequest { user: &context.user, keep: keep.map(usize::from) })
}

/// The functions that lie wholly within the user's grant, in order.
fn writable<'a>(context: &RequestContext, view: &'a Reading) -> Vec<&'a Arc<Function>> {
    let is_own = |function: &&Arc<Function>| {
        context.user.has_namespace(&function.id.namespace)
            && admit::may_write(&context.user, view.config(), function)
    };
    let mut functions: Vec<_> = view.snapshot.functions().filter(is_own).collect();
    functions.sort_unstable_by_key(|function| &function.id);
    functions
}
