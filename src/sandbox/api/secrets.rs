//! Secrets. They stay in memory, and become files only for the length of a call.

use axum::Json;
use axum::extract::{Query, State};
use bytes::Bytes;
use data_encoding::BASE64;
use http::StatusCode;

use super::extract::{GatewayState, JsonBody, NamespaceQuery};
use crate::openfaas::Secret;
use crate::openfaas::name::{self, quoted};
use crate::sandbox::reply::HttpError;
use crate::sandbox::store::MAX_ENTRIES;

/// The most bytes that a secret holds, as in Kubernetes.
const MAX_VALUE: usize = 1 << 20;

pub async fn list(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
) -> Result<Json<Vec<Secret>>, HttpError> {
    let mut store = gateway.store.lock();
    let entry = |name: &String| Secret {
        name: name.clone(),
        namespace: query.name().to_owned(),
        ..Secret::default()
    };
    Ok(Json(store.namespace(query.name())?.secrets.keys().map(entry).collect()))
}

pub async fn create(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
    JsonBody(secret): JsonBody<Secret>,
) -> Result<StatusCode, HttpError> {
    // The name becomes a file's name.
    if !name::is_routable(&secret.name) {
        return Err(unprocessable(format!("{} is no name for a secret", quoted(&secret.name))));
    }
    let value = value(&secret)?;
    let mut store = gateway.store.lock();
    let secrets = &mut store.namespace(query.or_body(&secret.namespace))?.secrets;
    if secrets.contains_key(&secret.name) {
        let text = format!("secret {} already exists", quoted(&secret.name));
        return Err(HttpError(StatusCode::CONFLICT, text));
    }
    if secrets.len() >= MAX_ENTRIES {
        return Err(HttpError::bad_request(format!("exceeded quota: {MAX_ENTRIES} secrets")));
    }
    secrets.insert(secret.name, value);
    Ok(StatusCode::ACCEPTED)
}

pub async fn update(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
    JsonBody(secret): JsonBody<Secret>,
) -> Result<StatusCode, HttpError> {
    let value = value(&secret)?;
    let mut store = gateway.store.lock();
    let secrets = &mut store.namespace(query.or_body(&secret.namespace))?.secrets;
    *secrets.get_mut(&secret.name).ok_or_else(|| unknown(&secret))? = value;
    Ok(StatusCode::ACCEPTED)
}

pub async fn delete(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
    JsonBody(secret): JsonBody<Secret>,
) -> Result<StatusCode, HttpError> {
    let mut store = gateway.store.lock();
    let secrets = &mut store.namespace(query.or_body(&secret.namespace))?.secrets;
    secrets.remove(&secret.name).ok_or_else(|| unknown(&secret))?;
    Ok(StatusCode::ACCEPTED)
}

fn value(secret: &Secret) -> Result<Bytes, HttpError> {
    let value = if secret.raw_value.is_empty() {
        secret.value.clone().into_bytes()
    } else {
        let decoded = BASE64.decode(secret.raw_value.as_bytes());
        decoded.map_err(|_| HttpError::bad_request("rawValue is not base64"))?
    };
    if value.len() > MAX_VALUE {
        return Err(unprocessable(format!("a secret holds {MAX_VALUE} bytes at most")));
    }
    Ok(value.into())
}

fn unprocessable(text: String) -> HttpError {
    HttpError(StatusCode::UNPROCESSABLE_ENTITY, text)
}

fn unknown(secret: &Secret) -> HttpError {
    HttpError::not_found(format!("secret {} not found", quoted(&secret.name)))
}
