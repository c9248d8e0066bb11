//! What a decision goes by: a snapshot, and how far each backend's part in it can be trusted.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{BackendState, Snapshot};
use crate::config::{BackendName, Config};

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

    /// Why nothing can be said of a backend as a whole.
    pub fn outage(self, backend: &str) -> Option<&'a Arc<str>> {
        self.snapshot.backends.get(backend)?.silence.as_ref().or(self.unanswered.get(backend))
    }

    /// Why a backend cannot say what it holds in a namespace.
    pub fn silence(self, backend: &str, namespace: &str) -> Option<&'a Arc<str>> {
        let state = self.snapshot.backends.get(backend)?;
        if !state.may_serve(namespace) {
            return None;
        }
        self.outage(backend).or_else(|| state.silence_in(namespace))
    }

    pub fn is_silent(self, backend: &str, namespace: &str) -> bool {
        self.silence(backend, namespace).is_some()
    }

    /// Each of these is a possible holder of any function in the namespace.
    pub fn silent_in(self, namespace: &str) -> impl Iterator<Item = &'a BackendState> {
        let backends = self.snapshot.backends.iter();
        backends.filter(move |backend| self.is_silent(backend.name(), namespace))
    }
}
