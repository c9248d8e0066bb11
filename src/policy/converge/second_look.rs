//! Decides, some time after a deploy, whether a racing write has undone it.

use crate::config::BackendName;
use crate::model::{Evidence, Function, Generation};
use crate::openfaas::FunctionId;
use crate::policy::keepers::Keepers;

/// A deploy that was read back.
#[derive(Clone, Copy)]
pub struct Deployed<'a> {
    pub id: &'a FunctionId,
    pub slot: &'a str,
    pub generation: Generation,
    pub backends: &'a [BackendName],
    /// Whether the tombstone of any later removal would still stand.
    pub is_recent: bool,
}

/// What [`of`] finds on each backend of a deploy. A backend is in at most one list, and in none if
/// the deploy no longer matters there.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct SecondLook {
    /// Where to write the deploy again.
    pub undone: Vec<BackendName>,
    /// Where nothing can be said yet.
    pub unseen: Vec<BackendName>,
    /// Where the deploy stands, or was replaced by something other than a race.
    pub intact: Vec<BackendName>,
}

/// Looks at each backend of a deploy. `known` is the function as the snapshot has it now.
///
/// A later sealed deploy ends the look, and a backend that a tombstone covers is left out. For any
/// other backend, the first row that fits decides:
///
/// | The backend | The deploy is |
/// |---|---|
/// | Shows this deploy's copy, and is not away | Intact |
/// | Is silent | Unseen |
/// | Has a sealed copy of an earlier deploy | Undone |
/// | Has any other copy | Intact |
/// | Has no copy, and a removal would not show, or a restamp has moved the copy | Left out |
/// | Has no copy, and a tombstone may be among marks that cannot be read | Unseen |
/// | Has no copy | Undone |
pub fn of(evidence: Evidence<'_>, known: Option<&Function>, deployed: Deployed<'_>) -> SecondLook {
    let Deployed { id, slot, generation, .. } = deployed;
    let snapshot = evidence.snapshot;
    let revision = known.and_then(|function| function.revision_in(slot));
    let mut finding = SecondLook::default();
    if revision.is_some_and(|now| now.newest.is_sealed() && now.generation() > generation) {
        return finding;
    }
    let is_removed = |backend: &&BackendName| {
        known
            .iter()
            .flat_map(|function| function.tombstones())
            .any(|mark| mark.covers(slot, backend, generation))
    };
    // Where no tombstone can be stored, a removal looks the same as a lost copy.
    let mut namespaces =
        snapshot.backends.iter().filter_map(|backend| backend.namespace(&id.namespace));
    let removals_show = deployed.is_recent && namespaces.any(|state| state.stores_secrets);
    // A restamp has given the deploy's copies other backends since.
    let is_moved = |backend: &BackendName| {
        let stamp = revision.and_then(|now| now.stamp());
        stamp
            .is_some_and(|now| now.rank.generation == generation && !now.backends.contains(backend))
    };
    let awaits_marks =
        known.is_some_and(|function| Keepers::of(evidence, function).is_any_awaited());

    let backends = deployed.backends.iter().filter(|name| snapshot.backends.get(name).is_some());
    for backend in backends.filter(|name| !is_removed(name)) {
        let found = known.and_then(|function| function.instance_on(backend, slot));
        let list = match found {
            Some(copy)
                if copy.generation() == Some(generation)
                    && !evidence.is_away(backend, &id.namespace) =>
            {
                &mut finding.intact
            }
            _ if evidence.is_silent(backend, &id.namespace) => &mut finding.unseen,
            // Anything else was not written by a federator that has our key, so it was no race.
            Some(other) if other.is_sealed() && other.generation() < Some(generation) => {
                &mut finding.undone
            }
            Some(_) => &mut finding.intact,
            None if !removals_show || is_moved(backend) => continue,
            None if awaits_marks || !evidence.secrets(backend, &id.namespace).is_current() => {
                &mut finding.unseen
            }
            None => &mut finding.undone,
        };
        list.push(backend.clone());
    }
    finding
}
