//! How the status page gets its session, and gets it back after a reload.
//!
//! 1. The page POSTs the user and password to `/ui/login`, and is given a session.
//! 2. The page submits the session to `/ui/`, which keeps it in a cookie that no script can read.
//! 3. When a tab navigates to `/ui/` with that cookie, the session is written into the page.
//!
//! Step 3 must tell a navigation from a script's `fetch`. Browsers say which it is in headers that
//! no script can set, but only over TLS or to the local machine. Anywhere else, step 2 answers with
//! the page at once and sets no cookie, so the session ends with a reload.

use std::collections::BTreeMap;

use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use http::HeaderMap;
use http::header::{HOST, SET_COOKIE};
use http::uri::Authority;
use jiff::Timestamp;
use tokio::time::timeout;

use super::files;
use crate::api::error::ApiError;
use crate::api::limits::{BODY_TIMEOUT, MAX_FORM_BYTES};
use crate::api::response::ApiResult;
use crate::api::{Api, browser};
use crate::auth::{ClientAddress, LoginError, session};
use crate::config::{Auth, Role, User};
use crate::inventory::View;
use crate::policy::routing::rules::cookies;

/// A function may set a namesake for every path, which the browser then sends too.
const MAX_COOKIES: usize = 4;

type Form = BTreeMap<String, String>;

/// Step 1. The password comes in a form, since a browser may add a Basic login by itself.
pub async fn begin(api: &Api, request: Request) -> Response {
    browser::allow_sandboxed_page(new_session(api, request).await.into_response())
}

async fn new_session(api: &Api, request: Request) -> Result<String, ApiError> {
    let client: Option<ClientAddress> = request.extensions().get().cloned();
    let form = read_form(request).await?;
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let view = api.inventory.current();
    let Auth::Users { users, .. } = &view.config().auth else {
        return Err(LoginError::Refused.into());
    };
    let password = field("password").as_bytes();
    let user = api.logins.log_in_by_password(users, field("user"), password).await;
    if matches!(user, Err(LoginError::Refused)) {
        api.logins.failures.note(&view.config().auth, Some(field("user")), client.as_ref());
    }
    let user = user?;
    if user.role < Role::Viewer {
        return Err(ApiError::Role(Role::Viewer));
    }
    session::seal(&user, &view.keys, Timestamp::now()).ok_or(ApiError::Internal)
}

/// Step 2. A form without a valid session logs out.
pub async fn store_in_cookie(api: &Api, request: Request) -> ApiResult {
    let cookie_name = cookie_name(&request);
    let can_resume = Asker::of(request.headers()) != Asker::Unknown;
    let form = read_form(request).await?;
    let view = api.inventory.current();
    let session = form.get("session").filter(|text| is_valid(&view, text));
    let value = match session {
        Some(session) if can_resume => session,
        Some(session) => return Ok(files::page(Some(session))),
        None => "; Max-Age=0",
    };
    // The page knows best: TLS may have ended at a balancer.
    let is_encrypted = form.get("protocol").is_some_and(|protocol| protocol == "https:");
    let secure = if is_encrypted { "; Secure" } else { "" };
    // Without `Path`, it holds for `/ui` under any prefix, so no function gets it. It cannot be
    // `Strict`, since the page's own navigations come from another origin.
    let cookie = format!("{cookie_name}={value}; HttpOnly; SameSite=Lax{secure}");
    Ok(([(SET_COOKIE, cookie)], Redirect::to("./")).into_response())
}

/// Step 3. Under `auth: none`, the page gets a session without a login.
pub fn page_with_session(api: &Api, request: &Request) -> Response {
    let view = api.inventory.current();
    let session = match (&view.config().auth, Asker::of(request.headers())) {
        (_, Asker::ScriptOrFrame) | (Auth::Users { .. }, Asker::Unknown) => None,
        (Auth::None, _) => session::seal(&User::anonymous(), &view.keys, Timestamp::now()),
        (Auth::Users { .. }, Asker::Tab) => kept_session(&view, request),
    };
    files::page(session.as_deref())
}

fn kept_session(view: &View, request: &Request) -> Option<String> {
    let name = cookie_name(request);
    let values = cookies(request.headers(), &name).take(MAX_COOKIES);
    let mut texts = values.filter_map(|value| str::from_utf8(value).ok());
    texts.find(|text| is_valid(view, text)).map(str::to_owned)
}

fn is_valid(view: &View, text: &str) -> bool {
    session::open(text.as_bytes(), &view.config().auth, &view.keys, Timestamp::now()).is_some()
}

/// Who in the browser gets the answer to a request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Asker {
    Tab,
    ScriptOrFrame,
    /// The browser does not say.
    Unknown,
}

impl Asker {
    fn of(headers: &HeaderMap) -> Self {
        match (headers.get("sec-fetch-dest"), headers.get("sec-fetch-mode")) {
            (Some(destination), Some(mode)) if destination == "document" && mode == "navigate" => {
                Self::Tab
            }
            (Some(_), Some(_)) => Self::ScriptOrFrame,
            _ => Self::Unknown,
        }
    }
}

/// A host's ports share their cookies, so the name holds the port.
fn cookie_name(request: &Request) -> String {
    let in_header = || request.headers().get(HOST)?.to_str().ok()?.parse::<Authority>().ok();
    let authority = request.uri().authority().cloned().or_else(in_header);
    let port = authority.and_then(|authority| authority.port_u16());
    format!("faas-federated-session-{}", port.unwrap_or(0))
}

async fn read_form(request: Request) -> Result<Form, ApiError> {
    let reading = axum::body::to_bytes(request.into_body(), MAX_FORM_BYTES);
    let body = timeout(BODY_TIMEOUT, reading).await.map_err(|_| ApiError::TooSlow)?;
    let body = body.map_err(|_| {
        let limit = MAX_FORM_BYTES >> 10;
        ApiError::Invalid(format!("the form is cut short, or larger than {limit} KiB"))
    })?;
    Ok(url::form_urlencoded::parse(&body).into_owned().collect())
}
