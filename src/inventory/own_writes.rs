//! Shows our own writes at once, and keeps a lagging read from undoing them.

use std::sync::Arc;

use super::Inventory;
use super::cache::Change;
use super::readiness::ReadinessNotes;
use crate::model::{BackendNamespace, Instance, Mark, StoredMark};

impl Inventory {
    pub fn wrote(&self, instance: Instance) {
        self.show(instance, Change::Written);
    }

    /// The copy counts as starting for an interval, whatever its backend says.
    pub fn wrote_unproven(&self, mut instance: Instance) {
        instance.available = 0;
        self.show(instance, Change::OnProbation);
    }

    fn show(&self, instance: Instance, change: Change) {
        let location = instance.location.clone();
        self.store.edit(|index| index.record_write(Arc::new(instance), change));
        self.refresh(&location);
    }

    /// Changes what is known of the readiness of the copy with this name.
    pub fn edit_readiness(
        &self,
        location: &BackendNamespace,
        name: &Arc<str>,
        edit: impl FnOnce(&mut ReadinessNotes),
    ) {
        self.store.edit(|index| index.edit_readiness(location, name, edit));
    }

    pub fn deleted(&self, instance: Arc<Instance>) {
        self.store.edit(|index| index.record_write(instance, Change::Deleted));
    }

    /// The mark holds here from now on, and the reconciler stores it wherever it is lacking.
    pub fn decided(&self, mark: Mark) {
        let Some(function) = mark.function().cloned() else { return };
        self.store.edit(|index| {
            index.changes.functions.insert(function.clone());
            index.decided.entry(function).or_default().push(mark);
        });
    }

    pub fn wrote_mark(&self, stored: &StoredMark) {
        self.store.edit(|index| index.record_mark(stored, Change::Written));
    }

    pub fn deleted_mark(&self, stored: &StoredMark) {
        self.store.edit(|index| index.record_mark(stored, Change::Deleted));
    }
}
