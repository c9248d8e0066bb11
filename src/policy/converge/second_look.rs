//! Decides, one interval after a deploy, whether a racing write has undone it.

use crate::config::BackendName;
use crate::model::{Evidence, Function, Generation, StampState};
use crate::openfaas::FunctionId;

#[derive(Debug, Default)]
pub struct SecondLook {
    /// Where to write it again.
    pub undone: Vec<BackendName>,
    /// Where to look again.
    pub unseen: Vec<BackendName>,
}

/// `written` is where the deploy of `generation` was read back, under the name `slot`.
pub fn of(
    evidence: Evidence<'_>,
    id: &FunctionId,
    known: Option<&Function>,
    slot: &str,
    generation: Generation,
    written: &[BackendName],
) -> SecondLook {
    let snapshot = evidence.snapshot;
    let revision = known.and_then(|function| function.revision_in(slot));
    let mut tombstones = known.iter().flat_map(|function| &function.tombstones);
    let is_superseded = tombstones.any(|stored| stored.tombstone.covers(slot, generation))
        || revision.is_some_and(|now| now.newest.is_sealed() && now.generation() > generation);
    let mut finding = SecondLook::default();
    if is_superseded {
        return finding;
    }
    // Where no tombstone can be stored, a removal looks the same as a lost copy.
    let mut namespaces =
        snapshot.backends.iter().filter_map(|backend| backend.namespace(&id.namespace));
    let removals_show = namespaces.any(|state| state.stores_secrets);
    // A restamp has given its copies other backends since.
    let is_moved = |backend: &BackendName| {
        let stamp = revision.and_then(|now| now.stamp());
        stamp
            .is_some_and(|now| now.rank.generation == generation && !now.backends.contains(backend))
    };
    for backend in written.iter().filter(|name| snapshot.backends.get(name).is_some()) {
        let is_undone = match known.and_then(|function| function.instance_on(backend, slot)) {
            None => removals_show && !is_moved(backend),
            // Anything else was not written by a federator that has our key, so it was no race.
            Some(instance) => {
                matches!(instance.stamp_state, StampState::Sealed { .. })
                    && instance.generation() < Some(generation)
            }
        };
        if evidence.is_silent(backend, &id.namespace) {
            finding.unseen.push(backend.clone());
        } else if is_undone {
            finding.undone.push(backend.clone());
        }
    }
    finding
}
