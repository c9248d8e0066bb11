//! A mark: a signed fact about a function, kept as the name of a hidden secret.
//!
//! This is a stored format, which `docs/formats.md` describes.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};

use super::{BackendNamespace, Generation, Instance, Keyring};
use crate::config::BackendName;
use crate::openfaas::{FunctionId, name};

/// Every kind has the tombstone's prefix, which all releases hide from clients.
const PREFIX: &str = "faas-federated-tombstone";
/// What Kubernetes allows for a secret's name, less a dot and the signature.
const MAX_CLAIM: usize = 253 - 33;
const BACKEND_DIGITS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub function: FunctionId,
    pub kind: MarkKind,
    /// The one revision that it is about, by its name on the backends. `None` stands for all.
    pub slot: Option<Arc<str>>,
    pub generation: Generation,
    /// The backends whose copies it is about. `None` stands for all.
    pub backends: Option<BTreeSet<BackendDigest>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkKind {
    /// A tombstone: the copies from before its generation were removed.
    Removed,
    /// Calls have left the copies of its generation and before, for one inside the fence.
    Moved,
}

/// Stands for a backend's name, which may be too long for a mark, or not fit in a secret's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackendDigest(u32);

/// A mark on one backend.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredMark {
    pub mark: Mark,
    pub location: BackendNamespace,
    /// The secret's name.
    pub secret: Arc<str>,
    pub with_first_key: bool,
}

impl BackendDigest {
    pub fn of(backend: &str) -> Self {
        let hash = digest(&SHA256, backend.as_bytes());
        Self(hash.as_ref().first_chunk().map_or(0, |start| u32::from_be_bytes(*start)))
    }
}

impl MarkKind {
    const ALL: [Self; 2] = [Self::Removed, Self::Moved];

    fn name(self) -> &'static str {
        match self {
            Self::Removed => "removed",
            Self::Moved => "moved",
        }
    }
}

impl Mark {
    /// Backends refuse an empty secret.
    pub const VALUE: &str = "removed";

    /// Whether a secret of this name is the federation's, authentic or not.
    pub fn reserves(secret: &str) -> bool {
        secret.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
    }

    /// For every backend.
    pub fn new(
        kind: MarkKind,
        function: FunctionId,
        slot: Option<Arc<str>>,
        generation: Generation,
    ) -> Self {
        Self { function, kind, slot, generation, backends: None }
    }

    /// The same for some backends only, in as many marks as their names need.
    pub fn limited_to<'a>(self, backends: impl IntoIterator<Item = &'a BackendName>) -> Vec<Self> {
        let digests: BTreeSet<_> =
            backends.into_iter().map(|name| BackendDigest::of(name)).collect();
        let digests = Vec::from_iter(digests);
        let with = |part: &[BackendDigest]| Self {
            backends: Some(part.iter().copied().collect()),
            ..self.clone()
        };
        let room = MAX_CLAIM.saturating_sub(with(&[]).text().len()).min(name::MAX_LABEL);
        digests.chunks((room / BACKEND_DIGITS).max(1)).map(with).collect()
    }

    /// The same fact, in a mark that replaces this one.
    pub fn successor(&self) -> Self {
        Self { generation: self.generation.next(), ..self.clone() }
    }

    /// The secret's name without its signature. `None` if the function's name cannot be in one.
    pub fn claim(&self) -> Option<String> {
        let fits =
            name::is_label(&self.function.name) && self.slot.as_deref().is_none_or(name::is_label);
        let has_backends =
            self.backends.as_ref().map_or(self.kind == MarkKind::Removed, |own| !own.is_empty());
        (fits && has_backends).then(|| self.text())
    }

    fn text(&self) -> String {
        let name = &self.function.name;
        let slot = self.slot.as_ref().map(|slot| format!(".{slot}")).unwrap_or_default();
        let generation = format!("{}-{:08x}", self.generation.millis, self.generation.write);
        match &self.backends {
            None => format!("{PREFIX}.v1.{name}{slot}.{generation}"),
            Some(backends) => {
                let backends: String =
                    backends.iter().map(|own| format!("{:08x}", own.0)).collect();
                format!("{PREFIX}.v2.{}.{name}{slot}.{generation}.{backends}", self.kind.name())
            }
        }
    }

    fn parse(namespace: &Arc<str>, claim: &str) -> Option<Self> {
        let parts: Vec<&str> = claim.strip_prefix(PREFIX)?.strip_prefix('.')?.split('.').collect();
        let (kind, subject, generation, backends) = match parts[..] {
            ["v1", ref subject @ .., generation] => (MarkKind::Removed, subject, generation, None),
            ["v2", kind, ref subject @ .., generation, backends] => {
                let kind = MarkKind::ALL.into_iter().find(|own| own.name() == kind)?;
                (kind, subject, generation, Some(parse_backends(backends)?))
            }
            _ => return None,
        };
        let (name, slot) = match *subject {
            [name] => (name, None),
            [name, slot] => (name, Some(slot.into())),
            _ => return None,
        };
        let (millis, write) = generation.split_once('-')?;
        let generation = Generation {
            millis: millis.parse().ok()?,
            write: u32::from_str_radix(write, 16).ok()?,
        };
        Some(Self {
            function: FunctionId::new(namespace.clone(), name),
            kind,
            slot,
            generation,
            backends,
        })
    }

    pub fn reaches(&self, backend: &str) -> bool {
        self.backends.as_ref().is_none_or(|own| own.contains(&BackendDigest::of(backend)))
    }

    /// Whether it is about a copy of its function with this name, backend and generation.
    pub fn covers(&self, slot: &str, backend: &str, generation: Generation) -> bool {
        let is_in_time = match self.kind {
            MarkKind::Removed => generation < self.generation,
            MarkKind::Moved => generation <= self.generation,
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
        let has_backends = match (&self.backends, &other.backends) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(others)) => own.is_superset(others),
        };
        let outranks = match (self.kind, other.kind) {
            (MarkKind::Moved, MarkKind::Removed) => false,
            (MarkKind::Removed, MarkKind::Moved) => self.generation > other.generation,
            _ => self.generation >= other.generation && self != other,
        };
        outranks && has_backends && (self.slot.is_none() || self.slot == other.slot)
    }
}

impl StoredMark {
    /// `None` without a key, or if the mark has no [claim](Mark::claim).
    pub fn sign(mark: &Mark, location: &BackendNamespace, keys: &Keyring) -> Option<Self> {
        let claim = mark.claim()?;
        let signature = keys.sign(&message(&location.namespace, &claim))?;
        let secret = format!("{claim}.{signature}").into();
        Some(Self { mark: mark.clone(), location: location.clone(), secret, with_first_key: true })
    }

    /// `None` unless one of the keys signed this name for this namespace, and its kind is known.
    pub fn read(location: &BackendNamespace, secret: &str, keys: &Keyring) -> Option<Self> {
        let (claim, signature) = secret.rsplit_once('.')?;
        let mark = Mark::parse(&location.namespace, claim)?;
        let with_first_key = keys.signer(&message(&location.namespace, claim), signature)? == 0;
        Some(Self { mark, location: location.clone(), secret: secret.into(), with_first_key })
    }
}

fn parse_backends(text: &str) -> Option<BTreeSet<BackendDigest>> {
    let digest = |digits: &[u8]| {
        let digits = str::from_utf8(digits).ok().filter(|own| own.len() == BACKEND_DIGITS)?;
        u32::from_str_radix(digits, 16).ok().map(BackendDigest)
    };
    text.as_bytes().chunks(BACKEND_DIGITS).map(digest).collect()
}

fn message(namespace: &str, claim: &str) -> String {
    format!("{namespace}/{claim}")
}
