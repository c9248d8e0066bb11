//! `plan` and `prune`: what would change, and what can go.

use std::sync::Arc;

use crate::config;
use crate::control::Control;
use crate::control::api::{ApiError, Asked};
use crate::control::reconcile::Shears;
use crate::control::report::{Finding, Plan, Prunable, Pruned};
use crate::inventory::{Scope, View};
use crate::model::Function;
use crate::policy::admit;
use crate::policy::preview::{self, Preview};

impl Control {
    pub(in crate::control) async fn plan(&self, asked: &Asked) -> Result<Plan, ApiError> {
        let config = config::load_offline(&asked.body);
        let config = config.map_err(|error| ApiError::Invalid(error.to_string()))?;
        let view = self.listing(asked, &Scope::All).await;
        let mut preview = Preview::new(&view.snapshot, &config);
        let mut changes = Vec::new();
        // A change is told in terms of the backends that the function may be on.
        let is_in_sight = |function: &&Arc<Function>| {
            let fences = function.revisions.iter().map(|revision| &revision.fence);
            fences.flat_map(|fence| &fence.backends).all(|name| asked.user.has_backend(name))
        };
        for function in writable(asked, &view).into_iter().filter(is_in_sight) {
            let own = preview.changes(function).into_iter();
            let own =
                own.filter(|change| change.backend.as_ref().is_none_or(|name| asked.sees(name)));
            changes.extend(own.map(|change| Finding {
                namespace: function.id.namespace.to_string(),
                function: function.id.name.to_string(),
                revision: change.revision.as_deref().map(str::to_owned),
                backend: change.backend.as_deref().map(str::to_owned),
                kind: change.effect.name().to_owned(),
                detail: change.detail,
            }));
        }
        let silent = asked.sites(&view.snapshot).filter(|site| site.silence.is_some());
        let silent = silent.map(|site| {
            format!("{} is not answering, so the plan goes by its last listing", site.name())
        });
        let cautions = preview::cautions(&view.snapshot, &config, &asked.user);
        let warnings = config.warnings.iter().cloned().chain(cautions).chain(silent).collect();
        Ok(Plan { changes, warnings })
    }

    pub(in crate::control) async fn list_prunable(
        &self,
        asked: &Asked,
    ) -> Result<Prunable, ApiError> {
        let (by, view) = (shears(asked)?, self.listing(asked, &Scope::All).await);
        let functions = writable(asked, &view).into_iter();
        let entries = functions.flat_map(|function| self.reconciler.prunable(&view, function, by));
        Ok(Prunable { items: entries.map(|(finding, _)| finding).collect() })
    }

    pub(in crate::control) async fn prune(&self, asked: &Asked) -> Result<Pruned, ApiError> {
        let Prunable { items } = serde_json::from_slice(&asked.body).map_err(|_| {
            ApiError::Invalid("the body must be what a GET of this route answers".to_owned())
        })?;
        Ok(self.reconciler.prune(shears(asked)?, items).await)
    }
}

fn shears(asked: &Asked) -> Result<Shears<'_>, ApiError> {
    asked.refuse_narrowing()?;
    let keep: Option<std::num::NonZeroUsize> = asked.parsed("keep", "a number from 1")?;
    Ok(Shears { user: &asked.user, keep: keep.map(usize::from) })
}

/// The functions that lie wholly within the user's grant, in order.
fn writable<'a>(asked: &Asked, view: &'a View) -> Vec<&'a Arc<Function>> {
    let is_own = |function: &&Arc<Function>| {
        asked.user.has_namespace(&function.id.namespace)
            && admit::may_write(&asked.user, view.config(), function)
    };
    let mut functions: Vec<_> = view.snapshot.functions().filter(is_own).collect();
    functions.sort_unstable_by_key(|function| &function.id);
    functions
}
