//! The attempts of one call that brought no answer, and what the caller is told of them.

use std::sync::Arc;

use http::StatusCode;

use super::call::Call;
use super::error::CallError;
use super::replay::MAX_KEPT_BYTES;
use crate::backend::SendError;
use crate::config::BackendName;
use crate::model::{Instance, InstanceStatus, Readiness, Revision, Snapshot};
use crate::openfaas::answer::Obstacle;
use crate::openfaas::name;
use crate::policy::routing::rank;
use crate::policy::routing::repeat::Doubt;
use crate::policy::routing::steer::Steering;
use crate::telemetry::Failover;

/// Why a copy did not give the function's answer. The message is that backend's line in the
/// caller's error. [`Miss::doubt`] says whether the function may have run.
#[derive(Debug, thiserror::Error)]
pub enum Miss {
    #[error("it is at its max_inflight")]
    AtLimit,
    #[error(transparent)]
    Connection(#[from] SendError),
    #[error(transparent)]
    DidNotRun(Obstacle),
    /// A platform error that can follow a run.
    #[error("it answered {0}")]
    Doubtful(StatusCode),
    #[error("it answered 429, which may be its watchdog's")]
    MayBeFull,
    #[error("something other than OpenFaaS answered {0}")]
    Foreign(StatusCode),
}

/// The misses of one call, in order, across both of its passes.
#[derive(Default)]
pub struct Misses {
    all: Vec<MissedAttempt>,
    /// How many of the misses have been followed by another try.
    failed_over: usize,
}

struct MissedAttempt {
    backend: BackendName,
    name: Arc<str>,
    readiness: Readiness,
    miss: Miss,
}

impl Misses {
    pub fn add(&mut self, instance: &Instance, miss: Miss) {
        let (backend, name) = (instance.backend().clone(), instance.name.clone());
        self.all.push(MissedAttempt { backend, name, readiness: instance.readiness(), miss });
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
        let is_settled = self.any(Failover::Broken) || self.any_full();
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
        self.all.last().map(|attempt| (&attempt.backend, attempt.miss.reason()))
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
        let line = |attempt: &MissedAttempt| format!("\n{}: {}", attempt.backend, attempt.miss);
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
            && self.all.iter().all(|attempt| attempt.miss.reason() == Failover::NoQueue);
        if self.any(Failover::Broken) {
            CallError::Broken { function, lines }
        } else if self.any_full() {
            CallError::Full { function, lines }
        } else if let Some(pin) = call.pin().filter(|pin| !has_copy_on(pin)) {
            CallError::NotPinned { function, pin: name::quoted(pin) }
        } else if lacks_queues {
            CallError::NoQueue { function }
        } else {
            CallError::Unreachable { function, lines }
        }
    }

    fn any(&self, reason: Failover) -> bool {
        self.all.iter().any(|attempt| attempt.miss.reason() == reason)
    }
}

impl Miss {
    /// `None` if the function provably did not run.
    pub fn doubt(&self) -> Option<Doubt> {
        match self {
            Self::Connection(SendError::MaybeSent(_)) => Some(Doubt::NoAnswer),
            Self::Doubtful(_) | Self::MayBeFull | Self::Foreign(_) => Some(Doubt::PlatformError),
            Self::AtLimit | Self::DidNotRun(_) | Self::Connection(SendError::NeverSent(_)) => None,
        }
    }

    fn reason(&self) -> Failover {
        match self {
            Self::AtLimit | Self::DidNotRun(Obstacle::Full) | Self::MayBeFull => Failover::Full,
            Self::Connection(SendError::NeverSent(_)) => Failover::Connect,
            Self::DidNotRun(Obstacle::Unavailable) => Failover::Unavailable,
            Self::DidNotRun(Obstacle::NoQueue) => Failover::NoQueue,
            Self::Connection(SendError::MaybeSent(_)) | Self::Doubtful(_) | Self::Foreign(_) => {
                Failover::Broken
            }
        }
    }
}
