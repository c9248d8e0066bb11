//! One background write.

use std::sync::Arc;
use std::time::Duration;

use crate::config::{BackendName, SyncSettings};
use crate::model::{Generation, Instance, Mark, Rank};

/// A repair is made only if fresh evidence yields an equal one, so it holds all that justifies it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repair {
    pub kind: RepairKind,
    pub backend: BackendName,
    /// The name, on the backend, of the function or of the mark to delete.
    pub name: Arc<str>,
    /// The rank to write, or the one that justifies a deletion.
    pub rank: Rank,
    /// The backends that the stamp to write names, or the only ones that an expiry reaches.
    pub backends: Vec<BackendName>,
    /// The mark to store.
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RepairKind {
    /// Brings an old copy up to date.
    Update,
    Create,
    /// Seals a copy's own stamp with the first key.
    Reseal,
    /// Writes a copy again under its backend's present `overrides`.
    Rewrite,
    /// Makes a kept copy outrank those to prune.
    Restamp,
    /// Scales a copy up from zero, to see whether it can replace another.
    Wake,
    /// Deletes a copy of an earlier deploy that is no longer wanted.
    Retire,
    /// Deletes a copy that the routing file no longer wants.
    Prune,
    /// Deletes a copy that a tombstone covers.
    Erase,
    /// Removes a revision beyond `keep_revisions`, from every backend.
    Expire,
    StoreMark,
    /// Stores a mark's successor, signed with the first key.
    ResignMark,
    /// Deletes a mark that a later one on the same backend replaces, or whose move has ended.
    DropMark,
    /// Deletes a mark that is no longer needed.
    Forget,
    /// Gives a backend a secret's latest value.
    PutSecret,
    /// The same for one that it does not list, and only if it has none.
    CreateSecret,
    DeleteSecret,
}

impl Repair {
    /// One that writes no stamp and no mark.
    pub fn of(
        kind: RepairKind,
        backend: &BackendName,
        name: &Arc<str>,
        generation: Generation,
    ) -> Self {
        let rank = Rank { generation, restamps: 0 };
        Self {
            kind,
            backend: backend.clone(),
            name: name.clone(),
            rank,
            backends: Vec::new(),
            mark: None,
        }
    }

    /// One that writes a copy again, under its own rank and backends.
    pub fn in_place(kind: RepairKind, instance: &Instance) -> Self {
        Self {
            rank: instance.rank().unwrap_or_default(),
            backends: instance.stamp().map(|stamp| stamp.backends.clone()).unwrap_or_default(),
            ..Self::of(kind, instance.backend(), &instance.name, Generation::default())
        }
    }

    /// One that ends in storing a mark.
    pub fn with_mark(kind: RepairKind, backend: &BackendName, mark: &Mark) -> Self {
        Self {
            mark: Some(mark.clone()),
            ..Self::of(kind, backend, &mark.function.name, mark.generation)
        }
    }

    pub fn is_on(&self, backend: &BackendName, name: &str) -> bool {
        self.backend == *backend && *self.name == *name
    }
}

impl RepairKind {
    pub const ALL: [Self; 17] = [
        Self::Rewrite,
        Self::PutSecret,
        Self::CreateSecret,
        Self::DeleteSecret,
        Self::Update,
        Self::Create,
        Self::Reseal,
        Self::Restamp,
        Self::Wake,
        Self::Retire,
        Self::Prune,
        Self::Erase,
        Self::Expire,
        Self::StoreMark,
        Self::ResignMark,
        Self::DropMark,
        Self::Forget,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Update => "update",
            Self::Create => "create",
            Self::Reseal => "reseal",
            Self::Restamp => "restamp",
            Self::Wake => "wake",
            Self::Retire => "retire",
            Self::Prune => "prune",
            Self::Erase => "erase",
            Self::Expire => "expire",
            Self::StoreMark => "store-mark",
            Self::ResignMark => "resign-mark",
            Self::DropMark => "drop-mark",
            Self::Forget => "forget",
            Self::Rewrite => "rewrite",
            Self::PutSecret => "put-secret",
            Self::CreateSecret => "create-secret",
            Self::DeleteSecret => "delete-secret",
        }
    }

    pub fn overwrites(self) -> bool {
        matches!(self, Self::Update | Self::Reseal | Self::Rewrite | Self::Restamp)
    }

    /// Whether a mark that has not been seen could make it wrong.
    pub fn depends_on_marks(self) -> bool {
        !matches!(self, Self::Erase | Self::StoreMark | Self::ResignMark | Self::DropMark)
    }

    /// How long its cause must have stood.
    pub fn delay(self, sync: &SyncSettings) -> Duration {
        match self {
            // Until it is stored, a restart would lose it.
            Self::StoreMark | Self::DropMark => Duration::ZERO,
            // Long enough to leave a deploy that is under way to the federator that took it.
            Self::Update | Self::Wake | Self::PutSecret | Self::CreateSecret => sync.interval / 4,
            _ => sync.settling_time(),
        }
    }
}
