//! What handlers answer with.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderName, HeaderValue};

use super::error::ApiError;
use crate::config::BackendName;

/// What a handler returns. The router turns an error into a response.
pub type ApiResult = Result<Response, ApiError>;

pub fn json(value: impl serde::Serialize) -> ApiResult {
    Ok(Json(value).into_response())
}

/// Adds a header that names backends, unless there are none.
pub fn naming(
    header: &HeaderName,
    backends: &[BackendName],
    answer: impl IntoResponse,
) -> ApiResult {
    let mut response = answer.into_response();
    if let Ok(value) = HeaderValue::try_from(backends.join(","))
        && !value.is_empty()
    {
        response.headers_mut().insert(header, value);
    }
    Ok(response)
}
