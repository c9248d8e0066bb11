//! What a function's marks come to: which still matter, and whether any may be unseen.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::BackendName;
use crate::model::{
    BackendState, Evidence, Fact, Function, Generation, Instance, InstanceState, InstanceStatus,
    Knowledge, KnownMark, Mark, Revision, Stage, StoredMark,
};

/// A mark that drops out of a listing is remembered. What has happened stays happened, and a
/// backend cannot be asked for a secret by name.
pub fn merge(
    stored: Vec<StoredMark>,
    decided: Vec<Mark>,
    earlier: Option<&Function>,
) -> Vec<KnownMark> {
    let mut all: BTreeMap<Mark, KnownMark> = BTreeMap::new();
    for mark in decided {
        all.insert(mark.clone(), KnownMark { mark, stored: Vec::new(), was_stored: false });
    }
    for known in earlier.iter().flat_map(|function| &function.marks) {
        let mark = known.mark.clone();
        all.insert(
            mark.clone(),
            KnownMark { mark, stored: Vec::new(), was_stored: known.was_stored },
        );
    }
    for one in stored {
        let unstored =
            || KnownMark { mark: one.mark.clone(), stored: Vec::new(), was_stored: true };
        let known = all.entry(one.mark.clone()).or_insert_with(unstored);
        known.was_stored = true;
        known.stored.push(one);
    }
    all.into_values().collect()
}

/// Drops the marks that no backend holds, once they have been replaced or are no longer needed.
pub fn forget_the_spent(evidence: Evidence<'_>, function: &mut Function) {
    let is_kept = |known: &&KnownMark| {
        !known.stored.is_empty()
            || replacement(function, &known.mark).is_none()
                && is_needed(evidence, function, &known.mark)
    };
    function.marks = function.marks.iter().filter(is_kept).cloned().collect();
}

/// The latest mark that replaces this one.
pub fn replacement<'a>(function: &'a Function, mark: &Mark) -> Option<&'a KnownMark> {
    let replacing = function.marks.iter().filter(|known| known.mark.replaces(mark));
    replacing.max_by_key(|known| known.mark.generation)
}

/// Whether it covers a copy, or one that a silent backend may hold.
pub fn is_needed(evidence: Evidence<'_>, function: &Function, mark: &Mark) -> bool {
    !covered(function, mark).is_empty()
        || evidence.silent_in(&function.id.namespace).any(|backend| mark.reaches(backend))
}

/// The known copies that it is about.
pub fn covered<'a>(function: &'a Function, mark: &Mark) -> Vec<&'a Instance> {
    let mut copies = match mark.fact {
        Fact::Removed { .. } => {
            function.removed.iter().map(AsRef::as_ref).filter(|own| mark.hides(own)).collect()
        }
        Fact::Moved { .. } => {
            let leavers = function.revisions.iter().flat_map(|revision| {
                revision.instances.iter().filter(|state| is_leaver(revision, state))
            });
            leavers.map(|state| &*state.instance).filter(|own| is_move_of(mark, own)).collect()
        }
        Fact::Release { .. } => {
            let revisions = function
                .revisions
                .iter()
                .filter(|own| is_release_of(mark, own) || is_held_back(function, mark, own));
            revisions.flat_map(Revision::own_instances).map(AsRef::as_ref).collect()
        }
        Fact::Secret { .. } => Vec::new(),
    };
    let intruders = function.intruders.iter().map(AsRef::as_ref);
    copies.extend(intruders.filter(|own| applies_after_conflict(mark, own)));
    copies
}

/// A conflict can end, and the copy's moves and releases then hold again.
fn applies_after_conflict(mark: &Mark, intruder: &Instance) -> bool {
    let generation = intruder.generation().unwrap_or_default();
    is_move_of(mark, intruder)
        || stages(mark, &intruder.name, generation) && mark.reaches(intruder.backend())
}

/// Whether it gives a revision its stage.
pub fn is_release_of(mark: &Mark, revision: &Revision) -> bool {
    stages(mark, &revision.newest.name, revision.generation()) && reaches(mark, revision)
}

/// A new deploy starts afresh, but does not undo that the revision has been current.
fn stages(mark: &Mark, slot: &str, deployed: Generation) -> bool {
    matches!(&mark.fact, Fact::Release { slot: released, .. } if **released == *slot)
        && (mark.generation >= deployed || mark.makes_current())
}

/// A limited user's mark says nothing of a revision that is only outside their grant.
pub fn reaches(mark: &Mark, revision: &Revision) -> bool {
    revision.own_instances().any(|instance| mark.reaches(instance.backend()))
}

/// Whether a release keeps an earlier revision from being current again. It does so even after the
/// released revision has gone, until another release takes over.
fn is_held_back(function: &Function, mark: &Mark, revision: &Revision) -> bool {
    let is_later =
        |own: &KnownMark| own.mark.makes_current() && own.mark.generation > mark.generation;
    mark.makes_current()
        && revision.generation() < mark.generation
        && revision.stage == Stage::Regular
        && function.revisions.iter().any(|own| own.generation() > mark.generation)
        && !function.marks.iter().any(is_later)
}

/// Whether some backend that matters to a function's marks has never shown its own.
pub fn are_unread(evidence: Evidence<'_>, function: &Function) -> bool {
    keepers(evidence, function)
        .iter()
        .any(|name| evidence.secrets(name, &function.id.namespace).is_unread())
}

/// Whether the function may have marks, and no backend that would hold them has ever shown its own.
pub fn are_all_unread(evidence: Evidence<'_>, function: &Function) -> bool {
    let has_listed_secrets = |name: &&BackendName| {
        let backend = evidence.snapshot.backends.get(name);
        let state = backend.and_then(|backend| backend.namespace(&function.id.namespace));
        state.is_some_and(|state| state.stores_secrets)
    };
    let keepers = keepers(evidence, function);
    !keepers.is_empty() && !keepers.iter().any(has_listed_secrets)
}

/// Whether it is one of the revision's own copies, outside the fence.
pub fn is_leaver(revision: &Revision, state: &InstanceState) -> bool {
    !matches!(state.status, InstanceStatus::Conflict(_))
        && !revision.fence.backends.contains(state.instance.backend())
}

pub fn is_move_of(mark: &Mark, instance: &Instance) -> bool {
    let generation = instance.generation().unwrap_or_default();
    mark.is_move() && mark.covers(&instance.name, instance.backend(), generation)
}

/// The backends that matter to a function's marks: those that it is on, or may be on. If none of
/// those stores secrets, all that do.
pub fn keepers<'a>(evidence: Evidence<'a>, function: &'a Function) -> BTreeSet<&'a BackendName> {
    let namespace = &function.id.namespace;
    let mut keepers: BTreeSet<&BackendName> = BTreeSet::new();
    for revision in &function.revisions {
        keepers.extend(&revision.fence.backends);
        keepers.extend(revision.own_instances().map(|instance| instance.backend()));
        keepers.extend(revision.stamp().into_iter().flat_map(|stamp| &stamp.backends));
    }
    let may_store = |name: &&BackendName| {
        let state = evidence.snapshot.backends.get(name).and_then(|own| own.namespace(namespace));
        state.is_some_and(|own| own.stores_secrets) || evidence.secrets(name, namespace).is_unread()
    };
    if function.exists() && !keepers.iter().any(may_store) {
        keepers.extend(evidence.snapshot.backends.iter().map(BackendState::name));
    }
    keepers.retain(may_store);
    keepers
}

/// Whether the function can have marks, and none can be unseen.
pub fn are_complete(evidence: Evidence<'_>, function: &Function) -> bool {
    let keepers = keepers(evidence, function);
    let is_read = |name: &&BackendName| evidence.secrets(name, &function.id.namespace).is_current();
    let plain = Mark::new(
        Fact::Removed { function: function.id.clone(), slot: None },
        Generation::default(),
    );
    !keepers.is_empty() && keepers.iter().all(is_read) && plain.unsigned_name().is_some()
}

/// The backends whose marks a repair must wait for.
///
/// One that was read and is now away is not among them. A removal that reached only that one is
/// still there when it returns, and undoes the repair.
pub fn awaited<'a>(evidence: Evidence<'a>, function: &'a Function) -> Vec<&'a BackendName> {
    let namespace = &function.id.namespace;
    let is_awaited = |name: &&BackendName| match evidence.secrets(name, namespace) {
        Knowledge::Current => false,
        Knowledge::Partial(_) | Knowledge::Stale(_) => !evidence.is_silent(name, namespace),
        Knowledge::Unread(_) => true,
    };
    keepers(evidence, function).into_iter().filter(is_awaited).collect()
}
