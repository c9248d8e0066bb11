//! The sandbox's routes, and the login in front of `/system/`.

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
use data_encoding::BASE64;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};

use self::extract::GatewayState;
use super::gateway::Gateway;
use super::invoke;
use crate::config::Secret;
use crate::openfaas::{ProviderInfo, Version};

const INFO: ProviderInfo =
    ProviderInfo { provider: "sandbox", orchestration: "process", version: Version::OURS };

pub fn router(gateway: Arc<Gateway>) -> Router {
    use {functions as f, namespaces as n, secrets as s};
    Router::new()
        .route("/system/info", get(async || Json(INFO.behind_gateway())))
        .route("/system/functions", get(f::list).post(f::create).put(f::update).delete(f::delete))
        .route("/system/function/{name}", get(f::status))
        .route("/system/scale-function/{name}", post(f::scale))
        .route("/system/secrets", get(s::list).post(s::create).put(s::update).delete(s::delete))
        .route("/system/logs", get(logs::read))
        .route("/system/namespaces", get(n::list))
        .route("/system/namespace/", post(n::create))
        .route("/system/namespace/{name}", get(n::read).put(n::update).delete(n::delete))
        .route_layer(middleware::from_fn_with_state(gateway.clone(), require_login))
        .route("/healthz", get(StatusCode::OK))
        .fallback(invoke::handle)
        .with_state(gateway)
}

async fn require_login(State(gateway): GatewayState, request: Request, next: Next) -> Response {
    if basic_login(request.headers()).is_some_and(|login| login == gateway.login) {
        return next.run(request).await;
    }
    let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="Restricted""#)];
    (StatusCode::UNAUTHORIZED, challenge, "invalid credentials").into_response()
}

fn basic_login(headers: &HeaderMap) -> Option<Secret> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = String::from_utf8(BASE64.decode(encoded.as_bytes()).ok()?).ok()?;
    scheme.eq_ignore_ascii_case("basic").then(|| Secret::new(&decoded))
}
