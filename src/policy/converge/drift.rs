//! One way in which a function is not as it should be.

use std::sync::Arc;

use super::Repair;
use crate::config::BackendName;
use crate::model::{Conflict, Revision};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    pub kind: DriftKind,
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    pub detail: String,
    /// What the federator may do about it.
    pub repair: Option<Repair>,
    /// Whether the repair must wait for a backend to answer.
    pub is_blocked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    /// For a repair that needs no one's attention.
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

    /// Whether some federator may be about to write because of it, where we can write too.
    pub fn invites_writes(&self) -> bool {
        use DriftKind::{Old, Outside, Pending, Removing, Surplus};
        matches!(self.kind, Pending | Old | Outside | Surplus | Removing) && !self.is_blocked
    }
}

impl DriftKind {
    pub const REPORTED: [Self; 13] = [
        Self::Pending,
        Self::Old,
        Self::Outside,
        Self::Surplus,
        Self::Removing,
        Self::Conflict,
        Self::SecretMissing,
        Self::WriteFailed,
        Self::Namespace,
        Self::Release,
        Self::SecretOld,
        Self::Differs,
        Self::Edited,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Old => "old",
            Self::Outside => "outside",
            Self::Surplus => "surplus",
            Self::Removing => "removing",
            Self::Conflict => "conflict",
            Self::SecretMissing => "secret-missing",
            Self::WriteFailed => "write-failed",
            Self::Namespace => "namespace",
            Self::Release => "release",
            Self::SecretOld => "secret-old",
            Self::Differs => "differs",
            Self::Edited => "edited",
            Self::Mark => "mark",
        }
    }
}
