//! Decodes one namespace's listings, and only the parts that have changed since the last.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::value::RawValue;

use super::cache::Listing;
use crate::backend::BackendError;
use crate::model::{BackendNamespace, Instance, Keyring, Provider, Secrets, Tombstone, digest};
use crate::openfaas::{FunctionStatus, name};

const MAX_FUNCTIONS: usize = 100_000;

/// Holds for one location under one set of keys.
pub struct Decoder {
    pub location: BackendNamespace,
    pub keys: Arc<Keyring>,
    last_digest: Option<u64>,
    last: Arc<Listing>,
    /// By the digest of their text. Kubernetes lists in a new order each time.
    entries: HashMap<u64, Arc<Instance>>,
}

impl Decoder {
    pub fn new(location: BackendNamespace, keys: Arc<Keyring>) -> Self {
        Self {
            location,
            keys,
            last_digest: None,
            last: Arc::default(),
            entries: HashMap::default(),
        }
    }

    pub fn last(&self) -> &Listing {
        &self.last
    }

    /// One bad entry spoils the listing, since skipping it would look like a deletion.
    pub fn functions(
        &mut self,
        body: &[u8],
        provider: Provider,
    ) -> Result<Arc<Listing>, BackendError> {
        let body_digest = Some(digest(body));
        if body_digest == self.last_digest {
            return Ok(self.last.clone());
        }
        let texts: Option<Vec<&RawValue>> =
            serde_json::from_slice(body).map_err(BackendError::invalid_json)?;
        let texts = texts.unwrap_or_default();
        if texts.len() > MAX_FUNCTIONS {
            return Err(BackendError::InvalidResponse(format!(
                "it lists over {MAX_FUNCTIONS} functions"
            )));
        }
        let mut entries = HashMap::with_capacity_and_hasher(texts.len(), Default::default());
        for text in texts {
            let text_digest = digest(text.get());
            let instance = match self.entries.get(&text_digest) {
                Some(known) => Some(known.clone()),
                None => self.entry(text, provider)?.map(Arc::new),
            };
            entries.extend(instance.map(|instance| (text_digest, instance)));
        }
        let is_same = entries.len() == self.entries.len()
            && entries.keys().all(|key| self.entries.contains_key(key));
        if !is_same {
            self.last = Arc::new(
                entries
                    .values()
                    .map(|instance| (instance.name.clone(), instance.clone()))
                    .collect(),
            );
        }
        (self.last_digest, self.entries) = (body_digest, entries);
        Ok(self.last.clone())
    }

    pub fn secrets(&self, names: Vec<String>) -> Secrets {
        let (reserved, of_users): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| Tombstone::reserves(name));
        let read = |name: &String| Tombstone::read(&self.location.namespace, name, &self.keys);
        Secrets {
            of_users: of_users.into_iter().collect(),
            tombstones: reserved.iter().filter_map(read).collect(),
        }
    }

    fn entry(&self, text: &RawValue, provider: Provider) -> Result<Option<Instance>, BackendError> {
        let mut status: FunctionStatus =
            serde_json::from_str(text.get()).map_err(BackendError::invalid_json)?;
        // A provider that ignores the query lists another namespace.
        let is_elsewhere = |own: &str| !status.namespace.is_empty() && status.namespace != own;
        if !name::is_routable(&status.name)
            || self.location.own_namespace.as_deref().is_some_and(is_elsewhere)
        {
            return Ok(None);
        }
        if provider == Provider::Faasd {
            // Its listings leave this out, and count only running containers.
            status.available_replicas = status.replicas;
        }
        let before = self.last.get(status.name.as_str()).map(AsRef::as_ref);
        Ok(Some(Instance::read(&self.location, status, &self.keys, before)))
    }
}
