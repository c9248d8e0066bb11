//! Holds room on the backends for writes under way, so that two cannot take the last place.

use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;

use crate::config::BackendName;
use crate::inventory::Inventory;
use crate::model::{Fence, PlacementInput, Snapshot};
use crate::openfaas::FunctionId;
use crate::policy::placement::place::{Placed, UsageTable};

/// The room that this process's unfinished writes have chosen. Placement adds it to the usage that
/// the snapshot shows.
#[derive(Default)]
pub struct Reservations(Mutex<Slab<Reserved>>);

struct Reserved {
    function: FunctionId,
    slot: Arc<str>,
    memory: u64,
    backends: Vec<BackendName>,
}

/// One write's entry in [`Reservations`]. It gives its room back when it is dropped.
pub struct Reservation<'a> {
    all: &'a Reservations,
    key: usize,
}

impl Reservations {
    /// The new reservation holds no room until [`Reservation::place`] has chosen its backends.
    pub fn open(&self, input: &PlacementInput, slot: Arc<str>) -> Reservation<'_> {
        let function = input.id.clone();
        let reserved = Reserved { function, slot, memory: input.memory, backends: Vec::new() };
        Reservation { all: self, key: self.0.lock().insert(reserved) }
    }
}

impl Reserved {
    fn is_for_same_copy(&self, other: &Self) -> bool {
        self.function == other.function && self.slot == other.slot
    }

    /// Whether this reservation holds room that the snapshot does not count yet.
    fn is_awaited_on(&self, backend: &BackendName, snapshot: &Snapshot) -> bool {
        let function = snapshot.entry(&self.function);
        let listed = || function?.revision_in(&self.slot)?.on(backend);
        self.backends.contains(backend) && listed().is_none()
    }
}

impl Reservation<'_> {
    /// Places by the latest usage, and holds the room that it has chosen.
    pub fn place(
        &self,
        inventory: &Inventory,
        fence: &Fence,
        place: impl FnOnce(&UsageTable) -> Placed,
    ) -> Placed {
        let mut all = self.all.0.lock();
        let latest = &inventory.current().snapshot;
        let mut table = UsageTable::new();
        for backend in fence.backends.iter().filter_map(|name| latest.backends.get(name)) {
            let mut usage = backend.usage;
            for (_, other) in all.iter() {
                let is_same_copy =
                    all.get(self.key).is_some_and(|this| this.is_for_same_copy(other));
                if !is_same_copy && other.is_awaited_on(backend.name(), latest) {
                    usage.add(other.memory);
                }
            }
            table.insert(backend.name().clone(), usage);
        }
        let placed = place(&table);
        if let Some(reserved) = all.get_mut(self.key) {
            reserved.backends.clone_from(&placed.wanted);
        }
        placed
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.all.0.lock().try_remove(self.key);
    }
}
