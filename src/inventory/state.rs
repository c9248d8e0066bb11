//! The inventory's parts: the store, and a poller for each backend.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::coalescer::ReadCoalescer;
use super::poller::Poller;
use super::store::Store;
use super::{Tasks, View};
use crate::backend::Connector;
use crate::config::BackendName;
use crate::model::Observations;
use crate::openfaas::FunctionId;

/// Each round gives the backends that did not answer it, and why.
pub type LookUp = ReadCoalescer<BTreeMap<BackendName, Arc<str>>>;

/// Who needs a look-up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asker {
    /// Whoever calls a function. Such look-ups take turns, so that they cannot flood a backend.
    Caller,
    /// A user of the API, who has logged in.
    User,
}

/// A look-up without a namespace reads only which namespaces there are.
pub type LookUpKey = (Asker, Option<Arc<str>>);

/// A federator's knowledge of its backends, and the background work that keeps it fresh.
///
/// [`Inventory::start`] makes the one that a federator has. Others take the
/// [current](Self::current) view from it, ask it for fresh reads, and tell it of their writes.
pub struct Inventory {
    pub(super) store: Arc<Store>,
    pub(super) pollers: ArcSwap<BTreeMap<BackendName, Arc<Poller>>>,
    pub(super) connector: Connector,
    /// Those that are running.
    pub(super) look_ups: Mutex<BTreeMap<LookUpKey, Arc<LookUp>>>,
    pub(super) look_up_turns: Arc<Semaphore>,
    /// Set once every backend has been tried, so that a reload cannot make all replicas unready.
    pub(super) was_ready: OnceLock<()>,
    pub(super) tasks: Tasks,
    /// Apart from the rest, so that no listing or reload can make a backend look down.
    pub(super) probes: Tasks,
}

impl Inventory {
    pub fn current(&self) -> Arc<View> {
        self.store.current()
    }

    /// For a worker to keep its own handle on.
    pub fn published(&self) -> Arc<ArcSwap<View>> {
        self.store.view.clone()
    }

    /// Milliseconds since 1970.
    pub fn now_millis(&self) -> u64 {
        (self.store.clock)()
    }

    pub fn observations(&self, id: &FunctionId) -> Observations {
        self.store.observations(id, None)
    }

    /// Whether every backend has been tried once. Once this is true, it stays true.
    pub fn is_ready(&self) -> bool {
        if self.current().has_tried_all() {
            self.was_ready.get_or_init(|| ());
        }
        self.was_ready.get().is_some()
    }
}
