//! Plans the marks: where each is to be stored, and when it may go.

use std::collections::BTreeSet;

use super::planner::Planner;
use super::{Action, Drift, DriftKind, Repair};
use crate::config::BackendName;
use crate::model::{BackendState, Fact, KnownMark, Revision, StoredMark};
use crate::policy::keepers::Keepers;
use crate::policy::marks;

impl Planner<'_> {
    /// The repairs of the function's marks.
    ///
    /// A rollout, and a mark that needs no repair yet, each give a drift with no repair. That
    /// drift keeps the function under the reconciler's watch.
    pub(super) fn marks(&self) -> Vec<Drift> {
        let keep_watching = || Drift::new(DriftKind::Mark, None, None, "");
        let mut drift = Vec::new();
        if self.function.table.trial.is_some() {
            drift.push(keep_watching());
        }
        for known in self.function.marks.iter().filter(|known| !self.is_at_rest(known)) {
            drift.push(keep_watching());
            let upkeep = known.stored.iter().filter_map(|stored| self.upkeep(stored));
            drift.extend(upkeep.map(Drift::upkeep));
            for backend in self.lacking(known) {
                drift.push(Drift::upkeep(Action::StoreMark(known.mark.clone()).on(backend)));
            }
        }
        drift
    }

    /// Whether a mark needs no watching. A release's mark lasts as long as its revision, so it is
    /// at rest once every holder and every backend in a fence has it, signed with the first key.
    fn is_at_rest(&self, KnownMark { mark, stored, .. }: &KnownMark) -> bool {
        let has_mark =
            |name: &BackendName| stored.iter().any(|stored| stored.location.backend == *name);
        let is_spread = |revision: &Revision| {
            let holders = revision.own_instances().map(|instance| instance.backend());
            holders.chain(&revision.fence.backends).all(has_mark)
        };
        mark.release_step().is_some()
            && stored.iter().all(|stored| stored.key.is_first)
            && marks::replacement(self.function, mark).is_none()
            && !marks::covered(self.function, mark).is_empty()
            && self.function.revisions.iter().all(is_spread)
    }

    /// What to do with a mark on one backend that stores it. The first row that fits decides:
    ///
    /// | The mark | Repair |
    /// |---|---|
    /// | Is replaced by another mark there, or its move has ended | `DropMark` |
    /// | Is no longer needed | `Forget` |
    /// | Is replaced by a mark that was stored elsewhere | `StoreMark` of the later mark |
    /// | Is signed with an old key | `ResignMark` |
    fn upkeep(&self, stored: &StoredMark) -> Option<Repair> {
        let StoredMark { mark, location, secret, .. } = stored;
        let backend = &location.backend;
        // Nothing can be done on a backend that cannot take marks now.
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
            marks::replacement(self.function, mark).filter(|later| later.was_stored)
        {
            Some(Action::StoreMark(later.mark.clone()).on(backend))
        } else if !stored.key.is_first {
            // The new mark must replace the old one. If the two were equal, two federators with
            // different first keys could delete both.
            Some(Action::ResignMark(mark.successor()).on(backend))
        } else {
            None
        }
    }

    /// The backends that should store a mark, lack it, and can be given it now.
    fn lacking(&self, known: &KnownMark) -> Vec<&BackendName> {
        let KnownMark { mark, stored, was_stored } = known;
        let covered = marks::covered(self.function, mark);
        // If every backend has let the mark go, another federator has seen more than this one,
        // unless a backend that answers still shows a copy that the mark covers.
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
            _ => Keepers::of(self.evidence, self.function).names,
        };
        let namespace = &self.function.id.namespace;
        let lacks = |name: &&BackendName| {
            self.evidence.mark_store(name, namespace).is_some()
                && stored.iter().all(|stored| stored.location.backend != **name)
        };
        keepers.into_iter().filter(lacks).collect()
    }
}
