//! The audit log: one line for each write. It has names only, never a value.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::StatusCode;

use super::error::ApiError;
use crate::api::report::Finding;
use crate::config::BackendName;
use crate::converge::{SecretError, WriteError};
use crate::openfaas::name::MAX_NAME;
use crate::telemetry::logs;

/// What one write's line in the audit log will say. A handler fills it in as it learns what the
/// write is about, and the `audit` layer logs it. The setters cut names short, since the names may
/// not have been checked yet.
#[derive(Clone, Default)]
pub struct Audit {
    target: String,
    namespace: String,
    image: Option<String>,
    pub revision: Option<Arc<str>>,
    pub backends: Vec<BackendName>,
}

impl Audit {
    pub fn target(&mut self, name: &str) {
        self.target = name.chars().take(MAX_NAME).collect();
    }

    pub fn namespace(&mut self, name: &str) {
        self.namespace = name.chars().take(crate::openfaas::name::MAX_LABEL).collect();
    }

    pub fn image(&mut self, image: &str) {
        const LONGEST: usize = 512;
        self.image = Some(image.chars().take(LONGEST).collect());
    }

    pub fn pruned(&mut self, removed: &[Finding]) {
        let name = |item: &Finding| {
            let revision = item.revision.as_ref().map(|tag| format!("-{tag}")).unwrap_or_default();
            format!("{}{revision}.{}", item.function, item.namespace)
        };
        let names: BTreeSet<String> = removed.iter().map(name).collect();
        self.target = Vec::from_iter(names).join(",");
        let backends = removed.iter().filter_map(|item| item.backend.as_deref());
        self.backends = backends.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect();
    }

    pub fn failed(&mut self, error: &ApiError) {
        match error {
            ApiError::Secret(SecretError::ExistsOnSome { results, .. }) => {
                self.backends = results.successes()
            }
            ApiError::Write(WriteError::Backends(results))
            | ApiError::Secret(SecretError::Backends(results)) => {
                self.backends = results.backends()
            }
            ApiError::Write(WriteError::Forbidden(name)) => self.namespace(name),
            ApiError::Namespace(name) => self.namespace(name),
            _ => {}
        }
    }

    pub fn log(self, user: &str, action: &str, status: StatusCode) {
        // Not `target`, which a line of JSON already has.
        let Self { target: name, namespace, image, revision, backends } = self;
        let revision = revision.as_deref();
        let (backends, status) = (backends.join(","), status.as_u16());
        tracing::info!(
            target: logs::AUDIT,
            { user, action, name, namespace, image, revision, backends, status },
            "write"
        );
    }
}
