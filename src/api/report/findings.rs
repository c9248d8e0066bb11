//! Findings, which `status`, `plan`, `prune` and `restore` report.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, DriftKind};

/// Something about one function: drift, a planned change, or a copy to prune.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub namespace: String,
    pub function: String,
    pub revision: Option<String>,
    pub backend: Option<String>,
    pub kind: FindingKind,
    pub detail: String,
    /// In a status: what the federator will do about it, or what the user should do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
}

/// What a [`Finding`] is about. In JSON every kind is one word, such as `create` or `secret-old`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    /// In a status: a copy's calls go elsewhere, because it keeps failing.
    Ejected,
    /// In a status: the function's recent calls keep failing.
    Failing,
    /// In a status: no copy can serve the function.
    Unserved,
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
    /// In a restore: a revision is deployed.
    Restore,
    /// In a restore: a function's releases are recorded.
    Record,
    /// In a restore: a revision stays away, unless its function is named.
    Skip,
    /// In a restore: a revision or a function cannot be deployed.
    Refuse,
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
            next_step: None,
        }
    }

    pub fn detail_and_next_step(&self) -> String {
        match &self.next_step {
            Some(next_step) => format!("{}. {next_step}", self.detail),
            None => self.detail.clone(),
        }
    }

    pub fn id(&self) -> FunctionId {
        FunctionId::new(self.namespace.as_str(), self.function.as_str())
    }

    pub fn of(function: &FunctionId, drift: Drift) -> Self {
        let Drift { kind, revision, backend, detail, .. } = drift;
        let kind = FindingKind::Drift(kind);
        Self::new(function, revision.as_deref(), backend.as_deref(), kind, detail)
    }
}

/// What a routing file would change. It is the answer to `POST plan`, with that file as the body.
/// A bad file is a 400 in plain text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub renames: Vec<Rename>,
    /// They call each backend by its new name.
    pub changes: Vec<Finding>,
    pub warnings: Vec<String>,
}

/// A backend that keeps its URL under a new name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rename {
    pub from: String,
    pub to: String,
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
