//! The audit log: one line for each write. It has names only, never a value.

use http::StatusCode;

use super::ApiError;
use crate::config::BackendName;
use crate::control::write::WriteError;
use crate::telemetry::logs;

/// Filled in by a handler as it learns what the write is about.
#[derive(Default)]
pub struct Audit {
    target: String,
    namespace: String,
    pub backends: Vec<BackendName>,
}

impl Audit {
    pub fn target(&mut self, name: &str) {
        const LONGEST: usize = 253;
        self.target = name.chars().take(LONGEST).collect();
    }

    pub fn namespace(&mut self, name: &str) {
        self.namespace = name.chars().take(crate::openfaas::name::MAX_LABEL).collect();
    }

    pub fn failed(&mut self, error: &ApiError) {
        match error {
            ApiError::Write(WriteError::Backends(failures)) => self.backends = failures.backends(),
            ApiError::Write(WriteError::Forbidden(name)) => self.namespace(name),
            ApiError::Namespace(name) => self.namespace(name),
            _ => {}
        }
    }

    pub fn log(self, user: &str, action: &str, status: StatusCode) {
        let Self { target, namespace, backends } = self;
        let (backends, status) = (backends.join(","), status.as_u16());
        tracing::info!(target: logs::AUDIT, { user, action, target, namespace, backends, status }, "write");
    }
}
