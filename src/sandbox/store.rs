//! What is deployed: namespaces, with their functions and secrets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use bytes::Bytes;
use jiff::Timestamp;

use super::log::Log;
use super::reply::HttpError;
use crate::openfaas::{Deployment, FunctionStatus, STOCK_NAMESPACE, TextMap};

/// The most functions, and the most secrets, that one namespace may hold.
pub const MAX_ENTRIES: usize = 10_000;

/// All that a sandbox holds, in memory only. It always has the namespace `openfaas-fn`.
pub struct Store {
    pub namespaces: BTreeMap<String, StoredNamespace>,
}

/// One namespace.
#[derive(Default)]
pub struct StoredNamespace {
    pub labels: TextMap,
    pub annotations: TextMap,
    pub functions: BTreeMap<String, StoredFunction>,
    pub secrets: BTreeMap<String, Bytes>,
}

/// One deployed function. An update replaces `deployment` and keeps the rest.
pub struct StoredFunction {
    pub deployment: Arc<Deployment>,
    pub created_at: Timestamp,
    pub replicas: u64,
    pub invocations: u64,
    pub inflight: Arc<AtomicUsize>,
    pub log: Log,
}

impl Store {
    pub fn new(namespaces: Vec<String>) -> Self {
        let names = namespaces.into_iter().chain([STOCK_NAMESPACE.to_owned()]);
        Self { namespaces: names.map(|name| (name, StoredNamespace::default())).collect() }
    }

    pub fn namespace(&mut self, name: &str) -> Result<&mut StoredNamespace, HttpError> {
        if !self.namespaces.contains_key(name) {
            let valid: Vec<_> = self.namespaces.keys().map(String::as_str).collect();
            return Err(HttpError::bad_request(format!(
                "valid namespaces are: {}",
                valid.join(", ")
            )));
        }
        Ok(self.namespaces.entry(name.to_owned()).or_default())
    }
}

impl StoredFunction {
    pub fn new(deployment: Deployment) -> Self {
        Self {
            replicas: min_replicas(&deployment).unwrap_or(1),
            log: Log::new(&deployment.service, &deployment.namespace),
            deployment: Arc::new(deployment),
            created_at: Timestamp::now(),
            invocations: 0,
            inflight: Arc::default(),
        }
    }

    pub fn update(&mut self, deployment: Deployment) {
        self.replicas = min_replicas(&deployment).unwrap_or(self.replicas);
        self.deployment = Arc::new(deployment);
    }

    /// Counts a call, which wakes a function that was scaled to zero.
    pub fn count_call(&mut self) {
        self.invocations += 1;
        if self.replicas == 0 {
            self.replicas = min_replicas(&self.deployment).unwrap_or(1);
        }
    }

    /// Leaves out the environment and the constraints, as faas-netes does.
    pub fn status(&self) -> FunctionStatus {
        let deployment = &*self.deployment;
        let mut labels = deployment.labels.clone();
        labels.insert(crate::openfaas::NAME_LABEL.into(), deployment.service.clone());
        let process = fprocess(deployment).map(|process| ("envProcess".into(), process.into()));
        FunctionStatus {
            name: deployment.service.clone(),
            image: deployment.image.clone(),
            namespace: deployment.namespace.clone(),
            secrets: deployment.secrets.clone(),
            labels,
            annotations: deployment.annotations.clone(),
            limits: deployment.limits.clone(),
            requests: deployment.requests.clone(),
            replicas: self.replicas,
            available_replicas: self.replicas,
            invocation_count: self.invocations as f64,
            created_at: Some(format!("{:.0}", self.created_at)),
            other: process.into_iter().collect(),
        }
    }
}

/// The function's command: its `envProcess`, or else its variable `fprocess`.
pub fn fprocess(deployment: &Deployment) -> Option<&str> {
    [Some(&deployment.env_process), deployment.env_vars.get("fprocess")]
        .into_iter()
        .flatten()
        .map(|process| process.trim())
        .find(|process| !process.is_empty())
}

fn min_replicas(deployment: &Deployment) -> Option<u64> {
    let min: u16 = deployment.labels.get("com.openfaas.scale.min")?.parse().ok()?;
    (min > 0).then_some(min.into())
}
