//! The planner: how a function differs from what is wanted, and the step that mends each part.

mod copies;
mod lifetime;
mod step;

use std::sync::Arc;

pub use copies::wanted;
pub use step::{Step, Verb};

use super::{judge, namespace, releases};
use crate::config::{BackendName, Config, NamespaceRule};
use crate::model::{Function, Generation, Mark, Revision, Sites};

/// One way in which a function is not as it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    pub kind: Kind,
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    pub detail: String,
    /// What the federator may do about it.
    pub step: Option<Step>,
    /// Whether the step must wait for a backend to answer.
    pub is_blocked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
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
    /// A tombstone that waits to be cleared. It needs no one's attention.
    Tombstone,
}

/// What the planner is told besides the inventory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mandate<'a> {
    /// An admin runs `prune`.
    pub by_hand: bool,
    /// Overrides `keep_revisions`.
    pub keep: Option<usize>,
    /// Generations that this process wrote, which it may finish without a key.
    pub own: &'a [Generation],
    /// Backends that have refused a copy for lack of room.
    pub full: &'a [BackendName],
}

struct Survey<'a> {
    config: &'a Config,
    sites: &'a Sites,
    function: &'a Function,
    mandate: Mandate<'a>,
}

pub fn survey(
    config: &Config,
    sites: &Sites,
    function: &Function,
    mandate: Mandate<'_>,
) -> Vec<Drift> {
    let survey = Survey { config, sites, function, mandate };
    let mut drift: Vec<Drift> =
        function.revisions.iter().flat_map(|revision| survey.copies(revision)).collect();
    survey.removed(&mut drift);
    drift.extend(
        survey.tombstones().chain(survey.expired()).chain(survey.namespace()).chain(survey.pins()),
    );
    if survey.is_frozen() {
        drift.iter_mut().for_each(|drift| drift.step = None);
    }
    drift
}

/// Whether a function shows no drift, whatever state its backends are in.
pub fn is_settled(config: &Config, function: &Function) -> bool {
    survey(config, &Sites::default(), function, Mandate::default()).is_empty()
}

impl Survey<'_> {
    fn answers(&self, backend: &str) -> bool {
        !self.sites.is_silent(backend, &self.function.id.namespace)
    }

    /// Whether this revision's stamp may cause deletions.
    fn has_authority(&self, revision: &Revision) -> bool {
        let is_own =
            self.config.keys.is_empty() && self.mandate.own.contains(&revision.generation());
        revision.truth.is_sealed() || revision.stamp().is_some() && (is_own || self.mandate.by_hand)
    }

    /// A stamp that cannot be trusted may hide a later deploy.
    fn is_frozen(&self) -> bool {
        let mut held = self.function.revisions.iter().flat_map(|revision| &revision.copies);
        held.any(|held| {
            matches!(held.copy.mark, Mark::Unreadable(_))
                || judge::is_copied(self.config, &held.copy)
        })
    }

    fn namespace(&self) -> Option<Drift> {
        let now = match namespace::displacement(self.config, self.function)? {
            NamespaceRule::Named(name) => format!("the namespace {name}"),
            NamespaceRule::Selector(_) => "the namespace of another selector".to_owned(),
        };
        let detail = format!("it keeps its namespace, though the routing file now gives it {now}");
        Some(Drift::new(Kind::Namespace, None, None, detail))
    }

    fn pins(&self) -> impl Iterator<Item = Drift> {
        let release =
            self.config.releases.get(&self.function.id).filter(|_| self.function.exists());
        release.into_iter().flat_map(releases::pins).filter_map(|(name, tag)| {
            let pinned = self
                .function
                .revisions
                .iter()
                .find(|revision| revision.tag.as_deref() == Some(tag));
            let problem = match pinned {
                _ if !self.function.has_revisions() => "but revisions are off",
                None => "which does not exist",
                Some(revision) if !revision.is_ready() => "which is not ready",
                Some(_) => return None,
            };
            let detail = format!("`releases` pins {name} to {tag}, {problem}");
            Some(Drift {
                revision: Some(tag.into()),
                ..Drift::new(Kind::Release, None, None, detail)
            })
        })
    }
}

impl Drift {
    pub fn new(
        kind: Kind,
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
            step: None,
            is_blocked: false,
        }
    }

    /// Whether some federator may be about to write because of it.
    pub fn invites_writes(&self) -> bool {
        self.kind <= Kind::Removing
    }
}

impl Kind {
    pub const REPORTED: [Self; 10] = [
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
            Self::Tombstone => "tombstone",
        }
    }
}
