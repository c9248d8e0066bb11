//! One backend as its readers see it: how to reach it, and where what they read goes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Tasks;
use super::index::FunctionIndex;
use super::pace::Pace;
use super::store::Store;
use crate::backend::{Backend, BackendError};
use crate::model::BackendState;

/// How many namespaces of one backend are read at once, besides those that a request waits for.
/// Reads that take long count only against the second bound, so a far backend gets more of them.
const QUICK_READS: usize = 4;
const BACKGROUND_READS: usize = 32;

/// What one backend's poller and namespace readers share. They write through [`Source::edit`], so
/// that a read which outlives its backend changes nothing.
pub struct Source {
    pub backend: Arc<Backend>,
    pub store: Arc<Store>,
    /// Stopped when a reload replaces the backend.
    pub tasks: Tasks,
    pub quick_reads: Semaphore,
    pub background_reads: Semaphore,
    /// The public names of the namespaces in its last list.
    pub listed: Mutex<BTreeSet<Arc<str>>>,
    /// Namespaces that it lists, but will not let us read.
    pub forbidden: Mutex<BTreeSet<Arc<str>>>,
    pub pace: Pace,
}

impl Source {
    pub fn new(backend: Arc<Backend>, store: Arc<Store>, tasks: Tasks) -> Self {
        Self {
            backend,
            store,
            tasks,
            quick_reads: Semaphore::new(QUICK_READS),
            background_reads: Semaphore::new(BACKGROUND_READS),
            listed: Mutex::default(),
            forbidden: Mutex::default(),
            pace: Pace::default(),
        }
    }

    pub fn state(&self) -> Option<Arc<BackendState>> {
        self.store.view.load().snapshot.backends.shared(&self.backend.name)
    }

    pub fn edit(&self, change: impl FnOnce(&mut FunctionIndex)) {
        self.store.edit(|index| {
            // A reload may have replaced this backend while it was being read.
            if !self.tasks.is_stopped() {
                change(index);
            }
        });
    }

    /// Makes one round of a listing, and learns the backend's pace from it.
    pub async fn timed_round<T, F>(&self, read: impl Fn() -> F) -> Result<T, BackendError>
    where
        F: Future<Output = Result<T, BackendError>>,
    {
        let started = Instant::now();
        let result = self.unless_down(read).await;
        self.pace.record(started.elapsed(), result.as_ref().err());
        result
    }

    /// A read across a cut link would hang for `timeouts.control`. The probes know sooner, and
    /// when they pass again the read starts afresh.
    pub async fn unless_down<T, F>(&self, read: impl Fn() -> F) -> Result<T, BackendError>
    where
        F: Future<Output = Result<T, BackendError>>,
    {
        let health = &self.backend.health;
        loop {
            tokio::select! {
                biased;
                result = read() => break result,
                () = health.turned.notified() => if let Some(cause) = health.outage() {
                    break Err(BackendError::Down(cause));
                },
            }
        }
    }

    /// How long a request waits for it while it is silent.
    pub fn grace(&self) -> Duration {
        self.pace.grace(self.backend.health.is_down())
    }
}
