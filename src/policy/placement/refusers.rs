//! The backends that are likeliest to refuse a deploy. It goes to those first, one at a time, so
//! that a refusal changes as little as it can.

use crate::config::BackendName;
use crate::model::{Function, SecretStore};

/// How doubtful it is that a backend has a secret which it does not list, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    /// A copy there mounts the secret.
    Slight,
    Strong,
}

/// The backends that do not list one of a deploy's `secrets`, the likeliest to refuse first.
/// `stores` are those of the backends that are about to be written to.
pub fn likely(
    secrets: &[String],
    stores: &[SecretStore],
    known: Option<&Function>,
) -> Vec<BackendName> {
    let mut doubts: Vec<(Doubt, &BackendName)> = Vec::new();
    for store in stores.iter().filter(|store| store.knowledge.is_current()) {
        let unlisted = secrets.iter().filter(|name| !store.names.listed.contains(*name));
        // An unlisted secret may exist, and a copy that already mounts it suggests that it does.
        let is_mounted = |name: &String| {
            let copies = known.into_iter().flat_map(|function| function.instances());
            let mut here = copies.filter(|instance| *instance.backend() == store.at.backend);
            here.any(|instance| instance.secrets.contains(name))
                && !store.names.dropped.contains(name)
        };
        let doubt_of = |name| if is_mounted(name) { Doubt::Slight } else { Doubt::Strong };
        if let Some(doubt) = unlisted.map(doubt_of).max() {
            doubts.push((doubt, &store.at.backend));
        }
    }
    doubts.sort_by_key(|(doubt, _)| std::cmp::Reverse(*doubt));
    doubts.into_iter().map(|(_, backend)| backend.clone()).collect()
}
