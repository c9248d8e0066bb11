//! The layers that every request but `/readyz` passes, outermost first.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use axum::body::Body;
use axum::error_handling::HandleErrorLayer;
use axum::extract::Request;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, HeaderValue, StatusCode};
use hyper::body::Incoming;
use tokio::runtime::Handle;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::auth::AsyncRequireAuthorizationLayer;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::limit::RequestBodyLimitLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use tower_http::timeout::RequestBodyDeadlineLayer;
use tower_http::validate_request::ValidateRequestHeaderLayer;

use super::error::ApiError;
use super::limits::{BODY_TIMEOUT, MAX_BODY_BYTES, MAX_REQUESTS};
use super::{Api, browser, layers, ui};
use crate::auth::ClientAddress;

/// The [`Api`] inside its layers. The server gives it each request that is not a call.
pub struct ApiService {
    api: Arc<Api>,
    stack: BoxCloneSyncService<Request, Response, Infallible>,
    runtime: Handle,
}

impl ApiService {
    /// Requests are served on the current runtime.
    pub fn new(api: Arc<Api>) -> Self {
        let for_login = api.clone();
        let for_handlers = api.clone();
        let stack = ServiceBuilder::new()
            .map_response(IntoResponse::into_response)
            .layer(always(X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .layer(always(CACHE_CONTROL, "no-store"))
            .layer(CatchPanicLayer::new())
            .layer(HandleErrorLayer::new(|_: BoxError| async {
                ApiError::Busy("requests", MAX_REQUESTS)
            }))
            .load_shed()
            .concurrency_limit(MAX_REQUESTS)
            .layer(from_fn_with_state(api.clone(), ui::serve))
            .layer(from_fn(browser::admit_the_page))
            .layer(ValidateRequestHeaderLayer::custom(layers::find_endpoint))
            .layer(AsyncRequireAuthorizationLayer::new(move |request| {
                layers::log_in(for_login.clone(), request)
            }))
            .layer(from_fn_with_state(api.clone(), layers::share))
            .layer(from_fn_with_state(api.clone(), layers::audit))
            .layer(from_fn(layers::authorize))
            .map_response(name_the_body_limit)
            .layer(RequestBodyLimitLayer::new(MAX_BODY_BYTES))
            .layer(RequestBodyDeadlineLayer::new(BODY_TIMEOUT))
            .service_fn(move |request: Request<_>| {
                let api = for_handlers.clone();
                async move { Ok(api.serve(request.map(Body::new)).await) }
            });
        Self { api, stack: BoxCloneSyncService::new(stack), runtime: Handle::current() }
    }

    /// The request is a task of its own, so a write finishes even if its caller hangs up.
    pub async fn answer(&self, mut request: Request<Incoming>, client: ClientAddress) -> Response {
        request.extensions_mut().insert(client);
        let serving =
            self.api.writer.in_progress.spawn_on(self.serve(request.map(Body::new)), &self.runtime);
        serving.await.unwrap_or_else(|_| ApiError::Internal.into_response())
    }

    pub(super) fn serve(&self, request: Request) -> impl Future<Output = Response> + use<> {
        match request.uri().path() {
            "/readyz" => ready(self.api.readiness_for_calls().into_response()).left_future(),
            "/readyz/process" => ready(self.api.readiness().into_response()).left_future(),
            _ => self.stack.clone().oneshot(request).map(|Ok(response)| response).right_future(),
        }
    }
}

fn always(name: HeaderName, value: &'static str) -> SetResponseHeaderLayer<HeaderValue> {
    SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value))
}

/// tower-http's own refusal does not say what the limit is.
fn name_the_body_limit(response: impl IntoResponse) -> Response {
    let response = response.into_response();
    match response.status() {
        StatusCode::PAYLOAD_TOO_LARGE => ApiError::TooLarge.into_response(),
        _ => response,
    }
}
