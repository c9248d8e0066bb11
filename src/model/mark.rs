//! A mark: a signed fact about a function or a secret, and what it covers and replaces.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};

use super::{Generation, Instance, Withdrawal};
use crate::config::Share;
use crate::openfaas::FunctionId;

const SUBJECT_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    /// For a secret, its [subject](Self::secret_subject).
    pub function: FunctionId,
    pub kind: MarkKind,
    /// The one revision that it is about, by its name on the backends. `None` stands for all.
    pub slot: Option<Arc<str>>,
    pub generation: Generation,
    /// How often it has been signed again, for the kinds whose generation must stay as it is.
    pub serial: u16,
    /// The backends that it is about. `None` stands for all.
    pub backends: Option<BTreeSet<BackendDigest>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkKind {
    /// A tombstone: the copies from before its generation were removed.
    Removed,
    /// Calls have left the copies of its generation and before, for one inside the fence.
    Moved,
    /// A revision has this share of the calls. These three rank in this order.
    Share(Share),
    /// A revision became current, and those deployed before that no longer can by themselves.
    Current,
    Withdrawn(Withdrawal),
    /// The backend that holds the mark took a secret's value. One from a file has a fingerprint.
    Set(Option<u64>),
    /// The backend that holds the mark took a secret's removal.
    Unset,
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

impl MarkKind {
    pub fn is_of_a_secret(self) -> bool {
        matches!(self, Self::Set(_) | Self::Unset)
    }

    pub fn is_of_a_release(self) -> bool {
        matches!(self, Self::Share(_) | Self::Current | Self::Withdrawn(_))
    }

    /// Whether it says something of copies by their generation.
    pub(super) fn covers_copies(self) -> bool {
        matches!(self, Self::Removed | Self::Moved)
    }
}

impl Mark {
    /// Backends refuse an empty secret.
    pub const VALUE: &str = "removed";

    /// For every backend.
    pub fn new(
        kind: MarkKind,
        function: FunctionId,
        slot: Option<Arc<str>>,
        generation: Generation,
    ) -> Self {
        Self { function, kind, slot, generation, serial: 0, backends: None }
    }

    /// Stands for a secret's name, which may not fit in a mark's.
    pub fn secret_subject(name: &str) -> Arc<str> {
        crate::config::short_hash(name.as_bytes(), SUBJECT_BYTES).into()
    }

    /// The same fact, in a mark that replaces this one.
    pub fn successor(&self) -> Self {
        match self.kind.covers_copies() {
            true => Self { generation: self.generation.next(), ..self.clone() },
            false => Self { serial: self.serial.saturating_add(1), ..self.clone() },
        }
    }

    pub fn reaches(&self, backend: &str) -> bool {
        self.backends.as_ref().is_none_or(|own| own.contains(&BackendDigest::of(backend)))
    }

    /// Whether it is about a copy of its function with this name, backend and generation.
    pub fn covers(&self, slot: &str, backend: &str, generation: Generation) -> bool {
        let is_in_time = match self.kind {
            MarkKind::Removed => generation < self.generation,
            MarkKind::Moved => generation <= self.generation,
            _ => false,
        };
        is_in_time && self.slot.as_deref().is_none_or(|own| own == slot) && self.reaches(backend)
    }

    /// Whether it is a tombstone that covers this copy. One without a stamp is never hidden.
    pub fn hides(&self, instance: &Instance) -> bool {
        let covers = |generation| self.covers(&instance.name, instance.backend(), generation);
        self.kind == MarkKind::Removed
            && instance.generation().is_some_and(covers)
            && instance.function() == self.function
    }

    /// Whether it says all that `other` says, and more. No two marks replace each other.
    pub fn replaces(&self, other: &Self) -> bool {
        use MarkKind::{Current, Moved, Removed, Set, Share, Unset, Withdrawn};
        let has_backends = match (&self.backends, &other.backends) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(others)) => own.is_superset(others),
        };
        let outranks = match (self.kind, other.kind) {
            (Removed, Moved) => self.generation > other.generation,
            (Removed, Removed) | (Moved, Moved) => {
                self.generation >= other.generation && self != other
            }
            (Set(_) | Unset, Set(_) | Unset)
            | (Share(_) | Current | Withdrawn(_), Share(_) | Withdrawn(_))
            // It says something of the other revisions too.
            | (Current, Current) => self.rank() > other.rank(),
            _ => false,
        };
        outranks && has_backends && (self.slot.is_none() || self.slot == other.slot)
    }

    /// Orders the marks of one revision's release, or of one secret.
    pub fn rank(&self) -> (Generation, Option<MarkKind>, u16, MarkKind) {
        // A secret's kind has a fingerprint, which changes as the mark is signed again.
        (
            self.generation,
            Some(self.kind).filter(|kind| kind.is_of_a_release()),
            self.serial,
            self.kind,
        )
    }
}
