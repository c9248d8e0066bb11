//! `/system/logs`

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use serde::Deserialize;

use super::extract::NamespaceQuery;
use crate::openfaas::FunctionId;
use crate::provider::reply::HttpError;
use crate::provider::{LogRange, Provider};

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

pub async fn read<P: Provider>(
    State(provider): State<Arc<P>>,
    Query(query): Query<NamespaceQuery>,
    log_query: Result<Query<LogQuery>, QueryRejection>,
) -> Result<Response, HttpError> {
    let Query(log_query) = log_query
        .map_err(|error| HttpError(StatusCode::UNPROCESSABLE_ENTITY, error.body_text()))?;
    let range = LogRange {
        since: log_query.since,
        tail: usize::try_from(log_query.tail).ok().filter(|tail| *tail > 0),
        follow: matches!(log_query.follow.as_str(), "true" | "1"),
    };
    let function = FunctionId::new(query.name(), log_query.name);
    let lines = provider.logs(&function, range).await?;
    let lines = lines.ok_or_else(|| HttpError::internal("unknown log request error (500)"))?;
    let lines = lines.map(|line| serde_json::to_string(&line).map(|json| json + "\n"));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}
