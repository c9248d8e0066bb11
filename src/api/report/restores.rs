//! What `restore` sends, and what it is told.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::model::SavedFunction;

/// The body of `POST restore`, which takes one function, and of `POST restore/plan`.
#[derive(Serialize, Deserialize)]
pub struct RestoreBody {
    /// As a backup has them.
    pub functions: Vec<SavedFunction>,
    /// Whether these functions are to come back even if they were removed after the backup.
    #[serde(default)]
    pub named: bool,
}

/// What a restore has done, or would do. A function that lacks nothing has no finding.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RestoreReport {
    pub findings: Vec<Finding>,
    /// Only a plan has these.
    pub secrets_to_set: BTreeSet<LackingSecret>,
    /// The backends that may hold later deploys unseen. Only a plan has these.
    pub silent: BTreeSet<String>,
}

/// A secret that a restored copy would use, and that its backend does not list.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LackingSecret {
    pub namespace: String,
    pub name: String,
    pub backend: String,
}

impl RestoreReport {
    pub fn extend(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.secrets_to_set.extend(other.secrets_to_set);
        self.silent.extend(other.silent);
    }
}
