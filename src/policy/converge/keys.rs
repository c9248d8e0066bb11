//! What still needs a key, and the repairs that seal stamps again with the first key.

use std::sync::Arc;

use super::planner::Planner;
use super::{Action, CopyWrite, Drift, DriftKind, fragile};
use crate::config::{BackendName, Config};
use crate::model::{BackendState, Evidence, Instance, KeyId, NamespaceState, UsedKey};
use crate::openfaas::name::listed;

/// What stands in the way of deleting some keys.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct KeyUse {
    /// How many copies are sealed with one of the keys.
    pub copies: usize,
    /// How many stored marks are signed with one of the keys.
    pub marks: usize,
    /// The backends that cannot be seen, and so may hold more.
    pub unknown: Vec<BackendName>,
}

impl KeyUse {
    /// What needs a key other than the first.
    pub fn of_old_keys(evidence: Evidence<'_>) -> Self {
        Self::of(evidence, |key| !key.is_first)
    }

    /// What needs a key that is in force, and that `next` lacks. `None` if no such key is needed.
    pub fn of_dropped_keys(evidence: Evidence<'_>, next: &Config) -> Option<Self> {
        let dropped = evidence.config().keys.iter().filter(|line| !next.keys.contains(line));
        let dropped: Vec<KeyId> = dropped.map(KeyId::of).collect();
        if dropped.is_empty() {
            return None;
        }
        let mut found = Self::of(evidence, |key| dropped.contains(&key.id));
        found.unknown.retain(|backend| next.backend(backend).is_some());
        (!found.is_unneeded()).then_some(found)
    }

    fn of(evidence: Evidence<'_>, is_counted: impl Fn(&UsedKey) -> bool) -> Self {
        let snapshot = evidence.snapshot;
        let copies = snapshot.entries().flat_map(|function| function.all_instances());

        let known_marks = snapshot.entries().flat_map(|function| &function.marks);
        let marks_of_functions = known_marks.flat_map(|known| &known.stored);
        let namespaces = snapshot.backends.iter().flat_map(|backend| backend.namespaces.values());
        let marks_of_secrets = namespaces.flat_map(|state| state.secret_marks.values()).flatten();
        let marks = marks_of_functions.chain(marks_of_secrets);

        let unknown = snapshot.backends.iter().filter(|backend| !is_read(evidence, backend));
        Self {
            copies: copies.filter_map(|copy| copy.key()).filter(&is_counted).count(),
            marks: marks.map(|stored| stored.key).filter(&is_counted).count(),
            unknown: unknown.map(|backend| backend.name().clone()).collect(),
        }
    }

    /// Whether the keys may be deleted: nothing needs them, and every backend has been seen.
    pub fn is_unneeded(&self) -> bool {
        *self == Self::default()
    }

    /// Why a reload that drops the keys is refused, and what to do.
    pub fn objection(&self) -> String {
        let Self { copies, marks, unknown } = self;
        let cause = if copies + marks > 0 {
            format!("is still needed (copies: {copies}, marks: {marks})")
        } else {
            format!("may be needed on backends that cannot be read now: {}", listed(unknown))
        };
        format!(
            "the key file has lost a key that {cause}. Put that key back, as its last line. To \
             give up a key that is lost, restart the federator"
        )
    }
}

/// Whether all of a backend has been read with the present keys. A read from before they changed
/// may have missed a stamp, or taken another key for the first.
fn is_read(evidence: Evidence<'_>, backend: &BackendState) -> bool {
    let keys = NamespaceState::digest_of_keys(evidence.config());
    let is_namespace_read = |state: &NamespaceState| {
        state.functions.is_current()
            && state.secrets.is_current()
            && state.read_with_keys.is_none_or(|read_with| read_with == keys)
    };
    evidence.layout(backend.name()).is_current()
        && backend.namespaces.values().all(is_namespace_read)
}

impl Planner<'_> {
    /// Adds a reseal for every copy, wanted or not, that needs an old key. A copy that another
    /// repair is about to write or delete is left out.
    pub(super) fn reseals(&self, drift: &mut Vec<Drift>) {
        let instances = self.function.instances().chain(&self.function.intruders);
        for instance in instances.filter(|instance| instance.needs_old_key()) {
            let mut repairs = drift.iter().filter_map(|drift| drift.repair.as_ref());
            if !repairs.any(|repair| repair.is_of(instance)) {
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
        let repair = Action::Reseal(CopyWrite::in_place(instance)).on(backend);
        let detail = self.noting_silence("its stamp is sealed with an earlier key", backend);
        Drift {
            repair: Some(repair),
            is_blocked: must_wait || !self.answers(backend),
            ..Drift::new(DriftKind::Old, revision, Some(backend), detail)
        }
    }
}
