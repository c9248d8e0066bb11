//! What a write did on each backend.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::backend::BackendError;
use crate::config::BackendName;
use crate::model::BackendNamespace;

/// A deploy, removal or release that was accepted. [`super::Writer`] returns it to the API.
#[derive(Debug, Default)]
pub struct Written {
    /// The backends that took the write.
    pub backends: Vec<BackendName>,
    /// The backends that are away, and catch up on their return.
    pub pending: Vec<BackendName>,
    /// The revision that the write was about, if it was about only one.
    pub revision: Option<Arc<str>>,
}

/// One result for each backend that a request involved. A failure replaces a backend's earlier
/// result, and a success never does. As an error, its text has one line for each backend.
#[derive(Debug, Default, thiserror::Error)]
pub struct BackendResults(BTreeMap<BackendName, BackendResult>);

#[derive(Debug)]
enum BackendResult {
    Done(&'static str),
    Failed(BackendError),
}

impl BackendResults {
    pub fn done(&mut self, backend: &BackendName, what: &'static str) {
        self.0.entry(backend.clone()).or_insert(BackendResult::Done(what));
    }

    pub fn failed(&mut self, backend: &BackendName, error: BackendError) {
        self.0.insert(backend.clone(), BackendResult::Failed(error));
    }

    pub fn add(
        &mut self,
        backend: &BackendName,
        result: Result<(), BackendError>,
        what: &'static str,
    ) {
        match result {
            Ok(()) => self.done(backend, what),
            Err(error) => self.failed(backend, error),
        }
    }

    /// Like [`Self::add`], for an error that is still in the backend's own terms.
    pub fn note(
        &mut self,
        at: &BackendNamespace,
        result: Result<(), BackendError>,
        what: &'static str,
    ) {
        self.add(&at.backend, result.map_err(|error| error.in_public_terms(at)), what);
    }

    pub fn retain(&mut self, is_kept: impl Fn(&BackendName) -> bool) {
        self.0.retain(|backend, _| is_kept(backend));
    }

    pub fn errors(&self) -> impl Iterator<Item = (&BackendName, &BackendError)> {
        self.0.iter().filter_map(|(backend, result)| match result {
            BackendResult::Failed(error) => Some((backend, error)),
            BackendResult::Done(_) => None,
        })
    }

    pub fn successes(&self) -> Vec<BackendName> {
        let done = self.0.iter().filter(|(_, result)| matches!(result, BackendResult::Done(_)));
        done.map(|(backend, _)| backend.clone()).collect()
    }

    pub fn backends(&self) -> Vec<BackendName> {
        self.0.keys().cloned().collect()
    }

    /// The backends, if none failed.
    pub fn into_result(self) -> Result<Vec<BackendName>, Self> {
        if self.errors().next().is_none() { Ok(self.backends()) } else { Err(self) }
    }

    /// Accepts the write if every backend took it.
    pub(super) fn require_all(self) -> Result<Written, Self> {
        if self.errors().next().is_some() { Err(self) } else { self.allow_outages() }
    }

    /// Accepts the write if some backend took it, and the others are only away. They catch up.
    pub(super) fn allow_outages(self) -> Result<Written, Self> {
        let backends = self.successes();
        let are_only_away = self.errors().all(|(_, error)| error.is_outage());
        if backends.is_empty() || !are_only_away {
            return Err(self);
        }
        let pending = self.errors().map(|(name, _)| name.clone()).collect();
        Ok(Written { backends, pending, revision: None })
    }
}

impl fmt::Display for BackendResults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let results = self.0.iter().map(|(backend, result)| match result {
            BackendResult::Done(what) => format!("{backend}: {what}"),
            BackendResult::Failed(error) => format!("{backend}: {error}"),
        });
        formatter.write_str(&results.collect::<Vec<_>>().join("\n"))
    }
}
