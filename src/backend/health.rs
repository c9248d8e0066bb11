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
use crate::policy::routing::rank::Condition;

/// Failures in a row that do not yet eject.
const BACKEND_TOLERANCE: u32 = 1;
const COPY_TOLERANCE: u32 = 2;
/// How much the newest call counts in a copy's averages.
const SMOOTHING: f32 = 0.2;
/// A copy that has taken no call for this long starts afresh.
const MEMORY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Health {
    backend: Mutex<BackendHealth>,
    is_troubled: AtomicBool,
    copies: Mutex<HashMap<u64, InstanceHealth>>,
    has_troubled_copies: AtomicBool,
    /// Set when a probe goes unanswered, and cleared by any sign of life.
    is_unheard: AtomicBool,
    link_epoch: AtomicU64,
    /// Rung when the backend goes down or comes back.
    pub turned: Notify,
}

#[derive(Default)]
struct BackendHealth {
    breaker: Breaker,
    /// Set from an ejection until a probe passes.
    down: Option<String>,
    probe_time: Option<Duration>,
}

struct InstanceHealth {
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
    CallerError,
    /// It is there, but it was full or the function failed.
    FullOrFailed,
    /// The platform could not get the call to it, or the answer back.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HealthState {
    Unknown,
    Up,
    Returning,
    Down(String),
}

impl Health {
    pub fn condition(
        &self,
        instance: u64,
        needs_speed: bool,
        now: Instant,
        probe_interval: Duration,
    ) -> Condition {
        let mut condition = Condition { health: 1.0, slowness: 0.0 };
        if self.is_troubled.load(Relaxed) {
            condition.health = self.backend.lock().share(now, probe_interval);
        }
        if (needs_speed || self.has_troubled_copies.load(Relaxed))
            && let Some(record) = self.copies.lock().get(&instance)
        {
            condition.health = condition.health.min(record.breaker.share(now, probe_interval));
            condition.slowness = record.seconds.map_or(f32::MAX, |seconds| {
                // A copy that refuses half its calls ranks as if it took a second longer.
                seconds + (1.0 - record.success_rate).powi(2) * 4.0
            });
        }
        condition
    }

    pub fn observe(
        &self,
        instance: u64,
        outcome: Outcome,
        needs_speed: bool,
        now: Instant,
        probe_interval: Duration,
    ) {
        if outcome != Outcome::Failed && !needs_speed && !self.has_troubled_copies.load(Relaxed) {
            return;
        }
        let mut copies = self.copies.lock();
        if outcome == Outcome::Failed || needs_speed {
            let fresh = InstanceHealth {
                breaker: Breaker::default(),
                seconds: None,
                success_rate: 1.0,
                last_call: now,
            };
            copies.entry(instance).or_insert(fresh);
        }
        let Some(record) = copies.get_mut(&instance) else { return };
        let smooth = |average: f32, sample: f32| average + SMOOTHING * (sample - average);
        record.last_call = now;
        match outcome {
            Outcome::Served(took) => {
                let sample = took.as_secs_f32();
                record.seconds = Some(smooth(record.seconds.unwrap_or(sample), sample));
                record.success_rate = smooth(record.success_rate, 1.0);
            }
            Outcome::CallerError => {}
            Outcome::FullOrFailed | Outcome::Failed => {
                record.success_rate = smooth(record.success_rate, 0.0)
            }
        }
        if outcome == Outcome::Failed {
            record.breaker.fail(COPY_TOLERANCE, now, probe_interval);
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
    pub fn fail(&self, cause: &dyn std::fmt::Display, now: Instant, probe_interval: Duration) {
        let mut backend = self.backend.lock();
        if backend.down.is_some() {
            return;
        }
        let was_ejected = backend.breaker.share(now, probe_interval) == 0.0;
        if backend.breaker.fail(BACKEND_TOLERANCE, now, probe_interval) || was_ejected {
            backend.down = Some(cause.to_string());
            self.is_troubled.store(true, Relaxed);
            self.turned.notify_waiters();
        }
    }

    pub(super) fn probed(
        &self,
        result: &Result<Duration, BackendError>,
        now: Instant,
        probe_interval: Duration,
    ) {
        match result {
            Ok(took) => {
                let mut backend = self.backend.lock();
                backend.probe_time = Some(*took);
                backend.breaker.succeed();
                if backend.down.take().is_some() {
                    backend.breaker.hold_until(now);
                    self.turned.notify_waiters();
                }
                self.is_troubled.store(backend.share(now, probe_interval) < 1.0, Relaxed);
            }
            Err(error) => self.fail(error, now, probe_interval),
        }
        // Two probes in a row met silence, and no call heard anything between them.
        let is_silence = matches!(result, Err(BackendError::Timeout(..)));
        if self.is_unheard.swap(is_silence, Relaxed) && is_silence {
            self.link_epoch.fetch_add(1, Relaxed);
        }

        let mut copies = self.copies.lock();
        copies.retain(|_, record| now < record.last_call + MEMORY);
        let is_troubled =
            copies.values().any(|record| !record.breaker.is_forgiven(now, probe_interval));
        self.has_troubled_copies.store(is_troubled, Relaxed);
    }

    /// Rises whenever the link is found cut. Connections from before then will never answer.
    pub fn link_epoch(&self) -> u64 {
        self.link_epoch.load(Relaxed)
    }

    pub fn state(&self, now: Instant, probe_interval: Duration) -> HealthState {
        let backend = self.backend.lock();
        match &backend.down {
            Some(cause) => HealthState::Down(cause.clone()),
            None if backend.probe_time.is_none() => HealthState::Unknown,
            None if backend.share(now, probe_interval) < 1.0 => HealthState::Returning,
            None => HealthState::Up,
        }
    }

    pub fn is_down(&self) -> bool {
        self.is_troubled.load(Relaxed) && self.backend.lock().down.is_some()
    }

    /// Why it is down, if it is.
    pub fn outage(&self) -> Option<String> {
        self.backend.lock().down.clone()
    }

    pub fn probe_time(&self) -> Option<Duration> {
        let backend = self.backend.lock();
        backend.probe_time.filter(|_| backend.down.is_none())
    }
}

impl BackendHealth {
    fn share(&self, now: Instant, probe_interval: Duration) -> f32 {
        if self.down.is_some() { 0.0 } else { self.breaker.share(now, probe_interval) }
    }
}
