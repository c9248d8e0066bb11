//! The cookie that holds the status page's session.

use axum::response::IntoResponse;
use http::header::{AUTHORIZATION, ORIGIN, SET_COOKIE};
use http::{HeaderMap, HeaderValue, StatusCode};
use jiff::Timestamp;

use super::context::RequestContext;
use super::error::ApiError;
use super::response::ApiResult;
use crate::auth::session;
use crate::inventory::View;
use crate::openfaas::header;
use crate::policy::routing::rules::cookies;

/// A function may set a namesake for every path, which the browser then sends too.
const MAX_COOKIES: usize = 4;

/// What browsers keep of one cookie.
const MAX_SESSION_BYTES: usize = 4_000;

/// The login that a request's cookie holds.
pub fn login(view: &View, headers: &HeaderMap) -> Option<HeaderValue> {
    let open = |text| session::open(text, &view.config().auth, &view.keys, Timestamp::now());
    let name = cookie_name(headers);
    cookies(headers, &name).take(MAX_COOKIES).find_map(open)
}

/// A host's ports share their cookies, so the page says which port it is on.
fn cookie_name(headers: &HeaderMap) -> String {
    let port =
        headers.get(&header::PAGE).and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
    format!("faas-federated-session-{}", port.unwrap_or(0))
}

pub fn begin(context: &RequestContext) -> ApiResult {
    let login = context.headers.get(AUTHORIZATION);
    let sealed = login
        .and_then(|login| session::seal(&context.user, login, &context.view.keys, Timestamp::now()))
        .filter(|sealed| sealed.len() <= MAX_SESSION_BYTES);
    let why = "a session needs a user with a password, of at most 2,000 bytes";
    set_cookie(context, &sealed.ok_or_else(|| ApiError::Invalid(why.to_owned()))?)
}

pub fn end(context: &RequestContext) -> ApiResult {
    set_cookie(context, "; Max-Age=0")
}

/// Without `Path` it holds for `/system/federation/` under any prefix, so no function gets it.
fn set_cookie(context: &RequestContext, value: &str) -> ApiResult {
    // The browser knows best: TLS may have ended at a balancer.
    let is_encrypted =
        context.headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if is_encrypted { "; Secure" } else { "" };
    let cookie =
        format!("{}={value}; HttpOnly; SameSite=Strict{secure}", cookie_name(&context.headers));
    Ok((StatusCode::NO_CONTENT, [(SET_COOKIE, cookie)]).into_response())
}
