//! Keeps the index, and publishes a new view after each change to it.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::View;
use super::index::FunctionIndex;
use crate::config::Config;
use crate::model::{BackendStates, Evidence, Observations, Snapshot};
use crate::openfaas::FunctionId;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::derive::derive;

/// Milliseconds since 1970.
pub type Clock = Box<dyn Fn() -> u64 + Send + Sync>;

pub struct Store {
    pub view: Arc<ArcSwap<View>>,
    pub clock: Clock,
    /// Held to change the view, and never across I/O.
    index: Mutex<FunctionIndex>,
}

impl Store {
    pub fn new(config: Arc<Config>, clock: Clock) -> Self {
        let view = View {
            snapshot: Snapshot::new(config, BackendStates::default()),
            backends: Arc::default(),
            by_name: Arc::default(),
            keys: Arc::default(),
            loaded: Instant::now(),
        };
        Self { view: Arc::new(ArcSwap::from_pointee(view)), clock, index: Mutex::default() }
    }

    pub fn current(&self) -> Arc<View> {
        self.view.load_full()
    }

    /// Our own writes from before `doubt_before` count only if they are listed.
    pub fn observations(&self, id: &FunctionId, doubt_before: Option<Instant>) -> Observations {
        self.index.lock().observations(id, doubt_before)
    }

    pub fn edit(&self, change: impl FnOnce(&mut FunctionIndex)) {
        self.publish(|index, _| change(index));
    }

    /// Builds the next view from the last: `change` first, then the functions that it has touched.
    pub fn publish(&self, change: impl FnOnce(&mut FunctionIndex, &mut View)) {
        let mut index = self.index.lock();
        let mut next = View::clone(&self.view.load());
        change(&mut index, &mut next);

        let snapshot = &mut next.snapshot;
        snapshot.backends = index.backends.clone();
        if index.take_layout_change() {
            snapshot.recount_namespaces();
        }
        // A function is settled if it shows no drift, whatever state its backends are in.
        let blank = Snapshot::new(snapshot.config.clone(), BackendStates::default());
        for id in index.take_changed() {
            let function = derive(&snapshot.config, index.observations(&id, None));
            let is_settled = function.as_ref().is_none_or(|function| {
                converge::plan(Evidence::of(&blank), function, PlanOptions::default()).is_empty()
            });
            snapshot.set(id, function, is_settled);
        }
        self.view.store(Arc::new(next));
    }
}
