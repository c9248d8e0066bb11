//! What this process's writes share.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::locks::Locks;
use super::recent::Recent;
use super::reservations::Reservations;
use super::safeguards::{AllSafeguards, Safeguards};
use crate::inventory::{Inventory, ReadScope, Reading};

/// Past this many second looks in the background, a write takes its own before it answers.
const MAX_PENDING_LOOKS: usize = 4096;

pub struct Writer {
    pub inventory: Arc<Inventory>,
    pub(super) safeguards: Box<dyn Safeguards>,
    pub(super) locks: Locks,
    pub(super) recent: Recent,
    pub(super) reservations: Reservations,
    pub(super) pending_looks: Arc<Semaphore>,
    /// The work that a shutdown waits for.
    pub tasks: TaskTracker,
    pub(super) stop: CancellationToken,
}

impl Writer {
    pub fn new(inventory: Arc<Inventory>, stop: CancellationToken) -> Arc<Self> {
        Self::with_safeguards(inventory, stop, Box::new(AllSafeguards))
    }

    pub(super) fn with_safeguards(
        inventory: Arc<Inventory>,
        stop: CancellationToken,
        safeguards: Box<dyn Safeguards>,
    ) -> Arc<Self> {
        Arc::new(Self {
            inventory,
            safeguards,
            locks: Locks::default(),
            recent: Recent::new(),
            reservations: Reservations::default(),
            pending_looks: Arc::new(Semaphore::new(MAX_PENDING_LOOKS)),
            tasks: TaskTracker::new(),
            stop,
        })
    }

    /// A write waits longer than a listing does, since taking a slow backend for silent costs more.
    pub async fn read(&self, scope: &ReadScope) -> Reading {
        let timeouts = self.inventory.current().config().timeouts;
        self.inventory.read(scope, timeouts.list.max(timeouts.control / 4)).await
    }

    /// Waits for the writes that are under way, and for their second looks.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        self.stop.cancel();
    }
}
