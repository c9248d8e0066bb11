//! Secrets. A client can write their values, and list their names.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use bytes::Bytes;
use data_encoding::BASE64;
use http::StatusCode;

use super::extract::{JsonBody, NamespaceQuery};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{FunctionId, Secret};
use crate::provider::reply::HttpError;
use crate::provider::{Change, Freshness, Mode, Provider};

/// Federators keep their marks in the names of secrets, so this listing is never late.
pub async fn list<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
) -> Result<Json<Vec<Secret>>, HttpError> {
    let entry = |id: &FunctionId| Secret {
        name: id.name.to_string(),
        namespace: id.namespace.to_string(),
        ..Secret::default()
    };
    let listing = provider.read(Freshness::Latest, |catalogue| {
        catalogue.require_namespace(query.name())?;
        Ok(catalogue.secrets_in(query.name()).map(entry).collect())
    });
    listing.await.map(Json)
}

pub async fn create<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(secret): JsonBody<Secret>,
) -> Result<StatusCode, HttpError> {
    // The name becomes a file's name.
    if !name::is_routable(&secret.name) {
        return Err(unprocessable(format!("{} is no name for a secret", quoted(&secret.name))));
    }
    put(&*provider, Mode::Create, &query, &secret).await
}

pub async fn update<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(secret): JsonBody<Secret>,
) -> Result<StatusCode, HttpError> {
    put(&*provider, Mode::Update, &query, &secret).await
}

pub async fn delete<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(secret): JsonBody<Secret>,
) -> Result<StatusCode, HttpError> {
    provider.write(Change::DeleteSecret(query.id(&secret.namespace, &secret.name))).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn put<P: Provider>(
    provider: &P,
    mode: Mode,
    query: &NamespaceQuery,
    secret: &Secret,
) -> Result<StatusCode, HttpError> {
    let value = value(secret)?;
    if value.len() > P::MAX_SECRET_BYTES {
        return Err(unprocessable(format!("a secret holds {} bytes at most", P::MAX_SECRET_BYTES)));
    }
    let id = query.id(&secret.namespace, &secret.name);
    provider.write(Change::PutSecret(mode, id, value)).await?;
    Ok(StatusCode::ACCEPTED)
}

fn value(secret: &Secret) -> Result<Bytes, HttpError> {
    if secret.raw_value.is_empty() {
        return Ok(secret.value.clone().into());
    }
    let decoded = BASE64.decode(secret.raw_value.as_bytes());
    decoded.map(Bytes::from).map_err(|_| HttpError::bad_request("rawValue is not base64"))
}

fn unprocessable(text: String) -> HttpError {
    HttpError(StatusCode::UNPROCESSABLE_ENTITY, text)
}
