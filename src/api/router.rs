//! The inside of the stack: reads the request, and calls its endpoint's handler.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};

use super::audit::Audit;
use super::context::RequestContext;
use super::endpoint::Endpoint;
use super::federation::release_request;
use super::response::{ApiResult, json};
use super::{Api, Mode, body, layers};
use crate::converge::Effort;
use crate::openfaas::{ProviderInfo, Version, header};
use crate::policy::revisions::release::ReleaseRequest;

const INFO: ProviderInfo = ProviderInfo {
    provider: env!("CARGO_PKG_NAME"),
    orchestration: "federation",
    version: Version::OURS,
};

impl Api {
    pub(super) async fn serve(self: &Arc<Self>, request: Request) -> Response {
        let mut audit = Audit::default();
        let is_from_federator = request.headers().contains_key(&header::SENDER);
        let mut response =
            self.read_and_handle(request, &mut audit).await.unwrap_or_else(|error| {
                audit.failed(&error);
                let status =
                    if is_from_federator { error.status_for_federator() } else { error.status() };
                (status, error).into_response()
            });
        response.extensions_mut().insert(audit);
        response
    }

    async fn read_and_handle(self: &Arc<Self>, request: Request, audit: &mut Audit) -> ApiResult {
        let (endpoint, user) = layers::caller(&request)?;
        let (head, body) = request.into_parts();
        let (body, _permit) = if head.method.is_safe() {
            Default::default()
        } else {
            body::read(body, &self.limits.large_bodies, &user).await?
        };
        let query = head.uri.query().unwrap_or_default();

        let view = self.inventory.current().into();
        let context = RequestContext::new(user, view, query, &head.headers, body)?;
        self.handle(&endpoint, &context, audit).await
    }

    async fn handle(
        self: &Arc<Self>,
        endpoint: &Endpoint,
        context: &RequestContext,
        audit: &mut Audit,
    ) -> ApiResult {
        match endpoint {
            Endpoint::Info => match self.settings.mode {
                Mode::Gateway => json(INFO.behind_gateway()),
                Mode::Provider => json(INFO),
            },
            Endpoint::ListFunctions => self.list_functions(context).await,
            Endpoint::Describe(name) => self.describe(context, name).await,
            Endpoint::WriteFunction(verb) => self.write_function(context, *verb, audit).await,
            Endpoint::Scale(name) => self.scale(context, name, audit).await,
            Endpoint::Logs => self.logs(context).await,
            Endpoint::ListSecrets => self.list_secrets(context).await,
            Endpoint::WriteSecret(verb) => self.write_secret(context, *verb, audit).await,
            Endpoint::ListNamespaces => self.list_namespaces(context).await,
            Endpoint::ReadNamespace(name) => self.read_namespace(context, name).await,
            Endpoint::WriteNamespace(verb, name) => {
                self.write_namespace(context, *verb, name, audit).await
            }
            Endpoint::Status => json(self.status(context)),
            Endpoint::Tree => json(self.tree(context)),
            Endpoint::Overview => json(self.overview(context)),
            Endpoint::Traffic => json(self.traffic(context)),
            Endpoint::Explain(name) => json(self.explain(context, name).await?),
            Endpoint::ExplainDeploy => json(self.explain_deploy(context).await?),
            Endpoint::Revisions(name) => json(self.revisions(context, name).await?),
            Endpoint::Progress(name) => json(self.await_progress(context, name).await?),
            Endpoint::Release(name) => {
                self.release(context, name, release_request(context)?, Effort::Write, audit).await
            }
            Endpoint::Rollback(name) => {
                self.release(context, name, ReleaseRequest::Rollback, Effort::Write, audit).await
            }
            Endpoint::PlanRollback(name) => {
                self.release(context, name, ReleaseRequest::Rollback, Effort::DryRun, audit).await
            }
            Endpoint::SecretStates => json(self.secret_reports(context).await?),
            Endpoint::Plan => json(self.plan(context).await?),
            Endpoint::PlanTeam => json(self.plan_team(context).await?),
            Endpoint::ListPrunable => json(self.list_prunable(context).await?),
            Endpoint::Prune => {
                let pruned = self.prune(context).await?;
                audit.pruned(&pruned.removed);
                json(pruned)
            }
            Endpoint::ListQueue => json(self.list_queue(context).await?),
            Endpoint::ClearFailed(fate) => json(self.clear_failed(context, *fate, audit).await?),
            Endpoint::Export => self.export(context, audit).await,
            Endpoint::PlanRestore => json(self.plan_restore(context).await?),
            Endpoint::Restore => json(self.restore(context, audit).await?),
        }
    }
}
