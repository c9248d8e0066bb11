//! Gives a function that moves the replicas that it had.

use std::sync::Arc;

use crate::config::BackendName;
use crate::model::{Instance, Revision, Snapshot};
use crate::policy::placement::{overrides, scale};

/// The copies to scale up, each with its new count, before the copies that are not `wanted` go.
///
/// A copy that has been scaled since it was made is left to whoever did that.
pub fn scalings(
    snapshot: &Snapshot,
    revision: &Revision,
    wanted: &[BackendName],
) -> Vec<(Arc<Instance>, u64)> {
    let staying = super::copies::staying(revision, wanted);
    let stays = |copy: &Instance| staying.contains(&copy.backend());
    let leaving = revision.own_instances().filter(|copy| !stays(copy));
    let leaving_replicas: Vec<u64> = leaving.map(|copy| copy.replicas).collect();
    if leaving_replicas.iter().all(|replicas| *replicas <= 1) {
        return Vec::new();
    }

    let newest = revision.newest_copies().map(|state| &state.instance);
    let kept: Vec<&Arc<Instance>> = newest.filter(|copy| stays(copy)).collect();
    let labels = |instance: &Instance| overrides::labels_of(&snapshot.config, instance);
    if kept.iter().any(|instance| instance.replicas > scale::on_waking(&labels(instance))) {
        return Vec::new();
    }
    let total = leaving_replicas.into_iter().fold(0, u64::saturating_add);
    let is_single: Vec<bool> = kept
        .iter()
        .map(|copy| snapshot.backends.capabilities(copy.backend()).runs_one_replica)
        .collect();
    let scaling = |(instance, count): (&Arc<Instance>, u64)| {
        let labels = labels(instance);
        // The count is only a backend's word, and must not let that backend swamp the others.
        let count = count.min(scale::most(&labels));
        (count > scale::on_waking(&labels)).then(|| (instance.clone(), count))
    };
    kept.into_iter().zip(scale::spread(total, &is_single)).filter_map(scaling).collect()
}
