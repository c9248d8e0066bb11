//! Counts calls. Each worker has a shard of its own, so that calls share no cache line.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use strum::EnumCount;
use tokio::time::Instant;

use super::answers::{AnswerSample, Answers};
use super::histogram::{ByStatus, Histogram, add_each};
use super::labels::{Failover, Grade, PickOutcome};
use super::tally::{BackendTallies, Tally, Traffic};
use crate::config::BackendName;
use crate::model::{Failure, Outcome, OutcomeKind};
use crate::openfaas::FunctionId;
use crate::policy::failing::RecentCalls;

/// What a call is counted under.
#[derive(Clone, Debug)]
pub enum Subject {
    /// The call named no function that exists.
    Unknown,
    /// The federator refused the call before it chose a revision.
    Function(FunctionId),
    /// The key of the revision that the call was given.
    Revision(u64),
}

/// One call that has ended.
pub struct CountedCall {
    pub status: u16,
    /// Whether the call was not served, through no fault of its caller's.
    pub is_error: bool,
    pub answered: Instant,
    /// The time to the answer's head.
    pub took: Duration,
}

/// One attempt that has ended.
pub struct CountedAttempt<'a> {
    /// The revision's key.
    pub revision: u64,
    pub backend: &'a BackendName,
    pub outcome: Outcome,
    /// The time to the answer's head.
    pub took: Duration,
    /// Given if the outcome is an answer.
    pub answer: Option<AnswerSample>,
}

/// The counts of the attempts on one backend, for all functions together.
#[derive(Clone, Debug, Default)]
pub struct BackendCounters {
    pub attempts: Histogram,
    /// Indexed by [`Grade`].
    pub grades: [u64; Grade::COUNT],
    /// Answers that began well, and then broke off or stalled.
    pub broken: u64,
    /// The calls that went on from this backend, indexed by [`Failover`].
    pub failovers: [u64; Failover::COUNT],
}

/// The counts of some calls, as their callers saw them.
#[derive(Debug, Default)]
pub struct CallCounters {
    pub by_status: ByStatus,
    pub tally: Tally,
}

/// The counts of one revision's calls, on all backends together.
#[derive(Debug, Default)]
pub struct RevisionCounters {
    pub calls: CallCounters,
    /// The attempts by backend, so that a tenant sees their own part of a backend's traffic.
    attempts: BackendTallies,
    answers: Answers,
    recent: RecentCalls,
}

/// A set of counts: one worker's inside a [`Shard`], or the sum from [`Counters::totals`]. That sum
/// fills only the public fields.
#[derive(Debug, Default)]
pub struct Totals {
    /// By a revision's key.
    pub revisions: HashMap<u64, RevisionCounters>,
    /// Every call, whatever it named.
    all: Tally,
    /// The calls that found their function, and were given no revision.
    pub turned_away: HashMap<FunctionId, CallCounters>,
    pub backends: HashMap<BackendName, BackendCounters>,
    /// The federator's own answers, by status.
    pub refused: BTreeMap<u16, u64>,
    /// By the function that was picked for, indexed by [`PickOutcome`].
    pub picks: HashMap<FunctionId, [u64; PickOutcome::COUNT]>,
}

/// One worker's counts, from [`Counters::new_shard`]. Only that worker adds to them, so the lock is
/// contended only while they are being read or trimmed.
#[derive(Default)]
pub struct Shard(Mutex<Totals>);

/// Every worker's [`Shard`]. Readers sum the shards when they ask.
#[derive(Default)]
pub struct Counters(Mutex<Vec<Arc<Shard>>>);

impl CallCounters {
    fn add(&mut self, other: &Self) {
        self.by_status.add(&other.by_status);
        self.tally += other.tally;
    }
}

impl Totals {
    fn backend(&mut self, name: &BackendName, update: impl FnOnce(&mut BackendCounters)) {
        match self.backends.get_mut(name) {
            Some(counts) => update(counts),
            None => update(self.backends.entry(name.clone()).or_default()),
        }
    }
}

impl Shard {
    pub fn call(&self, subject: &Subject, call: CountedCall) {
        let CountedCall { status, is_error, answered, took } = call;
        let tally = Tally::of_one(is_error, took);
        let mut totals = self.0.lock();
        totals.all += tally;
        let counts = match subject {
            Subject::Unknown => return,
            Subject::Function(id) => totals.turned_away.entry(id.clone()).or_default(),
            Subject::Revision(key) => {
                let revision = totals.revisions.entry(*key).or_default();
                revision.recent.add(is_error, answered.into_std());
                &mut revision.calls
            }
        };
        counts.by_status.of(status).observe(tally.seconds);
        counts.tally += tally;
    }

    /// How many calls of a revision this worker has ended.
    pub fn calls(&self, revision: u64) -> u64 {
        self.0.lock().revisions.get(&revision).map_or(0, |counts| counts.calls.tally.calls)
    }

    pub fn attempt(&self, attempt: CountedAttempt<'_>) {
        let CountedAttempt { revision, backend, outcome, took, answer } = attempt;
        let grade = Grade::of(outcome);
        let tally = Tally::of_one(grade == Grade::Error, took);
        let mut totals = self.0.lock();
        totals.backend(backend, |counts| {
            counts.attempts.observe(tally.seconds);
            counts.grades[grade as usize] += 1;
            counts.broken += u64::from(outcome.kind == OutcomeKind::Failed(Failure::CutAnswer));
        });
        let counts = totals.revisions.entry(revision).or_default();
        counts.attempts.add(backend, tally);
        if let Some(answer) = answer {
            counts.answers.add(backend, answer);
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
                sum.revisions.entry(*revision).or_default().calls.add(&part.calls);
            }
            for (function, part) in &shard.turned_away {
                sum.turned_away.entry(function.clone()).or_default().add(part);
            }
            for (name, part) in &shard.backends {
                sum.backend(name, |counts| {
                    counts.attempts.add(&part.attempts);
                    counts.broken += part.broken;
                    add_each(&mut counts.grades, &part.grades);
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
            for (name, BackendCounters { attempts, grades, .. }) in &shard.backends {
                let errors = grades[Grade::Error as usize];
                let tally = Tally { calls: attempts.count(), errors, seconds: attempts.seconds };
                sum.add_attempts(name, tally);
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
            if let Some(turned_away) = shard.turned_away.get(function) {
                sum.calls += turned_away.tally;
            }
            for counts in revisions.clone().filter_map(|key| shard.revisions.get(&key)) {
                sum.calls += counts.calls.tally;
                for (name, tally) in counts.attempts.iter() {
                    sum.add_attempts(name, *tally);
                }
            }
        }
    }

    /// The wait beyond which a revision's answer is far later than usual. The worker that has
    /// served it last knows best. `None` if no worker has served it.
    pub fn usual_limit(&self, revision: u64, is_async: bool) -> Option<Duration> {
        let paces = self.ask_each(revision, |answers| answers.pace(is_async));
        let (pace, _) = paces.into_iter().max_by_key(|(_, updated)| *updated)?;
        Some(pace.limit())
    }

    /// When a backend last answered a call of this revision, on any worker.
    pub fn last_answer(&self, revision: u64, backend: &str, is_async: bool) -> Option<Instant> {
        self.ask_each(revision, |answers| answers.last_from(backend, is_async)).into_iter().max()
    }

    /// Each worker's last calls of a revision.
    pub fn recent_calls(&self, revision: u64) -> Vec<RecentCalls> {
        let of_shard = |shard: &Arc<Shard>| Some(shard.0.lock().revisions.get(&revision)?.recent);
        self.0.lock().iter().filter_map(of_shard).collect()
    }

    fn ask_each<T>(&self, revision: u64, ask: impl Fn(&Answers) -> Option<T>) -> Vec<T> {
        let of_shard = |shard: &Arc<Shard>| ask(&shard.0.lock().revisions.get(&revision)?.answers);
        self.0.lock().iter().filter_map(of_shard).collect()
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
                counts.attempts.retain(&has_backend);
                counts.answers.retain(&has_backend);
            }
            shard.turned_away.retain(|id, _| has_function(id));
            shard.picks.retain(|id, _| has_function(id));
            shard.backends.retain(|name, _| has_backend(name));
        }
    }
}
