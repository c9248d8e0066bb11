//! How long a function's callers usually wait.

use std::time::Duration;

/// A running mean of the waits in one revision's served calls, and of their deviation. The gains
/// are those with which TCP follows a round trip's time (RFC 6298).
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    mean_seconds: f32,
    deviation_seconds: f32,
}

impl Pace {
    pub fn first(wait: Duration) -> Self {
        let seconds = wait.as_secs_f32();
        Self { mean_seconds: seconds, deviation_seconds: seconds / 2.0 }
    }

    pub fn after(self, wait: Duration) -> Self {
        let Self { mean_seconds, deviation_seconds } = self;
        let error = wait.as_secs_f32() - mean_seconds;
        Self {
            mean_seconds: mean_seconds + error / 8.0,
            deviation_seconds: deviation_seconds + (error.abs() - deviation_seconds) / 4.0,
        }
    }

    /// A wait beyond this is far longer than usual: three times the mean, and four deviations.
    pub fn limit(self) -> Duration {
        let seconds = 3.0 * self.mean_seconds + 4.0 * self.deviation_seconds;
        Duration::try_from_secs_f32(seconds).unwrap_or(Duration::MAX)
    }
}
