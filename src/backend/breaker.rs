//! Ejection with back-off, and a gradual return. Time is passed in, in beats of the health probe.

use std::time::Duration;

use tokio::time::Instant;

/// A return takes this many beats, from a trickle of calls to the full share.
const RAMP_BEATS: u32 = 5;
/// Each ejection lasts twice as long as the one before, up to 2 to this power in beats.
const MAX_DOUBLINGS: u32 = 4;
/// After this many beats without an ejection, the back-off starts over.
const FORGIVING_BEATS: u32 = 30;
const TRICKLE: f32 = 0.1;

#[derive(Clone, Debug, Default)]
pub struct Breaker {
    failures: u32,
    doublings: u32,
    /// When its return begins, or began. `None` if it was never ejected.
    returns_at: Option<Instant>,
}

impl Breaker {
    /// The part of its calls that it should get, from 0 to 1.
    pub fn share(&self, now: Instant, beat: Duration) -> f32 {
        match self.returns_at.map(|at| now.checked_duration_since(at)) {
            None => 1.0,
            Some(None) => 0.0,
            Some(Some(back_for)) => {
                back_for.div_duration_f32(beat * RAMP_BEATS).clamp(TRICKLE, 1.0)
            }
        }
    }

    /// Returns whether this failure ejected it.
    pub fn fail(&mut self, tolerated: u32, now: Instant, beat: Duration) -> bool {
        self.failures = self.failures.saturating_add(1);
        if self.failures <= tolerated || self.share(now, beat) == 0.0 {
            return false;
        }
        let is_relapse = self.returns_at.is_some_and(|at| now < at + beat * FORGIVING_BEATS);
        self.doublings = if is_relapse { MAX_DOUBLINGS.min(self.doublings + 1) } else { 0 };
        self.returns_at = Some(now + beat * (1 << self.doublings));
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
    pub fn is_forgiven(&self, now: Instant, beat: Duration) -> bool {
        self.failures == 0 && self.returns_at.is_none_or(|at| now >= at + beat * FORGIVING_BEATS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEAT: Duration = Duration::from_secs(1);

    #[test]
    fn ejects_past_the_tolerance_then_returns_gradually() {
        let (mut breaker, start) = (Breaker::default(), Instant::now());
        assert!(!breaker.fail(1, start, BEAT));
        assert!(breaker.fail(1, start, BEAT));
        let shares = [0, 1, 3, 6].map(|beats| breaker.share(start + BEAT * beats, BEAT));
        assert_eq!(shares, [0.0, TRICKLE, 0.4, 1.0]);
    }

    #[test]
    fn a_success_between_failures_prevents_ejection() {
        let (mut breaker, now) = (Breaker::default(), Instant::now());
        breaker.fail(1, now, BEAT);
        breaker.succeed();
        assert!(!breaker.fail(1, now, BEAT));
    }

    #[test]
    fn relapses_double_the_ejection_up_to_a_limit_and_are_forgiven_in_time() {
        let (mut breaker, mut now) = (Breaker::default(), Instant::now());
        let mut eject = |now: &mut Instant| {
            assert!(breaker.fail(0, *now, BEAT));
            let beats =
                (0..).find(|beats| breaker.share(*now + BEAT * *beats, BEAT) > 0.0).unwrap();
            *now += BEAT * beats;
            beats
        };
        assert_eq!([(); 6].map(|()| eject(&mut now)), [1, 2, 4, 8, 16, 16]);
        now += BEAT * FORGIVING_BEATS;
        assert_eq!(eject(&mut now), 1);
    }
}
