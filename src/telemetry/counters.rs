//! Counts calls. Each worker has a shard of its own, so that calls share no cache line.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::tally::{Tally, Traffic};
use crate::config::BackendName;
use crate::openfaas::FunctionId;

/// Prometheus' default buckets, which OpenFaaS uses, and three for slow functions.
const BOUNDS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];
/// A function chooses its statuses. Those past this many are counted by their class, as 400 or 500.
const MAX_CODES: usize = 16;

/// Durations, counted in the buckets of [`BOUNDS`] and one more for longer durations.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    counts: [u64; BOUNDS.len() + 1],
    /// The sum of the durations.
    pub seconds: f64,
}

/// Why a call went on to another copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failover {
    Connect,
    Unavailable,
    Full,
    NoQueue,
    Broken,
}

/// What came of asking a picker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PickOutcome {
    Ok,
    Slow,
    Failed,
    /// The picker's answer was malformed, or named what it may not.
    Invalid,
    /// The call went without the picker, which keeps failing.
    Skipped,
    /// The picker was not asked, since it has no copy on the backends that the call may go to.
    Fenced,
}

/// The counts of the attempts on one backend, for all functions together.
#[derive(Clone, Debug, Default)]
pub struct BackendCounters {
    pub attempts: Histogram,
    pub errors: u64,
    /// Answers that began well, and then broke off or stalled.
    pub broken: u64,
    /// The calls that went on from this backend, by reason, in the order of [`Failover::ALL`].
    pub failovers: [u64; Failover::ALL.len()],
}

/// The counts of one revision's calls, on all backends together.
#[derive(Debug, Default)]
pub struct RevisionCounters {
    pub by_status: SmallVec<[(u16, Histogram); 1]>,
    broken: u64,
    /// The attempts by backend, so that a tenant sees their own part of a backend's traffic.
    attempts: SmallVec<[(BackendName, Tally); 1]>,
}

/// A set of counts: one worker's inside a [`Shard`], or the sum from [`Counters::totals`]. That sum
/// fills only the public fields.
#[derive(Debug, Default)]
pub struct Totals {
    /// By a revision's key.
    pub revisions: HashMap<u64, RevisionCounters>,
    /// Every call, whatever it named.
    all: Tally,
    /// The calls that found their function, but no revision to take them.
    stranded: HashMap<FunctionId, u64>,
    pub backends: HashMap<BackendName, BackendCounters>,
    /// The federator's own answers, by status.
    pub refused: BTreeMap<u16, u64>,
    /// By the function that was picked for, in the order of [`PickOutcome::ALL`].
    pub picks: HashMap<FunctionId, [u64; PickOutcome::ALL.len()]>,
}

/// One worker's counts, from [`Counters::new_shard`]. Only that worker adds to them, so the lock is
/// contended only while they are being read or trimmed.
#[derive(Default)]
pub struct Shard(Mutex<Totals>);

/// Every worker's [`Shard`]. Readers sum the shards when they ask.
#[derive(Default)]
pub struct Counters(Mutex<Vec<Arc<Shard>>>);

impl Histogram {
    fn observe(&mut self, seconds: f64) {
        let bucket = BOUNDS.iter().take_while(|bound| seconds > **bound).count();
        self.counts[bucket] += 1;
        self.seconds += seconds;
    }

    fn add(&mut self, other: &Self) {
        add_each(&mut self.counts, &other.counts);
        self.seconds += other.seconds;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Each bucket's upper bound and count. The counts are not cumulative.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        BOUNDS.into_iter().chain([f64::MAX]).zip(self.counts).collect()
    }
}

/// Adds each of `parts` to the sum in the same position.
fn add_each<const N: usize>(sums: &mut [u64; N], parts: &[u64; N]) {
    for (sum, part) in sums.iter_mut().zip(parts) {
        *sum += part;
    }
}

impl Failover {
    pub const ALL: [Self; 5] =
        [Self::Connect, Self::Unavailable, Self::Full, Self::NoQueue, Self::Broken];

    pub fn name(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Unavailable => "unavailable",
            Self::Full => "full",
            Self::NoQueue => "no_queue",
            Self::Broken => "broken",
        }
    }
}

impl PickOutcome {
    pub const ALL: [(Self, &str); 6] = [
        (Self::Ok, "ok"),
        (Self::Slow, "slow"),
        (Self::Failed, "failed"),
        (Self::Invalid, "invalid"),
        (Self::Skipped, "skipped"),
        (Self::Fenced, "fenced"),
    ];
}

impl Totals {
    fn histogram(&mut self, revision: u64, status: u16) -> &mut Histogram {
        let by_status = &mut self.revisions.entry(revision).or_default().by_status;
        let position_of = |wanted: u16| by_status.iter().position(|(status, _)| *status == wanted);
        let is_too_many = by_status.len() >= MAX_CODES && position_of(status).is_none();
        let status = if is_too_many { status / 100 * 100 } else { status };
        let position = position_of(status).unwrap_or(by_status.len());
        if position == by_status.len() {
            by_status.push((status, Histogram::default()));
        }
        &mut by_status[position].1
    }

    fn backend(&mut self, name: &BackendName, update: impl FnOnce(&mut BackendCounters)) {
        match self.backends.get_mut(name) {
            Some(counts) => update(counts),
            None => update(self.backends.entry(name.clone()).or_default()),
        }
    }
}

impl Shard {
    /// Counts a call that has ended, under its revision's key if it reached a revision.
    pub fn call(&self, revision: Option<u64>, status: u16, took: Duration) {
        let (mut totals, seconds) = (self.0.lock(), took.as_secs_f64());
        totals.all += Tally::of_status(status, 1, seconds);
        if let Some(revision) = revision {
            totals.histogram(revision, status).observe(seconds);
        }
    }

    /// Counts a call that found its function but no revision to take it. That is always an error,
    /// even with a status that [`Self::call`] takes for the caller's mistake.
    pub fn strand(&self, function: &FunctionId, status: u16) {
        let mut totals = self.0.lock();
        let is_error_anyway = Tally::of_status(status, 1, 0.0).errors > 0;
        if !is_error_anyway {
            totals.all.errors += 1;
        }
        *totals.stranded.entry(function.clone()).or_default() += 1;
    }

    /// How many calls of a revision this worker has ended.
    pub fn calls(&self, revision: u64) -> u64 {
        let totals = self.0.lock();
        let Some(counts) = totals.revisions.get(&revision) else { return 0 };
        counts.by_status.iter().map(|(_, histogram)| histogram.count()).sum()
    }

    pub fn attempt(&self, revision: u64, backend: &BackendName, failed: bool, took: Duration) {
        let tally = Tally { calls: 1, errors: failed.into(), seconds: took.as_secs_f64() };
        let mut totals = self.0.lock();
        totals.backend(backend, |counts| {
            counts.attempts.observe(tally.seconds);
            counts.errors += tally.errors;
        });
        let attempts = &mut totals.revisions.entry(revision).or_default().attempts;
        match attempts.iter_mut().find(|(name, _)| name == backend) {
            Some((_, sum)) => *sum += tally,
            None => attempts.push((backend.clone(), tally)),
        }
    }

    /// Counts an error for an answer that was counted as good, and then did not come whole.
    pub fn break_answer(&self, revision: u64, backend: &BackendName) {
        let mut totals = self.0.lock();
        totals.all.errors += 1;
        totals.backend(backend, |counts| counts.broken += 1);
        let counts = totals.revisions.entry(revision).or_default();
        counts.broken += 1;
        for (name, tally) in &mut counts.attempts {
            if name == backend {
                tally.errors += 1;
            }
        }
    }

    pub fn failover(&self, from: &BackendName, reason: Failover) {
        self.0.lock().backend(from, |counts| counts.failovers[reason as usize] += 1);
    }

    pub fn pick(&self, function: &FunctionId, outcome: PickOutcome) {
        self.0.lock().picks.entry(function.clone()).or_default()[outcome as usize] += 1;
    }

    pub fn refusal(&self, status: u16) {
        *self.0.lock().refused.entry(status).or_default() += 1;
    }
}

impl Counters {
    pub fn new_shard(&self) -> Arc<Shard> {
        let shard = Arc::<Shard>::default();
        self.0.lock().push(shard.clone());
        shard
    }

    /// The sum of all shards, with only the revisions whose keys `is_wanted` accepts.
    pub fn totals(&self, is_wanted: impl Fn(u64) -> bool) -> Totals {
        let mut sum = Totals::default();
        for shard in self.0.lock().iter() {
            let shard = shard.0.lock();
            for (revision, part) in shard.revisions.iter().filter(|(key, _)| is_wanted(**key)) {
                for (status, histogram) in &part.by_status {
                    sum.histogram(*revision, *status).add(histogram);
                }
            }
            for (name, part) in &shard.backends {
                sum.backend(name, |counts| {
                    counts.attempts.add(&part.attempts);
                    counts.errors += part.errors;
                    counts.broken += part.broken;
                    add_each(&mut counts.failovers, &part.failovers);
                });
            }
            for (function, part) in &shard.picks {
                let counts = sum.picks.entry(function.clone()).or_default();
                add_each(counts, part);
            }
            for (status, count) in &shard.refused {
                *sum.refused.entry(*status).or_default() += count;
            }
        }
        sum
    }

    /// The traffic of all calls, whatever they named.
    pub fn traffic(&self) -> Traffic {
        let mut sum = Traffic::default();
        for shard in self.0.lock().iter() {
            let shard = shard.0.lock();
            sum.calls += shard.all;
            for (name, BackendCounters { attempts, errors, broken, .. }) in &shard.backends {
                sum.add_attempts(
                    name,
                    Tally {
                        calls: attempts.count(),
                        errors: errors + broken,
                        seconds: attempts.seconds,
                    },
                );
            }
        }
        sum
    }

    /// Adds one function's traffic to `sum`. By going function by function, a reader never holds up
    /// a worker for long.
    pub fn add_traffic(
        &self,
        function: &FunctionId,
        revisions: impl Iterator<Item = u64> + Clone,
        sum: &mut Traffic,
    ) {
        for shard in self.0.lock().iter() {
            let shard = shard.0.lock();
            let stranded = shard.stranded.get(function).copied().unwrap_or(0);
            sum.calls += Tally { calls: stranded, errors: stranded, seconds: 0.0 };
            for counts in revisions.clone().filter_map(|key| shard.revisions.get(&key)) {
                for (status, histogram) in &counts.by_status {
                    sum.calls += Tally::of_status(*status, histogram.count(), histogram.seconds);
                }
                sum.calls.errors += counts.broken;
                for (name, tally) in &counts.attempts {
                    sum.add_attempts(name, *tally);
                }
            }
        }
    }

    /// Drops the counts of revisions and backends that have gone.
    pub fn retain(
        &self,
        has_revision: impl Fn(u64) -> bool,
        has_function: impl Fn(&FunctionId) -> bool,
        has_backend: impl Fn(&str) -> bool,
    ) {
        for shard in self.0.lock().iter() {
            let mut shard = shard.0.lock();
            shard.revisions.retain(|key, _| has_revision(*key));
            for counts in shard.revisions.values_mut() {
                counts.attempts.retain(|(name, _)| has_backend(name));
            }
            shard.stranded.retain(|id, _| has_function(id));
            shard.picks.retain(|id, _| has_function(id));
            shard.backends.retain(|name, _| has_backend(name));
        }
    }
}
