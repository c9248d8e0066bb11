//! The control API. Every request passes [`Control::serve`]: login, role, limits, then its handler.

mod audit;
mod capacity;
mod endpoint;
mod error;
mod functions;
pub(super) mod logs;
mod namespaces;
mod request;
mod scale;
mod secrets;
mod writes;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request};
use hyper::body::Incoming;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::set_header::SetResponseHeaderLayer;

pub use capacity::Capacity;
pub use error::ApiError;
pub use functions::find;
pub use request::Asked;

use self::audit::Audit;
use self::endpoint::Endpoint;
use super::{Control, Mode, ui};
use crate::backend::SENDER;
use crate::config::{BackendName, User};
use crate::openfaas::{ProviderInfo, Version, header};

type Answer = Result<Response, ApiError>;

const INFO: ProviderInfo = ProviderInfo {
    provider: env!("CARGO_PKG_NAME"),
    orchestration: "federation",
    version: Version::OURS,
};

impl Control {
    /// Answers on the control runtime, so that a write finishes even if its caller hangs up.
    pub fn answer(
        self: &Arc<Self>,
        request: Request<Incoming>,
    ) -> impl Future<Output = Response> + use<> {
        let control = self.clone();
        let serve = move |request| {
            let control = control.clone();
            async move { Ok::<_, Infallible>(control.serve(request).await.into_response()) }
        };
        let always = |name: HeaderName, value: &'static str| {
            SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value))
        };
        let service = ServiceBuilder::new()
            .layer(always(X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .layer(always(CACHE_CONTROL, "no-store"))
            .layer(CatchPanicLayer::new())
            .service_fn(serve);
        let task = self.capacity.requests.clone().try_acquire_owned().ok().map(|place| {
            let answering = async move { (service.oneshot(request).await, place).0 };
            self.writer.tasks.spawn_on(answering, &self.runtime)
        });
        async move {
            match futures_util::future::OptionFuture::from(task).await {
                Some(Ok(Ok(response))) => response.into_response(),
                _ => ApiError::Busy.into_response(),
            }
        }
    }

    async fn serve(self: &Arc<Self>, request: Request<Incoming>) -> Answer {
        let (head, body) = request.into_parts();
        match head.uri.path() {
            // Relative, so that it holds behind a proxy that adds a prefix.
            "/" | "/ui" => return Ok(Redirect::temporary("ui/").into_response()),
            _ if head.headers.get(&header::SENDER).is_some_and(|sender| sender == &*SENDER) => {
                return Err(ApiError::Loop);
            }
            _ => {}
        }
        let endpoint = Endpoint::parse(&head.method, head.uri.path())?;
        let view = self.inventory.current();
        let user = self.logins.authenticate(&view.config().auth, &head.headers).await?;
        drop(view);

        let mut audit = Audit::default();
        let answer = self.admit(endpoint, user.clone(), &head, body, &mut audit).await;
        let response = answer.inspect_err(|error| audit.failed(error)).into_response();
        if let Some(action) = endpoint.action() {
            audit.log(&user.name, action, response.status());
        }
        Ok(response)
    }

    async fn admit(
        self: &Arc<Self>,
        endpoint: Endpoint<'_>,
        user: Arc<User>,
        head: &Parts,
        body: Incoming,
        audit: &mut Audit,
    ) -> Answer {
        if user.role < endpoint.role() {
            return Err(ApiError::Role(endpoint.role()));
        }
        // A browser that is logged in to the status page would send its login along.
        let site = head.headers.get("sec-fetch-site").map(HeaderValue::as_bytes);
        if !head.method.is_safe() && matches!(site, Some(b"cross-site" | b"same-site")) {
            return Err(ApiError::CrossSite);
        }
        let (body, _place) = match head.method.is_safe() {
            true => Default::default(),
            false => self.capacity.read(body).await?,
        };
        let (query, view) = (head.uri.query().unwrap_or_default(), self.inventory.current());
        let is_from_federator = head.headers.contains_key(&header::SENDER);
        self.handle(endpoint, &Asked::new(user, view, query, body, is_from_federator)?, audit).await
    }

    async fn handle(
        self: &Arc<Self>,
        endpoint: Endpoint<'_>,
        asked: &Asked,
        audit: &mut Audit,
    ) -> Answer {
        match endpoint {
            Endpoint::Info => match self.settings.mode {
                Mode::Gateway => json(INFO.behind_gateway()),
                Mode::Provider => json(INFO),
            },
            Endpoint::ListFunctions => self.list_functions(asked).await,
            Endpoint::Describe(name) => self.describe(asked, name).await,
            Endpoint::WriteFunction(verb) => self.write_function(asked, verb, audit).await,
            Endpoint::Scale(name) => self.scale(asked, name, audit).await,
            Endpoint::Logs => self.logs(asked).await,
            Endpoint::ListSecrets => self.list_secrets(asked).await,
            Endpoint::WriteSecret(verb) => self.write_secret(asked, verb, audit).await,
            Endpoint::ListNamespaces => self.list_namespaces(asked).await,
            Endpoint::ReadNamespace(name) => self.read_namespace(asked, name).await,
            Endpoint::WriteNamespace(verb, name) => {
                self.write_namespace(asked, verb, name, audit).await
            }
            Endpoint::Status => json(self.status(asked)),
            Endpoint::Overview => json(self.overview(asked)),
            Endpoint::Explain(name) => json(self.explain(asked, name).await?),
            Endpoint::ExplainDeploy => json(self.explain_deploy(asked).await?),
            Endpoint::Revisions(name) => json(self.revisions(asked, name).await?),
            Endpoint::Plan => json(self.plan(asked).await?),
            Endpoint::ListPrunable => json(self.list_prunable(asked).await?),
            Endpoint::Prune => {
                let pruned = self.prune(asked).await?;
                audit.pruned(&pruned.removed);
                json(pruned)
            }
            Endpoint::Page(name) => {
                let (kind, text) = ui::asset(name).ok_or(ApiError::NoRoute)?;
                let policy = "default-src 'self'; frame-ancestors 'none'";
                Ok(([(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, policy)], text)
                    .into_response())
            }
        }
    }
}

fn json(value: impl serde::Serialize) -> Answer {
    Ok(Json(value).into_response())
}

/// Adds a header that names backends, unless there are none.
fn naming(header: &HeaderName, backends: &[BackendName], answer: impl IntoResponse) -> Answer {
    let mut response = answer.into_response();
    let value = HeaderValue::try_from(backends.join(",")).ok().filter(|value| !value.is_empty());
    response.headers_mut().extend(value.map(|value| (header.clone(), value)));
    Ok(response)
}
