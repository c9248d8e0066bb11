//! Secrets: each goes to every backend of the user's that serves its namespace and takes secrets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::StatusCode;

use super::audit::Audit;
use super::context::RequestContext;
use super::endpoint::WriteMethod;
use super::error::ApiError;
use super::functions::{refuse_unserved, unserved};
use super::response::{ApiResult, naming};
use crate::api::Api;
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::converge::BackendResults;
use crate::inventory::{ReadScope, Reading};
use crate::model::{BackendNamespace, BackendState, Mark};
use crate::openfaas::name::listed;
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{Secret, header};

/// The names of the secrets on each backend that has such a thing.
#[derive(Default)]
struct Stores {
    read: Vec<(BackendNamespace, Vec<String>)>,
    unread: BackendResults,
}

impl Api {
    pub(super) async fn list_secrets(&self, context: &RequestContext) -> ApiResult {
        let namespace = context.namespace(&[])?;
        let view = self.listing(context, &ReadScope::Layout).await;
        refuse_unserved(context, &view, &namespace)?;
        let Stores { read, unread } =
            stores(context, &view, &namespace, view.config().timeouts.list).await;
        // Clients do not show the header, and would report that there are no secrets.
        if read.is_empty() && !unread.backends().is_empty() {
            return Err(unread.into());
        }
        let names = read.into_iter().flat_map(|(_, names)| names);
        let names: BTreeSet<String> = names.filter(|name| !Mark::reserves(name)).collect();
        let entry = |name| Secret { name, namespace: namespace.to_string(), ..Secret::default() };
        let secrets: Vec<Secret> = names.into_iter().map(entry).collect();
        naming(&header::UNREACHABLE, &unread.backends(), Json(secrets))
    }

    pub(super) async fn write_secret(
        &self,
        context: &RequestContext,
        verb: WriteMethod,
        audit: &mut Audit,
    ) -> ApiResult {
        let secret: Secret = context.json()?;
        audit.target(&secret.name);
        let namespace = context.namespace(&[&secret.namespace])?;
        audit.namespace(&namespace);
        let what = format!("secret {}", quoted(&secret.name));
        if !name::is_routable(&secret.name) || secret.name.contains("..") {
            let rule = "use letters, digits, `-`, `_` and single dots";
            return Err(ApiError::Invalid(format!("invalid name for the {what}: {rule}")));
        } else if Mark::reserves(&secret.name) {
            return Err(ApiError::Invalid(format!("the name of the {what} is reserved")));
        }

        let view = self.writer.read(&ReadScope::Layout).await;
        if context.backends(&view.snapshot).all(|backend| backend.lacks(&namespace)) {
            return Err(unserved(context, &view, &namespace));
        }
        let Stores { read, unread: mut results } =
            stores(context, &view, &namespace, view.config().timeouts.control).await;
        let all_answer = results.backends().is_empty();
        if read.is_empty() && all_answer {
            let backends = listed(context.backends(&view.snapshot).map(BackendState::name));
            return Err(ApiError::Unsupported(format!("none of these takes secrets: {backends}")));
        }
        let is_listed = read.iter().any(|(_, names)| names.contains(&secret.name));
        if verb == WriteMethod::Create && is_listed {
            return Err(ApiError::Exists(what));
        }

        // faas-netes lists only the secrets that it has made, so only its answer proves anything.
        // faasd lists them all, and its writes never refuse.
        let is_absent = |at: &BackendNamespace, names: &[String]| {
            view.snapshot.backends.is_faasd(&at.backend) && !names.contains(&secret.name)
        };
        let first = async |(at, names): &(BackendNamespace, Vec<String>)| match verb {
            WriteMethod::Create => view.client(&at.backend)?.create_secret(at, &secret).await,
            _ if is_absent(at, names) => Ok(false),
            WriteMethod::Update => view.client(&at.backend)?.update_secret(at, &secret).await,
            WriteMethod::Delete => view.client(&at.backend)?.delete_secret(at, &secret.name).await,
        };
        let answers = join_all(read.iter().map(|store| first(store)).collect::<Vec<_>>()).await;
        let is_nowhere = all_answer && answers.iter().all(|answer| matches!(answer, Ok(false)));
        if is_nowhere && verb != WriteMethod::Create {
            return Err(ApiError::NotFound(what));
        }
        let mut holders = Vec::new();
        for ((at, _), answer) in read.iter().zip(answers) {
            match (verb, answer) {
                (WriteMethod::Create, Ok(false)) => holders.push(&at.backend),
                (WriteMethod::Delete, Ok(false)) => {}
                (WriteMethod::Delete, result) => results.note(at, result.map(drop), "removed"),
                (WriteMethod::Update, Ok(false)) => {
                    let created =
                        async { view.client(&at.backend)?.create_secret(at, &secret).await };
                    results.note(at, created.await.map(drop), "stored");
                }
                (_, result) => results.note(at, result.map(drop), "stored"),
            }
            self.inventory.refresh(at);
        }
        if !holders.is_empty() {
            audit.backends = results.successes();
            return Err(ApiError::SecretExists { what, holders: listed(holders), results });
        }
        audit.backends = results.into_result()?;
        Ok(StatusCode::ACCEPTED.into_response())
    }
}

async fn stores(
    context: &RequestContext,
    view: &Reading,
    namespace: &Arc<str>,
    timeout: Duration,
) -> Stores {
    let takes_them =
        |backend: &&BackendState| backend.config.takes_secrets && !backend.lacks(namespace);
    let backends: Vec<&BackendName> =
        context.backends(&view.snapshot).filter(takes_them).map(BackendState::name).collect();
    let read = async |backend: &str| {
        // A backend whose functions cannot be listed may still keep secrets.
        if let Some(cause) = view.evidence().layout(backend).doubt() {
            return Err(BackendError::Silent(cause.clone()));
        }
        let state = view.snapshot.backends.get(backend);
        let at = state.and_then(|state| state.location(namespace)).ok_or(BackendError::Dropped)?;
        let client = view.client(backend)?;
        let names = tokio::time::timeout(timeout, client.secrets(&at)).await;
        let names = names.unwrap_or(Err(BackendError::Timeout(timeout, "timeouts.list")));
        Ok(names.map_err(|error| error.in_public_terms(&at))?.map(|names| (at, names)))
    };
    let reads: Vec<_> = backends.iter().map(|backend| read(backend)).collect();
    let mut stores = Stores::default();
    for (backend, result) in backends.iter().zip(join_all(reads).await) {
        match result {
            Ok(store) => stores.read.extend(store),
            Err(error) => stores.unread.failed(backend, error),
        }
    }
    stores
}
