//! Our own parts of the stack. Each leaves what it has found in the request's extensions.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;

use super::audit::{Audit, Author};
use super::endpoint::Endpoint;
use super::error::ApiError;
use super::limits::MAX_REQUESTS_PER_USER;
use super::{Api, browser};
use crate::auth::{self, ClientAddress, LoginError, session};
use crate::backend::SENDER;
use crate::config::{Auth, User};
use crate::openfaas::header;

/// Adds the [`Endpoint`].
pub fn find_endpoint(request: &mut Request) -> Result<(), Response> {
    let path = request.uri().path();

    if request.headers().get(&header::SENDER).is_some_and(|sender| sender == &*SENDER) {
        return Err(ApiError::Loop.into_response());
    }
    let endpoint = Endpoint::parse(request.method(), path).map_err(ApiError::into_response)?;
    request.extensions_mut().insert(endpoint);
    Ok(())
}

/// Adds the [`User`].
pub async fn log_in(api: Arc<Api>, mut request: Request) -> Result<Request, Response> {
    let (extensions, headers) = (request.extensions(), request.headers());
    let user = find_user(&api, extensions.get(), headers, extensions.get()).await;
    let user = user.map_err(|error| {
        let refusal = error.into_response();
        if browser::is_browser(request.headers()) {
            browser::without_prompt(refusal)
        } else {
            refusal
        }
    })?;
    request.extensions_mut().insert(user);
    Ok(request)
}

async fn find_user(
    api: &Api,
    endpoint: Option<&Endpoint>,
    headers: &HeaderMap,
    client: Option<&ClientAddress>,
) -> Result<Arc<User>, ApiError> {
    let endpoint = endpoint.ok_or(ApiError::NoRoute)?;
    let view = api.inventory.current();
    let auth = &view.config().auth;
    if let Some(session) = headers.get(&header::SESSION) {
        let user = session::open(session.as_bytes(), auth, &view.keys, Timestamp::now());
        return match user {
            Some(user) if endpoint.takes_session() => Ok(user),
            _ => Err(LoginError::Refused.into()),
        };
    }
    let has_users = matches!(auth, Auth::Users { .. });
    if browser::is_browser(headers)
        && !browser::may_log_in(headers, endpoint, api.settings.mode, has_users)
    {
        return Err(ApiError::Browser);
    }
    Ok(api.logins.log_in(auth, headers, client).await?)
}

/// Keeps one user's requests within that user's share.
pub async fn share(
    State(api): State<Arc<Api>>,
    Extension(user): Extension<Arc<User>>,
    request: Request,
    next: Next,
) -> Response {
    match api.limits.requests.try_acquire(&user.name) {
        Some(_permit) => next.run(request).await,
        None => ApiError::Busy("requests", MAX_REQUESTS_PER_USER).into_response(),
    }
}

/// Logs each write, refused or not, with what its handler left in the response's extensions.
pub async fn audit(
    State(api): State<Arc<Api>>,
    Extension(endpoint): Extension<Endpoint>,
    Extension(user): Extension<Arc<User>>,
    request: Request,
    next: Next,
) -> Response {
    let Some(action) = endpoint.action() else { return next.run(request).await };
    let author = Author {
        user: &user.name,
        subject: auth::token_subject(&api.inventory.current().config().auth, request.headers()),
        client: request.extensions().get().cloned(),
    };
    let mut response = next.run(request).await;
    let audit: Audit = response.extensions_mut().remove().unwrap_or_default();
    audit.log(&author, action, response.status());
    response
}

/// Refuses a user who lacks the endpoint's role, and a write that another site's page has sent.
pub async fn authorize(
    Extension(endpoint): Extension<Endpoint>,
    Extension(user): Extension<Arc<User>>,
    request: Request,
    next: Next,
) -> Response {
    // A gateway in front passes on such a request, with the login that the browser remembers.
    let site = request.headers().get("sec-fetch-site").map(HeaderValue::as_bytes);
    let refusal = if user.role < endpoint.role() {
        ApiError::Role(endpoint.role())
    } else if !request.method().is_safe() && matches!(site, Some(b"cross-site" | b"same-site")) {
        ApiError::CrossSite
    } else {
        return next.run(request).await;
    };
    (Extension(Audit::of_refused(&endpoint, request).await), refusal).into_response()
}

/// What the layers have added. A request that has not passed them has no route.
pub fn caller(request: &Request) -> Result<(Endpoint, Arc<User>), ApiError> {
    let extensions = request.extensions();
    let endpoint = extensions.get::<Endpoint>().ok_or(ApiError::NoRoute)?;
    let user = extensions.get::<Arc<User>>().ok_or(ApiError::NoRoute)?;
    Ok((endpoint.clone(), user.clone()))
}
