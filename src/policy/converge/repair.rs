//! One background write.

use std::sync::Arc;
use std::time::Duration;

use strum::{EnumDiscriminants, IntoStaticStr, VariantArray};

use crate::config::{BackendName, SyncSettings};
use crate::model::{Generation, Holdings, Instance, Mark, Rank};

/// A write that the planner calls for, and that the reconciler makes once its cause has stood.
///
/// The reconciler reads the backends again first, and makes a repair only if that fresh evidence
/// yields an equal one. So an [`Action`] holds all that justifies it, even what the write itself
/// does not need.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repair {
    pub action: Action,
    pub backend: BackendName,
}

/// What a [`Repair`] does on its backend. A `slot` is a copy's name there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, EnumDiscriminants)]
#[strum_discriminants(
    name(RepairKind),
    doc = "An [`Action`] without its details. Logs and metrics use its name.",
    derive(PartialOrd, Ord, IntoStaticStr, VariantArray),
    strum(serialize_all = "kebab-case")
)]
pub enum Action {
    /// Brings an old copy up to date.
    Update(CopyWrite),
    /// Makes a copy on a wanted backend that has none.
    Create(CopyWrite),
    /// Seals a copy's own stamp with the first key.
    Reseal(CopyWrite),
    /// Writes a copy again under its backend's present `overrides`.
    Rewrite(CopyWrite),
    /// Makes a kept copy outrank the copies to prune.
    Restamp(CopyWrite),
    /// Scales a copy up from zero, to see whether it can replace another.
    Wake { slot: Arc<str>, generation: Generation },
    /// Deletes a copy of an earlier deploy that is no longer wanted, for a copy of rank `kept`.
    Retire { slot: Arc<str>, kept: Rank },
    /// Deletes a copy that the routing file no longer wants, for a copy of rank `kept`.
    Prune { slot: Arc<str>, kept: Rank },
    /// Deletes a copy that a tombstone covers.
    Erase { slot: Arc<str>, generation: Generation },
    /// Removes a revision beyond `keep_revisions`: from `only_on`, or else from every backend.
    Expire { slot: Arc<str>, generation: Generation, only_on: Option<Vec<BackendName>> },
    /// Stores a mark on a backend that lacks it.
    StoreMark(Mark),
    /// Stores a mark's successor, signed with the first key.
    ResignMark(Mark),
    /// Deletes a mark that a later one on the same backend replaces, or whose move has ended.
    DropMark { secret: Arc<str> },
    /// Deletes a mark that is no longer needed.
    Forget { secret: Arc<str> },
    /// Gives the backend a secret's latest value, and then this mark.
    PutSecret(Mark),
    /// The same for a backend that does not list the secret, and only if it has none.
    CreateSecret(Mark),
    /// Deletes a secret, and then stores this mark.
    DeleteSecret(Mark),
}

/// A write of one copy. The request to write comes from a sealed stamp.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CopyWrite {
    pub slot: Arc<str>,
    /// The rank of the stamp to write.
    pub rank: Rank,
    /// The backends that the stamp to write names.
    pub backends: Vec<BackendName>,
}

impl CopyWrite {
    /// Writes a copy again, under its own rank and backends.
    pub fn in_place(instance: &Instance) -> Self {
        Self {
            slot: instance.name.clone(),
            rank: instance.rank().unwrap_or_default(),
            backends: instance.stamp().map(|stamp| stamp.backends.clone()).unwrap_or_default(),
        }
    }
}

impl Action {
    pub fn on(self, backend: &BackendName) -> Repair {
        Repair { action: self, backend: backend.clone() }
    }

    /// The copy that the action is about. `None` if it is about a mark or a secret.
    pub fn slot(&self) -> Option<&Arc<str>> {
        match self {
            Self::Update(write)
            | Self::Create(write)
            | Self::Reseal(write)
            | Self::Rewrite(write)
            | Self::Restamp(write) => Some(&write.slot),
            Self::Wake { slot, .. }
            | Self::Retire { slot, .. }
            | Self::Prune { slot, .. }
            | Self::Erase { slot, .. }
            | Self::Expire { slot, .. } => Some(slot),
            Self::StoreMark(_)
            | Self::ResignMark(_)
            | Self::DropMark { .. }
            | Self::Forget { .. }
            | Self::PutSecret(_)
            | Self::CreateSecret(_)
            | Self::DeleteSecret(_) => None,
        }
    }
}

impl Repair {
    pub fn kind(&self) -> RepairKind {
        RepairKind::from(&self.action)
    }

    /// The backends' count of calls to the copies that it deletes. Queued calls, and functions that
    /// use a backend's own gateway, show only there. 0 for a copy that a user has removed.
    pub fn calls_to_doomed_copies(&self, function: &Holdings) -> f64 {
        match &self.action {
            Action::Retire { slot, .. } | Action::Prune { slot, .. } => {
                function.instance_on(&self.backend, slot).map_or(0.0, |copy| copy.invocations)
            }
            Action::Expire { slot, .. } => {
                let copies =
                    function.revision_in(slot).into_iter().flat_map(|slot| slot.own_instances());
                copies.map(|copy| copy.invocations).sum()
            }
            _ => 0.0,
        }
    }

    /// Whether it writes, scales or deletes this copy.
    pub fn is_of(&self, instance: &Instance) -> bool {
        self.backend == *instance.backend() && self.action.slot() == Some(&instance.name)
    }
}

impl RepairKind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it writes over a copy that is there.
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
            // Until a mark is stored, a restart would lose it.
            Self::StoreMark | Self::DropMark => Duration::ZERO,
            // Long enough to leave a deploy that is under way to the federator that took it.
            Self::Update | Self::Wake | Self::PutSecret | Self::CreateSecret => sync.interval / 4,
            _ => sync.settling_time(),
        }
    }
}
