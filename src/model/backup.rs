//! A backup: all that is needed to deploy a federation's functions again.
//!
//! This is a stored format, which `docs/contributing/formats.md` describes. The fields' names are stored, and a
//! new field needs a default, so that earlier backups still open.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Generation, Origin, ReleaseStep, RoleName, TrialKind};
use crate::config::BackendName;
use crate::openfaas::{Deployment, FunctionId, TextMap};

/// What `export` writes and `restore` reads. `backup_file.rs` adds the version and the checksum.
///
/// It holds the functions' environments, so it has no `Debug`, and must reach no log.
#[derive(Serialize, Deserialize)]
pub struct Backup {
    pub exported_at: Timestamp,
    /// The backends that did not answer. What only they hold may be missing, or out of date.
    pub silent: Vec<BackendName>,
    pub left_out: Vec<LeftOut>,
    /// The functions that users have removed, as `NAME.NAMESPACE`, while their tombstones stand.
    pub removed: BTreeSet<String>,
    pub secrets: Vec<SavedSecret>,
    pub functions: Vec<SavedFunction>,
}

/// A revision that runs, but whose deploy request the backup could not have.
#[derive(Serialize, Deserialize)]
pub struct LeftOut {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub revision: Option<Arc<str>>,
    pub cause: Omission,
}

/// Why a revision is [`LeftOut`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    #[strum(
        to_string = "its deploy request is not on record; adopt it, deploy it again, or remove it"
    )]
    Unsealed,
    #[strum(to_string = "no key opens its stamp; put the right key in the key file, and export \
                         again")]
    Unreadable,
    #[strum(to_string = "an outer federator has deployed it; export there")]
    Outer,
}

/// A secret's name, and the backends that list it. Backends never give a value back.
#[derive(Serialize, Deserialize)]
pub struct SavedSecret {
    pub namespace: Arc<str>,
    pub name: String,
    pub backends: Vec<BackendName>,
}

/// One function in a [`Backup`]. Anyone can write one, so `policy::backup` checks it before use.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedFunction {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    /// The last deployed comes first.
    pub revisions: Vec<SavedRevision>,
    pub releases: Vec<SavedRelease>,
}

/// One revision's last deploy. The fields without a comment are those of its [`Stamp`](super::Stamp).
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedRevision {
    pub revision: Option<Arc<str>>,
    /// What the stamps and the releases came to. A restore asks only which revision was current: it
    /// restores that one first, and no other without it.
    pub role: RoleName,
    pub owner: Arc<str>,
    /// The stamp's, with the backends of the function's earlier revisions added.
    pub grant: Option<Vec<BackendName>>,
    #[serde(with = "generation_as_text")]
    pub generation: Generation,
    pub restamps: u32,
    /// Where the routing file wanted it or, if nowhere, where it ran.
    pub backends: Vec<BackendName>,
    pub origin: Origin,
    pub trial: Option<TrialKind>,
    /// As it was deployed, with its `federation.` constraints.
    pub request: Deployment,
    /// Only for the restore of a lost backend's functions. No backup has such a revision.
    #[serde(skip)]
    pub outer: Option<Arc<TextMap>>,
}

/// The mark of a release, a rollback or a rollout's step.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedRelease {
    /// The revision's name on the backends.
    pub slot: Arc<str>,
    #[serde(with = "step_as_text")]
    pub step: ReleaseStep,
    #[serde(with = "generation_as_text")]
    pub generation: Generation,
}

impl Backup {
    /// Whether it has all that an export at a better time, or with the right key, would have.
    pub fn is_complete(&self) -> bool {
        let is_unreadable = |left_out: &LeftOut| left_out.cause == Omission::Unreadable;
        self.silent.is_empty() && !self.left_out.iter().any(is_unreadable)
    }

    /// The functions of an `earlier` backup that have gone, though nobody is known to have removed
    /// them. Each is given as `NAME.NAMESPACE`.
    pub fn vanished_since(&self, earlier: &Self) -> Vec<String> {
        let mut accounted_for = self.removed.clone();
        accounted_for.extend(self.functions.iter().map(|function| function.id().to_string()));
        accounted_for
            .extend(self.left_out.iter().map(|one| format!("{}.{}", one.name, one.namespace)));
        let names = earlier.functions.iter().map(|function| function.id().to_string());
        names.filter(|name| !accounted_for.contains(name)).collect()
    }
}

impl SavedFunction {
    pub fn id(&self) -> FunctionId {
        FunctionId::new(self.namespace.clone(), self.name.clone())
    }

    /// Takes over the revisions and releases that another saving of the same function has, and this
    /// one lacks.
    pub fn absorb(&mut self, mut other: Self) {
        other.revisions.retain(|one| self.revisions.iter().all(|own| own.revision != one.revision));
        other.releases.retain(|release| !self.releases.contains(release));
        self.revisions.extend(other.revisions);
        self.revisions.sort_by_key(|revision| Reverse(revision.generation));
        self.releases.extend(other.releases);
    }

    /// When each deploy and each release happened.
    pub fn generations(&self) -> impl Iterator<Item = Generation> {
        let deploys = self.revisions.iter().map(|revision| revision.generation);
        deploys.chain(self.releases.iter().map(|release| release.generation))
    }
}

mod generation_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Generation;

    pub fn serialize<S: Serializer>(time: &Generation, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(time)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Generation, D::Error> {
        let text = String::deserialize(deserializer)?;
        Generation::parse(&text).ok_or_else(|| Error::custom("this is no generation"))
    }
}

mod step_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::ReleaseStep;
    use crate::model::mark_name::{parse_step, step_text};

    pub fn serialize<S: Serializer>(step: &ReleaseStep, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&step_text(*step))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<ReleaseStep, D::Error> {
        let text = String::deserialize(deserializer)?;
        parse_step(&text).ok_or_else(|| Error::custom("this is no step of a release"))
    }
}
