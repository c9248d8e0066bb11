//! Decides, some time after a deploy, whether a racing write has undone it.

use crate::config::BackendName;
use crate::model::{Evidence, Function, Generation};
use crate::openfaas::FunctionId;
use crate::policy::marks;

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

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SecondLook {
    /// Where to write it again.
    pub undone: Vec<BackendName>,
    /// Where nothing can be said yet.
    pub unseen: Vec<BackendName>,
    /// Where it stands.
    pub intact: Vec<BackendName>,
}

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
            .flat_map(|own| own.tombstones())
            .any(|mark| mark.covers(slot, backend, generation))
    };
    // Where no tombstone can be stored, a removal looks the same as a lost copy.
    let mut namespaces = snapshot.backends.iter().filter_map(|own| own.namespace(&id.namespace));
    let removals_show = deployed.is_recent && namespaces.any(|state| state.stores_secrets);
    // A restamp has given its copies other backends since.
    let is_moved = |backend: &BackendName| {
        let stamp = revision.and_then(|now| now.stamp());
        stamp
            .is_some_and(|now| now.rank.generation == generation && !now.backends.contains(backend))
    };
    let awaits_marks = known.is_some_and(|own| !marks::awaited(evidence, own).is_empty());

    let backends = deployed.backends.iter().filter(|name| snapshot.backends.get(name).is_some());
    for backend in backends.filter(|name| !is_removed(name)) {
        let found = known.and_then(|function| function.instance_on(backend, slot));
        let list = match found {
            Some(own)
                if own.generation() == Some(generation)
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
