//! What calls have shown of one copy: whether it is ejected, and how fast it is.

use std::time::Duration;

use tokio::time::Instant;

use super::breaker::Breaker;
use crate::policy::routing::rank::Condition;

/// The platform's own errors are plain, so this many of them eject whatever `eject_after` says.
const PLATFORM_ERRORS: u32 = 3;
/// A copy whose failures reach callers gets one trial for this many calls that have gone elsewhere.
const CALLS_PER_TRIAL: u32 = 100;
/// How much the newest call counts in the averages.
const SMOOTHING: f32 = 0.2;

/// What a call showed of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Served(Duration),
    /// The function blamed the caller, which says nothing of its speed.
    CallerError,
    /// It is there, but busy.
    Full,
    Failed(FailureCause),
}

/// How an attempt failed, where the failure counts towards ejecting the copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum FailureCause {
    #[error("the platform says that it has no ready replica")]
    Unavailable,
    #[error("its calls break off, or end in the platform's errors")]
    Broken,
    #[error("the function answers 5xx; see its logs")]
    ServerError,
    #[error("its calls pass their deadline; see its logs, or timeouts.invoke")]
    Timeout,
    #[error(
        "its answers do not come from OpenFaaS; see its pods, and what stands before the backend"
    )]
    Foreign,
}

/// How a call judges its copies.
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// 0 for never.
    pub eject_after: u32,
    pub probe_interval: Duration,
}

/// One copy's record in its backend's [`Health`](super::Health).
///
/// How an ejected copy returns depends on the cause. If callers never see its failures, it returns
/// with time, as its breaker allows. If they do, it gets only a rare trial until a call succeeds.
pub struct InstanceHealth {
    breaker: Breaker,
    /// Set from an ejection until a call succeeds.
    ejection: Option<FailureCause>,
    /// The calls that have gone elsewhere since it last had one.
    diverted: u32,
    /// Of successful calls only, so that quick refusals win nothing.
    seconds: Option<f32>,
    success_rate: f32,
    pub last_call: Instant,
}

impl FailureCause {
    pub const ALL: [Self; 5] =
        [Self::Unavailable, Self::Broken, Self::ServerError, Self::Timeout, Self::Foreign];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unavailable => "unavailable",
            Self::Broken => "broken",
            Self::ServerError => "5xx",
            Self::Timeout => "timeout",
            Self::Foreign => "not_openfaas",
        }
    }

    /// A call that did not run moves on, and its caller never knows.
    fn reaches_callers(self) -> bool {
        self != Self::Unavailable
    }

    fn limit(self, eject_after: u32) -> u32 {
        match self {
            Self::Unavailable | Self::Broken => eject_after.min(PLATFORM_ERRORS),
            Self::ServerError | Self::Timeout | Self::Foreign => eject_after,
        }
    }
}

impl InstanceHealth {
    pub fn new(now: Instant) -> Self {
        Self {
            breaker: Breaker::default(),
            ejection: None,
            diverted: 0,
            seconds: None,
            success_rate: 1.0,
            last_call: now,
        }
    }

    pub fn condition(&self, now: Instant, probe_interval: Duration) -> Condition {
        let share = self.breaker.share(now, probe_interval);
        let is_failing = self.ejection.is_some_and(FailureCause::reaches_callers);
        let is_trial_due = share > 0.0 && self.diverted >= CALLS_PER_TRIAL;
        Condition {
            health: if is_failing { 1.0 } else { share },
            is_failing: is_failing && !is_trial_due,
            // A copy that refuses half its calls ranks as if it took a second longer.
            slowness: self
                .seconds
                .map_or(f32::MAX, |seconds| seconds + (1.0 - self.success_rate).powi(2) * 4.0),
        }
    }

    pub fn divert(&mut self, now: Instant) {
        self.diverted = self.diverted.saturating_add(1);
        self.last_call = now;
    }

    /// Counted as the call begins, so that a copy which hangs gets one trial and not a stream.
    pub fn begin_call(&mut self) {
        self.diverted = 0;
    }

    /// Returns the cause, if this call has ejected it.
    pub fn observe(
        &mut self,
        outcome: Outcome,
        tolerance: Tolerance,
        now: Instant,
    ) -> Option<FailureCause> {
        let smooth = |average: f32, sample: f32| average + SMOOTHING * (sample - average);
        self.last_call = now;
        match outcome {
            Outcome::Served(took) => {
                let sample = took.as_secs_f32();
                self.seconds = Some(smooth(self.seconds.unwrap_or(sample), sample));
                self.success_rate = smooth(self.success_rate, 1.0);
            }
            Outcome::CallerError => {}
            Outcome::Full | Outcome::Failed(_) => {
                self.success_rate = smooth(self.success_rate, 0.0)
            }
        }
        let cause = match outcome {
            Outcome::Failed(cause) if tolerance.eject_after > 0 => cause,
            _ => {
                self.breaker.succeed();
                if self.ejection.take().is_some_and(FailureCause::reaches_callers) {
                    self.breaker.hold_until(now);
                }
                return None;
            }
        };
        let was_ejected = self.ejection.is_some();
        if self.breaker.fail(cause.limit(tolerance.eject_after) - 1, now, tolerance.probe_interval)
        {
            self.ejection = Some(cause);
        }
        if was_ejected { None } else { self.ejection }
    }

    pub fn ejection(&self, now: Instant, probe_interval: Duration) -> Option<FailureCause> {
        let holds = |cause: &FailureCause| {
            cause.reaches_callers() || self.breaker.share(now, probe_interval) < 1.0
        };
        self.ejection.filter(holds)
    }

    /// Whether it is as good as new, so that calls need not ask.
    pub fn is_forgiven(&self, now: Instant, probe_interval: Duration) -> bool {
        self.breaker.is_forgiven(now, probe_interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOLERANCE: Tolerance =
        Tolerance { eject_after: 5, probe_interval: Duration::from_secs(1) };

    #[test]
    fn a_failing_copy_costs_five_calls_and_then_under_two_in_a_hundred_at_any_rate() {
        for pause in [1, 20, 1_000, 60_000].map(Duration::from_millis) {
            let mut now = Instant::now();
            let mut health = InstanceHealth::new(now);
            let mut failed = Vec::new();
            for call in 0..2_005 {
                now += pause;
                if health.condition(now, TOLERANCE.probe_interval).is_failing {
                    health.divert(now);
                } else {
                    health.begin_call();
                    health.observe(Outcome::Failed(FailureCause::ServerError), TOLERANCE, now);
                    failed.push(call);
                }
            }
            assert_eq!(failed[..5], [0, 1, 2, 3, 4]);
            assert!(failed[5] > 100 && failed.len() <= 5 + 20, "{pause:?}: {failed:?}");
        }
    }
}
