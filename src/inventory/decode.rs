//! Decodes one namespace's listings, and only the parts that have changed since the last.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use serde_json::value::RawValue;

use super::cache::{Listing, SecretListing};
use crate::backend::{BackendError, Listed};
use crate::model::{
    BackendNamespace, Instance, Keyring, Mark, Provider, StoredMark, digest, outer,
};
use crate::openfaas::{FunctionStatus, name};

const MAX_FUNCTIONS: usize = 100_000;

/// Decodes the listings of one namespace of one backend. It gives the same `Arc` again for a
/// listing or a copy that has not changed, which is how the cache finds the changes.
#[derive(Default)]
pub struct Decoder {
    /// The keys that its stamps were opened with.
    keys: Weak<Keyring>,
    last_digest: Option<u64>,
    last: Arc<Listing>,
    /// By the digest of their text. Kubernetes lists in a new order each time.
    entries: HashMap<u64, Arc<Instance>>,
}

impl Decoder {
    /// One bad entry spoils the listing, since skipping it would look like a deletion.
    pub fn functions(
        &mut self,
        body: &[u8],
        at: &BackendNamespace,
        keys: &Arc<Keyring>,
        provider: Provider,
    ) -> Result<Arc<Listing>, BackendError> {
        if self.keys.as_ptr() != Arc::as_ptr(keys) {
            *self = Self { keys: Arc::downgrade(keys), ..Self::default() };
        }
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
                None => self.entry(text, at, keys, provider)?.map(Arc::new),
            };
            if let Some(instance) = instance {
                entries.insert(text_digest, instance);
            }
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
        self.last_digest = body_digest;
        self.entries = entries;
        Ok(self.last.clone())
    }

    fn entry(
        &self,
        text: &RawValue,
        at: &BackendNamespace,
        keys: &Keyring,
        provider: Provider,
    ) -> Result<Option<Instance>, BackendError> {
        let mut status: FunctionStatus =
            serde_json::from_str(text.get()).map_err(BackendError::invalid_json)?;
        // A provider that ignores the query lists another namespace.
        let is_elsewhere = |asked: &str| !status.namespace.is_empty() && status.namespace != asked;
        if !name::is_routable(&status.name) || at.own_namespace.as_deref().is_some_and(is_elsewhere)
        {
            return Ok(None);
        }
        if provider == Provider::Faasd {
            // Its listings leave this out, and count only running containers.
            status.available_replicas = status.replicas;
        }
        let before = self.last.get(status.name.as_str()).map(AsRef::as_ref);
        Ok(Some(Instance::read(at, status, keys, before)))
    }
}

/// Sorts the names of a namespace's secrets into the users' secrets and the kinds of mark.
pub fn secrets(
    Listed { value: names, knowledge }: Listed<Vec<String>>,
    at: &BackendNamespace,
    keys: &Keyring,
) -> SecretListing {
    let (reserved, of_users): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| name::is_mark(name));
    let mut listing = SecretListing {
        of_users: of_users.into_iter().collect(),
        knowledge,
        ..SecretListing::default()
    };
    let partial = reserved.iter().filter_map(|name| name.strip_suffix(outer::PARTIAL));
    let partial: BTreeSet<String> = partial.map(str::to_owned).collect();
    for name in reserved {
        if let Some(stored) = StoredMark::read(at, &name, keys) {
            listing.marks.insert(StoredMark { is_partial: partial.contains(&name), ..stored });
        } else if let Some(mark) = Mark::unverified(&at.namespace, &name) {
            let highest = listing.unverified.entry(mark.subject().clone()).or_default();
            *highest = mark.generation.max(*highest);
        } else if outer::is_wrapped(&name) {
            listing.of_outer.insert(name);
        }
    }
    listing
}
