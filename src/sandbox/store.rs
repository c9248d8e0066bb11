//! The sandbox as a provider. Its catalogue is in memory only.

use std::collections::btree_map::Entry;

use futures_util::StreamExt;
use serde_json::Value;

use super::function::StoredFunction;
use super::gateway::Gateway;
use crate::openfaas::{FunctionId, ProviderInfo, Version};
use crate::provider::reply::HttpError;
use crate::provider::{Catalogue, Change, Freshness, LogLines, LogRange, Provider};

const MAX_REPLICAS: u64 = u16::MAX as u64;

impl Provider for Gateway {
    type Function = StoredFunction;

    /// As in Kubernetes.
    const MAX_SECRET_BYTES: usize = 1 << 20;

    fn info() -> Value {
        ProviderInfo { provider: "sandbox", orchestration: "process", version: Version::OURS }
            .behind_gateway()
    }

    async fn read<T>(
        &self,
        _: Freshness,
        look: impl FnOnce(&Catalogue<StoredFunction>) -> Result<T, HttpError> + Send,
    ) -> Result<T, HttpError> {
        look(&self.catalogue.lock())
    }

    async fn write(&self, change: Change) -> Result<(), HttpError> {
        let mut catalogue = self.catalogue.lock();
        change.check(&catalogue)?;
        apply(change, &mut catalogue);
        Ok(())
    }

    async fn logs(
        &self,
        function: &FunctionId,
        range: LogRange,
    ) -> Result<Option<LogLines>, HttpError> {
        let catalogue = self.catalogue.lock();
        Ok(catalogue.functions.get(function).map(|stored| stored.log.read(range).boxed()))
    }
}

fn apply(change: Change, catalogue: &mut Catalogue<StoredFunction>) {
    let Catalogue { namespaces, functions, secrets } = catalogue;
    match change {
        Change::PutNamespace(_, namespace) => {
            namespaces.insert(namespace.name.clone(), namespace);
        }
        Change::DeleteNamespace(name) => {
            namespaces.remove(&name);
            functions.retain(|id, _| *id.namespace != name);
            secrets.retain(|id, _| *id.namespace != name);
        }
        Change::PutFunction(_, deployment) => match functions.entry(deployment.id()) {
            Entry::Occupied(mut entry) => entry.get_mut().update(*deployment),
            Entry::Vacant(entry) => {
                entry.insert(StoredFunction::new(*deployment));
            }
        },
        Change::DeleteFunction(id) => {
            functions.remove(&id);
        }
        Change::Scale(id, replicas) => {
            if let Some(function) = functions.get_mut(&id) {
                function.replicas = replicas.min(MAX_REPLICAS);
            }
        }
        Change::PutSecret(_, id, value) => {
            secrets.insert(id, value);
        }
        Change::DeleteSecret(id) => {
            secrets.remove(&id);
        }
    }
}
