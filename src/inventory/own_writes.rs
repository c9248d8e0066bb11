//! Shows our own writes at once, and keeps a lagging read from undoing them.

use std::sync::Arc;

use tokio::time::Instant;

use super::Inventory;
use crate::model::{Instance, StoredTombstone};

impl Inventory {
    pub fn wrote(&self, instance: Instance) {
        let location = instance.location.clone();
        self.store.edit(|index| index.record_write(Arc::new(instance), false, Instant::now()));
        self.refresh(&location);
    }

    pub fn deleted(&self, instance: Arc<Instance>) {
        self.store.edit(|index| index.record_write(instance, true, Instant::now()));
    }

    pub fn wrote_tombstone(&self, stored: StoredTombstone) {
        self.store.edit(|index| index.add_tombstone(stored, Instant::now()));
    }

    pub fn deleted_tombstone(&self, stored: &StoredTombstone) {
        self.store.edit(|index| index.remove_tombstone(stored));
    }
}
