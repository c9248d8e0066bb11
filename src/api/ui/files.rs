//! The status page's files, embedded in the binary. They hold no data, and need no login.

use axum::response::{IntoResponse, Response};
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_TYPE, VARY};

use crate::api::error::ApiError;

const PAGE: &str = include_str!("index.html");
/// Where the page has room for its session.
const EMPTY_SESSION: &str = r#"name="session" content="""#;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

#[rustfmt::skip]
const ASSETS: &[(&str, &str)] = embedded![
    "icon.svg", "backends.css", "detail.css", "functions.css", "page.css",
    "address.js", "api.js", "backends.js", "catalogue.js", "detail.js", "dom.js", "drift.js",
    "explanation.js", "format.js", "functions.js", "grid.js", "login.js", "main.js", "meter.js",
    "overview.js", "plot.js", "queue.js", "releases.js", "row.js", "secrets.js", "states.js", "theme.js",
    "traffic.js",
];

/// The page itself. `session` must have been sealed or opened, which shows that it is no markup.
pub fn page(session: Option<&str>) -> Response {
    let filled = format!(r#"name="session" content="{}""#, session.unwrap_or_default());
    let headers = [(CONTENT_TYPE, "text/html; charset=utf-8"), (VARY, "Cookie, Sec-Fetch-Dest")];
    (headers, PAGE.replacen(EMPTY_SESSION, &filled, 1)).into_response()
}

/// A script, a style sheet or the icon.
pub fn asset(name: &str) -> Result<Response, ApiError> {
    let (_, text) = ASSETS.iter().find(|(known, _)| *known == name).ok_or(ApiError::NoRoute)?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    // The sandbox makes the page's own scripts cross-origin, so they need CORS.
    Ok(([(CONTENT_TYPE, kind), (ACCESS_CONTROL_ALLOW_ORIGIN, "*")], *text).into_response())
}
