//! Keeps the index, and publishes a new view after each change to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::View;
use super::cache::{Listing, Omissions, ReadTime};
use super::index::FunctionIndex;
use super::readiness::ReadinessNotes;
use crate::config::Config;
use crate::model::{
    BackendNamespace, BackendStates, Evidence, Instance, Keyring, Observations, Snapshot,
};
use crate::openfaas::FunctionId;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::derive::{Memory, depends_on_silence, derive};

/// Milliseconds since 1970.
pub type Clock = Box<dyn Fn() -> u64 + Send + Sync>;

/// The one place where the view is replaced. Readers load the view without a lock. Every change
/// goes through [`edit`](Self::edit) or [`publish`](Self::publish), so the view matches the index.
pub struct Store {
    pub view: Arc<ArcSwap<View>>,
    pub clock: Clock,
    /// Held to change the view, and never across I/O.
    index: Mutex<FunctionIndex>,
    /// The functions to derive again when a backend falls silent, or answers again.
    watchful: Mutex<BTreeSet<FunctionId>>,
}

impl Store {
    pub fn new(config: Arc<Config>, keys: Keyring, clock: Clock) -> Self {
        let view = View {
            snapshot: Snapshot::new(config, BackendStates::default()),
            backends: Arc::default(),
            by_name: Arc::default(),
            keys: Arc::new(keys),
        };
        Self {
            view: Arc::new(ArcSwap::from_pointee(view)),
            clock,
            index: Mutex::default(),
            watchful: Mutex::default(),
        }
    }

    pub fn current(&self) -> Arc<View> {
        self.view.load_full()
    }

    /// What the backends show of one function. This federator's writes from before `doubt_before`
    /// count only if a listing has shown them.
    pub fn observations(&self, id: &FunctionId, doubt_before: Option<Instant>) -> Observations {
        self.index.lock().observations(id, doubt_before)
    }

    /// The stamped copies that would disappear with this listing.
    pub fn missing_from(
        &self,
        location: &BackendNamespace,
        listing: &Arc<Listing>,
        read: ReadTime,
    ) -> Omissions {
        let index = self.index.lock();
        let cache = index.caches.get(location);
        cache.map(|cache| cache.missing_from(listing, read)).unwrap_or_default()
    }

    /// The running copies in this listing that have yet to be seen answering.
    pub fn awaiting_answer(
        &self,
        location: &BackendNamespace,
        listing: &Listing,
    ) -> Vec<Arc<Instance>> {
        let index = self.index.lock();
        let no_notes = ReadinessNotes::default();
        let notes = index.caches.get(location).map_or(&no_notes, |cache| &cache.readiness);
        listing.values().filter(|copy| notes.awaits_answer(copy)).cloned().collect()
    }

    pub fn holds_stamped_copy(&self, location: &BackendNamespace) -> bool {
        let index = self.index.lock();
        let Some(cache) = index.caches.get(location) else { return false };
        let mut copies = cache.names().filter_map(|name| cache.shown(name, None));
        copies.any(|copy| copy.stamp().is_some())
    }

    /// Changes the index, and publishes a new view if that made a difference.
    pub fn edit(&self, change: impl FnOnce(&mut FunctionIndex)) {
        let mut index = self.index.lock();
        index.check_vigil(&self.view.load().config().sync);
        change(&mut index);
        // Most reads find nothing new.
        if !index.changes.is_empty()
            || !index.backends.is_same_as(&self.view.load().snapshot.backends)
        {
            self.publish_from(&mut index, View::clone(&self.view.load()));
        }
    }

    /// Changes the index and the view's other parts together, and always publishes.
    pub fn publish(&self, change: impl FnOnce(&mut FunctionIndex, &mut View)) {
        let mut index = self.index.lock();
        let mut next = View::clone(&self.view.load());
        change(&mut index, &mut next);
        self.publish_from(&mut index, next);
    }

    /// Derives again the functions that the index's changes touch, and swaps the view in.
    fn publish_from(&self, index: &mut FunctionIndex, mut next: View) {
        let before = self.current();

        let mut changes = std::mem::take(&mut index.changes);
        let snapshot = &mut next.snapshot;
        snapshot.backends = index.backends.clone();
        snapshot.published_millis = (self.clock)();
        if changes.has_new_layout {
            snapshot.recount_namespaces();
        }
        let mut watchful = self.watchful.lock();
        let has_new_config = !Arc::ptr_eq(&snapshot.config, &before.snapshot.config);
        if has_new_config || !changes.knowledge.is_empty() {
            let is_touched =
                |id: &&FunctionId| has_new_config || changes.knowledge.contains(&id.namespace);
            changes.functions.extend(watchful.iter().filter(is_touched).cloned());
        }
        // A function is settled if it shows no drift, whatever state its backends are in.
        let blank = Snapshot::new(snapshot.config.clone(), BackendStates::default());
        for id in changes.functions {
            let memory = Memory::of(&before.snapshot, &id);
            let function = derive(Evidence::of(snapshot), index.observations(&id, None), &memory);
            let is_settled = function.as_ref().is_none_or(|function| {
                converge::plan(Evidence::of(&blank), function, PlanOptions::default()).is_empty()
            });
            if function.as_ref().is_some_and(depends_on_silence) {
                watchful.insert(id.clone());
            } else {
                watchful.remove(&id);
            }
            snapshot.set(id, function, is_settled);
        }
        index.decided.clear();
        self.view.store(Arc::new(next));
    }
}
