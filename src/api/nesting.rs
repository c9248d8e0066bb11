//! What only an outer federator asks for: this federation's state, and room for its marks.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::response::IntoResponse;
use http::StatusCode;

use super::Api;
use super::audit::Audit;
use super::context::RequestContext;
use super::endpoint::WriteMethod;
use super::error::ApiError;
use super::report::BackendStatus;
use super::response::ApiResult;
use crate::inventory::ReadScope;
use crate::model::{InnerBackend, InnerFederation, SecretStore, outer};
use crate::openfaas::name::quoted;

/// The marks that the outer federator with this login has stored. One that some answering backend
/// lacks is listed a second time as partial, so that the outer federator stores it again.
pub(super) fn outer_marks(stores: &[SecretStore], user: &str) -> Vec<String> {
    let answering = || stores.iter().filter(|store| store.knowledge.absence().is_none());
    let all: BTreeSet<&String> = answering().flat_map(|store| &store.names.of_outer).collect();
    let unwrapped = outer::unwrapper(user);
    let mut names = Vec::new();
    for wrapped in all {
        let Some(name) = unwrapped(wrapped) else { continue };
        let is_everywhere = answering().all(|store| store.names.of_outer.contains(wrapped));
        if !is_everywhere && !name.ends_with(outer::PARTIAL) {
            names.push(format!("{name}{}", outer::PARTIAL));
        }
        names.push(name);
    }
    names
}

impl Api {
    pub(super) fn tree(&self, context: &RequestContext) -> InnerFederation {
        let status = self.status(context);
        let backend = |BackendStatus { name, health, reason, inner, .. }| InnerBackend {
            name,
            health,
            reason,
            inner,
        };
        let drift = status.managed_drift();
        InnerFederation {
            hash: status.config.hash,
            is_file_rejected: status.config.error.is_some(),
            drift,
            backends: status.backends.into_iter().map(backend).collect(),
        }
    }

    pub(super) async fn write_outer_mark(
        &self,
        context: &RequestContext,
        (namespace, mark): (&Arc<str>, &str),
        verb: WriteMethod,
        audit: &mut Audit,
    ) -> ApiResult {
        let name = outer::wrapped(mark, &context.user.name).ok_or_else(|| {
            ApiError::Invalid(format!(
                "the mark {} is malformed, or too long for this level",
                quoted(mark)
            ))
        })?;
        let view = self.writer.read(&ReadScope::Layout).await;
        let mut stores = view.evidence().secret_stores(namespace);
        stores.retain(|store| context.sees(&store.at.backend));
        if stores.is_empty() {
            return Err(ApiError::Unsupported("no backend takes secrets there".to_owned()));
        }
        let names = stores.iter().map(|store| &store.at.backend);
        let reachable: Vec<_> =
            names.filter_map(|name| view.locate(name, namespace).ok()).collect();
        if reachable.is_empty() {
            return Err(ApiError::Unavailable(
                "no backend that can record this change is answering".to_owned(),
            ));
        }
        let results = self
            .writer
            .write_outer_mark(&view, &reachable, name, verb == WriteMethod::Delete)
            .await;
        audit.backends = results.successes();
        if audit.backends.is_empty() {
            return Err(results.into());
        }
        Ok(StatusCode::ACCEPTED.into_response())
    }
}
