//! Namespaces and their labels.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;

use super::extract::JsonBody;
use crate::openfaas::Namespace;
use crate::provider::reply::HttpError;
use crate::provider::{Change, Freshness, Mode, Provider, check_namespace_name};

pub async fn list<P: Provider>(
    State(provider): State<Arc<P>>,
) -> Result<Json<Vec<String>>, HttpError> {
    let names = provider
        .read(Freshness::Recent, |catalogue| Ok(catalogue.namespaces.keys().cloned().collect()));
    names.await.map(Json)
}

pub async fn read<P: Provider>(
    State(provider): State<Arc<P>>,
    Path(name): Path<String>,
) -> Result<Json<Namespace>, HttpError> {
    let namespace =
        provider.read(Freshness::Latest, |catalogue| catalogue.namespace(&name).cloned());
    namespace.await.map(Json)
}

pub async fn create<P: Provider>(
    State(provider): State<Arc<P>>,
    JsonBody(namespace): JsonBody<Namespace>,
) -> Result<StatusCode, HttpError> {
    check_namespace_name(&namespace.name)
        .map_err(|error| HttpError::bad_request(error.to_string()))?;
    provider.write(Change::PutNamespace(Mode::Create, namespace)).await?;
    Ok(StatusCode::CREATED)
}

pub async fn update<P: Provider>(
    State(provider): State<Arc<P>>,
    Path(name): Path<String>,
    JsonBody(namespace): JsonBody<Namespace>,
) -> Result<StatusCode, HttpError> {
    provider.write(Change::PutNamespace(Mode::Update, Namespace { name, ..namespace })).await?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn delete<P: Provider>(
    State(provider): State<Arc<P>>,
    Path(name): Path<String>,
) -> Result<StatusCode, HttpError> {
    provider.write(Change::DeleteNamespace(name)).await?;
    Ok(StatusCode::ACCEPTED)
}
