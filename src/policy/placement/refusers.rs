//! The backends that are likeliest to refuse a deploy. It goes to those first, one at a time, so
//! that a refusal changes as little as it can.

use crate::config::BackendName;
use crate::model::{Function, SecretStore};

/// The likeliest first. `stores` are those of the backends that are about to be written to.
pub fn likely(
    secrets: &[String],
    stores: &[SecretStore],
    known: Option<&Function>,
) -> Vec<BackendName> {
    let mut doubts: Vec<(usize, &BackendName)> = Vec::new();
    for store in stores.iter().filter(|store| store.knowledge.is_current()) {
        let unlisted = secrets.iter().filter(|name| !store.names.listed.contains(*name));
        // An unlisted secret may exist, and a copy that already mounts it suggests that it does.
        let is_mounted = |name: &String| {
            let copies = known.into_iter().flat_map(Function::instances);
            let mut here = copies.filter(|instance| *instance.backend() == store.at.backend);
            here.any(|instance| instance.secrets.contains(name))
                && !store.names.dropped.contains(name)
        };
        let doubt = unlisted.map(|name| if is_mounted(name) { 1 } else { 2 }).max();
        doubts.extend(doubt.map(|doubt| (doubt, &store.at.backend)));
    }
    doubts.sort_by_key(|(doubt, _)| std::cmp::Reverse(*doubt));
    doubts.into_iter().map(|(_, backend)| backend.clone()).collect()
}
