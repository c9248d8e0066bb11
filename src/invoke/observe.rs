//! What an attempt has shown of a backend and a copy.

use http::StatusCode;
use rustix::io::Errno;
use tokio::time::Instant;

use super::Invoker;
use super::attempt::{Attempt, AttemptResult};
use super::misses::Miss;
use crate::backend::{FailureCause, Outcome, SendError, Tolerance};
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
        let now = Instant::now();
        let probe_interval = view.config().sync.probe_interval();
        let backend = &attempt.pool.backend;
        let routing = &attempt.revision.routing;
        let took = now.saturating_duration_since(attempt.started);
        let outcome = match result {
            AttemptResult::Answered(response) => Some(match response.status() {
                StatusCode::TOO_MANY_REQUESTS => Outcome::Full,
                status if status.is_server_error() => Outcome::Failed(FailureCause::ServerError),
                status if status.is_client_error() => Outcome::CallerError,
                _ => Outcome::Served(took),
            }),
            AttemptResult::TimedOut => Some(Outcome::Failed(FailureCause::Timeout)),
            AttemptResult::Missed(miss, _) => match miss {
                Miss::AtLimit | Miss::DidNotRun(Obstacle::NoQueue) => None,
                Miss::DidNotRun(Obstacle::Full) | Miss::MayBeFull => Some(Outcome::Full),
                Miss::DidNotRun(Obstacle::Unavailable) => {
                    self.context.inventory.request_look_up(&attempt.instance.location.namespace);
                    Some(Outcome::Failed(FailureCause::Unavailable))
                }
                Miss::Doubtful(_) | Miss::Connection(SendError::MaybeSent(_)) => {
                    Some(Outcome::Failed(FailureCause::Broken))
                }
                Miss::Foreign(_) => Some(Outcome::Failed(FailureCause::Foreign)),
                Miss::Connection(SendError::NeverSent(error)) => {
                    // The federator's lack of file descriptors says nothing of the backend.
                    if !matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE)) {
                        backend.health.fail(miss, now, probe_interval);
                    }
                    None
                }
            },
        };
        if let Some((assigned, outcome)) = attempt.assigned.zip(outcome) {
            self.count_for_trial(view, assigned, attempt, outcome);
        }
        // A queue's 202 says nothing of the function, and must not end the copy's ejection.
        let is_queued = attempt.is_async && matches!(outcome, Some(Outcome::Served(_)));
        let is_ejected =
            || backend.health.ejection(routing.health_key, now, probe_interval).is_some();
        if let Some(outcome) = outcome
            && !(is_queued && is_ejected())
        {
            let needs_speed = routing.strategy == Strategy::Fastest;
            let tolerance = Tolerance { eject_after: routing.eject_after, probe_interval };
            let ejected =
                backend.health.observe(routing.health_key, outcome, needs_speed, tolerance, now);
            if let Some(cause) = ejected {
                let function = attempt.revision.input.id.to_string();
                tracing::warn!(function, backend = &*backend.name, %cause, "a copy keeps failing");
            }
        }
        let is_good = match result {
            AttemptResult::Answered(response) => !response.status().is_server_error(),
            AttemptResult::Missed(..) | AttemptResult::TimedOut => false,
        };
        self.shard.attempt(routing.key, &backend.name, !is_good, took);
        now
    }
}
