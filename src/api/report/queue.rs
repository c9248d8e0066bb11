//! The reports on the queue: its part of `status`, and the answers of `queue list` and `queue retry`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The queue in a [`Status`](super::Status), within the user's grant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueueStatus {
    /// Why the queue cannot be used now. Its functions are then not known.
    pub trouble: Option<String>,
    /// The NATS servers that are not answering. Only a user who sees everything is told.
    pub servers_away: Vec<String>,
    /// Up to a thousand functions that have waiting or failed calls, the troubled ones first.
    pub functions: Vec<BacklogReport>,
}

/// One function's part of the queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BacklogReport {
    pub namespace: String,
    pub function: String,
    /// The calls that wait or run, and the callbacks that wait.
    pub waiting: u64,
    pub waiting_since: Option<Timestamp>,
    pub failed: u64,
    pub last_failure: Option<Timestamp>,
    /// Whether a call has waited for over five minutes.
    pub is_late: bool,
    /// Whether a call has failed for good within the last hour.
    pub is_failing: bool,
}

/// The answer to `GET queue`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueListing {
    pub functions: Vec<BacklogReport>,
    /// The oldest few of each function.
    pub calls: Vec<QueuedCallReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuedCallReport {
    /// Empty if the call's message cannot be read.
    pub id: String,
    pub namespace: String,
    pub function: String,
    pub has_failed: bool,
    /// When it was accepted, or when it failed.
    pub time: Timestamp,
    pub detail: String,
}

/// The answer to `POST queue/retry?id=` and `POST queue/drop?id=`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cleared {
    /// The function of each call that has left the failed ones, as `NAME.NAMESPACE`.
    pub functions: Vec<String>,
}
