//! Bounds on the requests that are under way, and on their bodies.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

pub const MAX_REQUESTS: usize = 4096;
pub const MAX_BODY_BYTES: usize = 4 << 20;
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Limits {
    pub(super) log_streams: Arc<Semaphore>,
    /// Deploys and removals. Further ones wait, among [`MAX_REQUESTS`].
    pub(super) writes: Semaphore,
    pub(super) large_bodies: Semaphore,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            log_streams: Arc::new(Semaphore::new(128)),
            writes: Semaphore::new(128),
            large_bodies: Semaphore::new(64),
        }
    }
}
