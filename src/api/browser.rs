//! What a browser may do under `/system/`.
//!
//! A browser adds the Basic login that it remembers to the requests of any script, a function's
//! included. So a browser is never asked for such a login, and one that it sends is not taken. The
//! status page sends its session in a header instead, which only that page has.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_HEADERS, AUTHORIZATION, USER_AGENT, WWW_AUTHENTICATE,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::Mode;
use super::endpoint::Endpoint;
use crate::auth;
use crate::openfaas::header;

/// Browsers send `Sec-Fetch-Site` only over TLS or to the local machine. Every browser's
/// `User-Agent` has the word `Gecko`, which tools that call themselves `Mozilla` leave out.
pub fn is_browser(headers: &HeaderMap) -> bool {
    let agent = headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok());
    headers.contains_key("sec-fetch-site") || agent.is_some_and(|agent| agent.contains("Gecko"))
}

/// Whether a browser's request without a session may go on to the usual login.
pub fn may_log_in(headers: &HeaderMap, endpoint: &Endpoint, mode: Mode, has_users: bool) -> bool {
    // A browser never adds a token by itself.
    let has_token = headers.get(AUTHORIZATION).is_some_and(|login| !auth::is_basic(login));
    // A gateway passes on its own dashboard's requests with the browser's headers.
    let may_be_from_gateway = mode == Mode::Provider && !endpoint.takes_session();
    (has_token && has_users) || may_be_from_gateway
}

/// A layer that lets the sandboxed status page read, across origins, what its session may read.
pub async fn admit_the_page(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let asked_for = headers.get(ACCESS_CONTROL_REQUEST_HEADERS);
    let is_preflight = request.method() == Method::OPTIONS
        && asked_for.is_some_and(|names| names == header::SESSION.as_str());
    if is_preflight {
        let allowed = [
            (ACCESS_CONTROL_ALLOW_HEADERS, header::SESSION.as_str()),
            (ACCESS_CONTROL_MAX_AGE, "600"),
        ];
        allow_sandboxed_page((StatusCode::NO_CONTENT, allowed).into_response())
    } else if headers.contains_key(&header::SESSION) {
        allow_sandboxed_page(next.run(request).await)
    } else {
        next.run(request).await
    }
}

/// Any site can make itself a sandboxed frame, and so read such an answer too. Use this only where
/// the request itself had to hold a session or a password.
pub fn allow_sandboxed_page(mut response: Response) -> Response {
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("null"));
    without_prompt(response)
}

/// Keeps the browser from asking for a Basic login, which it would then remember.
pub fn without_prompt(mut response: Response) -> Response {
    response.headers_mut().remove(WWW_AUTHENTICATE);
    response
}
