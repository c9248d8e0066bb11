//! What probes and calls have shown of a backend, of each copy on it, and of its queue.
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
use super::record::{HealthRecord, PLATFORM_ERRORS, Sign};
use crate::model::Failure;
use crate::policy::routing::rank::Condition;

/// Failures in a row that do not yet eject.
const BACKEND_TOLERANCE: u32 = 1;

/// A lane that has taken no call for this long starts afresh.
const MEMORY: Duration = Duration::from_secs(600);

/// The part of a backend that takes a call, and so has a [`HealthRecord`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    /// A synchronous call goes to a copy, which is named by the `health_key` of its revision.
    Copy(u64),
    /// All asynchronous calls go to the one queue.
    Queue,
}

/// The live health of one backend and its lanes, which the prober and all workers share.
#[derive(Default)]
pub struct Health {
    backend: Mutex<BackendHealth>,
    /// Whether the backend is down or returning. If not, a call need not lock `backend`.
    is_troubled: AtomicBool,
    /// Only the lanes that have failed, or whose speed is needed.
    lanes: Mutex<HashMap<Lane, HealthRecord>>,
    /// Whether any lane has failed lately. If not, a call locks `lanes` only to know a speed.
    has_troubled_lanes: AtomicBool,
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

/// A backend's health at one moment, as [`Health::state`] reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HealthState {
    /// No probe has passed yet, and the backend has not been ejected.
    Unknown,
    Up,
    /// A probe has passed since the ejection, but the backend does not get its full share yet.
    Returning,
    /// Ejected for this cause, and no probe has passed since.
    Down(String),
}

impl Lane {
    pub fn of(health_key: u64, is_async: bool) -> Self {
        if is_async { Self::Queue } else { Self::Copy(health_key) }
    }
}

impl Health {
    pub fn condition(
        &self,
        lane: Lane,
        needs_speed: bool,
        now: Instant,
        probe_interval: Duration,
    ) -> Condition {
        let mut condition = Condition::HEALTHY;
        if (needs_speed || self.has_troubled_lanes())
            && let Some(record) = self.lanes.lock().get(&lane)
        {
            condition = record.condition(now, probe_interval);
        }
        if self.is_troubled.load(Relaxed) {
            condition.health = condition.health.min(self.backend.lock().share(now, probe_interval));
        }
        condition
    }

    /// A call has passed this lane over, because it is failing.
    pub fn divert(&self, lane: Lane, now: Instant) {
        self.if_troubled(lane, |record| record.divert(now));
    }

    pub fn begin_call(&self, lane: Lane) {
        self.if_troubled(lane, HealthRecord::begin_call);
    }

    /// Returns the cause, if this attempt has ejected the lane.
    pub fn observe(
        &self,
        lane: Lane,
        mut sign: Sign,
        needs_speed: bool,
        now: Instant,
    ) -> Option<Failure> {
        // Every function shares the queue, so no one function's route has a say in its ejection.
        if lane == Lane::Queue {
            sign.eject_after = PLATFORM_ERRORS;
        }
        let is_trouble = sign.kind.is_trouble();
        if !is_trouble && !needs_speed {
            return self.if_troubled(lane, |record| record.observe(sign, now))?;
        }
        let mut lanes = self.lanes.lock();
        if is_trouble {
            self.has_troubled_lanes.store(true, Relaxed);
        }
        lanes.entry(lane).or_insert_with(|| HealthRecord::new(now)).observe(sign, now)
    }

    pub fn has_troubled_lanes(&self) -> bool {
        self.has_troubled_lanes.load(Relaxed)
    }

    /// Why calls pass over the copy with this `health_key`, if they do.
    pub fn ejection(&self, copy: u64, now: Instant, probe_interval: Duration) -> Option<Failure> {
        self.if_troubled(Lane::Copy(copy), |record| record.ejection(now, probe_interval))?
    }

    /// Why the queue was ejected, unless it has taken a call since.
    pub fn queue_failure(&self) -> Option<Failure> {
        self.if_troubled(Lane::Queue, |record| record.last_ejection)?
    }

    fn if_troubled<T>(&self, lane: Lane, act: impl FnOnce(&mut HealthRecord) -> T) -> Option<T> {
        if !self.has_troubled_lanes() {
            return None;
        }
        self.lanes.lock().get_mut(&lane).map(act)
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

        let mut lanes = self.lanes.lock();
        lanes.retain(|_, record| now < record.last_call + MEMORY);
        let is_troubled = lanes.values().any(|record| !record.is_forgiven(now, probe_interval));
        self.has_troubled_lanes.store(is_troubled, Relaxed);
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
        if backend.down.is_some() { None } else { backend.probe_time }
    }
}

impl BackendHealth {
    fn share(&self, now: Instant, probe_interval: Duration) -> f32 {
        if self.down.is_some() { 0.0 } else { self.breaker.share(now, probe_interval) }
    }
}
