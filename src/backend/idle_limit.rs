//! How long a backend keeps an idle connection open, as far as any worker has seen.
//!
//! A request that meets the backend closing a connection may or may not have run, so it cannot be
//! repeated. Calls keep clear of that: they use only connections that have been idle for under half
//! of this time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// No connection is kept idle for longer.
pub const LONGEST_IDLE: Duration = Duration::from_secs(30);

/// Every backend is taken to keep an idle connection for well over this.
const ALWAYS_SAFE: Duration = Duration::from_millis(50);

/// A worker that has not asked for this long has stopped learning.
const LEARNER_TIMEOUT: Duration = Duration::from_secs(1);

/// The idle time that one backend's connections have been seen to survive. All workers share it.
#[derive(Default)]
pub struct IdleLimit {
    proven_nanos: AtomicU64,
    /// The one worker that leaves a connection idle to see, and when it last said so.
    learner: Mutex<Option<(ThreadId, Instant)>>,
}

impl IdleLimit {
    pub fn proven(&self) -> Duration {
        Duration::from_nanos(self.proven_nanos.load(Relaxed))
    }

    /// How long a connection may have been idle, and still take a call.
    pub fn safe(&self) -> Duration {
        ALWAYS_SAFE.max(Duration::from_nanos(self.proven_nanos.load(Relaxed) / 2))
    }

    pub fn saw_open(&self, idle_for: Duration) {
        // Read first, so that the workers go on sharing its cache line.
        if idle_for > self.proven() {
            self.proven_nanos.fetch_max(nanos(idle_for), Relaxed);
        }
    }

    /// `idle_for` is as of when it was last seen open.
    pub fn saw_closed(&self, idle_for: Duration) {
        self.proven_nanos.fetch_min(nanos(idle_for), Relaxed);
    }

    /// Whether there is more to learn, and it falls to the worker that asks.
    pub fn claim_learning(&self, now: Instant) -> bool {
        if self.proven() >= LONGEST_IDLE {
            return false;
        }
        let mut learner = self.learner.lock();
        let asker = thread::current().id();
        let is_free =
            learner.is_none_or(|(worker, at)| worker == asker || now > at + LEARNER_TIMEOUT);
        if is_free {
            *learner = Some((asker, now));
        }
        is_free
    }
}

fn nanos(time: Duration) -> u64 {
    time.min(LONGEST_IDLE).as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_longer_idle_time_is_trusted_than_half_of_what_has_been_seen() {
        let (limit, millis) = (IdleLimit::default(), Duration::from_millis);
        assert_eq!(limit.safe(), millis(50));
        limit.saw_open(millis(180));
        assert_eq!(limit.safe(), millis(90));
        limit.saw_closed(millis(120));
        assert_eq!(limit.safe(), millis(60));
    }
}
