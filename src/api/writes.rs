//! Deploying, updating and removing a function.

use std::sync::Arc;

use http::StatusCode;

use super::audit::Audit;
use super::context::RequestContext;
use super::endpoint::WriteMethod;
use super::error::ApiError;
use super::response::{ApiResult, naming};
use crate::api::Api;
use crate::converge::{Intent, Written};
use crate::openfaas::{DeleteRequest, Deployment, annotation, header};

impl Api {
    pub(super) async fn write_function(
        self: &Arc<Self>,
        context: &RequestContext,
        verb: WriteMethod,
        audit: &mut Audit,
    ) -> ApiResult {
        context.refuse_narrowing()?;
        let _permit = self.limits.writes.acquire(&context.user.name).await;
        let Written { backends, pending, revision } = match verb {
            WriteMethod::Create => self.deploy(context, Intent::Create, audit).await?,
            WriteMethod::Update => self.deploy(context, Intent::Update, audit).await?,
            WriteMethod::Delete => self.remove(context, audit).await?,
        };
        audit.backends = backends;
        audit.revision = revision;
        naming(&header::PENDING, &pending, StatusCode::ACCEPTED)
    }

    async fn deploy(
        &self,
        context: &RequestContext,
        intent: Intent,
        audit: &mut Audit,
    ) -> Result<Written, ApiError> {
        let mut request: Deployment = context.json()?;
        audit.target(&request.service);
        audit.image(&request.image);
        let given = context.deploy_namespace(&mut request)?;
        audit.target(&request.service);
        // A stamp is passed on only if the request is from an outer federator.
        let mut stamp = request.annotations.clone();
        stamp.retain(|key, _| annotation::is_stamp(key));
        let has_outer_stamp = context.is_from_federator && stamp.contains_key(annotation::STAMP);
        let outer = has_outer_stamp.then(|| stamp.into());
        let (input, origin) =
            self.writer.prepare(&context.user, &mut request, given, outer).await?;
        audit.namespace(&input.id.namespace);
        Ok(self.writer.deploy(&context.user, request, (input, origin), intent).await?)
    }

    async fn remove(
        &self,
        context: &RequestContext,
        audit: &mut Audit,
    ) -> Result<Written, ApiError> {
        let request: DeleteRequest = context.json()?;
        audit.target(&request.function_name);
        if request.function_name.is_empty() {
            return Err(ApiError::Invalid("the body gives no `functionName`".to_owned()));
        }
        let named = context.function(&request.function_name, &request.namespace)?;
        audit.target(&named.id.name);
        audit.namespace(&named.id.namespace);
        let (user, id) = (&context.user, &named.id);
        // A lost function has no backend that could show it to be within a limited grant.
        let is_lost = user.backends.is_none() && self.reconciler.is_lost(id);
        if is_lost && context.view.snapshot.function(&id.namespace, &id.name).is_none() {
            return Ok(self.writer.remove_lost(user, id).await?);
        }
        Ok(self.writer.remove(user, id, named.gave_namespace).await?)
    }
}
