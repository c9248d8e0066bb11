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

use super::extract::{Scope, Shared};
use crate::sandbox::reply::Refused;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    name: String,
    since: Option<Timestamp>,
    /// Zero or less means all.
    tail: i64,
    follow: String,
}

pub async fn read(
    State(gateway): Shared,
    Query(scope): Query<Scope>,
    wanted: Result<Query<Wanted>, QueryRejection>,
) -> Result<Response, Refused> {
    let Query(wanted) =
        wanted.map_err(|error| Refused(StatusCode::UNPROCESSABLE_ENTITY, error.body_text()))?;
    let store = gateway.store.lock();
    let function = store
        .namespaces
        .get(scope.name())
        .and_then(|contents| contents.functions.get(&wanted.name))
        .ok_or_else(|| Refused::failed("unknown log request error (500)"))?;
    let tail = usize::try_from(wanted.tail).ok().filter(|tail| *tail > 0);
    let follow = matches!(wanted.follow.as_str(), "true" | "1");
    let lines = function.log.read(wanted.since, tail, follow);
    let lines = lines.map(|line| serde_json::to_string(&line).map(|json| json + "\n"));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}
