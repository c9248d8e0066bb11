//! The last moment at which a write may still be sent.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// A moment on two clocks. It has passed as soon as either clock says so.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    instant: Instant,
    /// Needed because the monotonic clock stands still while the whole machine is suspended.
    wall: SystemTime,
}

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self { instant: Instant::now() + time, wall: SystemTime::now() + time }
    }

    pub fn has_passed(self) -> bool {
        Instant::now() > self.instant || SystemTime::now() > self.wall
    }

    pub fn time_left(self) -> Duration {
        self.instant.saturating_duration_since(Instant::now())
    }

    pub fn earlier(self, other: Self) -> Self {
        Self { instant: self.instant.min(other.instant), wall: self.wall.min(other.wall) }
    }
}
