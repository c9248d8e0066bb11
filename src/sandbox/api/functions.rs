//! Deploying, reading, scaling and removing functions.

use axum::Json;
use axum::extract::{Path, Query, State};
use http::StatusCode;

use super::extract::{GatewayState, JsonBody, NamespaceQuery};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{DeleteRequest, Deployment, FunctionStatus, ScaleRequest};
use crate::sandbox::reply::HttpError;
use crate::sandbox::store::{MAX_ENTRIES, StoredFunction, StoredNamespace};

const MAX_REPLICAS: u64 = u16::MAX as u64;

pub async fn list(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
) -> Result<Json<Vec<FunctionStatus>>, HttpError> {
    let mut store = gateway.store.lock();
    Ok(Json(
        store.namespace(query.name())?.functions.values().map(StoredFunction::status).collect(),
    ))
}

pub async fn status(
    State(gateway): GatewayState,
    Path(name): Path<String>,
    Query(query): Query<NamespaceQuery>,
) -> Result<Json<FunctionStatus>, HttpError> {
    let mut store = gateway.store.lock();
    let function = store.namespace(query.name())?.functions.get(&name);
    function.map(|function| Json(function.status())).ok_or_else(|| HttpError::not_found(""))
}

pub async fn create(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
    JsonBody(deployment): JsonBody<Deployment>,
) -> Result<StatusCode, HttpError> {
    let deployment = validated(deployment, &query)?;
    let mut store = gateway.store.lock();
    let contents = store.namespace(&deployment.namespace)?;
    check_secrets(&deployment, contents)?;
    let name = deployment.service.clone();
    if contents.functions.contains_key(&name) {
        return Err(HttpError::internal(format!("function {} already exists", quoted(&name))));
    }
    if contents.functions.len() >= MAX_ENTRIES {
        let text = format!("unable to create function, maximum: {MAX_ENTRIES}");
        return Err(HttpError::bad_request(text));
    }
    contents.functions.insert(name, StoredFunction::new(deployment));
    Ok(StatusCode::ACCEPTED)
}

pub async fn update(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
    JsonBody(deployment): JsonBody<Deployment>,
) -> Result<StatusCode, HttpError> {
    let deployment = validated(deployment, &query)?;
    let mut store = gateway.store.lock();
    let contents = store.namespace(&deployment.namespace)?;
    let secrets = check_secrets(&deployment, contents);
    let name = &deployment.service;
    let function = contents.functions.get_mut(name).ok_or_else(|| unknown(name))?;
    // An unknown function is reported before a missing secret.
    secrets?;
    function.update(deployment);
    Ok(StatusCode::ACCEPTED)
}

pub async fn delete(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
    JsonBody(request): JsonBody<DeleteRequest>,
) -> Result<StatusCode, HttpError> {
    if request.function_name.is_empty() {
        return Err(HttpError::bad_request("functionName: is required"));
    }
    let mut store = gateway.store.lock();
    let functions = &mut store.namespace(query.or_body(&request.namespace))?.functions;
    functions.remove(&request.function_name).ok_or_else(|| unknown(&request.function_name))?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn scale(
    State(gateway): GatewayState,
    Path(name): Path<String>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(request): JsonBody<ScaleRequest>,
) -> Result<StatusCode, HttpError> {
    let mut store = gateway.store.lock();
    let functions = &mut store.namespace(query.or_body(&request.namespace))?.functions;
    let function = functions.get_mut(&name).ok_or_else(|| unknown(&name))?;
    function.replicas = request.replicas.min(MAX_REPLICAS);
    Ok(StatusCode::ACCEPTED)
}

fn unknown(name: &str) -> HttpError {
    HttpError::not_found(format!("function {} not found", quoted(name)))
}

/// Checks the name and the image, and fills in the namespace.
fn validated(mut deployment: Deployment, query: &NamespaceQuery) -> Result<Deployment, HttpError> {
    let problem = if deployment.service.is_empty() {
        "service: is required".to_owned()
    } else if !name::is_portable(&deployment.service) {
        format!("service: {} is invalid, must be a valid DNS entry", quoted(&deployment.service))
    } else if deployment.image.is_empty() {
        "image: is required".to_owned()
    } else {
        deployment.namespace = query.or_body(&deployment.namespace).to_owned();
        return Ok(deployment);
    };
    Err(HttpError::bad_request(format!("validation failed: {problem}")))
}

fn check_secrets(deployment: &Deployment, contents: &StoredNamespace) -> Result<(), HttpError> {
    match deployment.secrets.iter().find(|name| !contents.secrets.contains_key(*name)) {
        Some(name) => Err(HttpError::bad_request(format!(
            "unable to fetch secrets: secrets {name:?} not found"
        ))),
        None => Ok(()),
    }
}
