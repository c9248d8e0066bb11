//! The routes under `/system/`, and the login in front of them.
//!
//! `functions`, `logs`, `namespaces` and `secrets` have the handlers, and `extract` has what the
//! handlers take from a request.

mod extract;
mod functions;
mod logs;
mod namespaces;
mod secrets;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::Provider;
use crate::openfaas::Credentials;
use crate::secret::Secret;

/// The only login is that of `admin`, with `password`. The provider adds its handler of calls as
/// the router's fallback.
pub fn router<P: Provider>(password: &Secret) -> Router<Arc<P>> {
    let all_functions = get(functions::list)
        .post(functions::create)
        .put(functions::update)
        .delete(functions::delete);
    let all_secrets =
        get(secrets::list).post(secrets::create).put(secrets::update).delete(secrets::delete);
    let one_namespace = get(namespaces::read).put(namespaces::update).delete(namespaces::delete);
    Router::new()
        .route("/system/info", get(async || Json(P::info())))
        .route("/system/functions", all_functions)
        .route("/system/function/{name}", get(functions::status))
        .route("/system/scale-function/{name}", post(functions::scale))
        .route("/system/secrets", all_secrets)
        .route("/system/logs", get(logs::read))
        .route("/system/namespaces", get(namespaces::list))
        .route("/system/namespace/", post(namespaces::create))
        .route("/system/namespace/{name}", one_namespace)
        .route_layer(middleware::from_fn_with_state(password.clone(), require_login))
        .route("/healthz", get(StatusCode::OK))
}

async fn require_login(State(password): State<Secret>, request: Request, next: Next) -> Response {
    if is_admin(request.headers(), &password) {
        return next.run(request).await;
    }
    let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="Restricted""#)];
    (StatusCode::UNAUTHORIZED, challenge, "invalid credentials").into_response()
}

fn is_admin(headers: &HeaderMap, right_password: &Secret) -> bool {
    match headers.get(AUTHORIZATION).and_then(Credentials::parse) {
        Some(Credentials::Basic { user, password }) => {
            user == "admin" && password.ct_eq(right_password.expose().as_bytes()).into()
        }
        Some(Credentials::Bearer(_)) | None => false,
    }
}
