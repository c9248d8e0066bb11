//! Writes functions across the backends: users' deploys and removals, and single copies.

mod deploy;
mod error;
mod locks;
mod memory;
mod parcel;
mod prepare;
mod remove;
mod room;
mod second_look;

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use deploy::Intent;
pub use error::{Failures, WriteError};
pub use parcel::Parcel;

use self::locks::Locks;
use self::memory::Memory;
use self::room::Reservations;
use crate::config::BackendName;
use crate::inventory::{Inventory, Scope, View};

/// Past this many second looks in the background, a write takes its own before it answers.
const MAX_PENDING_LOOKS: usize = 4096;

pub struct Writer {
    pub inventory: Arc<Inventory>,
    pub locks: Locks,
    pub memory: Memory,
    reservations: Reservations,
    pending_looks: Arc<Semaphore>,
    /// The work that a shutdown waits for.
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
}

/// A write that was accepted.
#[derive(Debug, Default)]
pub struct Written {
    pub backends: Vec<BackendName>,
    /// The backends that are away, and catch up on their return.
    pub pending: Vec<BackendName>,
}

impl Writer {
    pub fn new(inventory: Arc<Inventory>, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            inventory,
            locks: Locks::default(),
            memory: Memory::new(),
            reservations: Reservations::default(),
            pending_looks: Arc::new(Semaphore::new(MAX_PENDING_LOOKS)),
            tasks: TaskTracker::new(),
            stop,
        })
    }

    /// A write waits longer than a listing does, since taking a slow backend for silent costs more.
    pub async fn read(&self, scope: &Scope) -> View {
        let timeouts = self.inventory.view.load().config().timeouts;
        self.inventory.read(scope, timeouts.list.max(timeouts.control / 4)).await
    }
}
