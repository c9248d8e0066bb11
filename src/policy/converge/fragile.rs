//! Some providers, such as faasd, remove a copy before they update it, so a failed update loses it.
//!
//! Such updates go one at a time, and stop at the first loss.

use crate::config::BackendName;
use crate::model::{Evidence, Revision, Snapshot};

/// Whether writing over a copy on this backend puts it at risk.
pub fn is_at_risk(snapshot: &Snapshot, backend: &str) -> bool {
    snapshot.backends.capabilities(backend).update_destroys_copy
}

/// Whether an update on `backend` must wait, since an update on another backend may have destroyed
/// a wanted copy.
pub fn must_wait(
    evidence: Evidence<'_>,
    revision: &Revision,
    wanted: &[BackendName],
    backend: &BackendName,
) -> bool {
    let is_lost = |name: &BackendName| {
        is_at_risk(evidence.snapshot, name)
            && !evidence.is_silent(name, &revision.input.id.namespace)
            && revision.on(name).is_none()
    };
    is_at_risk(evidence.snapshot, backend)
        && wanted.iter().any(|name| name != backend && is_lost(name))
}
