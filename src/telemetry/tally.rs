//! The plain sums from which the status page works out its rates.

use std::ops::AddAssign;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::config::BackendName;

/// What nginx logs for a caller who left before the answer.
pub const HUNG_UP: u16 = 499;

/// Running sums over some calls or attempts. The difference between two readings gives a rate.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    pub errors: u64,
    /// The calls' summed time to the answer's head.
    pub seconds: f64,
}

/// The sums for all functions or for some, as [`Counters`](super::Counters) reads them.
#[derive(Debug, Default)]
pub struct Traffic {
    /// The calls as their callers saw them, each counted once however many attempts it took.
    pub calls: Tally,
    pub attempts: HashMap<BackendName, Tally>,
}

impl Tally {
    /// The errors are the calls that were not served, through no fault of the caller's.
    pub(super) fn of_status(status: u16, calls: u64, seconds: f64) -> Self {
        let is_error = matches!(status, 429 | HUNG_UP | 500..);
        Self { calls, errors: if is_error { calls } else { 0 }, seconds }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.seconds += other.seconds;
    }
}

impl Traffic {
    pub(super) fn add_attempts(&mut self, backend: &BackendName, tally: Tally) {
        *self.attempts.entry(backend.clone()).or_default() += tally;
    }
}
