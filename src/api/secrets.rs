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
use crate::model::{BackendNamespace, BackendState, Tombstone};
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
        let view = self.listing(context, &ReadScope::NAMES_ONLY).await;
        refuse_unserved(context, &view, &namespace)?;
        let Stores { read, unread } =
            stores(context, &view, &namespace, view.config().timeouts.list).await;
        // Clients do not show the header, and would report that there are no secrets.
        if read.is_empty() && !unread.backends().is_empty() {
            return Err(unread.into());
        }
        let names = read.into_iter().flat_map(|(_, names)| names);
        let names: BTreeSet<String> = names.filter(|name| !Tombstone::reserves(name)).collect();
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
        } else if Tombstone::reserves(&secret.name) {
            return Err(ApiError::Invalid(format!("the name of the {what} is reserved")));
        }

        let view = self.writer.read(&ReadScope::of(&namespace)).await;
        if context.backends(&view.snapshot).all(|backend| backend.lacks(&namespace)) {
            return Err(unserved(context, &view, &namespace));
        }
        let Stores { mut read, unread: mut results } =
            stores(context, &view, &namespace, view.config().timeouts.control).await;
        let is_anywhere = read.iter().any(|(_, names)| names.contains(&secret.name));
        let all_answer = results.backends().is_empty();
        match verb {
            _ if read.is_empty() && all_answer => {
                let backends = listed(context.backends(&view.snapshot).map(BackendState::name));
                return Err(ApiError::Unsupported(format!(
                    "none of these takes secrets: {backends}"
                )));
            }
            WriteMethod::Create if is_anywhere => return Err(ApiError::Exists(what)),
            WriteMethod::Update | WriteMethod::Delete if !is_anywhere && all_answer => {
                return Err(ApiError::NotFound(what));
            }
            WriteMethod::Delete => read.retain(|(_, names)| names.contains(&secret.name)),
            WriteMethod::Create | WriteMethod::Update => {}
        }

        let write = async |at: &BackendNamespace, exists: bool| match verb {
            WriteMethod::Delete => view.client(&at.backend)?.delete_secret(at, &secret.name).await,
            _ => view.client(&at.backend)?.put_secret(at, &secret, exists).await,
        };
        let writes: Vec<_> =
            read.iter().map(|(at, names)| write(at, names.contains(&secret.name))).collect();
        for ((at, _), result) in read.iter().zip(join_all(writes).await) {
            results.note(
                at,
                result,
                if verb == WriteMethod::Delete { "removed" } else { "stored" },
            );
            self.inventory.refresh(at);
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
        let (at, client) = (view.locate(backend, namespace)?, view.client(backend)?);
        let names = tokio::time::timeout(timeout, client.secrets(&at)).await;
        let names = names.unwrap_or(Err(BackendError::Timeout(timeout)));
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
