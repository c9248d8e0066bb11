//! Hands an attempt's outcome to everything that counts it: health, the judge and the counters.

use std::time::Duration;

use tokio::time::Instant;

use super::Invoker;
use super::watch::{Phase, Watch};
use crate::backend::{Lane, Sign};
use crate::config::Strategy;
use crate::inventory::Asker;
use crate::model::{Outcome, OutcomeKind, Party};
use crate::policy::outcome::{self, Ending};
use crate::telemetry::{AnswerSample, CountedAttempt};

impl Invoker {
    /// Decides the outcome of an attempt that has ended, and counts it. `cause` is the system's own
    /// account of a connection's failure.
    pub(super) fn observe(
        &self,
        watch: &Watch,
        ending: Ending,
        cause: Option<&str>,
        now: Instant,
    ) -> Outcome {
        let circumstances = watch.circumstances(now);
        let outcome = outcome::decide(ending, circumstances);
        if outcome.is_held_back() {
            return outcome;
        }
        let took = match &watch.phase {
            Phase::Answering(flow) => flow.began - watch.started,
            Phase::Unsent | Phase::Sent => circumstances.took,
        };
        let backend = &watch.pool.backend;
        match outcome.at_fault {
            Party::Caller => {}
            Party::Backend => {
                let cause = format!("{}: {}", outcome.kind, cause.unwrap_or_default());
                backend.health.fail(&cause, now, watch.probe_interval);
            }
            _ => self.update_health(watch, outcome, took, now),
        }
        if outcome.at_fault == Party::Platform {
            self.context.inventory.request_look_up(Asker::Caller, &watch.function.id.namespace);
        }
        if let Some(entry) = &watch.trial {
            entry.count(&self.context.trials, &watch.function.id, outcome, took);
        }

        // A quick 4xx is no guide to how long the function's work takes.
        let is_success = matches!(outcome.kind, OutcomeKind::Served | OutcomeKind::Queued);
        let wait = if is_success { watch.longest_wait(took, circumstances.upload) } else { None };
        let sample = AnswerSample { is_async: watch.is_async, ended: now, wait };
        self.shard.attempt(CountedAttempt {
            revision: watch.revision().routing.key,
            backend: &backend.name,
            outcome,
            took,
            answer: outcome.is_answer().then_some(sample),
        });
        outcome
    }

    fn update_health(&self, watch: &Watch, outcome: Outcome, took: Duration, now: Instant) {
        let backend = &watch.pool.backend;
        let routing = &watch.revision().routing;
        // An ejection needs failures in a row. Calls that hang together, while the copy goes on
        // answering others, are no such row.
        let last_answer =
            || self.context.counters.last_answer(routing.key, &backend.name, watch.is_async);
        if outcome.kind.is_trouble() && last_answer() > Some(watch.started) {
            return;
        }

        let is_about_queue = watch.is_async && outcome.at_fault != Party::Platform;
        let lane = Lane::of(routing.health_key, is_about_queue);
        let sign = Sign {
            kind: outcome.kind,
            took,
            eject_after: routing.eject_after,
            probe_interval: watch.probe_interval,
        };
        let needs_speed = routing.strategy == Strategy::Fastest;
        let Some(cause) = backend.health.observe(lane, sign, needs_speed, now) else { return };
        let backend = &*backend.name;
        if is_about_queue {
            tracing::warn!(backend, %cause, "a queue keeps failing");
        } else {
            let function = watch.function.id.to_string();
            tracing::warn!(function, backend, %cause, "a copy keeps failing");
        }
    }
}
