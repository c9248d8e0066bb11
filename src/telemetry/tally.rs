//! The plain sums from which the status page works out its rates.

use std::ops::AddAssign;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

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

/// A [`Tally`] for each of the few backends that one revision is on.
#[derive(Debug, Default)]
pub(super) struct BackendTallies(SmallVec<[(BackendName, Tally); 1]>);

impl Tally {
    pub(super) fn of_one(is_error: bool, took: Duration) -> Self {
        Self { calls: 1, errors: is_error.into(), seconds: took.as_secs_f64() }
    }
}

impl BackendTallies {
    pub fn add(&mut self, backend: &BackendName, tally: Tally) {
        match self.0.iter_mut().find(|(name, _)| name == backend) {
            Some((_, sum)) => *sum += tally,
            None => self.0.push((backend.clone(), tally)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(BackendName, Tally)> {
        self.0.iter()
    }

    pub fn retain(&mut self, has_backend: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| has_backend(name));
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
