//! Plans the marks: where each is to be stored, and when it may go.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::planner::Planner;
use super::{Action, Drift, DriftKind, Repair};
use crate::config::{BackendConfig, BackendName};
use crate::model::{BackendState, Fact, KnownMark, Mark, ReleaseStep, Slot, StoredMark};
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
        let places = LazyCell::new(|| self.places());
        let keepers = LazyCell::new(|| Keepers::of(self.evidence, self.function).names);
        for known in self.function.marks.iter().filter(|known| !self.is_at_rest(known, &places)) {
            drift.push(keep_watching());
            let upkeep = known.stored.iter().filter_map(|stored| self.upkeep(stored));
            drift.extend(upkeep.map(Drift::upkeep));
            for backend in self.lacking(known, &keepers) {
                drift.push(Drift::upkeep(Action::StoreMark(known.mark.clone()).on(backend)));
            }
        }
        drift
    }

    /// The backends that hold some revision, or are in its fence.
    fn places(&self) -> BTreeSet<&BackendName> {
        let holders = self.function.instances().map(|instance| instance.backend());
        holders.chain(self.function.slots().flat_map(|slot| &slot.fence.backends)).collect()
    }

    /// Whether a mark needs no watching. A release's mark lasts as long as its revision, and an
    /// expiry's as long as its function. Either is at rest once each of the function's `places` has
    /// it, signed with the first key.
    fn is_at_rest(&self, known: &KnownMark, places: &BTreeSet<&BackendName>) -> bool {
        let KnownMark { mark, stored, .. } = known;
        let covers_copies = || !self.ledger.covered(mark).is_empty();
        let lasts = match mark.fact {
            Fact::Release { .. } => covers_copies(),
            Fact::Expired { .. } => {
                self.is_remembered(mark) && self.function.exists() && !covers_copies()
            }
            _ => false,
        };
        let lacks = |name: &&BackendName| {
            let is_meant_for_it = mark.release_step().is_some() || mark.reaches(name);
            is_meant_for_it && !known.is_held_by(name)
        };
        lasts
            && stored.iter().all(|stored| stored.key.is_first)
            && self.ledger.replacement(mark).is_none()
            && !places.iter().any(lacks)
            && self.possible_witnesses(known).next().is_none()
    }

    /// The backends that could hold a second copy of a withdrawal's mark, while only one holds it.
    /// If that one were restored from a backup, the withdrawn revision would serve again.
    fn possible_witnesses(&self, known: &KnownMark) -> impl Iterator<Item = &BackendName> {
        let KnownMark { mark, stored, .. } = known;
        let is_withdrawal = matches!(mark.release_step(), Some(ReleaseStep::Withdrawn(_)));
        let is_held_once = stored.windows(2).all(|two| two[0].location == two[1].location);
        let backends = if is_withdrawal && is_held_once { &self.config.backends[..] } else { &[] };
        let could_hold_it = move |backend: &&Arc<BackendConfig>| {
            backend.own_namespace(&self.function.id.namespace).is_some()
                && mark.reaches(&backend.name)
                && !known.is_held_by(&backend.name)
        };
        backends.iter().filter(could_hold_it).map(|backend| &backend.name)
    }

    /// Whether a tombstone is kept even though it hides nothing now. A cluster that is restored from
    /// a backup may bring back the copies that it covers.
    fn is_remembered(&self, mark: &Mark) -> bool {
        let is_recent = mark.generation.millis >= self.options.horizon_millis;
        let is_its_expiry = |other: &Mark| {
            matches!(other.fact, Fact::Expired { .. }) && other.generation == mark.generation
        };
        let is_kept = match mark.fact {
            Fact::Removed { .. } => is_recent && !self.function.tombstones().any(is_its_expiry),
            Fact::Expired { .. } => is_recent || self.function.exists(),
            _ => false,
        };
        // A user who could reach only some backends has removed a revision that lives on elsewhere.
        // While that tombstone stands, the revision cannot return to those backends.
        let keeps_out = |slot: &Slot| {
            let mut wanted = slot.fence.backends.iter();
            wanted.any(|backend| mark.covers(&slot.newest.name, backend, slot.generation()))
        };
        is_kept && (mark.backends.is_none() || !self.function.slots().any(keeps_out))
    }

    /// What to do with a mark on one backend that stores it. The first row that fits decides:
    ///
    /// | The mark | Repair |
    /// |---|---|
    /// | Is replaced by another mark there, or its move has ended | `DropMark` |
    /// | Is no longer needed, or remembered | `Forget` |
    /// | Is replaced by a mark that was stored elsewhere | `StoreMark` of the later mark |
    /// | Is signed with an old key | `ResignMark` |
    fn upkeep(&self, stored: &StoredMark) -> Option<Repair> {
        let StoredMark { mark, location, secret, .. } = stored;
        let backend = &location.backend;
        // Nothing can be done on a backend that cannot take marks now.
        self.evidence.mark_store(backend, &location.namespace)?;
        let mut replacements = self.ledger.marks.replacing(mark).flat_map(|known| &known.stored);
        let is_replaced = replacements.any(|other| other.location == *location);
        let is_needed = self.ledger.is_needed(self.evidence, mark) || self.is_remembered(mark);
        // While the copy is there, a federator with another routing file may still need the mark.
        let has_ended = mark.is_move()
            && !is_needed
            && !self.function.all_instances().any(|instance| marks::is_move_of(mark, instance));
        if is_replaced || has_ended {
            Some(Action::DropMark { secret: secret.clone() }.on(backend))
        } else if !is_needed {
            Some(Action::Forget { secret: secret.clone() }.on(backend))
        } else if let Some(later) = self.ledger.replacement(mark).filter(|later| later.was_stored) {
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
    fn lacking<'k>(
        &'k self,
        known: &KnownMark,
        keepers: &BTreeSet<&'k BackendName>,
    ) -> Vec<&'k BackendName> {
        let KnownMark { mark, stored, was_stored } = known;
        let covered = self.ledger.covered(mark);
        // If every backend has let the mark go, another federator has seen more than this one,
        // unless a backend that answers still shows a copy that the mark covers.
        let is_proven = covered.iter().any(|instance| self.answers(instance.backend()));
        let has_been_cleared = *was_stored && stored.is_empty() && !is_proven;
        let is_sealed =
            self.ledger.revision_of(mark).is_some_and(|revision| revision.newest.is_sealed());
        let may_store = *was_stored || is_sealed;
        if (covered.is_empty() && !self.is_remembered(mark))
            || has_been_cleared
            || !may_store
            || mark.unsigned_name().is_none()
            || self.ledger.replacement(mark).is_some()
        {
            return Vec::new();
        }
        let keepers: BTreeSet<&BackendName> = match mark.fact {
            Fact::Removed { .. } | Fact::Expired { .. } => {
                let all = self.evidence.snapshot.backends.iter().map(BackendState::name);
                all.filter(|name| mark.reaches(name)).collect()
            }
            _ => keepers.clone(),
        };
        let namespace = &self.function.id.namespace;
        let lacks = |name: &&BackendName| {
            self.evidence.mark_store(name, namespace).is_some() && !known.is_held_by(name)
        };
        let lacking: Vec<&BackendName> = keepers.into_iter().filter(lacks).collect();
        if lacking.is_empty() {
            return Vec::from_iter(self.possible_witnesses(known).find(lacks));
        }
        lacking
    }
}
