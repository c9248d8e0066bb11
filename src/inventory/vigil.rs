//! Notices when this federator has read no marks for so long that it may have missed a removal.
//!
//! A silent backend's functions may be deployed elsewhere from its last listing. That is safe only
//! if this federator would have seen the tombstone of any removal since. Each tombstone goes to
//! every backend, and stays for `sync.remember`, so one read of marks within that time is enough.

use tokio::time::Instant;

use crate::backend::Deadline;
use crate::config::SyncSettings;

/// This federator's watch for tombstones. The index has one.
#[derive(Default)]
pub struct Vigil {
    /// When marks must be read again. `None` until a backend has been read.
    deadline: Option<Deadline>,
    last_lapse: Option<Instant>,
}

impl Vigil {
    /// Notes that marks have just been read.
    pub fn renew(&mut self, sync: &SyncSettings) {
        self.deadline = Some(Deadline::after(sync.longest_blindness()));
    }

    /// Returns `true` once for each time that the marks have gone unread for too long.
    pub fn take_lapse(&mut self, sync: &SyncSettings) -> bool {
        let has_lapsed = self.deadline.is_some_and(Deadline::has_passed);
        if has_lapsed {
            self.last_lapse = Some(Instant::now());
            self.renew(sync);
        }
        has_lapsed
    }

    pub fn has_lapsed_since(&self, time: Instant) -> bool {
        self.last_lapse.is_some_and(|lapse| lapse > time)
    }
}
