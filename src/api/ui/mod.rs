//! The status page: plain files, embedded in the binary. They hold no data, and need no login.

use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use http::Method;
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};

use super::error::ApiError;

const POLICY: &str = "default-src 'self'; frame-ancestors 'none'";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

#[rustfmt::skip]
const FILES: &[(&str, &str)] = embedded![
    "index.html", "icon.svg", "backends.css", "detail.css", "functions.css", "page.css",
    "address.js", "api.js", "backends.js", "catalogue.js", "detail.js", "dom.js", "drift.js",
    "explanation.js", "format.js", "functions.js", "grid.js", "login.js", "main.js", "meter.js",
    "overview.js", "plot.js", "releases.js", "row.js", "secrets.js", "states.js", "theme.js",
    "traffic.js",
];

/// A layer that answers the requests for the page, and passes the others on.
pub fn serve(request: &mut Request) -> Result<(), Response> {
    let name = match request.uri().path() {
        // Relative, so that it holds behind a proxy that adds a prefix.
        "/" | "/ui" => return Err(Redirect::temporary("ui/").into_response()),
        "/ui/" => Some("index.html"),
        path => path.strip_prefix("/ui/"),
    };
    name.map_or(Ok(()), |name| Err(file(request.method(), name).into_response()))
}

fn file(method: &Method, name: &str) -> Result<Response, ApiError> {
    let (_, text) = FILES.iter().find(|(own, _)| *own == name).ok_or(ApiError::NoRoute)?;
    if !matches!(*method, Method::GET | Method::HEAD) {
        return Err(ApiError::Method(vec![Method::GET]));
    }
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, POLICY)], *text).into_response())
}
