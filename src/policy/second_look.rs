//! Decides, one interval after a deploy, whether a racing write has undone it.

use crate::config::BackendName;
use crate::model::{Generation, Mark, Snapshot};
use crate::openfaas::FunctionId;

#[derive(Debug, Default)]
pub struct Finding {
    /// Where to write it again.
    pub undone: Vec<BackendName>,
    /// Where to look again.
    pub unseen: Vec<BackendName>,
}

/// `written` is where the deploy of `generation` was read back, under the name `slot`.
pub fn of(
    snapshot: &Snapshot,
    id: &FunctionId,
    slot: &str,
    generation: Generation,
    written: &[BackendName],
) -> Finding {
    let known = snapshot.entry(id);
    let revision = known.and_then(|function| function.revision_in(slot));
    let mut graves = known.iter().flat_map(|function| &function.graves);
    let is_superseded = graves.any(|grave| grave.tombstone.covers(slot, generation))
        || revision.is_some_and(|now| now.truth.is_sealed() && now.generation() > generation);
    let mut finding = Finding::default();
    if is_superseded {
        return finding;
    }
    // Where no tombstone can be stored, a removal looks the same as a lost copy.
    let mut spaces = snapshot.sites.iter().filter_map(|site| site.space(&id.namespace));
    let removals_show = spaces.any(|space| space.stores_secrets);
    // A restamp has given its copies other backends since.
    let is_moved = |backend: &BackendName| {
        let stamp = revision.and_then(|now| now.stamp());
        stamp
            .is_some_and(|now| now.rank.generation == generation && !now.backends.contains(backend))
    };
    for backend in written.iter().filter(|name| snapshot.sites.get(name).is_some()) {
        let is_undone = match known.and_then(|function| function.copy_on(backend, slot)) {
            None => removals_show && !is_moved(backend),
            // Anything else was not written by a federator that has our key, so it was no race.
            Some(copy) => {
                matches!(copy.mark, Mark::Sealed { .. }) && copy.generation() < Some(generation)
            }
        };
        if snapshot.sites.is_silent(backend, &id.namespace) {
            finding.unseen.push(backend.clone());
        } else if is_undone {
            finding.undone.push(backend.clone());
        }
    }
    finding
}
