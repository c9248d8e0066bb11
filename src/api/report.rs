//! What `/system/federation/` answers: the JSON that the commands and the status page read.
//!
//! [`super::federation`] makes these reports. The commands read them with the same types, so a
//! command needs a federator of its own release. A field has a `serde` default only if the
//! federator leaves it out when it is empty.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::model::{Counts, InnerFederation};
use crate::openfaas::{FunctionId, TextMap};
use crate::policy::converge::{Drift, DriftKind};
use crate::telemetry::Tally;

/// The answer to `GET status`: the federation at a glance, within the user's grant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub user: String,
    pub role: String,
    /// Whether the user sees only some functions. The counts of calls are then of those alone.
    pub is_tenant: bool,
    /// Differs between federators and after a restart, as the counters do.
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
    /// How much drift there is. `drift` lists the first thousand.
    pub drift_total: usize,
    pub drift: Vec<Finding>,
    /// By namespace: how much of the drift is about functions that no federator deployed.
    pub unmanaged_drift: BTreeMap<String, usize>,
    /// The copies whose calls go elsewhere because they keep failing, up to a thousand.
    pub ejected: Vec<Finding>,
    /// The last deploys that do not take all their function's calls, up to a thousand.
    pub releases: Vec<Progress>,
    /// The user's own team, or all for a user who sees everything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<TeamStatus>,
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

/// `GET wait/NAME?namespace=`: how far a function's last deploy has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub namespace: String,
    pub function: String,
    pub revision: Option<String>,
    /// The percentage that it takes of the calls that name no revision.
    pub share: f64,
    pub state: ProgressState,
    pub detail: String,
    pub rollout: Option<RolloutReport>,
}

/// Where a function's last deploy stands on its way to taking all calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ProgressState {
    /// It is ready, and takes all calls.
    Done,
    /// It is current, but not yet ready on every wanted backend.
    Starting,
    /// Its rollout is waiting out a step, or ending one.
    Running,
    /// Its rollout waits for something other than time.
    Holding,
    /// Its rollout is still holding after its deadline.
    Stuck,
    Withdrawn,
    /// It will not take all calls by itself.
    Idle,
}

impl ProgressState {
    /// Whether waiting longer would change nothing.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Withdrawn | Self::Idle)
    }
}

/// The step that a rollout has reached, as part of a [`Progress`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolloutReport {
    /// The current revision, which the canary is compared with.
    pub against: String,
    /// The canary's share at each step, in percent.
    pub steps: Vec<f64>,
    /// The number of the present step, counted from 1.
    pub step: usize,
    /// What this federator has counted at this step.
    pub canary: Counts,
    pub current: Counts,
}

/// The body of `POST release/NAME?namespace=`. A release and a rollback both answer with a
/// [`RevisionsReport`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseBody {
    pub revision: String,
    /// In percent. Without a share, the revision becomes current.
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

/// A backend's health in one word, as far as it concerns the user who asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Healthy,
    /// Its listings take longer than `timeouts.list`.
    Slow,
    /// It is up, but cannot be listed in full, or is a federator that has trouble.
    Degraded,
    /// It is back, and its share of calls is rising.
    Returning,
    Down,
    /// It has not answered yet.
    Unknown,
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
    /// The attempts that failed, were answered 5xx, or whose answer broke off.
    pub errors: u64,
    /// All attempts' summed time to the answer's head.
    pub seconds: f64,
    /// Whether some of its functions have never been listed by this federator.
    pub unread: bool,
    /// Its own backends, if it is a federator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner: Option<InnerFederation>,
}

/// Something about one function: drift, a planned change, or a copy to prune.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub namespace: String,
    pub function: String,
    pub revision: Option<String>,
    pub backend: Option<String>,
    pub kind: FindingKind,
    pub detail: String,
}

/// What a [`Finding`] is about. In JSON every kind is one word, such as `create` or `secret-old`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    /// In a status: a copy's calls go elsewhere, because it keeps failing.
    Ejected,
    /// In a plan: a backend gets a copy.
    Create,
    /// In a plan: a copy is written again, with other overrides.
    Rewrite,
    /// In a plan: calls go elsewhere.
    Shift,
    /// In a plan: a copy stays where the file no longer wants it, or out of reach.
    Strand,
    /// In a plan: a copy or a revision is removed.
    Prune,
    /// In pruning: one backend's copy.
    Copy,
    /// In pruning: a whole revision.
    Revision,
    /// In a status: drift. For `secret-old`, the finding's `function` is a secret.
    #[serde(untagged)]
    #[strum(transparent)]
    Drift(DriftKind),
}

impl Finding {
    pub fn new(
        function: &FunctionId,
        revision: Option<&str>,
        backend: Option<&str>,
        kind: FindingKind,
        detail: String,
    ) -> Self {
        Self {
            namespace: function.namespace.to_string(),
            function: function.name.to_string(),
            revision: revision.map(str::to_owned),
            backend: backend.map(str::to_owned),
            kind,
            detail,
        }
    }

    pub fn of(function: &FunctionId, drift: Drift) -> Self {
        let Drift { kind, revision, backend, detail, .. } = drift;
        let kind = FindingKind::Drift(kind);
        Self::new(function, revision.as_deref(), backend.as_deref(), kind, detail)
    }
}

/// One entry of `GET functions`.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionReport {
    pub name: String,
    pub namespace: String,
    /// 0 while revisions are off.
    pub revisions: usize,
    /// The copies of the revision that takes the most calls.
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

/// The answer to `GET traffic`: the counts of calls to each function that the user can see.
#[derive(Clone, Debug, Serialize)]
pub struct TrafficReport {
    /// `process` and `time_ms` are as in [`Status`].
    pub process: String,
    pub time_ms: i64,
    /// By `NAME.NAMESPACE`. Functions that nobody has called are left out.
    pub functions: BTreeMap<String, Tally>,
}

/// A copy's state in one word. Where several fit, `federation::copies` chooses among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CopyState {
    /// It has an available replica.
    Ready,
    /// It has replicas, none yet available.
    Starting,
    /// It is scaled to zero.
    Cold,
    /// Its backend takes no calls.
    Unreachable,
    /// Its backend takes calls, but cannot be listed.
    Stale,
    /// It is wanted, and not there yet.
    Pending,
    /// It is of an earlier deploy.
    Old,
    /// It is outside the function's fence.
    Outside,
    /// It is inside the fence, but placement does not want it.
    Surplus,
    /// It cannot be trusted as a copy, and takes no calls.
    Conflict,
    /// Its backend has an old value of a secret that it uses.
    SecretOld,
    /// It keeps failing, and is tried last.
    Ejected,
}

/// One copy of a revision that a backend holds or awaits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyReport {
    pub backend: String,
    pub state: CopyState,
    /// Why the copy is ejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub replicas: u64,
    pub available: u64,
}

/// Why a function is, or would be, where it is. It is the answer to `GET explain/NAME?namespace=`,
/// and to `POST explain` with a deploy request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub name: String,
    pub namespace: String,
    pub deployed: bool,
    /// Whether it has a copy that no federator deployed.
    pub adoptable: bool,
    /// Present only if its last deploy does not take all calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    pub annotations: TextMap,
    pub routes: Routes,
    pub strategy: String,
    /// `all`, or a number.
    pub copies: String,
    pub backends: Vec<BackendVerdict>,
    /// Where the next call goes: one entry for each revision that has a share.
    pub calls: Vec<CallPlan>,
    pub call_settings: CallSettingsReport,
    /// The numbers of the rules that the call meets, from 1: one at most from each route's list.
    pub rules_met: Vec<usize>,
    /// Why the call would be refused.
    pub call_refusal: Option<String>,
    /// Why a deploy would be refused.
    pub refusal: Option<String>,
    /// Why a backend may refuse the deploy.
    pub warnings: Vec<String>,
    /// The backends that are not answering, and may hold the function.
    pub unreachable: Vec<String>,
}

/// The settings for a function's calls, in words, as part of an [`Explanation`].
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
    pub calls: Option<String>,
    /// The rollout's steps, in percent, if new revisions are rolled out.
    pub rollout: Vec<f64>,
}

/// Whether placement keeps one backend for a function, and why, as part of an [`Explanation`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendVerdict {
    pub name: String,
    pub kept: bool,
    pub reason: String,
    /// The state of the copy, if the backend holds or awaits one.
    pub state: Option<CopyState>,
    /// The image of its present copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<String>,
    /// The image that it is sent, if it is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Its own values, such as `label a=b` or `env DB_URL`. An environment's values are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
}

/// Where the next call goes if it falls to one revision, as part of an [`Explanation`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallPlan {
    pub revision: Option<String>,
    /// In percent.
    pub share: f64,
    /// In the likeliest order that they would be tried.
    pub backends: Vec<String>,
    /// By backend: why it has its place in that order, unless it simply comes next.
    pub reasons: BTreeMap<String, String>,
}

/// The answer to `GET revisions/NAME?namespace=`: the revisions that the user can see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RevisionsReport {
    pub name: String,
    pub namespace: String,
    /// The last deployed comes first.
    pub revisions: Vec<RevisionReport>,
    /// Whether `releases` in the routing file decides which is current.
    pub pinned: bool,
    /// After a release: the backends that are away, and do not have its mark yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<String>,
    pub progress: Option<Progress>,
}

/// One revision in a [`RevisionsReport`], with its copies, share and counts.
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
    /// The percentage that it takes of the calls to `current`.
    pub share: f64,
    pub canary: bool,
    pub withdrawn: bool,
    /// Why it does not take all calls.
    pub note: Option<String>,
    /// `calls` and `errors` are counted since this federator started.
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

/// What one backend has of a secret, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SecretState {
    /// The backend took the last write.
    Current,
    /// The backend took the last write, which gave it a value of its own.
    Own,
    /// The backend has missed a write.
    Old,
    /// The backend has missed the secret's removal.
    Removing,
    /// The backend lists the secret, but no mark says which write it took.
    Present,
    /// The backend does not list the secret.
    Unlisted,
    /// The backend's secrets cannot be listed.
    Unreachable,
}

/// One backend's entry in a [`SecretReport`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretCopy {
    pub backend: String,
    pub state: SecretState,
    pub written_at: Option<Timestamp>,
}

/// What a routing file would change. It is the answer to `POST plan`, with that file as the body.
/// A bad file is a 400 in plain text.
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
