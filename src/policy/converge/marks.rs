//! Plans the marks: where each is to be stored, and when it may go.

use std::collections::BTreeSet;

use super::planner::Planner;
use super::{Action, Drift, DriftKind, Repair};
use crate::config::BackendName;
use crate::model::{BackendState, Fact, KnownMark, Revision, StoredMark};
use crate::policy::marks;

impl Planner<'_> {
    /// A mark with nothing to do yet gives drift too, so that its function stays under watch. So
    /// does a rollout.
    pub(super) fn marks(&self) -> Vec<Drift> {
        let mut drift = Vec::new();
        drift.extend(
            self.function.table.trial.as_ref().map(|_| Drift::new(DriftKind::Mark, None, None, "")),
        );
        for known in self.function.marks.iter().filter(|known| !self.is_at_rest(known)) {
            let upkeep = known.stored.iter().filter_map(|stored| self.upkeep(stored));
            let copies = self
                .lacking(known)
                .into_iter()
                .map(|backend| Action::StoreMark(known.mark.clone()).on(backend));
            drift.push(Drift::new(DriftKind::Mark, None, None, ""));
            drift.extend(upkeep.chain(copies).map(Drift::upkeep));
        }
        drift
    }

    /// A release's mark lasts as long as its revision, and needs no watching once all have it.
    fn is_at_rest(&self, KnownMark { mark, stored, .. }: &KnownMark) -> bool {
        let has_it = |name: &BackendName| stored.iter().any(|own| own.location.backend == *name);
        let is_spread = |revision: &Revision| {
            let holders = revision.own_instances().map(|instance| instance.backend());
            holders.chain(&revision.fence.backends).all(has_it)
        };
        mark.release_step().is_some()
            && stored.iter().all(|own| own.key.is_first)
            && marks::replacement(self.function, mark).is_none()
            && !marks::covered(self.function, mark).is_empty()
            && self.function.revisions.iter().all(is_spread)
    }

    fn upkeep(&self, stored: &StoredMark) -> Option<Repair> {
        let StoredMark { mark, location, secret, .. } = stored;
        let backend = &location.backend;
        self.evidence.mark_store(backend, &location.namespace)?;
        let mut neighbours = self.function.marks.iter().flat_map(|known| &known.stored);
        let is_replaced =
            neighbours.any(|other| other.location == *location && other.mark.replaces(mark));
        let is_needed = marks::is_needed(self.evidence, self.function, mark);
        // While the copy is there, a federator with another routing file may still need the mark.
        let has_ended = mark.is_move()
            && !is_needed
            && !self.function.all_instances().any(|instance| marks::is_move_of(mark, instance));
        if is_replaced || has_ended {
            Some(Action::DropMark { secret: secret.clone() }.on(backend))
        } else if !is_needed {
            Some(Action::Forget { secret: secret.clone() }.on(backend))
        } else if let Some(later) =
            marks::replacement(self.function, mark).filter(|own| own.was_stored)
        {
            Some(Action::StoreMark(later.mark.clone()).on(backend))
        } else {
            // A successor, or two federators with different first keys could delete both.
            (!stored.key.is_first).then(|| Action::ResignMark(mark.successor()).on(backend))
        }
    }

    /// The backends that matter to a mark, and can be given it now.
    fn lacking(&self, known: &KnownMark) -> Vec<&BackendName> {
        let KnownMark { mark, stored, was_stored } = known;
        let covered = marks::covered(self.function, mark);
        // If every backend has let it go, another federator has seen more than we have.
        let is_proven = covered.iter().any(|instance| self.answers(instance.backend()));
        let has_been_cleared = *was_stored && stored.is_empty() && !is_proven;
        let is_sealed = |slot: &str| {
            self.function.revision_in(slot).is_some_and(|revision| revision.newest.is_sealed())
        };
        let may_store = *was_stored || mark.slot().is_some_and(|slot| is_sealed(slot));
        if covered.is_empty()
            || has_been_cleared
            || !may_store
            || mark.unsigned_name().is_none()
            || marks::replacement(self.function, mark).is_some()
        {
            return Vec::new();
        }
        let keepers: BTreeSet<&BackendName> = match mark.fact {
            Fact::Removed { .. } => {
                let all = self.evidence.snapshot.backends.iter().map(BackendState::name);
                all.filter(|name| mark.reaches(name)).collect()
            }
            _ => marks::keepers(self.evidence, self.function),
        };
        let namespace = &self.function.id.namespace;
        let lacks = |name: &&BackendName| {
            self.evidence.mark_store(name, namespace).is_some()
                && stored.iter().all(|own| own.location.backend != **name)
        };
        keepers.into_iter().filter(lacks).collect()
    }
}
