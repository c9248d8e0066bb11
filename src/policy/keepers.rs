//! Which backends keep a function's marks, and whether any mark there may be unseen.

use std::collections::BTreeSet;

use crate::config::BackendName;
use crate::model::{BackendState, Evidence, Fact, Generation, Holdings, Knowledge, Mark, Slot};
use crate::openfaas::FunctionId;

/// The backends that matter to a function's marks: those that it is on, or may be on. If none of
/// those stores secrets, all that do.
pub struct Keepers<'a> {
    evidence: Evidence<'a>,
    id: &'a FunctionId,
    pub names: BTreeSet<&'a BackendName>,
}

impl<'a> Keepers<'a> {
    pub fn of(evidence: Evidence<'a>, function: &'a Holdings) -> Self {
        Self::of_slots(evidence, &function.id, function.slots())
    }

    pub fn of_slots(
        evidence: Evidence<'a>,
        id: &'a FunctionId,
        slots: impl IntoIterator<Item = &'a Slot>,
    ) -> Self {
        let mut names: BTreeSet<&BackendName> = BTreeSet::new();
        for slot in slots {
            names.extend(&slot.fence.backends);
            names.extend(slot.own_instances().map(|instance| instance.backend()));
            names.extend(slot.stamped_backends());
        }
        let may_store = |name: &&BackendName| {
            has_listed_secrets(evidence, name, &id.namespace)
                || evidence.secrets(name, &id.namespace).is_unread()
        };
        // Every slot has a copy, so a function that exists has a name here.
        let exists = !names.is_empty();
        if exists && !names.iter().any(may_store) {
            names.extend(evidence.snapshot.backends.iter().map(BackendState::name));
        }
        names.retain(may_store);
        Self { evidence, id, names }
    }

    /// Whether some keeper has never listed its secrets.
    pub fn is_any_unread(&self) -> bool {
        self.names.iter().any(|name| self.secrets(name).is_unread())
    }

    /// Whether the function may have marks, and no keeper has ever listed its secrets.
    pub fn are_all_unread(&self) -> bool {
        let has_listed =
            |name: &&BackendName| has_listed_secrets(self.evidence, name, &self.id.namespace);
        !self.names.is_empty() && !self.names.iter().any(has_listed)
    }

    /// Whether the function can have marks, and none can be unseen.
    pub fn show_every_mark(&self) -> bool {
        let are_all_read = self.names.iter().all(|name| self.secrets(name).is_current());
        // A function whose name fits in no mark can have none.
        let can_have_marks = || {
            let removal = Fact::Removed { function: self.id.clone(), slot: None };
            Mark::new(removal, Generation::default()).unsigned_name().is_some()
        };
        !self.names.is_empty() && are_all_read && can_have_marks()
    }

    /// Whether a repair must wait for some keeper's marks.
    ///
    /// A backend that was read and is now away is not waited for. A removal that reached only that
    /// backend is still there when the backend returns, and undoes the repair.
    pub fn is_any_awaited(&self) -> bool {
        self.names.iter().any(|name| match self.secrets(name) {
            Knowledge::Current => false,
            Knowledge::Partial(_) | Knowledge::Stale(_) => {
                !self.evidence.is_silent(name, &self.id.namespace)
            }
            Knowledge::Unread(_) => true,
        })
    }

    fn secrets(&self, backend: &str) -> Knowledge {
        self.evidence.secrets(backend, &self.id.namespace)
    }
}

fn has_listed_secrets(evidence: Evidence<'_>, backend: &str, namespace: &str) -> bool {
    let backend = evidence.snapshot.backends.get(backend);
    let state = backend.and_then(|backend| backend.namespace(namespace));
    state.is_some_and(|state| state.stores_secrets)
}
