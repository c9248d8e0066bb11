//! One background write.

use std::sync::Arc;
use std::time::Duration;

use crate::config::{BackendName, SyncSettings};
use crate::model::Rank;

/// A repair is taken only if fresh evidence yields an equal one, so it holds all that justifies it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repair {
    pub kind: RepairKind,
    pub backend: BackendName,
    /// The name, on the backend, of the function or the tombstone.
    pub name: Arc<str>,
    /// The rank to write, or the one that justifies a deletion.
    pub rank: Rank,
    /// The backends that the stamp to write names.
    pub backends: Vec<BackendName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RepairKind {
    /// Brings an old copy up to date.
    Update,
    Create,
    /// Seals a stamp with the first key.
    Reseal,
    /// Makes a kept copy outrank those to prune.
    Restamp,
    /// Deletes a copy that a redeploy has moved.
    Retire,
    /// Deletes a copy that the routing file no longer wants.
    Prune,
    /// Deletes a copy that a tombstone covers.
    Erase,
    /// Removes a revision beyond `keep_revisions`, from every backend.
    Expire,
    /// Deletes a tombstone.
    Forget,
}

impl RepairKind {
    pub const ALL: [Self; 9] = [
        Self::Update,
        Self::Create,
        Self::Reseal,
        Self::Restamp,
        Self::Retire,
        Self::Prune,
        Self::Erase,
        Self::Expire,
        Self::Forget,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Update => "update",
            Self::Create => "create",
            Self::Reseal => "reseal",
            Self::Restamp => "restamp",
            Self::Retire => "retire",
            Self::Prune => "prune",
            Self::Erase => "erase",
            Self::Expire => "expire",
            Self::Forget => "forget",
        }
    }

    pub fn overwrites(self) -> bool {
        matches!(self, Self::Update | Self::Reseal | Self::Restamp)
    }

    /// How long its cause, and the routing file, must have stood.
    pub fn delay(self, sync: &SyncSettings) -> Duration {
        match self {
            // Long enough to leave a deploy that is under way to the federator that took it.
            Self::Update => sync.interval / 4,
            // Two intervals let any write that raced the evidence land, and be seen.
            _ => sync.settle.max(sync.interval * 2),
        }
    }
}
