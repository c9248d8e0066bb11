//! What a function's marks come to: which copies each is about, and which still matter.

use std::collections::BTreeMap;

use crate::config::BackendName;
use crate::model::{
    Evidence, Fact, Generation, Holdings, Instance, InstanceState, InstanceStatus, KnownMark, Mark,
    Revision, Slot, StoredMark,
};

/// A function's marks, indexed by the revision that each is about.
pub struct MarksBySlot<'a> {
    /// `None` has the marks that are about every revision.
    marks: BTreeMap<Option<&'a str>, Vec<&'a KnownMark>>,
}

/// A function's marks and revisions, indexed so that a question about one mark passes over neither.
pub struct Ledger<'a> {
    function: &'a Holdings,
    pub marks: MarksBySlot<'a>,
    revisions: BTreeMap<&'a str, &'a Revision>,
    /// When some revision was last made current.
    last_release: Option<Generation>,
}

/// Joins the marks that backends hold, those just decided on, and those that were known before.
///
/// A mark that drops out of a listing is remembered. What has happened stays happened, and a
/// backend cannot be asked for a secret by name.
pub fn merge(
    stored: Vec<StoredMark>,
    decided: Vec<Mark>,
    remembered: &[KnownMark],
) -> Vec<KnownMark> {
    let mut all: BTreeMap<Mark, KnownMark> = BTreeMap::new();
    for mark in decided {
        all.insert(mark.clone(), KnownMark::decided(mark));
    }
    for known in remembered {
        let mark = known.mark.clone();
        all.insert(
            mark.clone(),
            KnownMark { mark, stored: Vec::new(), was_stored: known.was_stored },
        );
    }
    for held in stored {
        let unstored =
            || KnownMark { mark: held.mark.clone(), stored: Vec::new(), was_stored: true };
        let known = all.entry(held.mark.clone()).or_insert_with(unstored);
        known.was_stored = true;
        known.stored.push(held);
    }
    all.into_values().collect()
}

/// The function's marks, less those that no backend holds and that are replaced or not needed.
pub fn unspent(evidence: Evidence<'_>, function: &Holdings) -> Vec<KnownMark> {
    let ledger = Ledger::of(function);
    let still_matters =
        |mark: &Mark| ledger.replacement(mark).is_none() && ledger.is_needed(evidence, mark);
    let is_kept = |known: &&KnownMark| !known.stored.is_empty() || still_matters(&known.mark);
    function.marks.iter().filter(is_kept).cloned().collect()
}

/// Whether [`unspent`] may change when a backend falls silent, or answers again. Any mark can be
/// [needed](Ledger::is_needed) for a silent backend alone.
pub fn depends_on_silence(function: &Holdings) -> bool {
    !function.marks.is_empty()
}

impl<'a> MarksBySlot<'a> {
    pub fn new(all: &'a [KnownMark]) -> Self {
        let mut marks: BTreeMap<Option<&str>, Vec<&KnownMark>> = BTreeMap::new();
        for known in all {
            marks.entry(known.mark.slot().map(AsRef::as_ref)).or_default().push(known);
        }
        Self { marks }
    }

    pub fn all(&self) -> impl Iterator<Item = &'a KnownMark> {
        self.marks.values().flatten().copied()
    }

    /// The marks about the revision in this slot, and those about every revision.
    pub fn about<'s>(&'s self, slot: &'s str) -> impl Iterator<Item = &'s KnownMark> {
        let marks: &'s BTreeMap<Option<&'s str>, Vec<&'s KnownMark>> = &self.marks;
        [None, Some(slot)].into_iter().filter_map(|key| marks.get(&key)).flatten().copied()
    }

    /// The marks that replace this one.
    pub fn replacing<'s>(&'s self, mark: &'s Mark) -> impl Iterator<Item = &'s KnownMark> {
        let rivals = self.about(mark.slot().map_or("", AsRef::as_ref));
        rivals.filter(|known| known.mark.replaces(mark))
    }
}

impl<'a> Ledger<'a> {
    pub fn of(function: &'a Holdings) -> Self {
        let releases = function.marks.iter().filter(|known| known.mark.makes_current());
        // Most functions have no marks, and so need no index.
        let indexed = function.revisions.iter().filter(|_| !function.marks.is_empty());
        Self {
            function,
            marks: MarksBySlot::new(&function.marks),
            revisions: indexed.map(|revision| (&*revision.newest.name, revision)).collect(),
            last_release: releases.map(|known| known.mark.generation).max(),
        }
    }

    /// The one revision that a mark is about, if that revision exists.
    pub fn revision_of(&self, mark: &Mark) -> Option<&'a Revision> {
        self.revisions.get(&**mark.slot()?).copied()
    }

    /// The latest mark that replaces this one.
    pub fn replacement<'s>(&'s self, mark: &'s Mark) -> Option<&'s KnownMark> {
        self.marks.replacing(mark).max_by_key(|known| known.mark.generation)
    }

    /// Whether a mark covers a known copy, or a copy that a silent backend may hold.
    pub fn is_needed(&self, evidence: Evidence<'_>, mark: &Mark) -> bool {
        !self.covered(mark).is_empty()
            || evidence.silent_in(&self.function.id.namespace).any(|backend| mark.reaches(backend))
    }

    /// The known copies that a mark is about.
    pub fn covered(&self, mark: &Mark) -> Vec<&'a Instance> {
        let function = self.function;
        let subjects: Vec<&Revision> = match mark.slot() {
            Some(_) => Vec::from_iter(self.revision_of(mark)),
            None => function.revisions.iter().collect(),
        };
        let mut copies = match mark.fact {
            Fact::Removed { .. } | Fact::Expired { .. } => {
                function.removed.iter().map(AsRef::as_ref).filter(|copy| mark.hides(copy)).collect()
            }
            Fact::Moved { .. } => {
                let leavers = subjects.into_iter().flat_map(|revision| {
                    revision.instances.iter().filter(|state| is_leaver(revision, state))
                });
                leavers
                    .map(|state| &*state.instance)
                    .filter(|copy| is_move_of(mark, copy))
                    .collect()
            }
            Fact::Release { .. } => {
                let released =
                    subjects.into_iter().filter(|revision| is_release_of(mark, revision));
                let revisions = released.chain(self.held_back_by(mark));
                revisions.flat_map(|revision| revision.own_instances()).map(AsRef::as_ref).collect()
            }
            Fact::Secret { .. } => Vec::new(),
        };
        let intruders = function.intruders.iter().map(AsRef::as_ref);
        copies.extend(intruders.filter(|copy| applies_after_conflict(mark, copy)));
        copies
    }

    /// The earlier revisions that a release keeps from being current again. It does so even after
    /// the released revision has gone, until another release takes over.
    fn held_back_by(&self, mark: &Mark) -> Vec<&'a Revision> {
        let revisions = &self.function.revisions;
        let is_last_release = mark.makes_current() && Some(mark.generation) == self.last_release;
        if !is_last_release || revisions.iter().all(|later| later.generation() <= mark.generation) {
            return Vec::new();
        }
        let is_held_back = |revision: &&Revision| {
            revision.generation() < mark.generation && revision.role.may_stand_in()
        };
        revisions.iter().filter(is_held_back).collect()
    }
}

/// Whether an intruder will need this mark. If the copy that it intrudes on is removed, the
/// intruder takes calls again, and its moves and releases then hold.
fn applies_after_conflict(mark: &Mark, intruder: &Instance) -> bool {
    let generation = intruder.generation().unwrap_or_default();
    is_move_of(mark, intruder)
        || sets_stage(mark, &intruder.name, generation) && mark.reaches(intruder.backend())
}

/// Whether a mark bears on a revision's role. A limited user's mark says nothing of a revision
/// that is only outside their grant.
pub fn is_release_of(mark: &Mark, revision: &Slot) -> bool {
    sets_stage(mark, &revision.newest.name, revision.generation())
        && backends_of(revision).any(|backend| mark.reaches(backend))
}

/// A new deploy starts afresh, but does not undo that the revision has been current.
fn sets_stage(mark: &Mark, slot: &str, deployed: Generation) -> bool {
    matches!(&mark.fact, Fact::Release { slot: released, .. } if **released == *slot)
        && (mark.generation >= deployed || mark.makes_current())
}

/// The backends that hold a revision, and those that its stamp names. After a backend has been
/// renamed, only the stamp has the name that an earlier mark went by.
pub fn backends_of(revision: &Slot) -> impl Iterator<Item = &BackendName> {
    revision.own_instances().map(|instance| instance.backend()).chain(revision.stamped_backends())
}

/// Whether a copy is outside its revision's fence, and is no conflict.
pub fn is_leaver(revision: &Slot, state: &InstanceState) -> bool {
    !matches!(state.status, InstanceStatus::Conflict(_))
        && !revision.fence.backends.contains(state.instance.backend())
}

/// Whether a mark says that calls have left this copy for good.
pub fn is_move_of(mark: &Mark, instance: &Instance) -> bool {
    let generation = instance.generation().unwrap_or_default();
    mark.is_move() && mark.covers(&instance.name, instance.backend(), generation)
}
