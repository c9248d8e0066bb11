//! What a function's marks come to: which copies each is about, and which still matter.

use std::collections::BTreeMap;

use crate::model::{
    Evidence, Fact, Generation, Holdings, Instance, InstanceState, InstanceStatus, KnownMark, Mark,
    Revision, Slot, Stage, StoredMark,
};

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
        all.insert(mark.clone(), KnownMark { mark, stored: Vec::new(), was_stored: false });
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
    let still_matters =
        |mark: &Mark| replacement(function, mark).is_none() && is_needed(evidence, function, mark);
    let is_kept = |known: &&KnownMark| !known.stored.is_empty() || still_matters(&known.mark);
    function.marks.iter().filter(is_kept).cloned().collect()
}

/// Whether [`unspent`] may change when a backend falls silent, or answers again. Any mark can be
/// [needed](is_needed) for a silent backend alone.
pub fn depends_on_silence(function: &Holdings) -> bool {
    !function.marks.is_empty()
}

/// The latest mark that replaces this one.
pub fn replacement<'a>(function: &'a Holdings, mark: &Mark) -> Option<&'a KnownMark> {
    let replacing = function.marks.iter().filter(|known| known.mark.replaces(mark));
    replacing.max_by_key(|known| known.mark.generation)
}

/// Whether a mark covers a known copy, or a copy that a silent backend may hold.
pub fn is_needed(evidence: Evidence<'_>, function: &Holdings, mark: &Mark) -> bool {
    !covered(function, mark).is_empty()
        || evidence.silent_in(&function.id.namespace).any(|backend| mark.reaches(backend))
}

/// The known copies that a mark is about.
pub fn covered<'a>(function: &'a Holdings, mark: &Mark) -> Vec<&'a Instance> {
    let mut copies = match mark.fact {
        Fact::Removed { .. } => {
            function.removed.iter().map(AsRef::as_ref).filter(|copy| mark.hides(copy)).collect()
        }
        Fact::Moved { .. } => {
            let leavers = function.revisions.iter().flat_map(|revision| {
                revision.instances.iter().filter(|state| is_leaver(revision, state))
            });
            leavers.map(|state| &*state.instance).filter(|copy| is_move_of(mark, copy)).collect()
        }
        Fact::Release { .. } => {
            let revisions = function.revisions.iter().filter(|revision| {
                is_release_of(mark, revision) || is_held_back(function, mark, revision)
            });
            revisions.flat_map(|revision| revision.own_instances()).map(AsRef::as_ref).collect()
        }
        Fact::Secret { .. } => Vec::new(),
    };
    let intruders = function.intruders.iter().map(AsRef::as_ref);
    copies.extend(intruders.filter(|copy| applies_after_conflict(mark, copy)));
    copies
}

/// Whether an intruder will need this mark. If the copy that it intrudes on is removed, the
/// intruder takes calls again, and its moves and releases then hold.
fn applies_after_conflict(mark: &Mark, intruder: &Instance) -> bool {
    let generation = intruder.generation().unwrap_or_default();
    is_move_of(mark, intruder)
        || sets_stage(mark, &intruder.name, generation) && mark.reaches(intruder.backend())
}

/// Whether a mark gives a revision its stage.
pub fn is_release_of(mark: &Mark, revision: &Slot) -> bool {
    sets_stage(mark, &revision.newest.name, revision.generation()) && reaches(mark, revision)
}

/// A new deploy starts afresh, but does not undo that the revision has been current.
fn sets_stage(mark: &Mark, slot: &str, deployed: Generation) -> bool {
    matches!(&mark.fact, Fact::Release { slot: released, .. } if **released == *slot)
        && (mark.generation >= deployed || mark.makes_current())
}

/// A limited user's mark says nothing of a revision that is only outside their grant.
pub fn reaches(mark: &Mark, revision: &Slot) -> bool {
    revision.own_instances().any(|instance| mark.reaches(instance.backend()))
}

/// Whether a release keeps an earlier revision from being current again. It does so even after the
/// released revision has gone, until another release takes over.
fn is_held_back(function: &Holdings, mark: &Mark, revision: &Revision) -> bool {
    let is_later =
        |known: &KnownMark| known.mark.makes_current() && known.mark.generation > mark.generation;
    mark.makes_current()
        && revision.generation() < mark.generation
        && revision.stage == Stage::Regular
        && function.revisions.iter().any(|other| other.generation() > mark.generation)
        && !function.marks.iter().any(is_later)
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
