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
use super::instance_health::{FailureCause, InstanceHealth, Outcome, Tolerance};
use crate::policy::routing::rank::Condition;

/// Failures in a row that do not yet eject.
const BACKEND_TOLERANCE: u32 = 1;

/// A copy that has taken no call for this long starts afresh.
const MEMORY: Duration = Duration::from_secs(600);

/// The live health of one backend and its copies, which the prober and all workers share.
///
/// The methods name a copy by `instance`, which is the `health_key` of the copy's revision.
#[derive(Default)]
pub struct Health {
    backend: Mutex<BackendHealth>,
    /// Whether the backend is down or returning. If not, a call need not lock `backend`.
    is_troubled: AtomicBool,
    /// Only the copies that have failed, or whose speed is needed.
    copies: Mutex<HashMap<u64, InstanceHealth>>,
    /// Whether any copy has failed lately. If not, a call locks `copies` only to know its speed.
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

impl Health {
    pub fn condition(
        &self,
        instance: u64,
        needs_speed: bool,
        now: Instant,
        probe_interval: Duration,
    ) -> Condition {
        let mut condition = Condition::HEALTHY;
        if (needs_speed || self.has_troubled_copies.load(Relaxed))
            && let Some(record) = self.copies.lock().get(&instance)
        {
            condition = record.condition(now, probe_interval);
        }
        if self.is_troubled.load(Relaxed) {
            condition.health = condition.health.min(self.backend.lock().share(now, probe_interval));
        }
        condition
    }

    /// A call has passed this copy over, because it is failing.
    pub fn divert(&self, instance: u64, now: Instant) {
        self.if_troubled(instance, |record| record.divert(now));
    }

    pub fn begin_call(&self, instance: u64) {
        self.if_troubled(instance, InstanceHealth::begin_call);
    }

    /// Returns the cause, if this call has ejected the copy.
    pub fn observe(
        &self,
        instance: u64,
        outcome: Outcome,
        needs_speed: bool,
        tolerance: Tolerance,
        now: Instant,
    ) -> Option<FailureCause> {
        let has_failed = matches!(outcome, Outcome::Failed(_));
        if !has_failed && !needs_speed {
            return self.if_troubled(instance, |record| record.observe(outcome, tolerance, now))?;
        }
        let mut copies = self.copies.lock();
        if has_failed {
            self.has_troubled_copies.store(true, Relaxed);
        }
        copies
            .entry(instance)
            .or_insert_with(|| InstanceHealth::new(now))
            .observe(outcome, tolerance, now)
    }

    pub fn has_troubled_copies(&self) -> bool {
        self.has_troubled_copies.load(Relaxed)
    }

    pub fn ejection(
        &self,
        instance: u64,
        now: Instant,
        probe_interval: Duration,
    ) -> Option<FailureCause> {
        self.if_troubled(instance, |record| record.ejection(now, probe_interval))?
    }

    fn if_troubled<T>(
        &self,
        instance: u64,
        act: impl FnOnce(&mut InstanceHealth) -> T,
    ) -> Option<T> {
        if !self.has_troubled_copies.load(Relaxed) {
            return None;
        }
        self.copies.lock().get_mut(&instance).map(act)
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
        let is_troubled = copies.values().any(|record| !record.is_forgiven(now, probe_interval));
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
        if backend.down.is_some() { None } else { backend.probe_time }
    }
}

impl BackendHealth {
    fn share(&self, now: Instant, probe_interval: Duration) -> f32 {
        if self.down.is_some() { 0.0 } else { self.breaker.share(now, probe_interval) }
    }
}
