//! Whether a name that is not in the snapshot is known not to exist.

use crate::config::BackendName;
use crate::model::{Evidence, Fact, Mark, Snapshot, tag};

/// The backends that may hold the function unseen. "Not found" is true only if there are none.
///
/// `name` may end in a revision, unless `revision` gives one.
pub fn possible_holders<'a>(
    evidence: Evidence<'a>,
    namespace: &str,
    name: &str,
    revision: Option<&str>,
) -> Vec<&'a BackendName> {
    let snapshot = evidence.snapshot;
    let suffixed =
        name.match_indices('-').map(|(dash, _)| (&name[..dash], Some(&name[dash + 1..])));
    let mut meanings = vec![(name, revision)];
    if revision.is_none() {
        meanings.extend(suffixed);
    }
    let was_removed_from = |backend: &BackendName| {
        meanings
            .iter()
            .any(|(name, revision)| was_removed(snapshot, namespace, name, *revision, backend))
    };
    evidence.silent_in(namespace).filter(|backend| !was_removed_from(backend)).collect()
}

/// A tombstone that is older than this may have been followed by a deploy to the silent backend.
/// It does not follow `sync.settle`, since it is about how soon people deploy again.
const FRESH_TOMBSTONE_MILLIS: u64 = 3 * 60 * 1_000;

/// A tombstone is evidence of its own that whatever a silent backend holds was removed. That holds
/// while the tombstone is fresh, or hides a copy in that backend's last listing.
fn was_removed(
    snapshot: &Snapshot,
    namespace: &str,
    name: &str,
    revision: Option<&str>,
    backend: &str,
) -> bool {
    let Some(function) = snapshot.entry_in(namespace, name) else { return false };
    let is_evidence = |mark: &&Mark| {
        let age = snapshot.published_millis.saturating_sub(mark.generation.millis);
        let mut hidden = function.removed.iter().filter(|copy| mark.hides(copy));
        mark.reaches(backend)
            && (age < FRESH_TOMBSTONE_MILLIS || hidden.any(|copy| **copy.backend() == *backend))
    };
    let removals = function.tombstones().filter(|mark| matches!(mark.fact, Fact::Removed { .. }));
    removals.filter(is_evidence).any(|mark| match mark.slot() {
        None => !function.exists(),
        Some(slot) => {
            **slot == tag::slot(name, revision) || (revision.is_none() && !function.exists())
        }
    })
}
