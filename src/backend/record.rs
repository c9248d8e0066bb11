//! What calls have shown of one copy, or of a backend's queue: whether it is ejected, and how fast
//! it is.

use std::time::Duration;

use tokio::time::Instant;

use super::breaker::Breaker;
use crate::model::{Failure, OutcomeKind};
use crate::policy::routing::rank::Condition;

/// The platform's own errors are plain, so this many of them eject whatever `eject_after` says.
pub const PLATFORM_ERRORS: u32 = 3;
/// A copy whose failures reach callers gets one trial for this many calls that have gone elsewhere.
const CALLS_PER_TRIAL: u32 = 100;
/// After this many callers in a row have [given up](OutcomeKind::GaveUp), one call goes to another
/// copy. That copy's answer shows how long the function usually takes.
const GIVE_UPS_PER_DETOUR: u32 = 3;
/// How much the newest call counts in the averages.
const SMOOTHING: f32 = 0.2;

/// One attempt, as a [`HealthRecord`] takes it.
#[derive(Clone, Copy)]
pub struct Sign {
    pub kind: OutcomeKind,
    /// The time to the answer's head.
    pub took: Duration,
    /// How many failures in a row eject. 0 for never.
    pub eject_after: u32,
    pub probe_interval: Duration,
}

/// The record of one copy, or of the queue, in its backend's [`Health`](super::Health).
///
/// How an ejected copy returns depends on the cause. If callers never see its failures, it returns
/// with time, as its breaker allows. If they do, it gets only a rare trial until a call succeeds.
pub struct HealthRecord {
    breaker: Breaker,
    /// Set from an ejection until a call succeeds.
    pub last_ejection: Option<Failure>,
    /// The calls that have gone elsewhere since it last had one.
    diverted: u32,
    /// The callers who have given up since its last answer, or its last detour.
    give_ups: u32,
    /// Of successful calls only, so that quick refusals win nothing.
    seconds: Option<f32>,
    success_rate: f32,
    pub last_call: Instant,
}

impl HealthRecord {
    pub fn new(now: Instant) -> Self {
        Self {
            breaker: Breaker::default(),
            last_ejection: None,
            diverted: 0,
            give_ups: 0,
            seconds: None,
            success_rate: 1.0,
            last_call: now,
        }
    }

    pub fn condition(&self, now: Instant, probe_interval: Duration) -> Condition {
        let share = self.breaker.share(now, probe_interval);
        let is_trial_due = share > 0.0 && self.diverted >= CALLS_PER_TRIAL;
        Condition {
            health: if self.fails_callers() { 1.0 } else { share },
            is_failing: self.fails_callers() && !is_trial_due || self.is_detour_due(),
            // A copy that refuses half its calls ranks as if it took a second longer.
            slowness: self
                .seconds
                .map_or(f32::MAX, |seconds| seconds + (1.0 - self.success_rate).powi(2) * 4.0),
        }
    }

    /// Whether it is ejected for failures that its callers see.
    pub fn fails_callers(&self) -> bool {
        self.last_ejection.is_some_and(Failure::reaches_callers)
    }

    pub fn divert(&mut self, now: Instant) {
        self.diverted = self.diverted.saturating_add(1);
        self.last_call = now;
        if self.is_detour_due() {
            self.give_ups = 0;
        }
    }

    /// Counted as the call begins, so that a copy which hangs gets one trial and not a stream.
    pub fn begin_call(&mut self) {
        self.diverted = 0;
    }

    /// Returns the cause, if this attempt has ejected it.
    pub fn observe(&mut self, sign: Sign, now: Instant) -> Option<Failure> {
        self.last_call = now;
        match sign.kind {
            OutcomeKind::Served | OutcomeKind::Queued => {
                let sample = sign.took.as_secs_f32();
                self.seconds = Some(smooth(self.seconds.unwrap_or(sample), sample));
                self.success_rate = smooth(self.success_rate, 1.0);
                self.succeed(now);
            }
            // A quick 4xx shows that the copy is there, but says nothing of its speed.
            OutcomeKind::Declined => self.succeed(now),
            OutcomeKind::Busy | OutcomeKind::Full => {
                self.success_rate = smooth(self.success_rate, 0.0);
                self.succeed(now);
            }
            OutcomeKind::GaveUp if sign.eject_after > 0 => {
                self.give_ups = self.give_ups.saturating_add(1);
            }
            OutcomeKind::Failed(failure) => return self.fail(failure, sign, now),
            _ => {}
        }
        None
    }

    fn succeed(&mut self, now: Instant) {
        self.breaker.succeed();
        self.give_ups = 0;
        if self.fails_callers() {
            self.breaker.hold_until(now);
        }
        self.last_ejection = None;
    }

    fn fail(&mut self, failure: Failure, sign: Sign, now: Instant) -> Option<Failure> {
        self.success_rate = smooth(self.success_rate, 0.0);
        let limit = match failure {
            Failure::Unavailable | Failure::Broken => sign.eject_after.min(PLATFORM_ERRORS),
            _ => sign.eject_after,
        };
        let tolerated = limit.checked_sub(1)?;
        let was_ejected = self.last_ejection.is_some();
        if self.breaker.fail(tolerated, now, sign.probe_interval) {
            self.last_ejection = Some(failure);
        }
        if was_ejected { None } else { self.last_ejection }
    }

    /// Why calls pass it over now, if they do.
    pub fn ejection(&self, now: Instant, probe_interval: Duration) -> Option<Failure> {
        let holds = self.fails_callers() || self.breaker.share(now, probe_interval) < 1.0;
        if holds { self.last_ejection } else { None }
    }

    /// Whether it is as good as new, so that calls need not ask.
    pub fn is_forgiven(&self, now: Instant, probe_interval: Duration) -> bool {
        self.give_ups == 0 && self.breaker.is_forgiven(now, probe_interval)
    }

    fn is_detour_due(&self) -> bool {
        self.give_ups >= GIVE_UPS_PER_DETOUR
    }
}

fn smooth(average: f32, sample: f32) -> f32 {
    average + SMOOTHING * (sample - average)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVER_ERROR: Sign = Sign {
        kind: OutcomeKind::Failed(Failure::ServerError),
        took: Duration::ZERO,
        eject_after: 5,
        probe_interval: Duration::from_secs(1),
    };

    #[test]
    fn a_failing_copy_costs_five_calls_and_then_under_two_in_a_hundred_at_any_rate() {
        for pause in [1, 20, 1_000, 60_000].map(Duration::from_millis) {
            let mut now = Instant::now();
            let mut health = HealthRecord::new(now);
            let mut failed = Vec::new();
            for call in 0..2_005 {
                now += pause;
                if health.condition(now, SERVER_ERROR.probe_interval).is_failing {
                    health.divert(now);
                } else {
                    health.begin_call();
                    health.observe(SERVER_ERROR, now);
                    failed.push(call);
                }
            }
            assert_eq!(failed[..5], [0, 1, 2, 3, 4]);
            assert!(failed[5] > 100 && failed.len() <= 5 + 20, "{pause:?}: {failed:?}");
        }
    }
}
