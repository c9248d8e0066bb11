//! One way in which a function is not as it should be.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::Repair;
use crate::config::BackendName;
use crate::model::{Conflict, Revision};

/// One difference between what is wanted and what the backends hold.
///
/// The planner finds drift. `status` and the metrics report it, and the reconciler makes its
/// repair, if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    pub kind: DriftKind,
    /// The tag of the revision that it concerns, if that revision has one.
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    pub detail: String,
    /// What the federator may do about it.
    pub repair: Option<Repair>,
    /// Whether the repair must wait for a backend to answer.
    pub is_blocked: bool,
}

/// What sort of difference a [`Drift`] is. `docs/reference/convergence.md` explains each kind under the
/// kebab-case name that the JSON and the metrics use.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DriftKind {
    Pending,
    Old,
    Outside,
    Surplus,
    Removing,
    Conflict,
    SecretMissing,
    WriteFailed,
    Namespace,
    Release,
    SecretOld,
    Differs,
    Edited,
    Lost,
    /// A mark that waits to be stored or cleared. It needs no one's attention.
    Mark,
}

impl Drift {
    pub fn new(
        kind: DriftKind,
        revision: Option<&Revision>,
        backend: Option<&BackendName>,
        detail: impl Into<String>,
    ) -> Self {
        let revision = revision.and_then(|revision| revision.tag.clone());
        Self {
            kind,
            revision,
            backend: backend.cloned(),
            detail: detail.into(),
            repair: None,
            is_blocked: false,
        }
    }

    /// Wraps a repair that needs no one's attention.
    pub fn upkeep(repair: Repair) -> Self {
        let drift = Self::new(DriftKind::Mark, None, Some(&repair.backend), "");
        Self { repair: Some(repair), ..drift }
    }

    pub fn conflict(revision: Option<&Revision>, backend: &BackendName, why: Conflict) -> Self {
        let detail = match why {
            Conflict::Intruder => {
                format!("{why}; remove this copy, or have an admin deploy over it")
            }
            Conflict::Unreadable(_) => format!("{why}; this copy takes no calls"),
            _ => why.to_string(),
        };
        Self::new(DriftKind::Conflict, revision, Some(backend), detail)
    }

    /// Whether some federator may be about to write because of this drift, on a backend that this
    /// federator can write to as well.
    pub fn invites_writes(&self) -> bool {
        use DriftKind::{Old, Outside, Pending, Removing, Surplus};
        matches!(self.kind, Pending | Old | Outside | Surplus | Removing) && !self.is_blocked
    }
}

impl DriftKind {
    /// The kinds that users are told of.
    pub fn reported() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(|kind| *kind != Self::Mark)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}
