//! Deploying, reading, scaling and removing functions.

use axum::Json;
use axum::extract::{Path, Query, State};
use http::StatusCode;

use super::extract::{Scope, Sent, Shared};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{DeleteRequest, Deployment, FunctionStatus, ScaleRequest};
use crate::sandbox::reply::Refused;
use crate::sandbox::store::{Contents, Function, MAX_ENTRIES};

const MAX_REPLICAS: u64 = u16::MAX as u64;

pub async fn list(
    State(gateway): Shared,
    Query(scope): Query<Scope>,
) -> Result<Json<Vec<FunctionStatus>>, Refused> {
    let mut store = gateway.store.lock();
    Ok(Json(store.namespace(scope.name())?.functions.values().map(Function::status).collect()))
}

pub async fn status(
    State(gateway): Shared,
    Path(name): Path<String>,
    Query(scope): Query<Scope>,
) -> Result<Json<FunctionStatus>, Refused> {
    let mut store = gateway.store.lock();
    let function = store.namespace(scope.name())?.functions.get(&name);
    function.map(|function| Json(function.status())).ok_or_else(|| Refused::not_found(""))
}

pub async fn create(
    State(gateway): Shared,
    Query(scope): Query<Scope>,
    Sent(deployment): Sent<Deployment>,
) -> Result<StatusCode, Refused> {
    let deployment = validated(deployment, &scope)?;
    let mut store = gateway.store.lock();
    let contents = store.namespace(&deployment.namespace)?;
    check_secrets(&deployment, contents)?;
    let name = deployment.service.clone();
    if contents.functions.contains_key(&name) {
        return Err(Refused::failed(format!("function {} already exists", quoted(&name))));
    }
    if contents.functions.len() >= MAX_ENTRIES {
        let text = format!("unable to create function, maximum: {MAX_ENTRIES}");
        return Err(Refused::bad_request(text));
    }
    contents.functions.insert(name, Function::new(deployment));
    Ok(StatusCode::ACCEPTED)
}

pub async fn update(
    State(gateway): Shared,
    Query(scope): Query<Scope>,
    Sent(deployment): Sent<Deployment>,
) -> Result<StatusCode, Refused> {
    let deployment = validated(deployment, &scope)?;
    let mut store = gateway.store.lock();
    let contents = store.namespace(&deployment.namespace)?;
    let secrets = check_secrets(&deployment, contents);
    let name = &deployment.service;
    let function = contents.functions.get_mut(name).ok_or_else(|| unknown(name))?;
    secrets?;
    function.update(deployment);
    Ok(StatusCode::ACCEPTED)
}

pub async fn delete(
    State(gateway): Shared,
    Query(scope): Query<Scope>,
    Sent(request): Sent<DeleteRequest>,
) -> Result<StatusCode, Refused> {
    if request.function_name.is_empty() {
        return Err(Refused::bad_request("functionName: is required"));
    }
    let mut store = gateway.store.lock();
    let functions = &mut store.namespace(scope.or_body(&request.namespace))?.functions;
    functions.remove(&request.function_name).ok_or_else(|| unknown(&request.function_name))?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn scale(
    State(gateway): Shared,
    Path(name): Path<String>,
    Query(scope): Query<Scope>,
    Sent(request): Sent<ScaleRequest>,
) -> Result<StatusCode, Refused> {
    let mut store = gateway.store.lock();
    let functions = &mut store.namespace(scope.or_body(&request.namespace))?.functions;
    let function = functions.get_mut(&name).ok_or_else(|| unknown(&name))?;
    function.replicas = request.replicas.min(MAX_REPLICAS);
    Ok(StatusCode::ACCEPTED)
}

fn unknown(name: &str) -> Refused {
    Refused::not_found(format!("function {} not found", quoted(name)))
}

/// Also fills in the namespace.
fn validated(mut deployment: Deployment, scope: &Scope) -> Result<Deployment, Refused> {
    let problem = if deployment.service.is_empty() {
        "service: is required".to_owned()
    } else if !name::is_portable(&deployment.service) {
        format!("service: {} is invalid, must be a valid DNS entry", quoted(&deployment.service))
    } else if deployment.image.is_empty() {
        "image: is required".to_owned()
    } else {
        deployment.namespace = scope.or_body(&deployment.namespace).to_owned();
        return Ok(deployment);
    };
    Err(Refused::bad_request(format!("validation failed: {problem}")))
}

fn check_secrets(deployment: &Deployment, contents: &Contents) -> Result<(), Refused> {
    match deployment.secrets.iter().find(|name| !contents.secrets.contains_key(*name)) {
        Some(name) => Err(Refused::bad_request(format!(
            "unable to fetch secrets: secrets {name:?} not found"
        ))),
        None => Ok(()),
    }
}
