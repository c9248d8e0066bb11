//! The attempts of one call that brought no answer, and what the caller is told of them.

use std::sync::Arc;

use super::call::Call;
use super::error::CallError;
use super::replay::MAX_KEPT_BYTES;
use super::reply::Answer;
use crate::config::BackendName;
use crate::model::{
    Failure, Instance, InstanceStatus, Outcome, OutcomeKind, Readiness, Revision, Run, Snapshot,
};
use crate::openfaas::name;
use crate::policy::routing::rank;
use crate::policy::routing::steer::Steering;
use crate::telemetry::Failover;

/// One attempt that did not bring the function's answer.
pub struct Miss {
    pub outcome: Outcome,
    /// The system's own account of a connection's failure.
    pub cause: Option<String>,
    /// The answer that came instead, if it is one to pass on.
    pub answer: Option<Answer>,
}

/// The misses of one call, in order, across both of its passes.
#[derive(Default)]
pub struct Misses {
    all: Vec<MissedAttempt>,
    /// How many of the misses have been followed by another try.
    failed_over: usize,
    /// The platform's own error is the best answer there is, if no other copy fares better.
    pub best_answer: Option<Answer>,
}

struct MissedAttempt {
    backend: BackendName,
    name: Arc<str>,
    readiness: Readiness,
    outcome: Outcome,
    cause: Option<String>,
}

impl Misses {
    pub fn add(&mut self, instance: &Instance, Miss { outcome, cause, answer }: Miss) {
        // A refusal must not be passed on for a call that may have run elsewhere.
        let was_in_doubt = self.all.iter().any(|attempt| attempt.outcome.run != Run::No);
        let is_in_doubt = outcome.run != Run::No;
        if is_in_doubt && !was_in_doubt {
            self.best_answer = None;
        }
        if answer.is_some() && (is_in_doubt || !was_in_doubt) {
            self.best_answer = answer;
        }
        self.all.push(MissedAttempt {
            backend: instance.backend().clone(),
            name: instance.name.clone(),
            readiness: instance.readiness(),
            outcome,
            cause,
        });
    }

    /// Whether this copy has missed while in its present readiness. A copy that a look-up finds in
    /// another state is worth a second try.
    pub fn has_tried(&self, instance: &Instance) -> bool {
        self.all.iter().any(|attempt| {
            (&attempt.backend, &attempt.name, attempt.readiness)
                == (instance.backend(), &instance.name, instance.readiness())
        })
    }

    pub fn any_full(&self) -> bool {
        self.any(Failover::Full)
    }

    /// Whether the function may have moved or changed since the backends were last read.
    pub fn suggest_stale_view(&self, revision: &Revision) -> bool {
        let is_settled =
            self.any(Failover::Broken) || self.any_full() || self.any_is(OutcomeKind::OutOfTime);
        // Another federator's deploy may have been seen on only some of its backends.
        let has_old = revision.instances.iter().any(|state| state.status == InstanceStatus::Old);
        !is_settled && (self.all.is_empty() || self.any(Failover::Unavailable) || has_old)
    }

    /// The last miss, to be counted as the call goes on to another copy. No miss is returned twice.
    pub fn take_failover(&mut self) -> Option<(&BackendName, Failover)> {
        let is_new = self.failed_over < self.all.len();
        self.failed_over = self.all.len();
        if !is_new {
            return None;
        }
        self.all.last().map(|attempt| (&attempt.backend, Failover::after(attempt.outcome)))
    }

    /// What the caller is told when no copy has answered. "It may have run" outranks every other
    /// cause.
    pub fn error(
        &self,
        snapshot: &Snapshot,
        revision: &Revision,
        steering: &Steering,
        call: &Call<'_>,
    ) -> CallError {
        let function = revision.input.id.clone();
        let line = |MissedAttempt { backend, outcome, cause, .. }: &MissedAttempt| {
            format!("\n{}", outcome.line(backend, cause.as_deref()))
        };
        let mut lines: String = self.all.iter().map(line).collect();
        if !call.body.can_replay() {
            let limit = MAX_KEPT_BYTES >> 20;
            lines += &format!("\nIts body was not kept for another try. The limit is {limit} MiB.");
        }
        let is_inside = revision.targets().any(|target| steering.allows(target.instance.backend()));
        if !is_inside && !steering.rules.is_empty() {
            let name = |number: &usize| format!("call rule {number}");
            let rules: Vec<String> = steering.rules.iter().map(name).collect();
            lines += &format!("\nNo copy is on a backend allowed by {}.", rules.join(" and by "));
        }
        let mut is_path_refused = false;
        for state in &revision.instances {
            let backend = state.instance.backend();
            if let Some(cause) = state.instance.unreadable_because() {
                lines += &format!("\n{backend}: {cause}");
            } else if rank::could_go_astray(snapshot, backend, call.path.suffix) {
                lines += &format!("\n{backend}: faasd could take this path for another function's");
                is_path_refused = true;
            }
        }
        let has_copy_on = |pin: &&str| {
            revision.targets().any(|target| target.instance.backend().eq_ignore_ascii_case(pin))
        };
        let lacks_queues = call.path.is_async
            && is_inside
            && !is_path_refused
            && self.all.iter().all(|attempt| attempt.outcome.kind == OutcomeKind::NoQueue);
        if self.any(Failover::Broken) {
            CallError::Broken { function, lines }
        } else if self.any_full() {
            CallError::Full { function, lines }
        } else if let Some(pin) = call.pin().filter(|pin| !has_copy_on(pin)) {
            CallError::NotPinned { function, pin: name::quoted(pin) }
        } else if lacks_queues {
            CallError::NoQueue { function }
        } else if self.any_is(OutcomeKind::Failed(Failure::QueueDown)) {
            CallError::QueuesDown { function, lines }
        } else {
            CallError::Unreachable { function, lines }
        }
    }

    fn any(&self, reason: Failover) -> bool {
        self.all.iter().any(|attempt| Failover::after(attempt.outcome) == reason)
    }

    fn any_is(&self, kind: OutcomeKind) -> bool {
        self.all.iter().any(|attempt| attempt.outcome.kind == kind)
    }
}
