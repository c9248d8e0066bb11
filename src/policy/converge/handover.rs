//! Gives a function that moves the replicas that it had.

use std::sync::Arc;

use crate::config::BackendName;
use crate::model::{Instance, Revision, Snapshot};
use crate::policy::placement::scale;

/// The copies to scale up, and to what, before those that are not `wanted` go.
///
/// A copy that has been scaled since it was made is left to whoever did that.
pub fn scalings(
    snapshot: &Snapshot,
    revision: &Revision,
    wanted: &[BackendName],
) -> Vec<(Arc<Instance>, u64)> {
    let staying = super::copies::staying(revision, wanted);
    let leaving = revision.own_instances().filter(|own| !staying.contains(&own.backend()));
    let leaving: Vec<u64> = leaving.map(|instance| instance.replicas).collect();
    if leaving.iter().all(|replicas| *replicas <= 1) {
        return Vec::new();
    }
    let sealed = revision.stamp().and_then(|stamp| stamp.deployment());
    let labels = sealed.map_or_else(|| revision.newest.status().labels, |request| request.labels);
    let newest = revision.newest_copies().map(|own| &own.instance);
    let kept: Vec<&Arc<Instance>> = newest.filter(|own| staying.contains(&own.backend())).collect();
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
