//! A team: a user who keeps routes and releases of their own.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Release, Route, User};
use crate::openfaas::FunctionId;

/// One entry of `teams`, with the routes that are in force for it.
///
/// Validation makes it [unread](Self::unread), and each load then fills it in from its source. A
/// bad version of a file or object leaves the last good version in force.
#[derive(Clone, Debug, PartialEq)]
pub struct Team {
    /// The user whose grant bounds the routes.
    pub user: Arc<User>,
    pub source: TeamSource,
    /// What is in force, in order: the last good version of its file, or of each object.
    pub sets: Vec<Arc<RouteSet>>,
    /// `false` while something may be missing from `sets`, as after a restart.
    pub is_known: bool,
    /// The verdict on the last version of each object, by name. A file's name here is empty.
    pub verdicts: BTreeMap<Arc<str>, Verdict>,
    /// Why its source cannot be read, or told its verdicts.
    pub trouble: Option<String>,
}

/// Where a team keeps its routes.
#[derive(Clone, Debug, PartialEq)]
pub enum TeamSource {
    File(PathBuf),
    /// The `FederationRoute` objects of this Kubernetes namespace.
    Kubernetes(Arc<str>),
}

/// One file or object, validated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RouteSet {
    /// The object's name. It is empty for a file.
    pub name: Arc<str>,
    pub priority: i32,
    pub routes: Vec<Route>,
    pub releases: BTreeMap<FunctionId, Release>,
    pub warnings: Vec<String>,
    /// The text that the set was read from, and the hash of the main file that it was checked
    /// against. While both stay the same, the set is not validated again.
    pub basis: (Arc<str>, String),
    /// The object's `metadata.generation`. It is 0 for a file.
    pub generation: i64,
}

/// Whether one version of a team's file or object was accepted. For an object, `uid` and
/// `generation` say which version that was.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub uid: Arc<str>,
    pub generation: i64,
    /// Why the version was refused. `None` if it is in force.
    pub refusal: Option<String>,
    /// Whether the object may have had a good version that cannot be found.
    pub is_lost: bool,
}

impl Team {
    /// A team whose source has not been read yet.
    pub fn unread(user: Arc<User>, source: TeamSource) -> Self {
        Self {
            user,
            source,
            sets: Vec::new(),
            is_known: false,
            verdicts: BTreeMap::new(),
            trouble: None,
        }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.user.name
    }

    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.sets.iter().flat_map(|set| &set.routes)
    }

    pub fn set(&self, name: &str) -> Option<&Arc<RouteSet>> {
        self.sets.iter().find(|set| *set.name == *name)
    }

    /// Why versions were refused. Each message names its file or object.
    pub fn refusals(&self) -> impl Iterator<Item = String> {
        self.verdicts.iter().filter_map(|(name, verdict)| {
            let cause = verdict.refusal.as_ref()?;
            Some(if name.is_empty() { cause.clone() } else { format!("{name}: {cause}") })
        })
    }
}

impl RouteSet {
    /// The highest priority comes first, and then the names in order.
    pub fn order(&self) -> (std::cmp::Reverse<i32>, Arc<str>) {
        (std::cmp::Reverse(self.priority), self.name.clone())
    }
}

impl fmt::Display for TeamSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => {
                write!(formatter, "file {}", path.file_name().unwrap_or_default().display())
            }
            Self::Kubernetes(namespace) => write!(formatter, "Kubernetes namespace {namespace}"),
        }
    }
}
