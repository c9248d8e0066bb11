//! Deploys again the functions that went with a silent backend, when the routing file dropped it.
//!
//! They are known only from that backend's last listing, and so only until this process ends.

use std::sync::Arc;

use tokio::time::Instant;

use super::reconciler::{Lost, Reconciler};
use crate::config::User;
use crate::converge::{Restored, WriteError};
use crate::inventory::View;
use crate::model::{Evidence, SavedFunction, Slot};
use crate::openfaas::FunctionId;
use crate::policy::backup::{self, Restoration};
use crate::policy::converge::{Drift, DriftKind};
use crate::policy::renames::Renames;

/// A restore that has failed is tried again after this many times `sync.interval`.
const RETRY_INTERVALS: u32 = 4;

impl Reconciler {
    /// Takes note of what a reload between these two views has lost.
    pub(super) fn note_losses(&self, before: &View, after: &View) {
        let is_dropped = |name: &str| after.config().backend(name).is_none();
        if !before.config().backends.iter().any(|backend| is_dropped(&backend.name)) {
            return;
        }
        let evidence = Evidence::of(&before.snapshot);
        let renames = Renames::between(before.config(), after.config());
        let mut all = self.lost.lock();
        for function in before.snapshot.functions() {
            let lost = backup::lost_with_backends(evidence, after.config(), &renames, function);
            let Some(mut saved) = lost else { continue };
            if let Some(earlier) = all.remove(&function.id) {
                saved.absorb(Arc::unwrap_or_clone(earlier.saved));
            }
            let lost = Lost { saved: saved.into(), retry_at: Instant::now(), failure: None };
            all.insert(function.id.clone(), lost);
        }
    }

    /// The lost functions whose turn has come. Each is noted as in progress, up to `limit`.
    pub(super) fn due_restores(&self, limit: usize) -> Vec<Arc<SavedFunction>> {
        let all = self.lost.lock();
        let waiting = all.iter().filter(|(_, lost)| lost.retry_at <= Instant::now());
        let begun = waiting.filter(|(id, _)| self.queue.lock().begin(id, limit));
        begun.map(|(_, lost)| lost.saved.clone()).collect()
    }

    pub(super) async fn restore_lost(self: Arc<Self>, saved: Arc<SavedFunction>) {
        let id = saved.id();
        let _permit = self.permits.acquire(&id.namespace).await;
        let restoration = Restoration { admin: &User::anonymous(), saved: &saved, is_named: false };
        let failure = first_error(self.writer.restore(restoration).await);
        let view = self.writer.inventory.current();
        // Once a user has deployed the function again, what cannot be restored is given up.
        let is_deployed_again = view.snapshot.entry(&id).is_some_and(|function| {
            function.slots().map(Slot::generation).max() > saved.generations().max()
        });
        let failure = if is_deployed_again { None } else { failure.map(|error| error.to_string()) };

        let retry_at = Instant::now() + view.config().sync.interval * RETRY_INTERVALS;
        let mut all = self.lost.lock();
        // Another reload may have lost more of the function meanwhile.
        if let Some(lost) = all.get(&id).filter(|lost| Arc::ptr_eq(&lost.saved, &saved)) {
            if failure != lost.failure
                && let Some(cause) = failure.as_ref()
            {
                tracing::warn!(function = id.to_string(), cause, "a lost function is not restored");
            } else if failure.is_none() {
                tracing::info!(function = id.to_string(), "a function is no longer lost");
            }
            match failure {
                None => all.remove(&id),
                failure => all.insert(id.clone(), Lost { saved, retry_at, failure }),
            };
        }
        self.queue.lock().end(&id);
    }

    pub fn is_lost(&self, id: &FunctionId) -> bool {
        self.lost.lock().contains_key(id)
    }

    /// What a backup must have of the functions that have yet to be deployed again.
    pub fn lost_functions(&self) -> Vec<SavedFunction> {
        self.lost.lock().values().map(|lost| SavedFunction::clone(&lost.saved)).collect()
    }

    /// One drift for each lost function that has yet to be deployed again.
    pub fn lost_drift(&self) -> Vec<(FunctionId, Drift)> {
        let drift = |(id, lost): (&FunctionId, &Lost)| {
            let detail = match &lost.failure {
                None => "it went with a dropped backend, and is being deployed again".to_owned(),
                Some(cause) => {
                    format!("it went with a dropped backend, and cannot be deployed again: {cause}")
                }
            };
            (id.clone(), Drift::new(DriftKind::Lost, None, None, detail))
        };
        self.lost.lock().iter().map(drift).collect()
    }
}

fn first_error(result: Result<Restored, WriteError>) -> Option<WriteError> {
    match result {
        Ok(restored) => restored.deploys.into_iter().find_map(|deploy| deploy.result.err()),
        Err(error) => Some(error),
    }
}
