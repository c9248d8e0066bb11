//! `prune`: the copies and revisions that can go, and their removal.

use super::plan::writable;
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::limits::MAX_PRUNED;
use crate::api::report::{Finding, FindingKind, Prunable, Pruned};
use crate::converge::{PruneEntry, PruneRequest};
use crate::inventory::ReadScope;
use crate::openfaas::FunctionId;

impl Api {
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
    let kind = if entry.backend.is_some() { FindingKind::Copy } else { FindingKind::Revision };
    let (revision, backend) = (entry.revision.as_deref(), entry.backend.as_deref());
    Finding::new(&entry.function, revision, backend, kind, entry.detail)
}

fn prune_request(context: &RequestContext) -> Result<PruneRequest<'_>, ApiError> {
    context.refuse_narrowing()?;
    let keep: Option<std::num::NonZeroUsize> = context.parsed("keep", "a number from 1")?;
    Ok(PruneRequest { user: &context.user, keep: keep.map(usize::from) })
}
