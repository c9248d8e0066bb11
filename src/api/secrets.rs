//! Secrets: each goes to every backend of the user's that serves its namespace and takes secrets.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;

use super::audit::Audit;
use super::context::RequestContext;
use super::endpoint::WriteMethod;
use super::error::ApiError;
use super::nesting::outer_marks;
use super::reads::{refuse_unserved, unserved};
use super::response::{ApiResult, naming};
use crate::api::Api;
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::converge::{BackendResults, SecretChange};
use crate::inventory::{ReadScope, Reading};
use crate::model::SecretStore;
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{FunctionId, Secret, header};

impl Api {
    pub(super) async fn list_secrets(&self, context: &RequestContext) -> ApiResult {
        let namespace = context.namespace(&[])?;
        let (_, stores) = self.secret_stores(context, &namespace).await?;
        if stores.is_empty() && context.is_from_federator {
            return Err(ApiError::Unsupported("no backend takes secrets there".to_owned()));
        }
        let mut names: BTreeSet<String> = BTreeSet::new();
        let mut unread = BackendResults::default();
        for store in &stores {
            if let Some(cause) = store.knowledge.absence() {
                unread.failed(&store.at.backend, BackendError::Silent(cause.clone()));
                continue;
            }
            names.extend(store.names.listed.iter().cloned());
        }
        if context.is_from_federator {
            names.extend(outer_marks(&stores, &context.user.name));
        }
        // Clients do not show the header, and would report that there are no secrets.
        if !stores.is_empty() && unread.backends().len() == stores.len() {
            return Err(unread.into());
        }
        let doubted = stores.iter().filter(|store| !store.knowledge.is_current());
        let silent: Vec<BackendName> = doubted.map(|store| store.at.backend.clone()).collect();
        let entry = |name| Secret { name, namespace: namespace.to_string(), ..Secret::default() };
        let secrets: Vec<Secret> = names.into_iter().map(entry).collect();
        naming(&header::UNREACHABLE, &silent, Json(secrets))
    }

    /// A live read of the backends that the request reaches.
    pub(super) async fn secret_stores(
        &self,
        context: &RequestContext,
        namespace: &Arc<str>,
    ) -> Result<(Reading, Vec<SecretStore>), ApiError> {
        let view = self.listing(context, &ReadScope::Layout).await;
        refuse_unserved(context, &view, namespace)?;
        // A federator has its own deadline, and a late backend would hold up all its repairs.
        let limit = if context.is_from_federator {
            (view.config().timeouts.control / 2, "timeouts.control")
        } else {
            (view.config().timeouts.list, "timeouts.list")
        };
        let stores = view.read_secrets(namespace, |backend| context.sees(backend), limit).await;
        Ok((view, stores))
    }

    pub(super) async fn write_secret(
        &self,
        context: &RequestContext,
        verb: WriteMethod,
        audit: &mut Audit,
    ) -> ApiResult {
        let secret: Secret = context.json()?;
        audit.target(&secret.name);
        let namespace = context.namespace(&[&secret.namespace])?;
        audit.namespace(&namespace);
        if context.is_from_federator && name::is_mark(&secret.name) {
            return self.write_outer_mark(context, (&namespace, &secret.name), verb, audit).await;
        }
        if let Err(rule) = name::check_secret(&secret.name) {
            return Err(ApiError::Invalid(format!(
                "the name of the secret {} {rule}",
                quoted(&secret.name)
            )));
        }
        let view = self.writer.read(&ReadScope::Layout).await;
        if context.backends(&view.snapshot).all(|backend| backend.lacks(&namespace)) {
            return Err(unserved(context, &view, &namespace));
        }
        let change = match verb {
            WriteMethod::Create => SecretChange::Create,
            WriteMethod::Update => SecretChange::Update,
            WriteMethod::Delete => SecretChange::Delete,
        };
        let asked: Vec<BackendName> =
            context.backends(&view.snapshot).map(|backend| backend.name().clone()).collect();
        let id = FunctionId::new(namespace, secret.name.as_str());
        audit.backends =
            self.writer.write_secret(&view, (&context.user, &asked), &id, (change, secret)).await?;
        self.reconciler.retry_in(&id.namespace);
        Ok(StatusCode::ACCEPTED.into_response())
    }
}
