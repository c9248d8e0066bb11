//! Scaling: the total is spread over the copies that take calls.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;

use super::audit::Audit;
use super::functions::{find, not_found};
use super::{Answer, ApiError, Asked, naming};
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::control::Control;
use crate::control::write::{Failures, WriteError};
use crate::inventory::{Scope, View};
use crate::model::Copy;
use crate::openfaas::{ScaleRequest, header};
use crate::policy::{admit, listed, scale};

/// A gateway may clamp the count without saying so, and then it never reads back.
const READ_BACK: Duration = Duration::from_secs(1);

impl Control {
    pub(super) async fn scale(&self, asked: &Asked, name: &str, audit: &mut Audit) -> Answer {
        audit.target(name);
        let request: ScaleRequest = asked.json()?;
        let id = asked.function(name, &request.namespace)?.id;
        audit.namespace(&id.namespace);
        if ![name, &id.name, ""].contains(&request.service_name.as_str()) {
            return Err(ApiError::Invalid("`serviceName` is not the name in the path".to_owned()));
        }
        let scope = Scope::of(&id.namespace);
        let view = self.writer.read(&scope).await;
        let found = find(asked, &view, &id)?;
        if !admit::may_write(&asked.user, view.config(), found.function) {
            let refusal = admit::Refusal::NotYours(found.function.id.clone());
            return Err(WriteError::from(refusal).into());
        }

        let revision = found.leader().ok_or_else(|| not_found(&id))?;
        let is_seen = |copy: &&Arc<Copy>| asked.sees(copy.backend());
        let targets = revision.routing.targets.iter().map(|target| &target.copy);
        let mut copies: Vec<&Arc<Copy>> = targets.filter(is_seen).collect();
        if copies.is_empty() {
            copies = revision.own_copies().filter(is_seen).collect();
        }
        let sites = &view.snapshot.sites;
        let away = copies.extract_if(.., |copy| sites.is_silent(copy.backend(), &id.namespace));
        let silent: Vec<BackendName> = away.map(|copy| copy.backend().clone()).collect();
        if copies.is_empty() {
            let why = format!("nothing was scaled: {id} is on backends that are not answering");
            return Err(ApiError::Unavailable(format!("{why}: {}", listed(&silent))));
        }

        let is_single: Vec<bool> =
            copies.iter().map(|copy| sites.is_faasd(copy.backend())).collect();
        let counts = scale::spread(request.replicas, &is_single);
        let scalings: Vec<_> =
            copies.iter().zip(counts).map(|(copy, count)| scale_copy(&view, copy, count)).collect();
        let mut lines = Failures::default();
        for (copy, result) in copies.iter().zip(join_all(scalings).await) {
            lines.note(&copy.location, result, "scaled");
        }
        self.listing(asked, &scope).await;
        audit.backends = lines.into_result()?;
        naming(&header::UNREACHABLE, &silent, StatusCode::ACCEPTED)
    }
}

async fn scale_copy(view: &View, copy: &Copy, count: u64) -> Result<(), BackendError> {
    let (client, at) = (view.client(copy.backend())?, &copy.location);
    client.scale(at, &copy.name, count).await?;
    match client.await_status(at, &copy.name, READ_BACK, |status| status.replicas == count).await {
        Ok(_) | Err(BackendError::NoReadBack) => Ok(()),
        Err(error) => Err(error),
    }
}
