//! Namespaces and their labels.

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;

use super::extract::{GatewayState, JsonBody};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{Namespace, STOCK_NAMESPACE};
use crate::sandbox::SandboxError;
use crate::sandbox::reply::HttpError;
use crate::sandbox::store::StoredNamespace;

const MAX_NAMESPACES: usize = 1000;

pub async fn list(State(gateway): GatewayState) -> Json<Vec<String>> {
    Json(gateway.store.lock().namespaces.keys().cloned().collect())
}

pub async fn read(
    State(gateway): GatewayState,
    Path(name): Path<String>,
) -> Result<Json<Namespace>, HttpError> {
    let store = gateway.store.lock();
    let StoredNamespace { labels, annotations, .. } =
        store.namespaces.get(&name).ok_or_else(|| unknown(&name))?;
    Ok(Json(Namespace { name, labels: labels.clone(), annotations: annotations.clone() }))
}

pub async fn create(
    State(gateway): GatewayState,
    JsonBody(Namespace { name, labels, annotations }): JsonBody<Namespace>,
) -> Result<StatusCode, HttpError> {
    if !name::is_label(&name) {
        return Err(HttpError::bad_request(SandboxError::Namespace(name).to_string()));
    }
    let namespaces = &mut gateway.store.lock().namespaces;
    if namespaces.contains_key(&name) {
        let text = format!("namespace {} already exists", quoted(&name));
        return Err(HttpError(StatusCode::CONFLICT, text));
    }
    if namespaces.len() >= MAX_NAMESPACES {
        return Err(HttpError::bad_request(format!("exceeded quota: {MAX_NAMESPACES} namespaces")));
    }
    namespaces.insert(name, StoredNamespace { labels, annotations, ..StoredNamespace::default() });
    Ok(StatusCode::CREATED)
}

pub async fn update(
    State(gateway): GatewayState,
    Path(name): Path<String>,
    JsonBody(namespace): JsonBody<Namespace>,
) -> Result<StatusCode, HttpError> {
    let mut store = gateway.store.lock();
    let contents = store.namespaces.get_mut(&name).ok_or_else(|| unknown(&name))?;
    contents.labels = namespace.labels;
    contents.annotations = namespace.annotations;
    Ok(StatusCode::ACCEPTED)
}

/// Deletes a namespace, with its functions and secrets.
pub async fn delete(
    State(gateway): GatewayState,
    Path(name): Path<String>,
) -> Result<StatusCode, HttpError> {
    if name == STOCK_NAMESPACE {
        return Err(HttpError::bad_request("the default namespace cannot be deleted"));
    }
    gateway.store.lock().namespaces.remove(&name).ok_or_else(|| unknown(&name))?;
    Ok(StatusCode::ACCEPTED)
}

fn unknown(name: &str) -> HttpError {
    HttpError::not_found(format!("namespace {} not found", quoted(name)))
}
