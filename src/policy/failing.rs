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
const GAPS_TO_RECOVER: u64 = 3;

/// The last 64 calls of one revision on one worker.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecentCalls {
    /// One bit for each call, set if the call failed. The lowest bit is the last call.
    errors: u64,
    calls: u32,
    last_call: Option<Instant>,
    last_error: Option<Instant>,
}

impl RecentCalls {
    pub fn add(&mut self, is_error: bool, now: Instant) {
        self.errors = (self.errors << 1) | u64::from(is_error);
        self.calls = u64::BITS.min(self.calls + 1);
        self.last_call = Some(now);
        if is_error {
            self.last_error = Some(now);
        }
    }

    /// The good calls since the last error.
    fn good_run(&self) -> u64 {
        self.errors.trailing_zeros().min(self.calls).into()
    }
}

/// The counts of a revision's recent calls, if it is failing. `workers` has each worker's calls.
pub fn failing(workers: &[RecentCalls], now: Instant) -> Option<Counts> {
    let is_recent = |time: Option<Instant>| {
        time.is_some_and(|time| now.saturating_duration_since(time) < REMEMBERED_FOR)
    };
    let mut counts = Counts::default();
    let mut calls_up_to_last_error = 0;
    for worker in workers.iter().filter(|worker| is_recent(worker.last_call)) {
        counts.calls += u64::from(worker.calls);
        if is_recent(worker.last_error) {
            counts.failed += u64::from(worker.errors.count_ones());
            calls_up_to_last_error += u64::from(worker.calls) - worker.good_run();
        }
    }
    if counts.failed < LEAST_ERRORS || 100 * counts.failed < LEAST_PERCENT * counts.calls {
        return None;
    }
    // Another worker may have had no call since the errors, so the one called last knows best.
    let called_last = workers.iter().max_by_key(|worker| worker.last_call)?;
    let has_recovered =
        called_last.good_run() * counts.failed > GAPS_TO_RECOVER * calls_up_to_last_error;
    if has_recovered { None } else { Some(counts) }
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
            let found = failing(&[recent], recent.last_call.unwrap());
            assert_eq!(found.is_some(), is_failing, "{calls}");
        }
    }

    #[test]
    fn workers_add_up_and_old_errors_are_forgotten() {
        let start = Instant::now();
        let minutes = |count| start + Duration::from_mins(count);
        let spread = [worker("x", start); 3];
        assert_eq!(failing(&spread, minutes(14)), Some(Counts { failed: 3, calls: 3 }));
        assert_eq!(failing(&spread, minutes(16)), None);
        let mended = [worker("xxxxx", start), worker("....", minutes(3))];
        assert_eq!(failing(&mended, minutes(5)), None);
    }
}
