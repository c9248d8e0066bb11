//! Why a write failed, and what happened on each backend.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::backend::BackendError;
use crate::config::BackendName;
use crate::model::{Location, stamp};
use crate::openfaas::FunctionId;
use crate::openfaas::name::quoted;
use crate::policy::namespace::NamespaceError;
use crate::policy::{admit, removal};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Refused(#[from] admit::Refusal),
    #[error(transparent)]
    Namespace(#[from] NamespaceError),
    #[error("you may not use the namespace {}", quoted(.0))]
    Forbidden(Arc<str>),
    #[error(transparent)]
    Stamp(#[from] stamp::WriteError),
    #[error("function {0} is not found")]
    NotFound(FunctionId),
    #[error("function {0} already exists")]
    Exists(FunctionId),
    #[error(transparent)]
    Removal(#[from] removal::Refusal),
    #[error(transparent)]
    Backends(#[from] Failures),
}

/// One line for each backend that a write went to, of which at least one failed.
#[derive(Debug, Default, thiserror::Error)]
pub struct Failures(BTreeMap<BackendName, Line>);

#[derive(Debug)]
enum Line {
    Done(&'static str),
    Failed(BackendError),
}

impl Failures {
    pub fn done(&mut self, backend: &BackendName, what: &'static str) {
        self.0.entry(backend.clone()).or_insert(Line::Done(what));
    }

    pub fn failed(&mut self, backend: &BackendName, error: BackendError) {
        self.0.insert(backend.clone(), Line::Failed(error));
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
    pub fn note(&mut self, at: &Location, result: Result<(), BackendError>, what: &'static str) {
        self.add(&at.backend, result.map_err(|error| error.in_public_terms(at)), what);
    }

    pub fn retain(&mut self, is_kept: impl Fn(&BackendName) -> bool) {
        self.0.retain(|backend, _| is_kept(backend));
    }

    pub fn errors(&self) -> impl Iterator<Item = (&BackendName, &BackendError)> {
        self.0.iter().filter_map(|(backend, line)| match line {
            Line::Failed(error) => Some((backend, error)),
            Line::Done(_) => None,
        })
    }

    pub fn successes(&self) -> Vec<BackendName> {
        let done = self.0.iter().filter(|(_, line)| matches!(line, Line::Done(_)));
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
    pub(super) fn conclude(self, may_wait: bool) -> Result<super::Written, Self> {
        let (backends, away) = (self.successes(), self.errors().all(|(_, why)| why.is_outage()));
        let pending: Vec<BackendName> = self.errors().map(|(name, _)| name.clone()).collect();
        match !backends.is_empty() && (pending.is_empty() || may_wait && away) {
            true => Ok(super::Written { backends, pending }),
            false => Err(self),
        }
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.0.iter().map(|(backend, line)| match line {
            Line::Done(what) => format!("{backend}: {what}"),
            Line::Failed(error) => format!("{backend}: {error}"),
        });
        formatter.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
