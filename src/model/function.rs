//! A public function: what the backends show of it, and what the policy makes of that.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderValue;
use smallvec::SmallVec;

use super::stamp::ReadError;
use super::{Copy, Generation, Location, Readiness, Stamp, Tombstone};
use crate::config::{BackendName, Copies, Strategy};
use crate::openfaas::{FunctionId, TextMap};

/// The evidence about one function.
#[derive(Clone, Debug)]
pub struct Family {
    pub id: FunctionId,
    /// The copies under each name on the backends that it may own.
    pub slots: Vec<Vec<Sighting>>,
    pub graves: Vec<Grave>,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub copy: Arc<Copy>,
    pub missing_secrets: Vec<String>,
}

/// A tombstone on one backend.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grave {
    pub location: Location,
    pub tombstone: Tombstone,
}

#[derive(Debug)]
pub struct Function {
    pub id: FunctionId,
    /// The last deployed comes first. Exactly one while revisions are off; none once removed.
    pub revisions: Revisions,
    pub releases: Releases,
    /// Copies that a tombstone covers. They are hidden, and wait to be deleted.
    pub removed: Vec<Arc<Copy>>,
    pub graves: Vec<Grave>,
}

/// One deployed version of a function, and its copies.
#[derive(Debug)]
pub struct Revision {
    /// `None` while revisions are off.
    pub tag: Option<Arc<str>>,
    /// The copy that outranks the rest.
    pub truth: Arc<Copy>,
    pub subject: Subject,
    pub fence: Fence,
    /// In the order of the routing file's backends.
    pub copies: Vec<Held>,
    pub routing: Routing,
}

/// All that routes and placement go by.
#[derive(Clone, Debug)]
pub struct Subject {
    pub id: FunctionId,
    pub owner: Option<Arc<str>>,
    pub annotations: TextMap,
    pub constraints: Vec<String>,
    /// In bytes: what it counts for against `max_memory`.
    pub memory: u64,
    /// In bytes: what it may grow to.
    pub peak_memory: u64,
}

/// The backends that a function may be on.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    /// In order of preference.
    pub backends: Vec<BackendName>,
    pub copies: Copies,
}

#[derive(Clone, Debug)]
pub struct Held {
    pub copy: Arc<Copy>,
    pub standing: Standing,
    pub missing_secrets: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Current,
    /// Of an earlier generation.
    Old,
    /// Current, but outside the fence.
    Outside,
    Conflict(Conflict),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("a function of this name was deployed straight to the backend")]
    Unstamped,
    #[error(transparent)]
    Unreadable(ReadError),
    #[error("its stamp is not sealed, yet claims to be later than a sealed one")]
    Unsealed,
    #[error("its stamp was written for other backends")]
    Copied,
    #[error("another function has the same name on the backend")]
    OtherFunction,
}

/// What the data path needs to pick a copy.
#[derive(Debug)]
pub struct Routing {
    /// Identifies the revision in tallies and health records.
    pub key: u64,
    pub strategy: Strategy,
    pub idempotent: Option<bool>,
    pub tag_header: Option<HeaderValue>,
    /// The current copies inside the fence, in order of preference.
    pub targets: Targets,
    /// Old and outside copies. Empty once a target has been seen ready.
    pub standbys: Vec<Target>,
}

#[derive(Debug)]
pub struct Target {
    pub copy: Arc<Copy>,
    /// Its backend's position in the routing file.
    pub position: usize,
    pub weight: u32,
    /// The copy's, so that choosing need not visit it.
    pub readiness: Readiness,
    pub is_old: bool,
}

/// Which revisions each URL reaches.
#[derive(Debug, Default)]
pub struct Releases {
    pub current: Split,
    /// By tag, range or alias. Empty while revisions are off.
    pub named: BTreeMap<Box<str>, Split>,
}

/// Positions in [`Function::revisions`], and their weights.
pub type Split = SmallVec<[(usize, u64); 1]>;

// The usual sizes are inline: among many functions, each pointer that a call follows is a cache miss.
pub type Revisions = SmallVec<[Revision; 1]>;
pub type Targets = SmallVec<[Target; 2]>;

impl Function {
    pub fn exists(&self) -> bool {
        !self.revisions.is_empty()
    }

    pub fn has_revisions(&self) -> bool {
        self.revisions.first().is_some_and(|revision| revision.tag.is_some())
    }

    pub fn revision_in(&self, slot: &str) -> Option<&Revision> {
        self.revisions.iter().find(|revision| *revision.truth.name == *slot)
    }

    /// The revision that takes the largest part of a split.
    pub fn leader(&self, split: &Split) -> Option<&Revision> {
        let (position, _) = split.iter().rev().max_by_key(|(_, weight)| *weight)?;
        self.revisions.get(*position)
    }

    /// Its own copies, in every revision.
    pub fn copies(&self) -> impl Iterator<Item = &Arc<Copy>> {
        self.revisions.iter().flat_map(Revision::own_copies)
    }

    /// Whatever a backend holds under one of its names: its own copy, a removed one or a namesake.
    pub fn copy_on(&self, backend: &str, slot: &str) -> Option<&Arc<Copy>> {
        let is_there = |copy: &&Arc<Copy>| **copy.backend() == *backend && *copy.name == *slot;
        let held = self.revision_in(slot).and_then(|revision| revision.on(backend));
        held.map(|held| &held.copy).or_else(|| self.removed.iter().find(is_there))
    }

    /// The evidence that it was judged from.
    pub fn family(&self) -> Family {
        let mut slots: BTreeMap<&str, Vec<Sighting>> = BTreeMap::new();
        let held = self.revisions.iter().flat_map(|revision| &revision.copies);
        let held = held.map(|held| (&held.copy, held.missing_secrets.clone()));
        for (copy, missing_secrets) in
            held.chain(self.removed.iter().map(|copy| (copy, Vec::new())))
        {
            slots
                .entry(&copy.name)
                .or_default()
                .push(Sighting { copy: copy.clone(), missing_secrets });
        }
        Family {
            id: self.id.clone(),
            slots: slots.into_values().collect(),
            graves: self.graves.clone(),
        }
    }
}

impl Revision {
    pub fn stamp(&self) -> Option<&Arc<Stamp>> {
        self.truth.stamp()
    }

    pub fn generation(&self) -> Generation {
        self.truth.generation().unwrap_or_default()
    }

    pub fn on(&self, backend: &str) -> Option<&Held> {
        self.copies.iter().find(|held| **held.copy.backend() == *backend)
    }

    /// Its copies, less the namesakes that are in conflict with it.
    pub fn own_copies(&self) -> impl Iterator<Item = &Arc<Copy>> {
        let is_own = |held: &&Held| !matches!(held.standing, Standing::Conflict(_));
        self.copies.iter().filter(is_own).map(|held| &held.copy)
    }

    /// The copies that may take its calls.
    pub fn serving(&self) -> impl Iterator<Item = &Target> {
        self.routing.targets.iter().chain(&self.routing.standbys)
    }

    /// Whether some copy was last seen ready, or waiting to be woken.
    pub fn is_ready(&self) -> bool {
        self.serving().any(|target| target.readiness != Readiness::Starting)
    }
}
