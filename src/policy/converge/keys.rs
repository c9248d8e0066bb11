//! What still depends on a key other than the first, and the repairs that end that.

use std::sync::Arc;

use super::planner::Planner;
use super::{Drift, DriftKind, Repair, RepairKind, fragile};
use crate::config::BackendName;
use crate::model::{BackendState, Evidence, Instance, NamespaceState};

/// What stands in the way of deleting every key but the first.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct EarlierKeyUse {
    pub copies: usize,
    pub marks: usize,
    /// The backends that may hold more.
    pub unknown: Vec<BackendName>,
}

impl EarlierKeyUse {
    pub fn of(evidence: Evidence<'_>) -> Self {
        let snapshot = evidence.snapshot;
        let first_key = NamespaceState::first_key_of(evidence.config());
        // A read from before the keys changed places took the old one for the first.
        let is_read = |own: &NamespaceState| {
            own.functions.is_current()
                && own.secrets.is_current()
                && own.first_key.is_none_or(|key| key == first_key)
        };
        let is_known = |backend: &&BackendState| {
            evidence.layout(backend.name()).is_current() && backend.namespaces.values().all(is_read)
        };
        let unknown = snapshot.backends.iter().filter(|backend| !is_known(backend));
        let mut found =
            Self { unknown: unknown.map(|own| own.name().clone()).collect(), ..Self::default() };
        // Whatever needs an earlier key is drift.
        for function in snapshot.unsettled.iter().filter_map(|id| snapshot.entry(id)) {
            let instances =
                function.instances().chain(&function.removed).chain(&function.intruders);
            found.copies += instances.filter(|instance| instance.needs_earlier_key()).count();
            let stored = function.marks.iter().flat_map(|known| &known.stored);
            found.marks += stored.filter(|own| !own.with_first_key).count();
        }
        let stores = snapshot.backends.iter().flat_map(|backend| backend.namespaces.values());
        let versions = stores.flat_map(|state| state.secret_marks.values()).flatten();
        found.marks += versions.filter(|stored| !stored.with_first_key).count();
        found
    }

    pub fn is_over(&self) -> bool {
        *self == Self::default()
    }
}

impl Planner<'_> {
    /// Adds every copy, wanted or not, that no other repair is about to write or delete.
    pub(super) fn reseals(&self, drift: &mut Vec<Drift>) {
        let instances = self.function.instances().chain(&self.function.intruders);
        for instance in instances.filter(|instance| instance.needs_earlier_key()) {
            let mut repairs = drift.iter().filter_map(|drift| drift.repair.as_ref());
            if !repairs.any(|repair| repair.is_on(instance.backend(), &instance.name)) {
                drift.push(self.reseal(instance));
            }
        }
    }

    fn reseal(&self, instance: &Arc<Instance>) -> Drift {
        let backend = instance.backend();

        let revision = self.function.revision_in(&instance.name);
        let must_wait = revision.is_some_and(|revision| {
            let wanted = super::wanted(self.evidence, revision, self.options).wanted;
            fragile::must_wait(self.evidence, revision, &wanted, backend)
        });
        let repair = Repair::in_place(RepairKind::Reseal, instance);
        let detail = self.noting_silence("its stamp is sealed with an earlier key", backend);
        Drift {
            repair: Some(repair),
            is_blocked: must_wait || !self.answers(backend),
            ..Drift::new(DriftKind::Old, revision, Some(backend), detail)
        }
    }
}
