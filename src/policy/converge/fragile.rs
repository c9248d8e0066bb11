//! Some providers, such as faasd, remove a copy before they update it, so a failed update loses it.
//!
//! Such updates go one at a time, and stop at the first loss.

use std::time::Duration;

use super::Repair;
use crate::config::{BackendName, SyncSettings};
use crate::model::{Evidence, InstanceStatus, Readiness, Revision, Snapshot};

const LONGEST_WATCHING: Duration = Duration::from_secs(5);

/// Whether writing over a copy on this backend puts it at risk.
pub fn is_at_risk(snapshot: &Snapshot, backend: &str) -> bool {
    snapshot.backends.capabilities(backend).update_destroys_copy
}

/// Whether a repair would write over a copy that is at risk.
pub fn is_risky(snapshot: &Snapshot, repair: &Repair) -> bool {
    repair.kind().overwrites() && is_at_risk(snapshot, &repair.backend)
}

/// How long a new container must stay up, after its first answer, before it takes over.
pub fn watching_time(sync: &SyncSettings) -> Duration {
    sync.interval.min(LONGEST_WATCHING)
}

/// Whether an update on `backend` must wait, since the same write may have broken another copy.
///
/// It waits if another fragile backend has lost its copy. If its own copy serves, it also waits
/// while another fragile copy has the last deploy and is not ready.
pub fn must_wait(
    evidence: Evidence<'_>,
    revision: &Revision,
    wanted: &[BackendName],
    backend: &BackendName,
) -> bool {
    let is_serving = revision.on(backend).is_some_and(|copy| copy.readiness == Readiness::Ready);
    let is_lost = |other: &BackendName| match revision.on(other) {
        Some(copy) => {
            is_serving
                && copy.status == InstanceStatus::Current
                && copy.readiness != Readiness::Ready
        }
        None => !evidence.is_silent(other, &revision.input.id.namespace),
    };
    let mut others = wanted.iter().filter(|other| *other != backend);
    is_at_risk(evidence.snapshot, backend)
        && others.any(|other| is_at_risk(evidence.snapshot, other) && is_lost(other))
}
