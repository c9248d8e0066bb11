//! What `/system/federation/` answers: the JSON that the commands and the status page read.
//!
//! States and kinds are text, so that an older command can show a newer federator's answer.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Counts, InnerFederation};
use crate::openfaas::{FunctionId, TextMap};
use crate::policy::converge::Drift;
use crate::telemetry::Tally;

/// `GET status`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub user: String,
    pub role: String,
    /// Whether the user sees only some functions. The counts of calls are then of those alone.
    #[serde(default)]
    pub is_tenant: bool,
    /// Differs between federators and after a restart, as the counters do.
    #[serde(default)]
    pub process: String,
    /// What callers have sent and got, since this federator started.
    #[serde(default)]
    pub calls: Tally,
    /// The federator's clock, for turning counters into rates.
    pub time_ms: i64,
    /// How many functions take no calls, because the key does not open their stamps.
    #[serde(default)]
    pub locked: usize,
    /// Only while the key file has several keys, and for a user who sees everything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_keys: Option<OldKeys>,
    pub config: ConfigStatus,
    pub backends: Vec<BackendStatus>,
    pub functions: usize,
    /// How much drift there is. `drift` lists the first thousand.
    pub drift_total: usize,
    pub drift: Vec<Finding>,
    /// By namespace: how much of it is about functions that no federator deployed.
    #[serde(default)]
    pub unmanaged_drift: BTreeMap<String, usize>,
    /// The copies whose calls go elsewhere because they keep failing, up to a thousand.
    #[serde(default)]
    pub ejected: Vec<Finding>,
    /// The last deploys that do not take all their function's calls, up to a thousand.
    #[serde(default)]
    pub releases: Vec<Progress>,
    /// The user's own team, or all for a user who sees everything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<TeamStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TeamStatus {
    pub name: String,
    pub source: String,
    /// While it is not, its calls and deploys are refused.
    pub known: bool,
    /// How many are in force.
    pub routes: usize,
    /// Why its file, or each of some objects, is not in force.
    pub refused: Vec<String>,
    /// Why its source cannot be read, or told its verdicts.
    pub trouble: Option<String>,
}

/// `GET wait/NAME?namespace=`: how far a function's last deploy has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub namespace: String,
    pub function: String,
    pub revision: Option<String>,
    /// Of the calls that name no revision, in percent.
    pub share: f64,
    /// `done`; `starting`; in a rollout `running`, `holding` or `stuck`; `withdrawn`; or `idle` if it
    /// will not take all calls by itself.
    pub state: String,
    pub detail: String,
    pub rollout: Option<RolloutReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolloutReport {
    /// The current revision.
    pub against: String,
    /// In percent.
    pub steps: Vec<f64>,
    /// From 1.
    pub step: usize,
    /// What this federator has counted at this step.
    pub canary: Counts,
    pub current: Counts,
}

/// The body of `POST release/NAME?namespace=`. That and `POST rollback/NAME` answer as `revisions`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseBody {
    pub revision: String,
    /// In percent. Without it, the revision becomes current.
    pub share: Option<f64>,
}

/// What still needs a key other than the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OldKeys {
    pub may_go: bool,
    pub copies: usize,
    pub marks: usize,
    /// The backends that cannot be read, and so may hold more.
    pub unknown: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConfigStatus {
    pub hash: String,
    pub loaded_at: Timestamp,
    /// Why the file on disk is not the one in force.
    pub error: Option<String>,
    /// Why `--config-map` cannot be followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendStatus {
    pub name: String,
    /// `healthy`, `slow`, `degraded`, `returning`, `down` or `unknown`.
    pub health: String,
    /// Empty while it is healthy.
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
    /// Those that failed, were answered 5xx, or whose answer broke off.
    pub errors: u64,
    /// Their summed time to the answer's head.
    pub seconds: f64,
    /// Whether some of its functions have never been listed by this federator.
    #[serde(default)]
    pub unread: bool,
    /// Its own backends, if it is a federator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inner: Option<InnerFederation>,
}

/// Something about one function: drift, a planned change, or a copy to prune.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub namespace: String,
    pub function: String,
    pub revision: Option<String>,
    pub backend: Option<String>,
    /// Drift: `pending`, `old`, `outside`, `surplus`, `removing`, `conflict`, `secret-missing`,
    /// `write-failed`, `namespace`, `release`, `differs`, `edited`, `ejected`, or `secret-old`, whose
    /// `function` is a secret. A plan: `create`, `rewrite`, `shift`, `strand` or `prune`.
    /// Pruning: `copy` or `revision`.
    pub kind: String,
    pub detail: String,
}

impl Finding {
    pub fn new(
        function: &FunctionId,
        (revision, backend): (Option<&str>, Option<&str>),
        kind: &str,
        detail: String,
    ) -> Self {
        Self {
            namespace: function.namespace.to_string(),
            function: function.name.to_string(),
            revision: revision.map(str::to_owned),
            backend: backend.map(str::to_owned),
            kind: kind.to_owned(),
            detail,
        }
    }

    pub fn of(function: &FunctionId, drift: Drift) -> Self {
        let copy = (drift.revision.as_deref(), drift.backend.as_deref());
        Self::new(function, copy, drift.kind.name(), drift.detail)
    }
}

/// One entry of `GET functions`.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionReport {
    pub name: String,
    pub namespace: String,
    /// 0 while revisions are off.
    pub revisions: usize,
    /// Of the revision that takes the most calls.
    pub copies: Vec<CopyReport>,
    /// Its revisions' names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<String>,
    /// What is wrong with it that `copies` does not show.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attention: Vec<String>,
}

/// `GET traffic`
#[derive(Clone, Debug, Serialize)]
pub struct TrafficReport {
    /// These two are as in [`Status`].
    pub process: String,
    pub time_ms: i64,
    /// By `NAME.NAMESPACE`. Those that nobody has called are left out.
    pub functions: BTreeMap<String, Tally>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyReport {
    pub backend: String,
    /// `ready`, `starting`, `cold`, `unreachable`, `stale`, `pending`, `old`, `outside`, `surplus`,
    /// `conflict`, `secret-old` or `ejected`.
    pub state: String,
    /// Why it is ejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub replicas: u64,
    pub available: u64,
}

/// `GET explain/NAME?namespace=`, or `POST explain` with a deploy request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub name: String,
    pub namespace: String,
    pub deployed: bool,
    /// Whether it has a copy that no federator deployed.
    #[serde(default)]
    pub adoptable: bool,
    /// Only if its last deploy does not take all calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    pub annotations: TextMap,
    pub routes: Routes,
    pub strategy: String,
    /// `all`, or a number.
    pub copies: String,
    pub backends: Vec<BackendVerdict>,
    /// Where the next call goes: one entry for each revision that has a share.
    pub calls: Vec<CallPlan>,
    #[serde(default)]
    pub call_settings: CallSettingsReport,
    /// The numbers of the rules that the call meets, from 1: one at most from each route's list.
    #[serde(default)]
    pub rules_met: Vec<usize>,
    /// Why the call would be refused.
    #[serde(default)]
    pub call_refusal: Option<String>,
    /// Why a deploy would be refused.
    pub refusal: Option<String>,
    /// Why a backend may refuse it.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The backends that are not answering, and may hold it.
    #[serde(default)]
    pub unreachable: Vec<String>,
}

/// In words.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallSettingsReport {
    pub rules: Vec<String>,
    pub sticky: Option<String>,
    pub picker: Option<String>,
    pub ignores_pins: bool,
    pub private: bool,
    pub limits: Option<String>,
    pub timeout: Option<String>,
}

/// The route that decided each matter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Routes {
    pub namespace: Option<String>,
    pub backends: Option<String>,
    pub revisions: Option<String>,
    #[serde(default)]
    pub calls: Option<String>,
    /// Its steps, in percent, if new revisions are rolled out.
    #[serde(default)]
    pub rollout: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendVerdict {
    pub name: String,
    pub kept: bool,
    pub reason: String,
    /// As in [`CopyReport`], where it holds or awaits one.
    pub state: Option<String>,
    /// The image of its present copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs: Option<String>,
    /// The image that it is sent, if it is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Its own values, such as `label a=b` or `env DB_URL`. An environment's values are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallPlan {
    pub revision: Option<String>,
    /// In percent.
    pub share: f64,
    /// In the likeliest order that they would be tried.
    pub backends: Vec<String>,
    /// By backend: why it stands there, unless it simply comes next.
    #[serde(default)]
    pub reasons: BTreeMap<String, String>,
}

/// `GET revisions/NAME?namespace=`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RevisionsReport {
    pub name: String,
    pub namespace: String,
    /// The last deployed comes first.
    pub revisions: Vec<RevisionReport>,
    /// Whether `releases` in the routing file decides which is current.
    #[serde(default)]
    pub pinned: bool,
    /// After a release: the backends that are away, and do not have it yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<String>,
    #[serde(default)]
    pub progress: Option<Progress>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RevisionReport {
    pub revision: String,
    /// The function's name on the backends.
    pub backend_name: String,
    pub image: String,
    pub deployed_at: Option<Timestamp>,
    pub ready: bool,
    pub copies: Vec<CopyReport>,
    pub aliases: Vec<String>,
    /// Of the calls to `current`, in percent.
    pub share: f64,
    pub canary: bool,
    #[serde(default)]
    pub withdrawn: bool,
    /// Why it does not take all calls.
    #[serde(default)]
    pub note: Option<String>,
    /// Since this federator started.
    pub calls: u64,
    pub errors: u64,
}

/// One entry of `GET secrets?namespace=`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretReport {
    pub name: String,
    pub namespace: String,
    /// Whether it is under `secrets` in the routing file.
    pub from_file: bool,
    pub copies: Vec<SecretCopy>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretCopy {
    pub backend: String,
    /// `current`, `own`, `old`, `removing`, `present`, `unlisted` or `unreachable`.
    pub state: String,
    pub written_at: Option<Timestamp>,
}

/// `POST plan`, with a routing file as the body. A bad file is a 400 in plain text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub changes: Vec<Finding>,
    pub warnings: Vec<String>,
}

/// `GET prune?keep=` answers this. `POST prune?keep=` takes the entries to remove, and skips any
/// that it would no longer list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prunable {
    pub items: Vec<Finding>,
}

/// `POST prune` answers this, after two `sync.interval`s or more.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pruned {
    pub removed: Vec<Finding>,
    /// Each one's `detail` says why.
    pub failed: Vec<Finding>,
}
