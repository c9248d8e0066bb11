//! Bounds on the requests that are under way, and on their bodies. Each user has a share of each.

use std::time::Duration;

use crate::auth::SharedPool;

/// The requests of all users, and of those who have yet to log in. No one user can reach this
/// limit.
pub const MAX_REQUESTS: usize = 16_384;
pub const MAX_REQUESTS_PER_USER: usize = 4_096;
pub const MAX_LOG_STREAMS: usize = 128;
pub const MAX_BODY_BYTES: usize = 4 << 20;
/// The status page's forms, which anyone may send.
pub const MAX_FORM_BYTES: usize = 8 << 10;
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// The entries in one request to prune.
pub const MAX_PRUNED: usize = 20_000;

/// The pools from which requests take permits, by user name. The `Api` has one set.
pub struct Limits {
    pub(super) requests: SharedPool,
    pub(super) log_streams: SharedPool,
    /// Deploys and removals. Further ones wait, among the requests.
    pub(super) writes: SharedPool,
    pub(super) large_bodies: SharedPool,
    /// Each holds a whole backup in memory. Further ones wait.
    pub(super) exports: SharedPool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            requests: SharedPool::new(MAX_REQUESTS_PER_USER, 64),
            log_streams: SharedPool::new(MAX_LOG_STREAMS, 8),
            writes: SharedPool::new(128, 8),
            large_bodies: SharedPool::new(64, 2),
            exports: SharedPool::new(1, 1),
        }
    }
}
