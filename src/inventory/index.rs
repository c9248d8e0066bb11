//! Every backend's caches, indexed by function, with a record of which functions have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;
use tokio::time::Instant;

use super::cache::NamespaceCache;
use super::vigil::Vigil;
use crate::model::{
    BackendNamespace, BackendStates, Instance, Mark, Observations, SecretMarks, StoredMark,
    secret_marks,
};
use crate::openfaas::FunctionId;

/// The mutable state from which snapshots are derived. The store owns it, and `updates` edits it.
///
/// The caches are by backend, but deriving a function needs its copies on all backends. So `slots`,
/// `claims` and `marks` hold the same facts by function. They stay true only if every change to a
/// cache's copies is followed by [`Self::reindex`], and every change to its marks is made through
/// [`Self::edit_marks`].
#[derive(Default)]
pub struct FunctionIndex {
    pub backends: BackendStates,
    pub caches: BTreeMap<BackendNamespace, NamespaceCache>,
    /// The copies that the caches show, by namespace and name on the backends.
    slots: HashMap<FunctionId, SmallVec<[Arc<Instance>; 2]>>,
    /// For each public function, the slots where some copy claims to be it.
    claims: HashMap<FunctionId, SmallVec<[Arc<str>; 1]>>,
    marks: BTreeMap<FunctionId, Vec<StoredMark>>,
    /// The marks that this federator has decided on, until the next view has them.
    pub decided: BTreeMap<FunctionId, Vec<Mark>>,
    pub vigil: Vigil,
    pub changes: Changes,
}

/// What has changed since the last view was published.
#[derive(Default)]
pub struct Changes {
    pub functions: BTreeSet<FunctionId>,
    /// The namespaces in which a backend has fallen silent, or answers again.
    pub knowledge: BTreeSet<Arc<str>>,
    pub has_new_layout: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.knowledge.is_empty() && !self.has_new_layout
    }
}

impl FunctionIndex {
    /// All that bears on one function. Our writes from before `doubt_before` count only if read.
    pub fn observations(&self, id: &FunctionId, doubt_before: Option<Instant>) -> Observations {
        let shown = |indexed: &Arc<Instance>| {
            let cache = self.caches.get(&indexed.location)?;
            let copy = cache.shown(&indexed.name, doubt_before)?;
            Some(cache.readiness.corrected(copy, self.backends.capabilities(copy.backend())))
        };

        let names = self.claims.get(id).into_iter().flatten();
        let slots = names.filter_map(|name| self.slots.get(&id.sibling(name.clone())));
        let mut slots: Vec<Vec<_>> =
            slots.map(|all| all.iter().filter_map(shown).collect()).collect();
        let marks = self.marks.get(id).cloned().unwrap_or_default();
        if doubt_before.is_some() && !marks.is_empty() {
            // Another federator would believe these, so their tombstone must stay. After its API
            // server's outage, faas-netes lists from a stale cache.
            let caches = self.caches.iter().filter(|(at, _)| at.namespace == id.namespace);
            let remnants = caches.flat_map(|(_, cache)| cache.remnants());
            let hidden = remnants.filter(|copy| marks.iter().any(|stored| stored.mark.hides(copy)));
            slots.push(hidden.cloned().collect());
        }
        let decided = self.decided.get(id).cloned().unwrap_or_default();
        Observations { id: id.clone(), slots, marks, decided }
    }

    /// In no order.
    pub fn functions(&self) -> impl Iterator<Item = &FunctionId> {
        self.claims.keys().chain(self.marks.keys())
    }

    /// Brings the indexes in line with what one cache shows under one name.
    pub fn reindex(&mut self, location: &BackendNamespace, name: Arc<str>) {
        let shown = self.caches.get(location).and_then(|cache| cache.shown(&name, None)).cloned();
        let slot = FunctionId::new(location.namespace.clone(), name.clone());
        let mut instances = self.slots.remove(&slot).unwrap_or_default();
        for function in instances.iter().map(|instance| instance.function()) {
            if let Some(names) = self.claims.get_mut(&function) {
                names.retain(|claimed| *claimed != name);
                if names.is_empty() {
                    self.claims.remove(&function);
                }
            }
            self.changes.functions.insert(function);
        }

        let position = instances.iter().position(|instance| instance.location == *location);
        let before = position.map(|position| instances.remove(position));
        if let Some(backend) = self.backends.get_mut(&location.backend) {
            if let Some(before) = before {
                backend.usage.remove(before.memory);
            }
            if let Some(shown) = &shown {
                backend.usage.add(shown.memory);
            }
        }
        if let Some(shown) = shown {
            instances.push(shown);
        }

        for function in instances.iter().map(|instance| instance.function()) {
            let names = self.claims.entry(function.clone()).or_default();
            if !names.contains(&name) {
                names.push(name.clone());
            }
            self.changes.functions.insert(function);
        }
        if !instances.is_empty() {
            self.slots.insert(slot, instances);
        }
    }

    /// Edits a cache, and brings the index of marks in line with it.
    pub fn edit_marks<T>(
        &mut self,
        location: &BackendNamespace,
        edit: impl FnOnce(&mut NamespaceCache) -> T,
    ) -> Option<T> {
        let cache = self.caches.get_mut(location)?;
        let before = cache.marks();
        let result = edit(cache);
        let after = cache.marks();
        let (of_secrets, of_functions): (Vec<_>, Vec<_>) = before
            .symmetric_difference(&after)
            .partition(|stored| stored.mark.function().is_none());
        if !of_secrets.is_empty() {
            self.set_secret_marks(location, secret_marks(&after), &of_secrets);
        }
        for stored in of_functions {
            let Some(function) = stored.mark.function() else { continue };
            let mut marks = self.marks.remove(function).unwrap_or_default();
            marks.retain(|known| known != stored);
            if after.contains(stored) {
                marks.push(stored.clone());
            }
            if !marks.is_empty() {
                self.marks.insert(function.clone(), marks);
            }
            self.changes.functions.insert(function.clone());
        }
        Some(result)
    }

    /// Has the functions that use secrets derived again: in one cache, or in all of its namespace.
    pub fn touch_users_of_secrets(&mut self, location: &BackendNamespace, is_everywhere: bool) {
        let is_touched = |at: &BackendNamespace| {
            at == location || is_everywhere && at.namespace == location.namespace
        };
        for (_, cache) in self.caches.iter().filter(|(at, _)| is_touched(at)) {
            let shown = cache.names().filter_map(|name| cache.shown(name, None));
            let with_secrets = shown.filter(|instance| !instance.secrets.is_empty());
            self.changes.functions.extend(with_secrets.map(|instance| instance.function()));
        }
    }

    fn set_secret_marks(
        &mut self,
        location: &BackendNamespace,
        marks: SecretMarks,
        changed: &[&StoredMark],
    ) {
        // A version that another backend has too changes nothing for the rest.
        let is_news = |mark: &Mark| {
            let others = self.backends.iter().filter(|backend| *backend.name() != location.backend);
            let states = others.filter_map(|backend| backend.namespace(&location.namespace));
            let known = states.filter_map(|state| state.secret_marks.get(mark.subject()));
            !known.flatten().any(|stored| stored.mark.generation == mark.generation)
        };
        let is_everywhere = changed.iter().any(|stored| is_news(&stored.mark));
        self.touch_users_of_secrets(location, is_everywhere);
        if let Some(backend) = self.backends.get_mut(&location.backend)
            && let Some(state) = backend.namespaces.get_mut(&location.namespace)
        {
            state.secret_marks = Arc::new(marks);
        }
    }
}
