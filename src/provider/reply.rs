//! Plain-text answers, and request bodies within a limit.

use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::openfaas::json::JsonError;

pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// A handler's refusal: a status, and a line of plain text that may be empty.
#[derive(Debug)]
pub struct HttpError(pub StatusCode, pub String);

impl HttpError {
    pub fn bad_request(text: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, text.into())
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, text.into())
    }

    /// What Go's router answers, and so how clients know that a route is not offered.
    pub fn no_route() -> Self {
        Self::not_found("404 page not found")
    }

    pub fn internal(text: impl Into<String>) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, text.into())
    }
}

impl From<JsonError> for HttpError {
    fn from(error: JsonError) -> Self {
        Self::bad_request(error.to_string())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let Self(status, mut text) = self;
        if !text.is_empty() {
            text.push('\n');
        }
        (status, text).into_response()
    }
}

pub fn plain(status: StatusCode, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let text = HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, text);
    response
}

/// Leaves out a value that no header can hold.
pub fn set_header(headers: &mut HeaderMap, name: &HeaderName, value: impl ToString) {
    if let Ok(value) = value.to_string().parse() {
        headers.insert(name, value);
    }
}

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, HttpError> {
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(HttpError(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("request body too large, maximum: {limit} bytes"),
        )),
        Ok(Err(error)) => Err(HttpError::bad_request(format!("cannot read the body: {error}"))),
        Err(_) => Err(HttpError(StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into())),
    }
}
