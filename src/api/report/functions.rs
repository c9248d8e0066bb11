//! The reports on functions, their copies and their traffic.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::Severity;
use crate::telemetry::Tally;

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
    /// Why it needs attention, the worst first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attention: Vec<Concern>,
}

/// One reason why a function needs attention.
#[derive(Clone, Debug, Serialize)]
pub struct Concern {
    pub severity: Severity,
    /// One word, by which the page's search finds it, such as `failing` or `withdrawn`.
    pub kind: String,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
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
