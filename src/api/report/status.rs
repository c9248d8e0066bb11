//! The report of `status`: the federation at a glance.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Finding, Problem, Progress, QueueStatus};
use crate::model::{Health, InnerFederation};
use crate::openfaas::TextMap;
use crate::telemetry::Tally;

/// The answer to `GET status`: the federation at a glance, within the user's grant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub user: String,
    pub role: String,
    /// Whether the user sees only some functions. The counts of calls are then of those alone.
    pub is_tenant: bool,
    /// Two readings of the counters can be compared only if this is the same in both.
    pub process: String,
    /// What callers have sent and got, since this federator started.
    pub calls: Tally,
    /// The federator's clock, for turning counters into rates.
    pub time_ms: i64,
    /// How many functions take no calls, because the key does not open their stamps.
    pub locked: usize,
    /// Present only while the key file has several keys, and for a user who sees everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_keys: Option<OldKeys>,
    pub config: ConfigStatus,
    pub backends: Vec<BackendStatus>,
    pub functions: usize,
    /// How many of those have a copy that no federator has deployed.
    pub unadopted: usize,
    /// How much drift there is. `drift` lists the first thousand.
    pub drift_total: usize,
    pub drift: Vec<Finding>,
    /// By namespace: how much of the drift is about functions that no federator deployed.
    pub unmanaged_drift: BTreeMap<String, usize>,
    /// The copies whose calls go elsewhere because they keep failing, up to a thousand.
    pub ejected: Vec<Finding>,
    /// The functions whose recent calls keep failing on this federator, up to a thousand.
    pub failing: Vec<Finding>,
    /// The functions that no copy can serve, up to a thousand.
    pub unserved: Vec<Finding>,
    /// The last deploys that do not take all their function's calls, up to a thousand.
    pub releases: Vec<Progress>,
    /// Present if the routing file has a queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<QueueStatus>,
    /// The user's own team, or all for a user who sees everything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<TeamStatus>,
    /// What the fields above add up to, the worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
}

/// One team in a [`Status`]: where its routes come from, and whether they are in force.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TeamStatus {
    pub name: String,
    pub source: String,
    /// Whether the team's routes are known. Until they are, its calls and deploys are refused.
    pub known: bool,
    /// How many routes are in force.
    pub routes: usize,
    /// Why the team's file, or each refused object, is not in force.
    pub refused: Vec<String>,
    /// Why the team's source cannot be read, or cannot be told its verdicts.
    pub trouble: Option<String>,
}

/// What still needs a key other than the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OldKeys {
    pub may_go: bool,
    pub copies: usize,
    pub marks: usize,
    /// Whether a waiting call needs one, or may while the queue cannot be read.
    pub queue: bool,
    /// The backends that cannot be read, and so may hold more.
    pub unknown: Vec<String>,
}

/// The routing file that is in force, as part of a [`Status`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConfigStatus {
    pub hash: String,
    pub loaded_at: Timestamp,
    /// Why the file on disk is not the one in force.
    pub error: Option<String>,
    /// Why `--config-map` cannot be followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map: Option<String>,
}

/// One backend in a [`Status`]: its health, its settings and this federator's counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendStatus {
    pub name: String,
    pub health: Health,
    /// Why the backend is not healthy. Empty while it is.
    pub reason: String,
    /// Such as `faas-netes gateway` or `faasd provider`.
    pub kind: String,
    pub labels: TextMap,
    pub drain: bool,
    pub probe_ms: Option<f64>,
    pub inflight: u32,
    pub max_inflight: Option<u32>,
    pub functions: usize,
    pub max_functions: Option<u32>,
    /// Attempts since this federator started.
    pub calls: u64,
    /// The attempts that were not served, through no fault of their callers'.
    pub errors: u64,
    /// All attempts' summed time to the answer's head.
    pub seconds: f64,
    /// Whether some of its functions have never been listed by this federator.
    pub unread: bool,
    /// Its own backends, if it is a federator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner: Option<InnerFederation>,
}
