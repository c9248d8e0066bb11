//! What this process's writes share.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::TaskTracker;

use super::locks::Locks;
use super::recent::Recent;
use super::reservations::Reservations;
use super::safeguards::{AllSafeguards, Safeguards};
use super::secret_values::SecretValues;
use crate::auth::SharedPool;
use crate::backend::Deadline;
use crate::config::Config;
use crate::inventory::{Inventory, ReadScope, Reading, Tasks};
use crate::model::{Function, SecretStore};
use crate::openfaas::FunctionId;

/// Past this many second looks in the background, a write takes its own before it answers.
const MAX_PENDING_LOOKS: usize = 4096;

const READ_SETTING: &str = "timeouts.control, of which a write's read may take half";

/// A write waits longer than a listing does, since taking a slow backend for silent costs more.
pub fn read_limit(config: &Config) -> Duration {
    config.timeouts.list.max(config.timeouts.control / 2)
}

/// Makes every write of a function, a secret or a mark. A federator has one, which the API, the
/// reconciler and the rollouts share, so that they all go by the same locks and reservations.
pub struct Writer {
    pub inventory: Arc<Inventory>,
    pub(super) safeguards: Box<dyn Safeguards>,
    pub(super) locks: Locks,
    pub(super) recent: Recent,
    pub(super) reservations: Reservations,
    pub(super) secret_values: SecretValues,
    pub(super) pending_looks: SharedPool,
    /// The work that a shutdown waits for.
    pub in_progress: TaskTracker,
    pub(super) tasks: Tasks,
}

impl Writer {
    pub fn new(inventory: Arc<Inventory>, tasks: Tasks) -> Arc<Self> {
        Self::with_safeguards(inventory, tasks, Box::new(AllSafeguards))
    }

    pub(super) fn with_safeguards(
        inventory: Arc<Inventory>,
        tasks: Tasks,
        safeguards: Box<dyn Safeguards>,
    ) -> Arc<Self> {
        Arc::new(Self {
            inventory,
            safeguards,
            locks: Locks::default(),
            recent: Recent::default(),
            reservations: Reservations::default(),
            secret_values: SecretValues::default(),
            pending_looks: SharedPool::new(MAX_PENDING_LOOKS, MAX_PENDING_LOOKS / 16),
            in_progress: TaskTracker::new(),
            tasks,
        })
    }

    /// Reads the backends for a user's write. The user has given up long before the reading's
    /// deadline.
    pub async fn read(&self, scope: &ReadScope) -> Reading {
        let config = self.inventory.current().snapshot.config.clone();
        let deadline =
            Deadline::after(config.sync.settling_time().max(config.timeouts.control * 4));
        let reading = self.inventory.read(scope, read_limit(&config), READ_SETTING).await;
        Reading { deadline: Some(deadline), ..reading }
    }

    /// Reads a function for a background write, which must be sent within half an interval of this
    /// read's end.
    pub(super) async fn reread(
        &self,
        id: &FunctionId,
        slot: Option<&str>,
    ) -> (Reading, Option<Function>) {
        let reading = |limit| self.inventory.reread(id, slot, limit, READ_SETTING);
        let ((reading, function), deadline) = self.briefly(reading).await;
        (Reading { deadline: Some(deadline), ..reading }, function)
    }

    /// Like [`Self::reread`], for a namespace's secrets.
    pub(super) async fn reread_secrets(&self, namespace: &Arc<str>) -> (Reading, Vec<SecretStore>) {
        let reading = Reading::from(self.inventory.current());
        let stores = |limit| reading.read_secrets(namespace, |_| true, (limit, READ_SETTING));
        let (stores, deadline) = self.briefly(stores).await;
        (Reading { deadline: Some(deadline), ..reading }, stores)
    }

    /// Makes a read, and says until when a background write may go by it.
    async fn briefly<T, F: Future<Output = T>>(
        &self,
        read: impl FnOnce(Duration) -> F,
    ) -> (T, Deadline) {
        let config = self.inventory.current().snapshot.config.clone();
        let margin = config.timeouts.list.max(config.sync.interval / 2);
        // A process that was suspended during the read must not take the result for fresh.
        let latest = Deadline::after(read_limit(&config) + margin);
        let result = read(read_limit(&config)).await;
        (result, latest.earlier(Deadline::after(margin)))
    }

    /// Waits for the writes that are under way, and for their second looks.
    pub async fn finish(&self) {
        self.in_progress.close();
        self.in_progress.wait().await;
        self.tasks.stop();
    }
}
