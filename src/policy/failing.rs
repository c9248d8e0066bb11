//! Whether a revision is failing its callers now.
//!
//! The decision goes by the last calls, and not by the last seconds. So it also holds for a canary
//! with 2% of the calls, and for a function that is called twice a minute.

use std::time::{Duration, Instant};

use crate::model::Counts;

/// One or two errors may be chance.
const LEAST_ERRORS: u64 = 3;
const LEAST_PERCENT: u64 = 5;
/// A revision that nobody calls any more stops being reported after this long.
const REMEMBERED_FOR: Duration = Duration::from_mins(15);
/// A revision has recovered once its run of good calls is this many times its usual gap between errors.
const GAPS_TO_RECOVER: u32 = 3;
const SHORTEST_GAP: Duration = Duration::from_secs(1);

/// The last 64 calls of one revision on one worker.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecentCalls {
    /// One bit for each call, set if the call failed. The lowest bit is the last call.
    errors: u64,
    calls: u32,
    last_call: Option<Instant>,
    last_error: Option<Instant>,
    /// The time between the last two errors.
    error_gap: Duration,
}

impl RecentCalls {
    pub fn add(&mut self, is_error: bool, now: Instant) {
        self.errors = (self.errors << 1) | u64::from(is_error);
        self.calls = u64::BITS.min(self.calls + 1);
        self.last_call = Some(now);
        if is_error {
            let previous = self.last_error.replace(now).unwrap_or(now);
            self.error_gap = now.saturating_duration_since(previous);
        }
    }

    /// The good calls since the last error.
    fn good_run(&self) -> u64 {
        self.errors.trailing_zeros().min(self.calls).into()
    }

    /// Whether this worker's errors have stopped. If it has had no call since, `workers` tell.
    fn has_recovered(&self, workers: &[Self]) -> bool {
        let Some(last_error) = self.last_error else { return true };
        let calls_up_to_last_error = u64::from(self.calls) - self.good_run();
        let errors = u64::from(self.errors.count_ones());
        if self.good_run() * errors > u64::from(GAPS_TO_RECOVER) * calls_up_to_last_error {
            return true;
        }
        let next_error_due = last_error + self.error_gap.max(SHORTEST_GAP) * GAPS_TO_RECOVER;
        let has_served_since = |worker: &Self| {
            worker.good_run() > GAPS_TO_RECOVER.into()
                && worker.last_call.is_some_and(|call| call > next_error_due)
        };
        self.good_run() == 0 && workers.iter().any(has_served_since)
    }
}

/// The counts of a revision's recent calls, if it is failing. `workers` has each worker's calls.
///
/// `unchanged_for` is the time since the function's last deploy or release. An earlier error may
/// have been mended by it.
pub fn failing(workers: &[RecentCalls], unchanged_for: Duration, now: Instant) -> Option<Counts> {
    let is_recent = |time: Option<Instant>| {
        let age = time.map(|time| now.saturating_duration_since(time));
        age.is_some_and(|age| age < REMEMBERED_FOR.min(unchanged_for))
    };
    let mut counts = Counts::default();
    for worker in workers.iter().filter(|worker| is_recent(worker.last_call)) {
        counts.calls += u64::from(worker.calls);
        if is_recent(worker.last_error) && !worker.has_recovered(workers) {
            counts.failed += u64::from(worker.errors.count_ones());
        }
    }
    let is_failing =
        counts.failed >= LEAST_ERRORS && 100 * counts.failed >= LEAST_PERCENT * counts.calls;
    is_failing.then_some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One call every 30 s, from `start` on. An `x` is an error.
    fn worker(calls: &str, start: Instant) -> RecentCalls {
        let mut recent = RecentCalls::default();
        for (call, number) in calls.chars().zip(0..) {
            recent.add(call == 'x', start + Duration::from_secs(30) * number);
        }
        recent
    }

    #[test]
    fn a_revision_fails_until_its_errors_have_stopped() {
        let start = Instant::now();
        for (calls, is_failing) in [
            ("xx", false),
            ("xxx", true),
            ("xxxxxx...", true),
            ("xxxxxx....", false),
            ("....x....x....x..........", true),
            ("....x....x....x................", false),
            (&format!("{}xxx", ".".repeat(100)), false),
            (&format!("{}xxxx", ".".repeat(100)), true),
        ] {
            let recent = worker(calls, start);
            let found = failing(&[recent], Duration::MAX, recent.last_call.unwrap());
            assert_eq!(found.is_some(), is_failing, "{calls}");
        }
    }

    #[test]
    fn workers_add_up_and_old_errors_are_forgotten() {
        let start = Instant::now();
        let minutes = |count| start + Duration::from_mins(count);
        let spread = [worker("x", start); 3];
        assert_eq!(
            failing(&spread, Duration::MAX, minutes(14)),
            Some(Counts { failed: 3, calls: 3 })
        );
        assert_eq!(failing(&spread, Duration::MAX, minutes(16)), None);
        assert_eq!(failing(&spread, Duration::from_mins(1), minutes(2)), None, "deployed since");
        let mended = [worker("xxxxx", start), worker("....", minutes(3))];
        assert_eq!(failing(&mended, Duration::MAX, minutes(5)), None);
        let by_turns = [worker("xxxxx", start), worker("......", start)];
        assert_eq!(
            failing(&by_turns, Duration::MAX, minutes(3)),
            Some(Counts { failed: 5, calls: 11 })
        );
    }
}
