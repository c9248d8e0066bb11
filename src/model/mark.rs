//! A mark: a signed fact about a function or a secret, and what it covers and replaces.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};

use super::{Generation, Instance, Withdrawal};
use crate::config::Share;
use crate::openfaas::FunctionId;

const SUBJECT_BYTES: usize = 16;

/// Something that has happened, and that the copies on the backends do not show by themselves.
///
/// A federator makes a mark when a user removes or releases a function or writes a secret, and
/// when a move or a step of a rollout ends. It stores the mark as the name of a hidden secret, so
/// that every other federator reads it. A stored mark never changes: a later one
/// [replaces](Self::replaces) it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub fact: Fact,
    /// When it happened. A move or a rollout's step has the generation of its deploy.
    pub generation: Generation,
    /// The backends that the fact holds for. `None` stands for all.
    pub backends: Option<BTreeSet<BackendDigest>>,
}

/// What a [`Mark`] says.
///
/// A `slot` is one revision's name on the backends, and `None` stands for every revision. A
/// `serial` orders the marks of one fact, whose generation must not change. It rises, by one or
/// more, each time that the fact is written again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// A tombstone: the copies from before the mark's generation were removed.
    Removed { function: FunctionId, slot: Option<Arc<str>> },
    /// A tombstone that expired revisions share: the copies of every revision, from the generation
    /// `since` up to just before the mark's, were removed.
    Expired { function: FunctionId, since: Generation },
    /// Calls have left the copies of the mark's generation and before, for a copy inside the fence.
    Moved { function: FunctionId, slot: Option<Arc<str>> },
    /// A user or a rollout has decided which calls a revision gets.
    Release { function: FunctionId, step: ReleaseStep, slot: Arc<str>, serial: u16 },
    /// The backend that holds the mark has taken a write of the secret with this
    /// [subject](Mark::secret_subject).
    Secret { subject: Arc<str>, write: SecretWrite, serial: u16 },
}

/// Within one generation, a later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReleaseStep {
    /// The revision has this share of the calls.
    Share(Share),
    /// A later deploy or release came first. A promotion that its writer had not seen outranks it.
    Replaced,
    /// The revision became current, and those deployed before that no longer can by themselves.
    Current,
    Withdrawn(Withdrawal),
}

/// What was done to a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretWrite {
    /// A user's write is about to change its value. The mark of the outcome comes afterwards.
    Begun,
    /// A user gave it a value through the API.
    Set,
    /// It was given the value of a file, which has this fingerprint.
    SetFromFile(u64),
    Unset,
}

/// Orders the marks of one revision's releases, or of one secret. The fields count in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MarkRank {
    generation: Generation,
    step: Option<ReleaseStep>,
    serial: u16,
    /// Only breaks ties, since a fingerprint changes whenever its mark is signed again.
    write: Option<SecretWrite>,
}

/// Stands for a backend's name, which may be too long for a mark, or not fit in a secret's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackendDigest(pub(super) u32);

impl BackendDigest {
    pub fn of(backend: &str) -> Self {
        let hash = digest(&SHA256, backend.as_bytes());
        Self(hash.as_ref().first_chunk().map_or(0, |start| u32::from_be_bytes(*start)))
    }
}

impl Fact {
    pub fn release(function: FunctionId, slot: Arc<str>, step: ReleaseStep) -> Self {
        Self::Release { function, step, slot, serial: 0 }
    }

    pub fn secret(subject: &str, write: SecretWrite) -> Self {
        Self::Secret { subject: subject.into(), write, serial: 0 }
    }
}

impl Mark {
    /// The value of every mark's secret. Backends refuse an empty one.
    pub const VALUE: &str = "removed";

    /// A mark that holds for every backend.
    pub fn new(fact: Fact, generation: Generation) -> Self {
        Self { fact, generation, backends: None }
    }

    /// Stands for a secret's name, which may not fit in a mark's.
    pub fn secret_subject(name: &str) -> Arc<str> {
        crate::config::short_hash(name.as_bytes(), SUBJECT_BYTES).into()
    }

    /// `None` for the mark of a secret.
    pub fn function(&self) -> Option<&FunctionId> {
        match &self.fact {
            Fact::Removed { function, .. }
            | Fact::Expired { function, .. }
            | Fact::Moved { function, .. }
            | Fact::Release { function, .. } => Some(function),
            Fact::Secret { .. } => None,
        }
    }

    /// The function's name, or the secret's subject.
    pub fn subject(&self) -> &Arc<str> {
        match &self.fact {
            Fact::Removed { function, .. }
            | Fact::Expired { function, .. }
            | Fact::Moved { function, .. }
            | Fact::Release { function, .. } => &function.name,
            Fact::Secret { subject, .. } => subject,
        }
    }

    /// The one revision that the mark is about, if it is about only one.
    pub fn slot(&self) -> Option<&Arc<str>> {
        match &self.fact {
            Fact::Removed { slot, .. } | Fact::Moved { slot, .. } => slot.as_ref(),
            Fact::Release { slot, .. } => Some(slot),
            Fact::Expired { .. } | Fact::Secret { .. } => None,
        }
    }

    /// Tombstones and moves have no serial. Signing one of those again advances its generation.
    pub fn serial(&self) -> Option<u16> {
        match self.fact {
            Fact::Removed { .. } | Fact::Expired { .. } | Fact::Moved { .. } => None,
            Fact::Release { serial, .. } | Fact::Secret { serial, .. } => Some(serial),
        }
    }

    pub fn is_tombstone(&self) -> bool {
        matches!(self.fact, Fact::Removed { .. } | Fact::Expired { .. })
    }

    pub fn is_move(&self) -> bool {
        matches!(self.fact, Fact::Moved { .. })
    }

    /// `None` unless it is the mark of a release.
    pub fn release_step(&self) -> Option<ReleaseStep> {
        match self.fact {
            Fact::Release { step, .. } => Some(step),
            _ => None,
        }
    }

    pub fn makes_current(&self) -> bool {
        self.release_step() == Some(ReleaseStep::Current)
    }

    /// `None` unless it is the mark of a secret.
    pub fn secret_write(&self) -> Option<SecretWrite> {
        match self.fact {
            Fact::Secret { write, .. } => Some(write),
            _ => None,
        }
    }

    /// The same mark with another serial, if it has one.
    pub fn with_serial(mut self, new_serial: u16) -> Self {
        if let Fact::Release { serial, .. } | Fact::Secret { serial, .. } = &mut self.fact {
            *serial = new_serial;
        }
        self
    }

    /// The same mark of a secret, for another write.
    pub fn with_secret_write(mut self, new_write: SecretWrite) -> Self {
        if let Fact::Secret { write, .. } = &mut self.fact {
            *write = new_write;
        }
        self
    }

    /// The same fact, in a mark that replaces this one.
    pub fn successor(&self) -> Self {
        match self.serial() {
            Some(serial) => self.clone().with_serial(serial.saturating_add(1)),
            None => Self { generation: self.generation.next(), ..self.clone() },
        }
    }

    /// Whether the fact holds for this backend.
    pub fn reaches(&self, backend: &str) -> bool {
        self.backends.as_ref().is_none_or(|digests| digests.contains(&BackendDigest::of(backend)))
    }

    /// Whether it is a tombstone or a move of its function's copy with this slot, backend and
    /// generation.
    pub fn covers(&self, slot: &str, backend: &str, generation: Generation) -> bool {
        let is_in_time = match self.fact {
            Fact::Removed { .. } => generation < self.generation,
            Fact::Expired { since, .. } => (since..self.generation).contains(&generation),
            Fact::Moved { .. } => generation <= self.generation,
            Fact::Release { .. } | Fact::Secret { .. } => false,
        };
        let is_of_slot = self.slot().is_none_or(|marked| **marked == *slot);
        is_in_time && is_of_slot && self.reaches(backend)
    }

    /// Whether it is a tombstone that covers this copy. A copy without a stamp is never hidden.
    pub fn hides(&self, instance: &Instance) -> bool {
        let Some(stamp) = instance.stamp() else { return false };
        let covers_on = |backend: &str| self.covers(&instance.name, backend, stamp.rank.generation);
        // A stamp that does not name its own backend was written before a rename, or was copied
        // from elsewhere. Either way, it was removed if it was on all the backends that it names.
        let covers_under_former_name = || {
            !stamp.backends.is_empty()
                && !stamp.backends.contains(instance.backend())
                && stamp.backends.iter().all(|backend| covers_on(backend))
        };
        self.is_tombstone()
            && (covers_on(instance.backend()) || covers_under_former_name())
            && self.function() == Some(&instance.function())
    }

    /// Whether this mark says all that `other` says, and more. No two marks replace each other.
    pub fn replaces(&self, other: &Self) -> bool {
        let has_its_backends = match (&self.backends, &other.backends) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(backends), Some(others)) => backends.is_superset(others),
        };
        let has_its_slot = self.slot().is_none() || self.slot() == other.slot();
        has_its_backends && has_its_slot && self.outranks(other)
    }

    pub fn rank(&self) -> MarkRank {
        MarkRank {
            generation: self.generation,
            step: self.release_step(),
            serial: self.serial().unwrap_or_default(),
            write: self.secret_write(),
        }
    }

    fn outranks(&self, other: &Self) -> bool {
        use Fact::{Expired, Moved, Release, Removed, Secret};
        match (&self.fact, &other.fact) {
            (Removed { .. }, Moved { .. }) => self.generation > other.generation,
            (Removed { .. }, Removed { .. }) | (Moved { .. }, Moved { .. }) => {
                self.generation >= other.generation && self != other
            }
            (Removed { .. }, Expired { .. }) => self.generation >= other.generation,
            (Expired { since, .. }, Expired { since: other_since, .. }) => {
                since <= other_since && self.generation >= other.generation && self != other
            }
            // Becoming current holds the earlier revisions back too, which no other step says.
            (Release { .. }, Release { .. }) if other.makes_current() => {
                self.makes_current() && self.rank() > other.rank()
            }
            (Release { .. }, Release { .. }) | (Secret { .. }, Secret { .. }) => {
                self.rank() > other.rank()
            }
            _ => false,
        }
    }
}
