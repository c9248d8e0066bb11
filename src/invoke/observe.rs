//! What an attempt has shown of a backend and a copy.

use http::StatusCode;
use rustix::io::Errno;
use tokio::time::Instant;

use super::Invoker;
use super::attempt::{Attempt, AttemptResult};
use super::misses::Miss;
use crate::backend::{Outcome, SendError};
use crate::config::Strategy;
use crate::inventory::View;
use crate::openfaas::answer::Obstacle;

impl Invoker {
    /// Updates the backend's health and counts. Returns when the attempt ended.
    pub(super) fn observe(
        &self,
        view: &View,
        attempt: &Attempt<'_>,
        result: &AttemptResult,
    ) -> Instant {
        let (now, probe_interval) = (Instant::now(), view.config().sync.probe_interval());
        let (backend, routing) = (&attempt.pool.backend, &attempt.revision.routing);
        let took = now.saturating_duration_since(attempt.started);
        let outcome = match result {
            AttemptResult::Answered(response) => Some(match response.status() {
                StatusCode::TOO_MANY_REQUESTS => Outcome::FullOrFailed,
                status if status.is_server_error() => Outcome::FullOrFailed,
                status if status.is_client_error() => Outcome::CallerError,
                _ => Outcome::Served(took),
            }),
            AttemptResult::TimedOut => Some(Outcome::FullOrFailed),
            AttemptResult::Missed(miss, _) => match miss {
                Miss::AtLimit | Miss::DidNotRun(Obstacle::NoQueue) => None,
                Miss::DidNotRun(Obstacle::Full) => Some(Outcome::FullOrFailed),
                Miss::DidNotRun(Obstacle::Unavailable) => {
                    self.context.inventory.request_look_up(&attempt.instance.location.namespace);
                    Some(Outcome::Failed)
                }
                Miss::Doubtful(_) | Miss::Connection(SendError::MaybeSent(_)) => {
                    Some(Outcome::Failed)
                }
                Miss::Connection(SendError::NeverSent(error)) => {
                    // Our own lack of descriptors says nothing of the backend.
                    if !matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE)) {
                        backend.health.fail(miss, now, probe_interval);
                    }
                    None
                }
            },
        };
        if let Some(outcome) = outcome {
            let needs_speed = routing.strategy == Strategy::Fastest;
            backend.health.observe(routing.key, outcome, needs_speed, now, probe_interval);
        }
        let is_good = matches!(result, AttemptResult::Answered(response) if !response.status().is_server_error());
        self.shard.attempt(&backend.name, !is_good, took);
        now
    }
}
