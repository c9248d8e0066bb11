//! The status page, and what keeps it apart from the pages that functions serve.
//!
//! Functions share the federator's host and port, so their scripts run in its origin. Each way in
//! which such a script could use an admin's login is closed here:
//!
//! - **Reading the page in a frame or a window.** The page is sandboxed, so it has an origin of
//!   its own.
//! - **Reading the page's storage.** A sandboxed page has none. Its session is in its memory.
//! - **Fetching `/system/` with a cookie or a remembered Basic login.** Neither logs a browser in
//!   there: see `api/browser.rs`.
//! - **Fetching the page, which holds the session.** Only a tab that navigates to the page gets
//!   the session: see `session.rs`.
//! - **Putting a service worker in front of the page.** A function's worker is confined to the
//!   function's path: see `invoke/headers.rs`.
//!
//! Under `auth: none` there is no login to protect. Over plain HTTP to another machine, a script
//! can then get a session, as anyone who can connect is an admin anyway.
//!
//! `files.rs` serves the page's embedded files, and `session.rs` logs the page in.

mod files;
mod session;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::CONTENT_SECURITY_POLICY;
use http::{HeaderValue, Method};

use super::Api;
use super::error::ApiError;
use super::response::ApiResult;

/// Without `allow-same-origin`, `sandbox` gives the page an origin that no other page has.
const POLICY: &str =
    "default-src 'self'; frame-ancestors 'none'; sandbox allow-scripts allow-forms";

/// A layer that answers the requests under `/ui/`, and passes the others on.
pub async fn serve(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    if matches!(path, "/" | "/ui") {
        // Relative, so that it holds behind a proxy that adds a prefix.
        return Redirect::temporary("ui/").into_response();
    }
    let Some(name) = path.strip_prefix("/ui/").map(str::to_owned) else {
        return next.run(request).await;
    };
    let mut response = answer(&api, &name, request).await.into_response();
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response
}

async fn answer(api: &Api, name: &str, request: Request) -> ApiResult {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let is_post = request.method() == Method::POST;
    match name {
        "" | "index.html" if is_read => Ok(session::page_with_session(api, &request)),
        "" | "index.html" if is_post => session::store_in_cookie(api, request).await,
        "login" if is_post => Ok(session::begin(api, request).await),
        _ if is_read => files::asset(name),
        _ => Err(ApiError::Method(vec![Method::GET])),
    }
}
