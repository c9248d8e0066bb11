//! Our own parts of the stack. Each leaves what it has found in the request's extensions.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::HeaderValue;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};

use super::audit::Audit;
use super::endpoint::Endpoint;
use super::error::ApiError;
use super::limits::MAX_REQUESTS_PER_USER;
use super::{Api, session};
use crate::backend::SENDER;
use crate::config::User;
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
    let view = api.inventory.current();
    let is_from_page = request.headers().contains_key(&header::PAGE);
    // It outranks a Basic login that the browser remembers, or nobody could change user.
    if is_from_page
        && request.extensions().get().is_some_and(Endpoint::takes_session)
        && let Some(login) = session::login(&view, request.headers())
    {
        request.headers_mut().insert(AUTHORIZATION, login);
    }
    let refuse = |error| {
        let mut response = ApiError::Login(error).into_response();
        // The browser would put its own prompt over the page's form.
        if is_from_page {
            response.headers_mut().remove(WWW_AUTHENTICATE);
        }
        response
    };
    let user = api.logins.authenticate(&view.config().auth, request.headers()).await;
    request.extensions_mut().insert(user.map_err(refuse)?);
    Ok(request)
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
    Extension(endpoint): Extension<Endpoint>,
    Extension(user): Extension<Arc<User>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = next.run(request).await;
    let audit: Audit = response.extensions_mut().remove().unwrap_or_default();
    if let Some(action) = endpoint.action() {
        audit.log(&user.name, action, response.status());
    }
    response
}

pub fn authorize(request: &mut Request) -> Result<(), Response> {
    let (endpoint, user) = caller(request).map_err(ApiError::into_response)?;
    if user.role < endpoint.role() {
        return Err(ApiError::Role(endpoint.role()).into_response());
    }
    // A browser that remembers a Basic login would send it along.
    let site = request.headers().get("sec-fetch-site").map(HeaderValue::as_bytes);
    if !request.method().is_safe() && matches!(site, Some(b"cross-site" | b"same-site")) {
        return Err(ApiError::CrossSite.into_response());
    }
    Ok(())
}

/// What the layers have added. A request that has not passed them has no route.
pub fn caller(request: &Request) -> Result<(Endpoint, Arc<User>), ApiError> {
    let extensions = request.extensions();
    extensions.get().cloned().zip(extensions.get().cloned()).ok_or(ApiError::NoRoute)
}
