//! What probes and calls have shown of a backend, and of each copy on it.
//!
//! While all is well, a call reads two flags here and takes no lock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::BackendError;
use super::breaker::Breaker;
use crate::policy::choose::Condition;

/// Failures in a row that do not yet eject.
const BACKEND_TOLERANCE: u32 = 1;
const COPY_TOLERANCE: u32 = 2;
/// How much the newest call counts in a copy's averages.
const SMOOTHING: f32 = 0.2;
/// A copy that has taken no call for this long starts afresh.
const MEMORY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Health {
    whole: Mutex<Whole>,
    is_troubled: AtomicBool,
    copies: Mutex<HashMap<u64, CopyRecord>>,
    has_troubled_copies: AtomicBool,
    /// Set when a probe goes unanswered, and cleared by any sign of life.
    is_unheard: AtomicBool,
    severances: AtomicU64,
    /// Rung when the backend goes down or comes back.
    pub turned: Notify,
}

#[derive(Default)]
struct Whole {
    breaker: Breaker,
    /// Set from an ejection until a probe passes.
    down: Option<String>,
    probe_time: Option<Duration>,
}

struct CopyRecord {
    breaker: Breaker,
    /// Of successful calls only, so that quick refusals win nothing.
    seconds: Option<f32>,
    success_rate: f32,
    last_call: Instant,
}

/// What a call showed of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Served(Duration),
    /// The function blamed the caller, which says nothing of its speed.
    Rejected,
    /// It is there, but it was full or the function failed.
    Refused,
    /// The platform could not get the call to it, or the answer back.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Unknown,
    Up,
    Returning,
    Down(String),
}

impl Health {
    pub fn condition(
        &self,
        copy: u64,
        needs_speed: bool,
        now: Instant,
        beat: Duration,
    ) -> Condition {
        let mut condition = Condition { health: 1.0, slowness: 0.0 };
        if self.is_troubled.load(Relaxed) {
            condition.health = self.whole.lock().share(now, beat);
        }
        if (needs_speed || self.has_troubled_copies.load(Relaxed))
            && let Some(record) = self.copies.lock().get(&copy)
        {
            condition.health = condition.health.min(record.breaker.share(now, beat));
            condition.slowness = record.seconds.map_or(f32::MAX, |seconds| {
                // A copy that refuses half its calls ranks as if it took a second longer.
                seconds + (1.0 - record.success_rate).powi(2) * 4.0
            });
        }
        condition
    }

    pub fn observe(
        &self,
        copy: u64,
        outcome: Outcome,
        needs_speed: bool,
        now: Instant,
        beat: Duration,
    ) {
        if outcome != Outcome::Failed && !needs_speed && !self.has_troubled_copies.load(Relaxed) {
            return;
        }
        let mut copies = self.copies.lock();
        if outcome == Outcome::Failed || needs_speed {
            let fresh = CopyRecord {
                breaker: Breaker::default(),
                seconds: None,
                success_rate: 1.0,
                last_call: now,
            };
            copies.entry(copy).or_insert(fresh);
        }
        let Some(record) = copies.get_mut(&copy) else { return };
        let smooth = |average: f32, sample: f32| average + SMOOTHING * (sample - average);
        record.last_call = now;
        match outcome {
            Outcome::Served(took) => {
                let sample = took.as_secs_f32();
                record.seconds = Some(smooth(record.seconds.unwrap_or(sample), sample));
                record.success_rate = smooth(record.success_rate, 1.0);
            }
            Outcome::Rejected => {}
            Outcome::Refused | Outcome::Failed => {
                record.success_rate = smooth(record.success_rate, 0.0)
            }
        }
        if outcome == Outcome::Failed {
            record.breaker.fail(COPY_TOLERANCE, now, beat);
            self.has_troubled_copies.store(true, Relaxed);
        } else {
            record.breaker.succeed();
        }
    }

    /// Notes that bytes came from the backend.
    pub fn heard(&self) {
        if self.is_unheard.load(Relaxed) {
            self.is_unheard.store(false, Relaxed);
        }
    }

    /// A connection or a probe failed.
    pub fn fail(&self, cause: &dyn std::fmt::Display, now: Instant, beat: Duration) {
        let mut whole = self.whole.lock();
        if whole.down.is_some() {
            return;
        }
        let was_ejected = whole.breaker.share(now, beat) == 0.0;
        if whole.breaker.fail(BACKEND_TOLERANCE, now, beat) || was_ejected {
            whole.down = Some(cause.to_string());
            self.is_troubled.store(true, Relaxed);
            self.turned.notify_waiters();
        }
    }

    pub(super) fn probed(
        &self,
        result: &Result<Duration, BackendError>,
        now: Instant,
        beat: Duration,
    ) {
        match result {
            Ok(took) => {
                let mut whole = self.whole.lock();
                whole.probe_time = Some(*took);
                whole.breaker.succeed();
                if whole.down.take().is_some() {
                    whole.breaker.hold_until(now);
                    self.turned.notify_waiters();
                }
                self.is_troubled.store(whole.share(now, beat) < 1.0, Relaxed);
            }
            Err(error) => self.fail(error, now, beat),
        }
        // Two probes in a row met silence, and no call heard anything between them.
        let is_silence = matches!(result, Err(BackendError::Timeout(_)));
        if self.is_unheard.swap(is_silence, Relaxed) && is_silence {
            self.severances.fetch_add(1, Relaxed);
        }

        let mut copies = self.copies.lock();
        copies.retain(|_, record| now < record.last_call + MEMORY);
        let is_troubled = copies.values().any(|record| !record.breaker.is_forgiven(now, beat));
        self.has_troubled_copies.store(is_troubled, Relaxed);
    }

    /// Rises whenever the link is found cut. Connections from before then will never answer.
    pub fn severances(&self) -> u64 {
        self.severances.load(Relaxed)
    }

    pub fn state(&self, now: Instant, beat: Duration) -> State {
        let whole = self.whole.lock();
        match &whole.down {
            Some(cause) => State::Down(cause.clone()),
            None if whole.probe_time.is_none() => State::Unknown,
            None if whole.share(now, beat) < 1.0 => State::Returning,
            None => State::Up,
        }
    }

    pub fn is_down(&self) -> bool {
        self.is_troubled.load(Relaxed) && self.whole.lock().down.is_some()
    }

    /// Why it is down, if it is.
    pub fn outage(&self) -> Option<String> {
        self.whole.lock().down.clone()
    }

    pub fn probe_time(&self) -> Option<Duration> {
        let whole = self.whole.lock();
        whole.probe_time.filter(|_| whole.down.is_none())
    }
}

impl Whole {
    fn share(&self, now: Instant, beat: Duration) -> f32 {
        if self.down.is_some() { 0.0 } else { self.breaker.share(now, beat) }
    }
}
