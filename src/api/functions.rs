//! Reading functions: the merged listing, and one function's status.

use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::context::RequestContext;
use super::error::ApiError;
use super::reads::refuse_unserved;
use super::response::{ApiResult, naming};
use crate::api::Api;
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::converge::BackendResults;
use crate::inventory::Asker;
use crate::inventory::{ReadScope, Reading};
use crate::model::{BackendState, Function, Knowledge};
use crate::openfaas::{FunctionId, FunctionStatus, header};
use crate::policy::annotations::hide_gateways;
use crate::policy::placement::namespace;
use crate::policy::routing::describe::{self, Audience, Visibility};
use crate::policy::routing::resolve::{self, Found};

impl Api {
    pub(super) async fn list_functions(&self, context: &RequestContext) -> ApiResult {
        let only = match context.parameter("namespace")? {
            Some("*") => None,
            _ => Some(context.namespace(&[])?),
        };
        let scope = only.clone().map_or(ReadScope::All, ReadScope::Namespace);
        let view = self.listing(context, &scope).await;
        let snapshot = &view.snapshot;
        let namespaces: Vec<&Arc<str>> = match &only {
            Some(name) => {
                refuse_unserved(context, &view, name)?;
                vec![name]
            }
            None => {
                snapshot.namespaces.iter().filter(|name| context.user.has_namespace(name)).collect()
            }
        };

        refuse_unread(context, &view, only.as_deref())?;

        // Each function is written as it is described, so that only the text is ever held whole.
        let mut body = vec![b'['];
        for namespace in &namespaces {
            let mut functions: Vec<&Arc<Function>> = snapshot.functions_in(namespace).collect();
            functions.sort_unstable_by_key(|function| &function.id.name);
            let visibility = |backend: &BackendName| {
                // A backend that is merely slow was late for this listing, but not for its last.
                let is_slow = snapshot
                    .backends
                    .get(backend)
                    .and_then(|state| state.namespace(namespace))
                    .is_some_and(|listed| listed.is_slow && listed.functions.is_current());
                let reach = view.reach(backend, namespace);
                visibility(context, backend, reach.is_listed() || (is_slow && reach.takes_calls()))
            };
            for function in functions {
                if let Some(mut status) = describe::describe(
                    Found { function, revision: None },
                    self.audience(context, &view),
                    visibility,
                ) {
                    hide_gateways(&mut status.annotations, &context.user);
                    if body.len() > 1 {
                        body.push(b',');
                    }
                    serde_json::to_writer(&mut body, &status).map_err(|_| ApiError::Internal)?;
                }
            }
        }
        body.push(b']');

        let is_silent = |backend: &&BackendState| {
            (only.is_none() && !view.evidence().layout(backend.name()).is_current())
                || namespaces.iter().any(|name| view.evidence().is_silent(backend.name(), name))
        };
        let silent: Vec<BackendName> = context
            .backends(snapshot)
            .filter(is_silent)
            .map(|backend| backend.name().clone())
            .collect();
        naming(&header::UNREACHABLE, &silent, ([(CONTENT_TYPE, "application/json")], body))
    }

    /// A ready function's status comes from memory: a gateway in front asks before every call.
    pub(super) async fn describe(&self, context: &RequestContext, name: &str) -> ApiResult {
        let mut id = context.function(name, "")?.id;
        // That gateway takes the end of `derek-0.6.0` for a namespace.
        let config = context.view.config();
        let rejoined = FunctionId::new(namespace::implied(config, &context.user), id.to_string());
        // If only the rejoined name is found, it takes the place of `id`.
        let find = |view: &Reading, id: &mut FunctionId| {
            let audience = || self.audience(context, view);
            if let Some(found) = status(context, audience(), view, id) {
                return Some(found);
            }
            let found = status(context, audience(), view, &rejoined)?;
            id.clone_from(&rejoined);
            Some(found)
        };
        let mut view = context.view.clone();
        // An outer federator is checking a write or a disappearance, which memory may not show yet.
        if context.is_from_federator {
            view = self.writer.read(&ReadScope::function(&id, None, None, false)).await;
        }
        let mut found = find(&view, &mut id);
        if !context.is_from_federator
            && found.as_ref().is_none_or(|status| status.available_replicas == 0)
        {
            view = self
                .inventory
                .look_up(Asker::User, [&*id.namespace, &*rejoined.namespace].into_iter())
                .await;
            found = find(&view, &mut id);
        }
        let mut found = found.ok_or_else(|| context.absence(&view, &id))?;
        hide_gateways(&mut found.annotations, &context.user);
        if matches!(context.parameter("usage")?, Some("1" | "true"))
            && let Some(sum) = usage(context, &view, &id).await
        {
            found.other.insert("usage".to_owned(), sum);
        }
        let holders = resolve::find(&view.snapshot, &id.namespace, &id.name).into_iter();
        let mut silent: Vec<BackendName> = holders
            .flat_map(|found| found.function.instances().map(|instance| instance.backend().clone()))
            .filter(|name| context.sees(name) && view.evidence().is_silent(name, &id.namespace))
            .collect();
        silent.sort();
        silent.dedup();
        naming(&header::UNREACHABLE, &silent, Json(found).into_response())
    }

    fn audience<'a>(&self, context: &'a RequestContext, view: &'a Reading) -> Audience<'a> {
        match (context.is_from_federator, self.settings.plain_listings) {
            (true, _) => Audience::Federator(&context.user, view.evidence()),
            (false, true) => Audience::PlainClient,
            (false, false) => Audience::Client,
        }
    }
}

/// Clients do not show which backends are silent, and would report that there are no functions.
fn refuse_unread(
    context: &RequestContext,
    view: &Reading,
    namespace: Option<&str>,
) -> Result<(), ApiError> {
    let evidence = view.evidence();
    let mut unread = BackendResults::default();
    for backend in context.backends(&view.snapshot) {
        let name = backend.name();
        let knowledge = match namespace {
            Some(namespace) if backend.lacks(namespace) => continue,
            Some(namespace) => evidence.functions(name, namespace),
            None => evidence.layout(name),
        };
        match knowledge {
            Knowledge::Current | Knowledge::Partial(_) | Knowledge::Stale(_) => return Ok(()),
            Knowledge::Unread(cause) => unread.failed(name, BackendError::Silent(cause)),
        }
    }
    let why = |results| {
        ApiError::Unavailable(format!(
            "no backend has been read yet; try again shortly, or run `faas-federated status` to \
             see why\n{results}"
        ))
    };
    unread.into_result().map(drop).map_err(why)
}

/// Summed over the copies whose backends measure it, and answer in time.
async fn usage(context: &RequestContext, view: &Reading, id: &FunctionId) -> Option<Value> {
    let revision = context.find(view, id).ok()?.main_revision_among(|name| context.sees(name))?;
    let copies = revision.own_instances().filter(|copy| context.sees(copy.backend()));
    let reads = copies.map(|instance| async {
        let at = view.locate(instance.backend(), &id.namespace).ok()?;
        let client = view.client(instance.backend()).ok()?;
        timeout(client.timeouts.list, client.usage(&at, &instance.name)).await.ok()?.ok()?
    });
    let parts: Vec<Value> =
        join_all(reads.collect::<Vec<_>>()).await.into_iter().flatten().collect();
    let sum = |key: &str| parts.iter().filter_map(|part| part[key].as_f64()).sum::<f64>();
    (!parts.is_empty())
        .then(|| json!({"cpu": sum("cpu"), "totalMemoryBytes": sum("totalMemoryBytes")}))
}

fn status(
    context: &RequestContext,
    audience: Audience<'_>,
    view: &Reading,
    id: &FunctionId,
) -> Option<FunctionStatus> {
    let found = resolve::find(&view.snapshot, &id.namespace, &id.name)?;
    describe::describe(found, audience, |backend| {
        visibility(context, backend, view.reach(backend, &id.namespace).takes_calls())
    })
}

fn visibility(context: &RequestContext, backend: &str, is_answering: bool) -> Visibility {
    if !context.sees(backend) {
        Visibility::Hidden
    } else if is_answering {
        Visibility::Answering
    } else {
        Visibility::Unreachable
    }
}
