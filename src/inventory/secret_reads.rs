//! Lists a namespace's secrets for one request, whatever has become of its functions' listings.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::{Reading, decode};
use crate::backend::BackendError;
use crate::model::{SecretNames, SecretStore, secret_marks};

impl Reading {
    /// One store for each backend that `is_asked`, and takes secrets. Where a read fails, the store
    /// is as last seen, and its knowledge says why. `setting` is what `limit` comes from.
    pub async fn read_secrets(
        &self,
        namespace: &Arc<str>,
        is_asked: impl Fn(&str) -> bool,
        (limit, setting): (Duration, &'static str),
    ) -> Vec<SecretStore> {
        let backends = self.snapshot.backends.iter().filter(|backend| is_asked(backend.name()));
        let known = backends.filter_map(|backend| self.evidence().secret_store(backend, namespace));
        let read = |store: SecretStore| async move {
            let doubted =
                |cause| SecretStore { knowledge: store.knowledge.doubted(cause), ..store.clone() };
            if let Some(cause) = self.evidence().layout(&store.at.backend).doubt() {
                return Some(doubted(cause.clone()));
            }
            // Its backend does not list the namespace, and cannot say whether it has it.
            if self.snapshot.backends.get(&store.at.backend)?.namespace(namespace).is_none() {
                return Some(store);
            }
            let listing = timeout(limit, self.list_secrets(&store)).await;
            listing.unwrap_or(Err(BackendError::Timeout(limit, setting))).unwrap_or_else(|error| {
                Some(doubted(error.in_public_terms(&store.at).to_string().into()))
            })
        };
        join_all(known.map(read).collect::<Vec<_>>()).await.into_iter().flatten().collect()
    }

    /// `None` if the backend has no such thing.
    async fn list_secrets(&self, known: &SecretStore) -> Result<Option<SecretStore>, BackendError> {
        let at = &known.at;
        let Some(names) = self.client(&at.backend)?.secrets(at).await? else { return Ok(None) };
        let listing = decode::secrets(names, at, &self.keys);
        Ok(Some(SecretStore {
            at: at.clone(),
            knowledge: listing.knowledge,
            names: Arc::new(SecretNames {
                listed: listing.of_users,
                dropped: known.names.dropped.clone(),
                of_outer: listing.of_outer,
                unverified: listing.unverified,
            }),
            marks: Arc::new(secret_marks(&listing.marks)),
        }))
    }
}
