//! The audit log: one line for each write, and for each export. It has names only, never a value.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{HttpBody, to_bytes};
use axum::extract::Request;
use http::StatusCode;
use serde::Deserialize;
use tokio::time::timeout;

use super::body::SMALL_BODY_BYTES;
use super::endpoint::Endpoint;
use super::error::ApiError;
use crate::api::report::Finding;
use crate::auth::ClientAddress;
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

/// Who has sent a request.
pub struct Author<'a> {
    pub user: &'a str,
    /// The `sub` of the token that logged the user in. Many people may stand behind one user.
    pub subject: Option<String>,
    pub client: Option<ClientAddress>,
}

/// The fields by which the API's bodies name what they are about.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Names {
    #[serde(alias = "service", alias = "functionName")]
    name: String,
    namespace: String,
}

impl Audit {
    /// For a request that is refused before a handler has read it. It is named as far as its path,
    /// its query and a short body tell, and the refusal does not wait long for that body.
    pub async fn of_refused(endpoint: &Endpoint, request: Request) -> Self {
        const PATIENCE: Duration = Duration::from_secs(1);
        let (head, body) = request.into_parts();
        let is_short = body.size_hint().upper().is_some_and(|size| size <= SMALL_BODY_BYTES as u64);
        let mut names = Names::default();
        if is_short && let Ok(Ok(body)) = timeout(PATIENCE, to_bytes(body, SMALL_BODY_BYTES)).await
        {
            names = serde_json::from_slice(&body).unwrap_or_default();
        }
        let mut query =
            url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let in_query = query.find(|(key, _)| key == "namespace").map(|(_, value)| value);

        let mut audit = Self::default();
        audit.target(endpoint.written_name().unwrap_or(&names.name));
        audit.namespace(in_query.as_deref().unwrap_or(&names.namespace));
        audit
    }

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

    pub fn log(self, author: &Author<'_>, action: &str, status: StatusCode) {
        let Author { user, subject, client } = author;
        let (subject, client) = (subject.as_deref(), client.as_ref().map(ClientAddress::text));
        // Not `target`, which a line of JSON already has.
        let Self { target: name, namespace, image, revision, backends } = self;
        let revision = revision.as_deref();
        let (backends, status) = (backends.join(","), status.as_u16());
        tracing::info!(
            target: logs::AUDIT,
            { user, subject, client, action, name, namespace, image, revision, backends, status },
            "write"
        );
    }
}
