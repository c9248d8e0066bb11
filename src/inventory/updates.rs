//! How each read, write and reload changes the index.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::cache::{Change, Listing, NamespaceCache, ReadTime, SecretListing};
use super::index::FunctionIndex;
use super::readiness::ReadinessNotes;
use crate::config::{BackendConfig, BackendName, Config, SyncSettings};
use crate::model::{
    BackendNamespace, BackendState, InnerFederation, Instance, Knowledge, Layout, NamespaceState,
    Platform, Snapshot, StoredMark, Usage,
};
use crate::openfaas::FunctionId;
use crate::policy::edit::Edit;
use crate::policy::renames::Renames;

/// One read of a namespace's functions.
pub struct FunctionListing {
    pub listed: Arc<Listing>,
    /// The copies that it lacks, but that are not known to have gone.
    pub kept: Listing,
    pub knowledge: Knowledge,
    pub is_slow: bool,
}

impl FunctionIndex {
    pub fn reconfigure(&mut self, config: &Config, before: &Snapshot) {
        let renames = Renames::between(&before.config, config);
        let state = |settings: &Arc<BackendConfig>| {
            let known = self.backends.get(renames.old_name(&settings.name)).cloned();
            let mut state = known.unwrap_or_else(|| BackendState::new(settings.clone()));
            state.reconfigure(settings.clone());
            state
        };
        self.backends = config.backends.iter().map(state).collect();
        for (old_name, new_name) in renames.iter() {
            self.copy_caches(old_name, new_name);
        }
        self.drop_unserved();
        let edit = Edit::between(&before.config, config);
        let is_touched = |id: &&FunctionId| {
            let mut revisions = before.entry(id).into_iter().flat_map(|known| &known.revisions);
            edit.touches(id, &id.name)
                || revisions.any(|revision| edit.touches(id, &revision.input.public_name))
        };
        if !edit.is_empty() {
            let touched: Vec<_> = self.functions().filter(is_touched).cloned().collect();
            self.changes.functions.extend(touched);
        }
    }

    /// Takes what a backend is, and the namespaces that it lists, less those that it `forbids`.
    /// One that it no longer lists stays until a read of that namespace shows that it has gone.
    pub fn set_layout(
        &mut self,
        backend: &str,
        platform: Platform,
        layout: &Layout,
        forbids: &BTreeSet<Arc<str>>,
    ) {
        let served = || layout.0.iter().filter(|(public, _)| !forbids.contains(*public));
        let is_unchanged = |state: &BackendState| {
            let is_known = |(public, own_name): (&Arc<str>, &Option<Arc<str>>)| {
                state.namespace(public).is_some_and(|known| known.own_name == *own_name)
            };
            state.layout.is_current()
                && state.platform.as_ref() == Some(&platform)
                && state.namespaces.len() == served().count()
                && served().all(is_known)
        };
        if self.backends.get(backend).is_none_or(is_unchanged) {
            return;
        }
        let Some(state) = self.backends.get_mut(backend) else { return };
        if !state.layout.is_current() {
            state.last_silent = state.last_silent.max(state.was_tried.then(now));
            self.changes.knowledge.extend(self.caches.keys().map(|at| at.namespace.clone()));
            self.changes.has_new_layout = true;
        }
        state.platform = Some(platform);
        state.layout = Knowledge::Current;
        state.was_tried = true;

        // A backend without namespaces has one set of functions, which must not get two names.
        let has_none = layout.0.values().any(Option::is_none);
        let is_renamed =
            |(public, known): &(&Arc<str>, &NamespaceState)| match layout.0.get(*public) {
                Some(own_name) => *own_name != known.own_name,
                None => has_none || known.own_name.is_none(),
            };
        let renamed: Vec<Arc<str>> =
            state.namespaces.iter().filter(is_renamed).map(|(public, _)| public.clone()).collect();
        for public in &renamed {
            state.namespaces.remove(public);
        }
        for (public, own_name) in served() {
            if !state.namespaces.contains_key(public) {
                state.namespaces.insert(public.clone(), NamespaceState::unread(own_name.clone()));
                self.changes.knowledge.insert(public.clone());
                self.changes.has_new_layout = true;
            }
        }
        if !renamed.is_empty() {
            self.drop_unserved();
        }
    }

    pub fn set_inner(&mut self, backend: &str, inner: Option<InnerFederation>, is_loop: bool) {
        let differs = |state: &BackendState| {
            state.inner.as_deref() != inner.as_ref() || state.is_loop != is_loop
        };
        if self.backends.get(backend).is_some_and(differs)
            && let Some(state) = self.backends.get_mut(backend)
        {
            state.inner = inner.map(Arc::new);
            state.is_loop = is_loop;
        }
    }

    /// Takes what a `listing` of namespaces says of those that it leaves out.
    pub fn set_other_namespaces(&mut self, backend: &str, listing: &Knowledge) {
        let others = listing.doubt().cloned().map(Knowledge::Unread);
        if self.backends.get(backend).is_some_and(|state| state.other_namespaces != others)
            && let Some(state) = self.backends.get_mut(backend)
        {
            state.other_namespaces = others;
            state.last_silent = Some(now());
            self.changes.knowledge.extend(self.caches.keys().map(|at| at.namespace.clone()));
        }
    }

    /// The backend as a whole cannot be read. Its copies stay as last seen.
    pub fn doubt_backend(&mut self, backend: &str, cause: &Arc<str>) {
        let Some(state) = self.backends.get_mut(backend) else { return };
        if state.layout.is_current() {
            self.changes.knowledge.extend(self.caches.keys().map(|at| at.namespace.clone()));
        }
        state.doubt(cause);
        state.was_tried = true;
        state.last_silent = Some(now());
    }

    /// Outdates every listing, if a removal may have come and been forgotten without our seeing it.
    pub fn check_vigil(&mut self, sync: &SyncSettings) {
        if !self.vigil.take_lapse(sync) {
            return;
        }
        tracing::warn!(
            "no backend's secrets have been read for sync.remember, so a silent backend's \
             functions are no longer deployed elsewhere from its last listing"
        );
        for at in self.caches.keys() {
            let backend = self.backends.get_mut(&at.backend);
            let state = backend.and_then(|backend| backend.namespaces.get_mut(&at.namespace));
            if let Some(state) = state {
                state.may_hide_a_removal = true;
            }
        }
    }

    /// A read of this namespace has failed. Its copies stay as last seen.
    pub fn doubt_namespace(&mut self, location: &BackendNamespace, cause: &Arc<str>) {
        self.edit_namespace(location, |state| state.doubt(cause));
    }

    /// The backend has shown that it does not serve this namespace.
    pub fn remove_namespace(&mut self, location: &BackendNamespace) {
        let state = self.backends.get_mut(&location.backend);
        if state.and_then(|state| state.namespaces.remove(&location.namespace)).is_some() {
            self.changes.knowledge.insert(location.namespace.clone());
            self.drop_unserved();
        }
    }

    pub fn set_functions(
        &mut self,
        location: &BackendNamespace,
        listing: FunctionListing,
        read: ReadTime,
    ) {
        let FunctionListing { listed, kept, knowledge, is_slow } = listing;
        let is_fresh = knowledge.is_current() && !self.vigil.has_lapsed_since(read.started);
        let is_served = self.edit_namespace(location, |state| {
            state.may_hide_a_removal &= !is_fresh;
            state.functions = knowledge;
            state.is_slow = is_slow;
        });
        if is_served {
            let cache = self.caches.entry(location.clone()).or_default();
            for name in cache.set_listing(listed, kept, read) {
                self.reindex(location, name);
            }
        }
    }

    /// A `listing` of `None` says that the backend keeps no secrets.
    pub fn set_secrets(
        &mut self,
        location: &BackendNamespace,
        listing: Option<SecretListing>,
        read: ReadTime,
    ) {
        let doubt = listing.as_ref().and_then(|listing| listing.knowledge.doubt().cloned());
        let has_new_names = self.edit_marks(location, |cache| cache.set_secrets(listing, read));
        let names = self.caches.get(location).and_then(|cache| cache.secrets.clone());
        let was_unread = |state: &NamespaceState| state.secrets.is_unread();
        let backend = self.backends.get(&location.backend);
        let state = backend.and_then(|backend| backend.namespace(&location.namespace));
        if has_new_names == Some(true) {
            let before_and_now = state.map(|state| &state.secret_names).into_iter().chain(&names);
            let unverified = before_and_now.flat_map(|names| names.unverified.keys());
            let id = |name: &Arc<str>| FunctionId::new(location.namespace.clone(), name.clone());
            self.changes.functions.extend(unverified.map(id));
        }
        if has_new_names == Some(true) || state.is_some_and(was_unread) {
            self.touch_users_of_secrets(location, false);
        }
        self.edit_namespace(location, |state| {
            state.secrets = doubt.map_or(Knowledge::Current, |cause| state.secrets.doubted(cause));
            state.stores_secrets = names.is_some();
            state.read_with_keys = Some(read.keys);
            if has_new_names == Some(true) {
                state.secret_names = names.unwrap_or_default();
            }
        });
    }

    /// Its secrets and marks stay as last seen.
    pub fn doubt_secrets(&mut self, location: &BackendNamespace, cause: Arc<str>) {
        self.edit_namespace(location, |state| state.secrets = state.secrets.doubted(cause));
    }

    /// Takes a copy that has just been read by name.
    pub fn set_found(&mut self, instance: Arc<Instance>) {
        if self.is_served(&instance.location) {
            self.caches
                .entry(instance.location.clone())
                .or_default()
                .set_found(instance.clone(), Instant::now());
            self.reindex(&instance.location, instance.name.clone());
        }
    }

    /// Records our own write or deletion of a copy.
    pub fn record_write(&mut self, instance: Arc<Instance>, change: Change) {
        if let Some(cache) = self.caches.get_mut(&instance.location) {
            cache.record_write(instance.clone(), change, Instant::now());
            self.reindex(&instance.location, instance.name.clone());
        }
    }

    /// Changes what is known of the readiness of the copy with this name.
    pub fn edit_readiness(
        &mut self,
        location: &BackendNamespace,
        name: &Arc<str>,
        edit: impl FnOnce(&mut ReadinessNotes),
    ) {
        if self.is_served(location) {
            edit(&mut self.caches.entry(location.clone()).or_default().readiness);
            self.reindex(location, name.clone());
        }
    }

    pub fn record_mark(&mut self, stored: &StoredMark, change: Change) {
        self.edit_marks(&stored.location, |cache| {
            cache.record_mark(stored.clone(), change, Instant::now())
        });
    }

    /// Gives a renamed backend the last listings that it had under its old name, so that its copies
    /// go on taking calls until it has been read again.
    fn copy_caches(&mut self, old_name: &BackendName, new_name: &BackendName) {
        // Indexing the copies counts them anew.
        if let Some(state) = self.backends.get_mut(new_name) {
            state.usage = Usage::default();
        }
        let own_caches = self.caches.iter().filter(|(at, _)| at.backend == *old_name);
        let renamed: Vec<(BackendNamespace, NamespaceCache)> = own_caches
            .map(|(at, cache)| (at.on_backend(new_name), cache.on_backend(new_name)))
            .collect();
        for (location, cache) in renamed {
            let names: Vec<Arc<str>> = cache.names().cloned().collect();
            self.caches.entry(location.clone()).or_default();
            self.edit_marks(&location, |empty| *empty = cache);
            for name in names {
                self.reindex(&location, name);
            }
        }
    }

    fn is_served(&self, at: &BackendNamespace) -> bool {
        let state = self.backends.get(&at.backend);
        state.and_then(|state| state.location(&at.namespace)).as_ref() == Some(at)
    }

    /// Drops the caches of backends and namespaces that are no longer served.
    fn drop_unserved(&mut self) {
        self.changes.has_new_layout = true;
        let gone: Vec<BackendNamespace> =
            self.caches.keys().filter(|at| !self.is_served(at)).cloned().collect();
        for location in gone {
            let emptied = self.edit_marks(&location, std::mem::take).unwrap_or_default();
            self.caches.remove(&location);
            for name in emptied.names() {
                self.reindex(&location, name.clone());
            }
        }
    }

    /// `false` if the routing file has stopped mapping the namespace that way since it was read.
    fn edit_namespace(
        &mut self,
        location: &BackendNamespace,
        edit: impl FnOnce(&mut NamespaceState),
    ) -> bool {
        let Some(backend) = self.backends.get(&location.backend) else { return false };
        let Some(configured) = backend.config.own_namespace(&location.namespace) else {
            return false;
        };
        if location.own_namespace.as_deref().is_some_and(|read| read != configured) {
            return false;
        }
        let before = backend.namespace(&location.namespace).cloned();
        let mut state = before
            .clone()
            .unwrap_or_else(|| NamespaceState::unread(location.own_namespace.clone()));
        state.was_tried = true;
        edit(&mut state);
        // A read may end after its backend has failed as a whole. No later read of the namespace
        // begins while that lasts, so a decision must not take this one for its own.
        if let Some(cause) = backend.layout.doubt() {
            state.doubt(cause);
        }

        // Its silence lasted until now, whichever way this read went.
        let was_silent =
            before.as_ref().is_some_and(|known| known.was_tried && !known.functions.is_current());
        let is_silent = was_silent || !state.functions.is_current();
        let has_changed = before.as_ref() != Some(&state);
        if (is_silent || has_changed)
            && let Some(backend) = self.backends.get_mut(&location.backend)
        {
            backend.last_silent = backend.last_silent.max(is_silent.then(now));
            backend.namespaces.insert(location.namespace.clone(), state);
        }
        if has_changed {
            self.changes.knowledge.insert(location.namespace.clone());
            self.changes.has_new_layout |= before.is_none();
        }
        true
    }
}

/// The runtime's time, which the simulation pauses, as the model keeps it.
fn now() -> std::time::Instant {
    Instant::now().into_std()
}
