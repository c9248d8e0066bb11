//! What the sandbox keeps for each function.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use jiff::Timestamp;

use super::log::Log;
use crate::openfaas::{Deployment, FunctionStatus};
use crate::provider::Listed;

/// One deployed function. An update replaces `deployment` and keeps the rest.
pub struct StoredFunction {
    pub deployment: Arc<Deployment>,
    pub created_at: Timestamp,
    pub replicas: u64,
    pub invocations: u64,
    pub inflight: Arc<AtomicUsize>,
    pub log: Log,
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
}

impl Listed for StoredFunction {
    fn status(&self) -> FunctionStatus {
        FunctionStatus {
            replicas: self.replicas,
            available_replicas: self.replicas,
            invocation_count: self.invocations as f64,
            ..FunctionStatus::of(&self.deployment, self.created_at)
        }
    }
}

fn min_replicas(deployment: &Deployment) -> Option<u64> {
    let min: u16 = deployment.labels.get("com.openfaas.scale.min")?.parse().ok()?;
    (min > 0).then_some(min.into())
}
