//! Deploying, updating and removing a function.

use std::sync::Arc;

use http::StatusCode;

use super::audit::Audit;
use super::endpoint::Verb;
use super::{Answer, ApiError, Asked, naming};
use crate::control::Control;
use crate::control::write::{Intent, Written};
use crate::openfaas::{DeleteRequest, Deployment, header};

impl Control {
    pub(super) async fn write_function(
        self: &Arc<Self>,
        asked: &Asked,
        verb: Verb,
        audit: &mut Audit,
    ) -> Answer {
        asked.refuse_narrowing()?;
        let _place = self.capacity.writes.acquire().await;
        let Written { backends, pending } = match verb {
            Verb::Create => self.deploy(asked, Intent::Create, audit).await?,
            Verb::Update => self.deploy(asked, Intent::Update, audit).await?,
            Verb::Delete => self.remove(asked, audit).await?,
        };
        audit.backends = backends;
        naming(&header::PENDING, &pending, StatusCode::ACCEPTED)
    }

    async fn deploy(
        &self,
        asked: &Asked,
        intent: Intent,
        audit: &mut Audit,
    ) -> Result<Written, ApiError> {
        let mut request: Deployment = asked.json()?;
        audit.target(&request.service);
        let given = asked.deploy_namespace(&mut request)?;
        audit.target(&request.service);
        let prepared = self.writer.prepare(&asked.user, &mut request, given).await?;
        audit.namespace(&prepared.0.id.namespace);
        Ok(self.writer.deploy(&asked.user, request, prepared, intent).await?)
    }

    async fn remove(&self, asked: &Asked, audit: &mut Audit) -> Result<Written, ApiError> {
        let request: DeleteRequest = asked.json()?;
        audit.target(&request.function_name);
        if request.function_name.is_empty() {
            return Err(ApiError::Invalid("the body gives no `functionName`".to_owned()));
        }
        let named = asked.function(&request.function_name, &request.namespace)?;
        audit.target(&named.id.name);
        audit.namespace(&named.id.namespace);
        Ok(self.writer.remove(&asked.user, &named.id, named.gave_namespace).await?)
    }
}
