//! Namespaces: the merged list, and writes to the backends that support them.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::{Method, StatusCode};

use super::audit::Audit;
use super::context::RequestContext;
use super::endpoint::WriteMethod;
use super::error::ApiError;
use super::response::{ApiResult, naming};
use crate::api::Api;
use crate::backend::{BackendError, Client};
use crate::config::BackendName;
use crate::converge::BackendResults;
use crate::inventory::{ReadScope, Reading};
use crate::model::{BackendNamespace, BackendState};
use crate::openfaas::name::{self, listed, quoted};
use crate::openfaas::refusal::Refusal;
use crate::openfaas::{Namespace, header};

/// Once this edition has a second namespace, it refuses every deploy.
const SINGLE_NAMESPACE_EDITION: &str = "faasd-ce";

impl Api {
    pub(super) async fn list_namespaces(&self, context: &RequestContext) -> ApiResult {
        let view = self.listing(context, &ReadScope::Layout).await;
        let (mut names, mut silent) = (BTreeSet::<&Arc<str>>::new(), Vec::new());
        for backend in context.backends(&view.snapshot) {
            names.extend(backend.namespace_names());
            if !view.evidence().layout(backend.name()).is_current()
                || backend.other_namespaces.is_some()
            {
                silent.push(backend.name().clone());
            }
        }
        names.retain(|name| context.user.has_namespace(name));
        let is_unread = |backend: &BackendState| backend.layout.is_unread();
        if names.is_empty() && context.backends(&view.snapshot).all(is_unread) {
            return Err(ApiError::Unavailable(format!(
                "no backend has been read yet: {}. Try again shortly, or run `faas-federated \
                 status` to see why",
                listed(&silent)
            )));
        }
        naming(&header::UNREACHABLE, &silent, Json(names))
    }

    pub(super) async fn read_namespace(&self, context: &RequestContext, name: &str) -> ApiResult {
        let name = context.granted_namespace(name)?;
        let view = self.listing(context, &ReadScope::Layout).await;
        let backends: Vec<&BackendState> =
            context.backends(&view.snapshot).filter(|backend| !backend.lacks(&name)).collect();
        if backends.is_empty() {
            return Err(ApiError::NotFound(format!("namespace {}", quoted(&name))));
        }
        let reads: Vec<_> = backends
            .iter()
            .map(|backend| async {
                let (client, name_on_backend) = reach(&view, backend, &name)?;
                match client.namespace(name_on_backend).await {
                    // faasd lists `openfaas-fn`, and yet does not find it.
                    Err(error)
                        if error.refusal() == Some(Refusal::NotFound)
                            && backend.namespace(&name).is_some() =>
                    {
                        Ok(Namespace::default())
                    }
                    result => result,
                }
            })
            .collect();
        let (found, results) = gather(&backends, &name, join_all(reads).await, "read")?;
        if found.is_empty() {
            return Err(results.into());
        }
        let mut merged = Namespace { name: name.to_string(), ..Namespace::default() };
        for part in found {
            merged.labels.extend(part.labels);
            merged.annotations.extend(part.annotations);
        }
        // Kubernetes labels a namespace with its own name for it.
        if let Some(label) = merged.labels.get_mut("kubernetes.io/metadata.name") {
            *label = name.to_string();
        }
        let silent: Vec<BackendName> = results.errors().map(|(name, _)| name.clone()).collect();
        naming(&header::UNREACHABLE, &silent, Json(merged))
    }

    pub(super) async fn write_namespace(
        &self,
        context: &RequestContext,
        verb: WriteMethod,
        in_path: &str,
        audit: &mut Audit,
    ) -> ApiResult {
        let request =
            if context.body.is_empty() { Namespace::default() } else { context.json()? };
        let name = if in_path.is_empty() { &request.name } else { in_path };
        audit.target(name);
        audit.namespace(name);
        if !request.name.is_empty() && request.name != name {
            return Err(ApiError::Invalid("`name` is not the name in the path".to_owned()));
        } else if !name::is_label(name) {
            let rule = "use at most 63 lowercase letters, digits and inner dashes";
            return Err(ApiError::Invalid(format!(
                "{} is no namespace name: {rule}",
                quoted(name)
            )));
        }
        let name = context.granted_namespace(name)?;
        let view = self.writer.read(&ReadScope::Layout).await;
        let what = format!("namespace {}", quoted(&name));
        let is_concerned = |backend: &&BackendState| match verb {
            WriteMethod::Create => backend.may_serve(&name) && backend.namespace(&name).is_none(),
            WriteMethod::Update | WriteMethod::Delete => !backend.lacks(&name),
        };
        let backends: Vec<&BackendState> =
            context.backends(&view.snapshot).filter(is_concerned).collect();
        let exists =
            context.backends(&view.snapshot).any(|backend| backend.namespace(&name).is_some());
        let (method, status) = match verb {
            WriteMethod::Create => (Method::POST, StatusCode::CREATED),
            WriteMethod::Update => (Method::PUT, StatusCode::ACCEPTED),
            WriteMethod::Delete => (Method::DELETE, StatusCode::ACCEPTED),
        };
        let write = async |backend: &BackendState| {
            let edition = backend.platform.as_ref().map(|kind| &*kind.name);
            if verb == WriteMethod::Create && edition == Some(SINGLE_NAMESPACE_EDITION) {
                return Err(BackendError::UNSUPPORTED);
            }
            let (client, name_on_backend) = reach(&view, backend, &name)?;
            let sent = Namespace { name: name_on_backend.to_owned(), ..request.clone() };
            client.write_namespace(method.clone(), sent).await
        };
        let writes: Vec<_> = backends.iter().map(|backend| write(backend)).collect();
        let gathered = gather(&backends, &name, join_all(writes).await, "written");
        self.writer.read(&ReadScope::Namespace(name.clone())).await;
        audit.backends = match (gathered, verb) {
            (Ok((_, results)), _) => results.into_result()?,
            (Err(_), WriteMethod::Create) if exists => return Err(ApiError::Exists(what)),
            (Err(_), WriteMethod::Update | WriteMethod::Delete) if !exists => {
                return Err(ApiError::NotFound(what));
            }
            (Err(unsupported), _) => return Err(unsupported),
        };
        let is_skipped = |backend: &&BackendState| {
            verb == WriteMethod::Create
                && backend.namespace(&name).is_none()
                && !audit.backends.contains(backend.name())
        };
        let skipped: Vec<BackendName> = context
            .backends(&view.snapshot)
            .filter(is_skipped)
            .map(|backend| backend.name().clone())
            .collect();
        if skipped.is_empty() {
            return Ok(status.into_response());
        }
        let text = format!(
            "skipped, since they cannot be given a namespace from here: {}\n",
            listed(&skipped)
        );
        tracing::warn!(namespace = &*name, "{}", text.trim_end());
        naming(&header::SKIPPED, &skipped, (status, text))
    }
}

/// A backend's client, and its own name for the namespace.
fn reach<'a>(
    view: &Reading,
    backend: &'a BackendState,
    name: &'a str,
) -> Result<(Client, &'a str), BackendError> {
    if let Some(cause) = view.evidence().layout(backend.name()).doubt() {
        return Err(view.silence(backend.name(), cause));
    }
    let name_on_backend = backend.config.own_namespace(name).ok_or(BackendError::UNSUPPORTED)?;
    Ok((view.client(backend.name())?, name_on_backend))
}

/// Leaves out the backends that have no such route. It is an error if all are of that kind.
fn gather<T>(
    backends: &[&BackendState],
    name: &Arc<str>,
    answers: Vec<Result<T, BackendError>>,
    what: &'static str,
) -> Result<(Vec<T>, BackendResults), ApiError> {
    let (mut found, mut results) = (Vec::new(), BackendResults::default());
    for (backend, result) in backends.iter().zip(answers) {
        match result {
            Ok(value) => {
                results.done(backend.name(), what);
                found.push(value);
            }
            Err(error) if error.refusal() == Some(Refusal::Unsupported) => {}
            Err(error) => {
                let own_namespace = backend.config.own_namespace(name).map(Arc::from);
                let at = BackendNamespace {
                    backend: backend.name().clone(),
                    namespace: name.clone(),
                    own_namespace,
                };
                results.failed(backend.name(), error.in_public_terms(&at));
            }
        }
    }
    if results.backends().is_empty() {
        let backends = listed(backends.iter().map(|backend| backend.name()));
        let why = "no backend supports this for the namespace; manage it on the backend itself";
        return Err(ApiError::Unsupported(format!("{why}. Those asked: {backends}")));
    }
    Ok((found, results))
}
