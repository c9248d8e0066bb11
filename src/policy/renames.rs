//! A backend that has a new name and the same URL keeps its copies, its marks and its calls.
//!
//! Two routing files show a rename exactly: see [`Renames`]. Afterwards only the stamps show it, so
//! a federator that starts later goes by [`FormerNames`].

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{BackendConfig, BackendName, Config};
use crate::model::{Instance, Slot, Stamp};
use crate::openfaas::name::listed;
use crate::openfaas::{Deployment, TextMap, annotation};
use crate::policy::annotations::{gateway_paths, split_path};

/// The backends that one routing file calls by other names than the file before it did.
#[derive(Debug, Default)]
pub struct Renames(BTreeMap<BackendName, BackendName>);

impl Renames {
    /// A rename is a name that goes and a name that comes, where both have the same URL.
    pub fn between(before: &Config, after: &Config) -> Self {
        let only_in = |config: &'_ Config, other: &Config| -> Vec<Arc<BackendConfig>> {
            let all = config.backends.iter();
            all.filter(|backend| other.backend(&backend.name).is_none()).cloned().collect()
        };
        let mut added = only_in(after, before);
        let mut renames = BTreeMap::new();
        for dropped in only_in(before, after) {
            if let Some(position) = added.iter().position(|backend| backend.url == dropped.url) {
                renames.insert(dropped.name.clone(), added.remove(position).name.clone());
            }
        }
        Self(renames)
    }

    /// Each former name, with the new one.
    pub fn iter(&self) -> impl Iterator<Item = (&BackendName, &BackendName)> {
        self.0.iter()
    }

    /// What the later file calls a backend of the earlier file.
    pub fn new_name<'a>(&'a self, name: &'a BackendName) -> &'a BackendName {
        self.0.get(name).unwrap_or(name)
    }

    /// What the earlier file calls a backend of the later file.
    pub fn old_name<'a>(&'a self, name: &'a BackendName) -> &'a BackendName {
        self.iter().find(|(_, new)| *new == name).map_or(name, |(old, _)| old)
    }
}

/// What one deploy's stamps show of renames. A copy lies on a backend that its stamp does not name,
/// and the stamp names a backend that the routing file lacks: the two are taken to be the same.
#[derive(Debug, Default)]
pub struct FormerNames {
    /// The names in the stamp that the routing file lacks. Empty if no holder was renamed.
    lapsed: Vec<BackendName>,
    /// The holders that were renamed.
    pub renamed: Vec<BackendName>,
    /// The new name for each of the `lapsed` ones, as far as that is known.
    new_names: BTreeMap<BackendName, BackendName>,
}

/// A request has values for former names, and nothing shows which backend had which name.
#[derive(Debug, thiserror::Error)]
#[error(
    "its `KEY@BACKEND` values name some of {0}, and it is not known which of those names is which \
     backend now; deploy it again"
)]
pub struct AmbiguousNames(String);

impl FormerNames {
    /// `copies` are those in the stamp's slot.
    pub fn of<'a>(
        config: &Config,
        stamp: &Stamp,
        copies: impl Iterator<Item = &'a Arc<Instance>>,
    ) -> Self {
        let lapsed = stamp.backends.iter().filter(|name| config.backend(name).is_none());
        let lapsed: Vec<BackendName> = lapsed.cloned().collect();
        if lapsed.is_empty() {
            return Self::default();
        }
        let is_renamed = |copy: &&Arc<Instance>| {
            copy.is_sealed()
                && !stamp.backends.contains(copy.backend())
                && copy.lapsed_names(config).next().is_some()
        };
        let renamed: Vec<&Arc<Instance>> = copies.filter(is_renamed).collect();
        if renamed.is_empty() {
            return Self::default();
        }
        let new_names = pair(&lapsed, &renamed);
        Self {
            lapsed,
            renamed: renamed.iter().map(|copy| copy.backend().clone()).collect(),
            new_names,
        }
    }

    /// Has the gateway annotation name the renamed backends where it gave their former names.
    pub fn update_annotations(&self, annotations: &mut TextMap) {
        if !gateway_paths(annotations).any(|path| self.lapsed_in(path).is_some()) {
            return;
        }
        let mut paths: Vec<String> = Vec::new();
        for path in gateway_paths(annotations) {
            match self.lapsed_in(path).map(|lapsed| self.new_names.get(lapsed)) {
                None => paths.push(path.to_owned()),
                Some(Some(new_name)) => paths.push(with_backend(path, new_name)),
                Some(None) => paths.extend(self.unpaired().map(|name| with_backend(path, name))),
            }
        }
        annotations.insert(annotation::GATEWAY.to_owned(), paths.join(","));
    }

    /// Puts the new names in the gateway annotation, and in each `KEY@BACKEND`. After an error, the
    /// keys that it is about are as they were.
    pub fn update_request(&self, request: &mut Deployment) -> Result<(), AmbiguousNames> {
        self.update_annotations(&mut request.annotations);
        let mut is_ambiguous = false;
        for values in [&mut request.env_vars, &mut request.labels] {
            let mut update = |(key, value): (String, String)| {
                let new_key = self.new_key(&key);
                is_ambiguous |= new_key.is_none();
                (new_key.unwrap_or(key), value)
            };
            *values = std::mem::take(values).into_iter().map(&mut update).collect();
        }
        if is_ambiguous { Err(AmbiguousNames(listed(&self.lapsed))) } else { Ok(()) }
    }

    /// `None` if the key may be for a renamed backend, and nothing shows for which.
    fn new_key(&self, key: &str) -> Option<String> {
        let (plain, path) = key.split_once('@').unwrap_or((key, ""));
        match self.lapsed_in(path).map(|lapsed| self.new_names.get(lapsed)) {
            Some(Some(new_name)) => Some(format!("{plain}@{}", with_backend(path, new_name))),
            Some(None) if self.unpaired().next().is_some() => None,
            _ => Some(key.to_owned()),
        }
    }

    /// The lapsed name that a path starts with.
    fn lapsed_in(&self, path: &str) -> Option<&BackendName> {
        self.lapsed.iter().find(|name| name.eq_ignore_ascii_case(split_path(path).0))
    }

    /// The renamed backends whose former name is not known.
    fn unpaired(&self) -> impl Iterator<Item = &BackendName> {
        self.renamed.iter().filter(|name| !self.new_names.values().any(|paired| paired == *name))
    }
}

/// Gives each lapsed name its copy's backend. A copy with `KEY@BACKEND` values says which name it
/// was written for, and one name and one copy that are left over belong together.
fn pair(lapsed: &[BackendName], renamed: &[&Arc<Instance>]) -> BTreeMap<BackendName, BackendName> {
    let mut new_names = BTreeMap::new();
    let mut unpaired: Vec<&BackendName> = Vec::new();
    for copy in renamed {
        let written_for = copy.stamp().and_then(|own| Some(&*own.overridden.as_ref()?.backend));
        match lapsed.iter().find(|name| Some(&***name) == written_for) {
            Some(name) => new_names.extend([(name.clone(), copy.backend().clone())]),
            None => unpaired.push(copy.backend()),
        }
    }
    let left: Vec<&BackendName> =
        lapsed.iter().filter(|name| !new_names.contains_key(*name)).collect();
    if let ([old_name], [new_name]) = (&left[..], &unpaired[..]) {
        new_names.insert(BackendName::clone(old_name), BackendName::clone(new_name));
    }
    new_names
}

/// The backends for a new stamp on `copy`, if its request gives a renamed backend's former name.
///
/// Only the renamed backend's own copy shows the rename. So each copy is given the new name while
/// that one is there, or its repair would get the values of no backend.
pub fn backends_to_record(
    config: &Config,
    revision: &Slot,
    copy: &Instance,
) -> Option<Vec<BackendName>> {
    let is_lapsed = |name: &BackendName| config.backend(name).is_none();
    let own = copy.stamp().filter(|own| own.backends.iter().any(is_lapsed))?;
    let newest = revision.stamp()?;
    let former_names = FormerNames::of(config, newest, revision.own_instances());
    let mut request = newest.deployment()?;
    former_names.update_request(&mut request).ok()?;
    if own.deployment()? == request {
        return None;
    }
    let mut backends = newest.backends.clone();
    backends.retain(|name| !is_lapsed(name));
    backends.extend(former_names.renamed);
    // A stamp must name its own backend.
    backends.contains(copy.backend()).then_some(backends)
}

/// Whether a request's gateway annotation, or a `KEY@BACKEND`, names this backend.
pub fn names_backend(request: &Deployment, backend: &str) -> bool {
    let keys = request.env_vars.keys().chain(request.labels.keys());
    let suffixes = keys.filter_map(|key| Some(key.split_once('@')?.1));
    let mut paths = gateway_paths(&request.annotations).chain(suffixes);
    paths.any(|path| split_path(path).0.eq_ignore_ascii_case(backend))
}

/// The path with another first backend: `eu/paris` and `europe` give `europe/paris`.
fn with_backend(path: &str, backend: &str) -> String {
    match split_path(path) {
        (_, Some(below)) => format!("{backend}/{below}"),
        (_, None) => backend.to_owned(),
    }
}
