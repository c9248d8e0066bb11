//! What a decision goes by: a snapshot, and how far each backend's part in it can be trusted.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{BackendNamespace, BackendState, Knowledge, SecretStore, Snapshot};
use crate::config::{BackendName, Config};

/// A snapshot, together with the backends that failed to answer the request that is deciding.
///
/// The snapshot may still call such a backend current, because the late read has not ended. The
/// methods here call it stale, so ask them, and not the [`BackendState`], what is known.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub snapshot: &'a Snapshot,
    /// The backends that did not answer the read for this decision, and why.
    pub unanswered: &'a BTreeMap<BackendName, Arc<str>>,
}

impl<'a> Evidence<'a> {
    /// For a decision that makes no read of its own.
    pub fn of(snapshot: &'a Snapshot) -> Self {
        static NONE: BTreeMap<BackendName, Arc<str>> = BTreeMap::new();
        Self { snapshot, unanswered: &NONE }
    }

    pub fn config(self) -> &'a Config {
        &self.snapshot.config
    }

    /// What is known of which namespaces a backend serves.
    pub fn layout(self, backend: &str) -> Knowledge {
        self.knowledge(backend, |state| Some(&state.layout))
    }

    /// What is known of a backend's functions in a namespace.
    pub fn functions(self, backend: &str, namespace: &str) -> Knowledge {
        self.knowledge(backend, |state| state.functions_in(namespace))
    }

    /// What is known of a backend's secrets in a namespace, and so of its marks.
    pub fn secrets(self, backend: &str, namespace: &str) -> Knowledge {
        self.knowledge(backend, |state| state.secrets_in(namespace))
    }

    /// Whether the backend's functions in the namespace are partial, stale or unread.
    pub fn is_silent(self, backend: &str, namespace: &str) -> bool {
        !self.functions(backend, namespace).is_current()
    }

    /// Whether the backend cannot even be written to there. A partial one is silent, but not away.
    pub fn is_away(self, backend: &str, namespace: &str) -> bool {
        self.functions(backend, namespace).absence().is_some()
    }

    /// Whether the backend's last listing may show a function whose removal has been forgotten.
    pub fn may_hide_a_removal(self, backend: &str, namespace: &str) -> bool {
        let state =
            self.snapshot.backends.get(backend).and_then(|state| state.namespace(namespace));
        state.is_some_and(|state| state.may_hide_a_removal)
    }

    /// Each of these is a possible holder of any function in the namespace.
    pub fn silent_in(self, namespace: &str) -> impl Iterator<Item = &'a BackendName> {
        let names = self.snapshot.backends.iter().map(BackendState::name);
        names.filter(move |name| self.is_silent(name, namespace))
    }

    /// Where a backend keeps marks, if it does and can be written to now.
    pub fn mark_store(self, backend: &str, namespace: &Arc<str>) -> Option<BackendNamespace> {
        let state = self.snapshot.backends.get(backend)?;
        if !state.namespace(namespace)?.stores_secrets || self.is_away(backend, namespace) {
            return None;
        }
        state.location(namespace)
    }

    /// What is known of a namespace's secrets on a backend. `None` if it is to have none there.
    pub fn secret_store(self, backend: &BackendState, namespace: &Arc<str>) -> Option<SecretStore> {
        if !backend.config.takes_secrets || backend.lacks(namespace) {
            return None;
        }
        let state = backend.namespace(namespace);
        let unread = || BackendNamespace {
            backend: backend.name().clone(),
            namespace: namespace.clone(),
            own_namespace: None,
        };
        Some(SecretStore {
            at: backend.location(namespace).unwrap_or_else(unread),
            knowledge: self.secrets(backend.name(), namespace),
            names: state.map(|state| state.secret_names.clone()).unwrap_or_default(),
            marks: state.map(|state| state.secret_marks.clone()).unwrap_or_default(),
        })
    }

    /// Every backend's store, leaving out the backends that have shown that they keep no secrets.
    pub fn secret_stores(self, namespace: &Arc<str>) -> Vec<SecretStore> {
        let may_store = |backend: &&BackendState| {
            backend
                .namespace(namespace)
                .is_none_or(|state| state.stores_secrets || state.secrets.is_unread())
        };
        let backends = self.snapshot.backends.iter().filter(may_store);
        backends.filter_map(|backend| self.secret_store(backend, namespace)).collect()
    }

    /// A backend that has no part in the matter holds nothing of it, and that is certain.
    fn knowledge(
        self,
        backend: &str,
        part: impl FnOnce(&'a BackendState) -> Option<&'a Knowledge>,
    ) -> Knowledge {
        match (self.snapshot.backends.get(backend).and_then(part), self.unanswered.get(backend)) {
            (None, _) => Knowledge::Current,
            (Some(Knowledge::Current), Some(cause)) => Knowledge::Stale(cause.clone()),
            (Some(Knowledge::Partial(cause)), Some(_)) => Knowledge::Stale(cause.clone()),
            (Some(known), _) => known.clone(),
        }
    }
}
