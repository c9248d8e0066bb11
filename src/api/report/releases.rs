//! The reports of `wait`, `revisions`, `release` and `rollback`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::CopyReport;
use crate::model::{Counts, RoleName};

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
    /// Why some wanted backend is not known to have the deploy. `None` once all have it.
    pub unwritten: Option<String>,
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
    /// It was updated in place, on a backend that hides whether the new replicas have started.
    Unknown,
    /// Its rollout is waiting out a step, or ending one.
    Running,
    /// Its rollout waits for something other than time.
    Holding,
    /// Its rollout is still holding after its deadline, or a backend has failed to start it.
    Stuck,
    Withdrawn,
    /// A user has given it a share of the calls, which it keeps until the next release.
    Canary,
    /// It will not take all calls by itself.
    Idle,
}

impl ProgressState {
    /// Whether a wait ends here, since what follows is up to a user.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Starting | Self::Running | Self::Holding)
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
    /// When the canary was withdrawn. Only a federator that was running then knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn_at: Option<Timestamp>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackReport>,
    pub progress: Option<Progress>,
}

/// What a rollback has done, or would do. `GET rollback/NAME` is the dry run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RollbackReport {
    /// The revision of the last deploy or release.
    pub undone: String,
    /// `false` if that revision was withdrawn already.
    pub changed: bool,
    pub current: Option<String>,
    /// The revision to `release` in order to go further back.
    pub previous: Option<String>,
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
    pub role: RoleName,
    pub canary: bool,
    pub withdrawn: bool,
    /// Why it does not take all calls.
    pub note: Option<String>,
    /// `calls` and `errors` are counted since this federator started.
    pub calls: u64,
    pub errors: u64,
}
