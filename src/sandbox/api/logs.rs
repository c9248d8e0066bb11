//! `/system/logs`

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use serde::Deserialize;

use super::extract::{GatewayState, NamespaceQuery};
use crate::sandbox::reply::HttpError;

/// The query of a request for logs, apart from its namespace.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LogQuery {
    name: String,
    since: Option<Timestamp>,
    /// Zero or less means all.
    tail: i64,
    follow: String,
}

pub async fn read(
    State(gateway): GatewayState,
    Query(query): Query<NamespaceQuery>,
    log_query: Result<Query<LogQuery>, QueryRejection>,
) -> Result<Response, HttpError> {
    let Query(log_query) = log_query
        .map_err(|error| HttpError(StatusCode::UNPROCESSABLE_ENTITY, error.body_text()))?;
    let store = gateway.store.lock();
    let function = store
        .namespaces
        .get(query.name())
        .and_then(|contents| contents.functions.get(&log_query.name))
        .ok_or_else(|| HttpError::internal("unknown log request error (500)"))?;
    let tail = usize::try_from(log_query.tail).ok().filter(|tail| *tail > 0);
    let follow = matches!(log_query.follow.as_str(), "true" | "1");
    let lines = function.log.read(log_query.since, tail, follow);
    let lines = lines.map(|line| serde_json::to_string(&line).map(|json| json + "\n"));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}
