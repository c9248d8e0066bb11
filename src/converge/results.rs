//! What a write did on each backend.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::backend::BackendError;
use crate::config::BackendName;
use crate::model::BackendNamespace;

/// A write that was accepted.
#[derive(Debug, Default)]
pub struct Written {
    pub backends: Vec<BackendName>,
    /// The backends that are away, and catch up on their return.
    pub pending: Vec<BackendName>,
    /// The one revision that it was about.
    pub revision: Option<Arc<str>>,
}

/// As an error, it has one line for each backend.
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

    /// The same, for an error that is still in the backend's own terms.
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

    /// Accepts the write if it reached some backend, and `may_wait` for those that are away.
    pub(super) fn conclude(self, may_wait: bool) -> Result<Written, Self> {
        let (backends, away) = (self.successes(), self.errors().all(|(_, why)| why.is_outage()));
        let pending: Vec<BackendName> = self.errors().map(|(name, _)| name.clone()).collect();
        match !backends.is_empty() && (pending.is_empty() || may_wait && away) {
            true => Ok(Written { backends, pending, revision: None }),
            false => Err(self),
        }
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
