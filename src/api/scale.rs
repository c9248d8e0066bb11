//! Scaling: the total is spread over the copies that take calls.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;

use super::audit::Audit;
use super::context::RequestContext;
use super::error::ApiError;
use super::response::{ApiResult, naming};
use crate::api::Api;
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::converge::{BackendResults, WriteError};
use crate::inventory::{ReadScope, Reading};
use crate::model::{Duty, Instance};
use crate::openfaas::name::listed;
use crate::openfaas::{ScaleRequest, header};
use crate::policy::placement::{self, admit, scale};

/// A gateway may clamp the count without saying so, and then it never reads back.
const READ_BACK: Duration = Duration::from_secs(1);

impl Api {
    pub(super) async fn scale(
        &self,
        context: &RequestContext,
        name: &str,
        audit: &mut Audit,
    ) -> ApiResult {
        audit.target(name);
        let request: ScaleRequest = context.json()?;
        let id = context.function(name, &request.namespace)?.id;
        audit.namespace(&id.namespace);
        if ![name, &id.name, ""].contains(&request.service_name.as_str()) {
            return Err(ApiError::Invalid("`serviceName` is not the name in the path".to_owned()));
        }
        let scope = ReadScope::Namespace(id.namespace.clone());
        let is_known = context.find(&context.view, &id).is_ok();
        let view = self.writer.read(&ReadScope::function(&id, None, None, !is_known)).await;
        let found = context.find(&view, &id)?;
        if !admit::may_write(&context.user, view.config(), found.function) {
            let refusal = placement::AdmitError::NotYours(found.function.id.clone());
            return Err(WriteError::from(refusal).into());
        }

        let revision = found.main_revision().ok_or_else(|| ApiError::no_function(&id))?;
        let is_seen = |instance: &&Arc<Instance>| context.sees(instance.backend());
        let mut copies: Vec<&Arc<Instance>> = revision
            .targets_with_duties()
            .filter(|(_, duty)| *duty == Duty::Primary)
            .map(|(target, _)| &target.instance)
            .filter(is_seen)
            .collect();
        if copies.is_empty() {
            copies = revision.own_instances().filter(is_seen).collect();
        }
        let backends = &view.snapshot.backends;
        let away = copies
            .extract_if(.., |instance| view.evidence().is_away(instance.backend(), &id.namespace));
        let silent: Vec<BackendName> = away.map(|instance| instance.backend().clone()).collect();
        if copies.is_empty() {
            let why = format!("nothing was scaled: {id} is on backends that are not answering");
            return Err(ApiError::Unavailable(format!(
                "{why}: {}. Try again once they answer; `faas-federated status` shows their health",
                listed(&silent)
            )));
        }

        let is_single: Vec<bool> = copies
            .iter()
            .map(|instance| backends.capabilities(instance.backend()).runs_one_replica)
            .collect();
        let counts = scale::spread(request.replicas, &is_single);
        let scalings: Vec<_> = copies
            .iter()
            .zip(counts)
            .map(|(instance, count)| scale_instance(&view, instance, count))
            .collect();
        let mut results = BackendResults::default();
        for (instance, result) in copies.iter().zip(join_all(scalings).await) {
            results.note(&instance.location, result, "scaled");
        }
        self.listing(context, &scope).await;
        audit.backends = results.into_result()?;
        naming(&header::UNREACHABLE, &silent, StatusCode::ACCEPTED)
    }
}

async fn scale_instance(
    view: &Reading,
    instance: &Instance,
    count: u64,
) -> Result<(), BackendError> {
    let (client, at) = (view.client(instance.backend())?, &instance.location);
    client.scale(at, &instance.name, count).await?;
    match client
        .await_status(at, &instance.name, READ_BACK, |status| status.replicas == count)
        .await
    {
        Ok(_) | Err(BackendError::NoReadBack) => Ok(()),
        Err(error) => Err(error),
    }
}
