//! Deploying, reading, scaling and removing functions.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use http::StatusCode;

use super::extract::{JsonBody, NamespaceQuery};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{DeleteRequest, Deployment, FunctionId, FunctionStatus, ScaleRequest};
use crate::provider::reply::HttpError;
use crate::provider::{Change, Freshness, Listed, Mode, Provider};

pub async fn list<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
) -> Result<Json<Vec<FunctionStatus>>, HttpError> {
    let listing = provider.read(Freshness::Recent, |catalogue| {
        catalogue.require_namespace(query.name())?;
        Ok(catalogue.functions_in(query.name()).map(|(_, function)| function.status()).collect())
    });
    listing.await.map(Json)
}

/// A client reads its own write back with this route, perhaps from another replica.
pub async fn status<P: Provider>(
    State(provider): State<Arc<P>>,
    Path(name): Path<String>,
    Query(query): Query<NamespaceQuery>,
) -> Result<Json<FunctionStatus>, HttpError> {
    let id = FunctionId::new(query.name(), name);
    let status = provider.read(Freshness::Latest, |catalogue| {
        catalogue.require_namespace(&id.namespace)?;
        catalogue.functions.get(&id).map(Listed::status).ok_or_else(|| HttpError::not_found(""))
    });
    status.await.map(Json)
}

pub async fn create<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(deployment): JsonBody<Deployment>,
) -> Result<StatusCode, HttpError> {
    provider.write(Change::PutFunction(Mode::Create, validated(deployment, &query)?)).await?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn update<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(deployment): JsonBody<Deployment>,
) -> Result<StatusCode, HttpError> {
    provider.write(Change::PutFunction(Mode::Update, validated(deployment, &query)?)).await?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn delete<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(request): JsonBody<DeleteRequest>,
) -> Result<StatusCode, HttpError> {
    if request.function_name.is_empty() {
        return Err(HttpError::bad_request("functionName: is required"));
    }
    let id = query.id(&request.namespace, &request.function_name);
    provider.write(Change::DeleteFunction(id)).await?;
    Ok(StatusCode::ACCEPTED)
}

pub async fn scale<P: Provider>(
    State(provider): State<Arc<P>>,
    Path(name): Path<String>,
    Query(query): Query<NamespaceQuery>,
    JsonBody(request): JsonBody<ScaleRequest>,
) -> Result<StatusCode, HttpError> {
    provider.write(Change::Scale(query.id(&request.namespace, &name), request.replicas)).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Checks the name and the image, and fills in the namespace.
fn validated(
    mut deployment: Deployment,
    query: &NamespaceQuery,
) -> Result<Box<Deployment>, HttpError> {
    let problem = if deployment.service.is_empty() {
        "service: is required".to_owned()
    } else if !name::is_portable(&deployment.service) {
        format!("service: {} is invalid, must be a valid DNS entry", quoted(&deployment.service))
    } else if deployment.image.is_empty() {
        "image: is required".to_owned()
    } else {
        deployment.namespace = query.or_body(&deployment.namespace).to_owned();
        return Ok(Box::new(deployment));
    };
    Err(HttpError::bad_request(format!("validation failed: {problem}")))
}
