//! Every backend's caches, indexed by function, with a record of which functions have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;
use tokio::time::Instant;

use super::cache::{Listing, NamespaceCache, ReadTime};
use crate::config::{BackendConfig, Config};
use crate::model::{
    BackendNamespace, BackendState, BackendStates, Instance, Layout, NamespaceState, Observations,
    Platform, Secrets, StoredTombstone, Tombstone,
};
use crate::openfaas::FunctionId;

#[derive(Default)]
pub struct FunctionIndex {
    pub backends: BackendStates,
    caches: BTreeMap<BackendNamespace, NamespaceCache>,
    /// The copies that the caches show, by namespace and name on the backends.
    slots: BTreeMap<FunctionId, SmallVec<[Arc<Instance>; 2]>>,
    /// For each public function, the slots where some copy claims to be it.
    claims: BTreeMap<FunctionId, SmallVec<[Arc<str>; 1]>>,
    tombstones: BTreeMap<FunctionId, Vec<StoredTombstone>>,
    changed: BTreeSet<FunctionId>,
    has_new_layout: bool,
}

impl FunctionIndex {
    pub fn reconfigure(&mut self, config: &Config) {
        let backend = |settings: &Arc<BackendConfig>| {
            let mut backend = self
                .backends
                .get(&settings.name)
                .cloned()
                .unwrap_or_else(|| BackendState::new(settings.clone()));
            backend.reconfigure(settings.clone());
            backend
        };
        self.backends = config.backends.iter().map(backend).collect();
        self.drop_unserved();
        self.changed.extend(self.claims.keys().chain(self.tombstones.keys()).cloned());
    }

    /// Takes what a backend is, and which namespaces it serves.
    pub fn set_layout(&mut self, backend: &str, platform: Platform, layout: &Layout) {
        let Some(backend) = self.backends.get_mut(backend) else { return };
        let mut before = backend.namespaces.take().unwrap_or_default();
        let state = |(public, own): (&Arc<str>, &Option<Arc<str>>)| {
            let known = before.remove(public).filter(|state| state.own_name == *own);
            (public.clone(), known.unwrap_or_else(|| NamespaceState::unread(own.clone())))
        };
        (backend.platform, backend.namespaces) =
            (Some(platform), Some(layout.0.iter().map(state).collect()));
        self.drop_unserved();
    }

    /// The backend has refused to serve this namespace.
    pub fn remove_namespace(&mut self, location: &BackendNamespace) {
        if let Some(namespaces) =
            self.backends.get_mut(&location.backend).and_then(|backend| backend.namespaces.as_mut())
        {
            namespaces.remove(&location.namespace);
        }
        self.drop_unserved();
    }

    /// A read of this namespace has failed. Its copies stay as last seen.
    pub fn silence(&mut self, location: &BackendNamespace, cause: Arc<str>, now: Instant) {
        if let Some(state) = self.namespace(location) {
            (state.was_tried, state.silence) = (true, Some(cause));
        }
        if let Some(backend) = self.backends.get_mut(&location.backend) {
            backend.last_silent = Some(now);
        }
    }

    pub fn set_listing(
        &mut self,
        location: &BackendNamespace,
        listing: Arc<Listing>,
        read: ReadTime,
    ) {
        let Some(state) = self.namespace(location) else { return };
        (state.was_tried, state.was_read, state.silence) = (true, true, None);
        let cache = self.caches.entry(location.clone()).or_default();
        for name in cache.set_listing(listing, read) {
            self.reindex(location, name);
        }
    }

    /// `None` says that the backend's secrets are unknown.
    pub fn set_secrets(
        &mut self,
        location: &BackendNamespace,
        secrets: Option<Secrets>,
        read: ReadTime,
    ) {
        let Some(state) = self.namespace(location) else { return };
        state.stores_secrets = secrets.is_some();
        if self.edit_tombstones(location, |cache| cache.set_secrets(secrets, read)) == Some(true) {
            let cache = self.caches.get(location).into_iter();
            let copies =
                cache.flat_map(|cache| cache.names().filter_map(|name| cache.shown(name, None)));
            self.changed.extend(
                copies
                    .filter(|instance| !instance.secrets.is_empty())
                    .map(|instance| instance.function()),
            );
        }
    }

    /// Records our own write or deletion of a copy.
    pub fn record_write(&mut self, instance: Arc<Instance>, is_deleted: bool, at: Instant) {
        if let Some(cache) = self.caches.get_mut(&instance.location) {
            cache.record_write(instance.clone(), is_deleted, at);
            self.reindex(&instance.location, instance.name.clone());
        }
    }

    pub fn add_tombstone(&mut self, stored: StoredTombstone, at: Instant) {
        self.edit_tombstones(&stored.location, |cache| cache.add_tombstone(stored.tombstone, at));
    }

    pub fn remove_tombstone(&mut self, stored: &StoredTombstone) {
        self.edit_tombstones(&stored.location, |cache| cache.remove_tombstone(&stored.tombstone));
    }

    /// Drops the caches of backends and namespaces that are no longer served.
    fn drop_unserved(&mut self) {
        self.has_new_layout = true;
        let is_served = |at: &BackendNamespace| {
            self.backends
                .get(&at.backend)
                .and_then(|backend| backend.location(&at.namespace))
                .as_ref()
                == Some(at)
        };
        let gone: Vec<BackendNamespace> =
            self.caches.keys().filter(|at| !is_served(at)).cloned().collect();
        for location in gone {
            let emptied = self.edit_tombstones(&location, std::mem::take).unwrap_or_default();
            self.caches.remove(&location);
            for name in emptied.names() {
                self.reindex(&location, name.clone());
            }
        }
    }

    /// `None` if the routing file has stopped mapping the namespace that way since it was read.
    fn namespace(&mut self, location: &BackendNamespace) -> Option<&mut NamespaceState> {
        let backend = self.backends.get_mut(&location.backend)?;
        let own = backend.config.own_namespace(&location.namespace)?;
        if location.own_namespace.as_deref().is_some_and(|read| read != own) {
            return None;
        }
        let namespaces = backend.namespaces.as_mut()?;
        self.has_new_layout |= !namespaces.contains_key(&location.namespace);
        let state = namespaces.entry(location.namespace.clone());
        Some(state.or_insert_with(|| NamespaceState::unread(location.own_namespace.clone())))
    }

    pub fn take_changed(&mut self) -> BTreeSet<FunctionId> {
        std::mem::take(&mut self.changed)
    }

    pub fn take_layout_change(&mut self) -> bool {
        std::mem::take(&mut self.has_new_layout)
    }

    /// All that bears on one function. Our writes from before `doubt_before` count only if listed.
    pub fn observations(&self, id: &FunctionId, doubt_before: Option<Instant>) -> Observations {
        let shown = |indexed: &Arc<Instance>| {
            self.caches.get(&indexed.location)?.shown(&indexed.name, doubt_before).cloned()
        };
        let secrets = |instance: &Arc<Instance>| {
            let secrets = self.caches.get(&instance.location)?.secrets.clone()?;
            Some((instance.backend().clone(), secrets))
        };
        let names = self.claims.get(id).into_iter().flatten();
        let slots = names.filter_map(|name| self.slots.get(&id.sibling(name.clone())));
        let slots: Vec<Vec<_>> = slots.map(|all| all.iter().filter_map(shown).collect()).collect();
        let with_secrets = slots.iter().flatten().filter(|instance| !instance.secrets.is_empty());
        Observations {
            id: id.clone(),
            secrets: with_secrets.filter_map(secrets).collect(),
            slots,
            tombstones: self.tombstones.get(id).cloned().unwrap_or_default(),
        }
    }

    /// Brings the indexes in line with what one cache shows under one name.
    fn reindex(&mut self, location: &BackendNamespace, name: Arc<str>) {
        let shown = self.caches.get(location).and_then(|cache| cache.shown(&name, None)).cloned();
        let slot = FunctionId::new(location.namespace.clone(), name.clone());
        let mut copies = self.slots.remove(&slot).unwrap_or_default();
        for function in copies.iter().map(|instance| instance.function()) {
            if let Some(mut names) = self.claims.remove(&function) {
                names.retain(|claimed| *claimed != name);
                self.claims.extend((!names.is_empty()).then(|| (function.clone(), names)));
            }
            self.changed.insert(function);
        }

        let position = copies.iter().position(|instance| instance.location == *location);
        let before = position.map(|position| copies.remove(position));
        if let Some(backend) = self.backends.get_mut(&location.backend) {
            before.inspect(|instance| backend.usage.remove(instance.memory));
            shown.as_ref().inspect(|instance| backend.usage.add(instance.memory));
        }
        copies.extend(shown);

        for function in copies.iter().map(|instance| instance.function()) {
            let names = self.claims.entry(function.clone()).or_default();
            if !names.contains(&name) {
                names.push(name.clone());
            }
            self.changed.insert(function);
        }
        if !copies.is_empty() {
            self.slots.insert(slot, copies);
        }
    }

    fn edit_tombstones<T>(
        &mut self,
        location: &BackendNamespace,
        edit: impl FnOnce(&mut NamespaceCache) -> T,
    ) -> Option<T> {
        let cache = self.caches.get_mut(location)?;
        let before = cache.tombstones();
        let result = edit(cache);
        let after: BTreeSet<Tombstone> = cache.tombstones();
        for tombstone in before.symmetric_difference(&after) {
            let stored =
                StoredTombstone { location: location.clone(), tombstone: tombstone.clone() };
            let mut tombstones = self.tombstones.remove(&tombstone.function).unwrap_or_default();
            tombstones.retain(|known| *known != stored);
            tombstones.extend(after.contains(tombstone).then_some(stored));
            if !tombstones.is_empty() {
                self.tombstones.insert(tombstone.function.clone(), tombstones);
            }
            self.changed.insert(tombstone.function.clone());
        }
        Some(result)
    }
}
