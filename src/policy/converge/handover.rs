//! Gives a function that moves the replicas that it had.

use std::sync::Arc;

use crate::config::BackendName;
use crate::model::{Instance, InstanceStatus, Revision, Snapshot};
use crate::policy::placement::scale;

/// The copies to scale up, and to what, before those that are not `wanted` go.
///
/// A copy that has been scaled since it was made is left to whoever did that.
pub fn scalings(
    snapshot: &Snapshot,
    revision: &Revision,
    wanted: &[BackendName],
) -> Vec<(Arc<Instance>, u64)> {
    // Where no backend is wanted, the newest copies stay where they are.
    let outside = revision.instances.iter().filter(|own| own.status == InstanceStatus::Outside);
    let staying = Vec::from_iter(outside.map(|own| own.instance.backend().clone()));
    let wanted = if wanted.is_empty() { &staying } else { wanted };
    let leaving = revision.own_instances().filter(|own| !wanted.contains(own.backend()));
    let leaving: Vec<u64> = leaving.map(|instance| instance.replicas).collect();
    if leaving.iter().all(|replicas| *replicas <= 1) {
        return Vec::new();
    }
    let sealed = revision.stamp().and_then(|stamp| stamp.deployment());
    let labels = sealed.map_or_else(|| revision.newest.status().labels, |request| request.labels);
    let is_newest = |status| matches!(status, InstanceStatus::Current | InstanceStatus::Outside);
    let current = revision.instances.iter().filter(|own| is_newest(own.status));
    let kept: Vec<&Arc<Instance>> =
        current.map(|own| &own.instance).filter(|own| wanted.contains(own.backend())).collect();
    let starts_with = scale::on_waking(&labels);
    if kept.iter().any(|instance| instance.replicas > starts_with) {
        return Vec::new();
    }
    let had = leaving.into_iter().fold(0, u64::saturating_add);
    let is_single: Vec<bool> =
        kept.iter().map(|own| snapshot.backends.is_faasd(own.backend())).collect();
    // The count is only a backend's word, and must not let that backend swamp the others.
    let counts =
        scale::spread(had, &is_single).into_iter().map(|count| count.min(scale::most(&labels)));
    kept.into_iter().cloned().zip(counts).filter(|(_, count)| *count > starts_with).collect()
}
