//! Ejection with back-off, and a gradual return. Time is passed in, in probe intervals.

use std::time::Duration;

use tokio::time::Instant;

/// A return takes this many probe intervals, from a trickle of calls to the full share.
const RAMP_PROBES: u32 = 5;
/// Each ejection lasts twice as long as the one before, up to 2 to this power in probe intervals.
const MAX_DOUBLINGS: u32 = 4;
/// After this many probe intervals without an ejection, the back-off starts over.
const FORGIVING_PROBES: u32 = 30;
const TRICKLE: f32 = 0.1;

/// Counts the failures in a row of one backend or copy, and says what share of calls it should get.
///
/// | When | Share |
/// |---|---|
/// | Never ejected | 1 |
/// | Ejected: for 1 probe interval, and then 2, 4, 8 or 16 on each relapse | 0 |
/// | Returning: for the next 5 probe intervals | From 0.1 up to 1 |
#[derive(Clone, Debug, Default)]
pub struct Breaker {
    failures: u32,
    doublings: u32,
    /// When its return begins, or began. `None` if it was never ejected.
    returns_at: Option<Instant>,
}

impl Breaker {
    /// The part of its calls that it should get, from 0 to 1.
    pub fn share(&self, now: Instant, probe_interval: Duration) -> f32 {
        match self.returns_at.map(|at| now.checked_duration_since(at)) {
            None => 1.0,
            Some(None) => 0.0,
            Some(Some(back_for)) => {
                back_for.div_duration_f32(probe_interval * RAMP_PROBES).clamp(TRICKLE, 1.0)
            }
        }
    }

    /// Returns whether this failure ejected it.
    pub fn fail(&mut self, tolerated: u32, now: Instant, probe_interval: Duration) -> bool {
        self.failures = self.failures.saturating_add(1);
        if self.failures <= tolerated || self.share(now, probe_interval) == 0.0 {
            return false;
        }
        let is_relapse =
            self.returns_at.is_some_and(|at| now < at + probe_interval * FORGIVING_PROBES);
        self.doublings = if is_relapse { MAX_DOUBLINGS.min(self.doublings + 1) } else { 0 };
        self.returns_at = Some(now + probe_interval * (1 << self.doublings));
        true
    }

    pub fn succeed(&mut self) {
        self.failures = 0;
    }

    /// Makes its return begin no sooner than now.
    pub fn hold_until(&mut self, now: Instant) {
        self.returns_at = self.returns_at.max(Some(now));
    }

    /// Whether it is as good as new, so that nothing need be remembered of it.
    pub fn is_forgiven(&self, now: Instant, probe_interval: Duration) -> bool {
        self.failures == 0
            && self.returns_at.is_none_or(|at| now >= at + probe_interval * FORGIVING_PROBES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(1);

    #[test]
    fn ejects_past_the_tolerance_then_returns_gradually() {
        let (mut breaker, start) = (Breaker::default(), Instant::now());
        assert!(!breaker.fail(1, start, PERIOD));
        assert!(breaker.fail(1, start, PERIOD));
        let shares = [0, 1, 3, 6].map(|probes| breaker.share(start + PERIOD * probes, PERIOD));
        assert_eq!(shares, [0.0, TRICKLE, 0.4, 1.0]);
    }

    #[test]
    fn a_success_between_failures_prevents_ejection() {
        let (mut breaker, now) = (Breaker::default(), Instant::now());
        breaker.fail(1, now, PERIOD);
        breaker.succeed();
        assert!(!breaker.fail(1, now, PERIOD));
    }

    #[test]
    fn relapses_double_the_ejection_up_to_a_limit_and_are_forgiven_in_time() {
        let (mut breaker, mut now) = (Breaker::default(), Instant::now());
        let mut eject = |now: &mut Instant| {
            assert!(breaker.fail(0, *now, PERIOD));
            let probes =
                (0..).find(|probes| breaker.share(*now + PERIOD * *probes, PERIOD) > 0.0).unwrap();
            *now += PERIOD * probes;
            probes
        };
        assert_eq!([(); 6].map(|()| eject(&mut now)), [1, 2, 4, 8, 16, 16]);
        now += PERIOD * FORGIVING_PROBES;
        assert_eq!(eject(&mut now), 1);
    }
}
