//! Counts one connection on its worker, and within `--max-connections`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::OwnedSemaphorePermit;

/// One client connection's place. [`Worker::take`](super::worker::Worker::take) makes it, and it is
/// held until the stream closes. Dropping it lowers the worker's count and frees the place.
pub struct ConnectionPermit {
    connections: Arc<AtomicUsize>,
    _permit: OwnedSemaphorePermit,
}

impl ConnectionPermit {
    pub fn new(connections: Arc<AtomicUsize>, permit: OwnedSemaphorePermit) -> Self {
        connections.fetch_add(1, Relaxed);
        Self { connections, _permit: permit }
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.connections.fetch_sub(1, Relaxed);
    }
}
