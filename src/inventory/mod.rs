//! Polls the backends, and publishes what they hold as one immutable snapshot.

mod decode;
mod desk;
mod fresh;
mod poller;
mod reload;

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use desk::Scope;
pub use reload::KeyError;

use self::desk::Desk;
use crate::backend::{Backend, BackendError, Client, Connector};
use crate::config::{BackendName, Config, Strategy};
use crate::model::{Copy, Grave, Keys, Ledger, Location, Revision, Snapshot, Target};
use crate::policy::choose::Condition;
use crate::policy::judge;

/// Milliseconds since 1970.
pub type Clock = Box<dyn Fn() -> u64 + Send + Sync>;

pub struct Inventory {
    pub view: Arc<ArcSwap<View>>,
    pub clock: Clock,
    /// Held to change the view, and never across I/O.
    ledger: Mutex<Ledger>,
    connector: Connector,
    /// Where look-ups of unknown names queue.
    look_ups: Desk,
    stop: CancellationToken,
}

/// A snapshot, with the live state that goes with it.
#[derive(Clone)]
pub struct View {
    pub snapshot: Snapshot,
    /// In the order of the routing file.
    pub backends: Arc<[Arc<Backend>]>,
    pub keys: Arc<Keys>,
    /// When the routing file came into force.
    pub loaded: Instant,
    pollers: Arc<BTreeMap<BackendName, Arc<poller::Handle>>>,
}

impl View {
    pub fn config(&self) -> &Config {
        &self.snapshot.config
    }

    pub fn backend(&self, name: &str) -> Option<&Arc<Backend>> {
        self.pollers.get(name).map(|poller| &poller.backend)
    }

    pub fn client(&self, backend: &str) -> Result<Arc<Client>, BackendError> {
        self.backend(backend).map(|backend| backend.client()).ok_or(BackendError::Dropped)
    }

    /// Where a backend keeps a namespace, if it can be asked about it now.
    pub fn locate(&self, backend: &str, namespace: &Arc<str>) -> Result<Location, BackendError> {
        let site = self.snapshot.sites.get(backend).ok_or(BackendError::Dropped)?;
        match site.silence_in(namespace) {
            Some(cause) => Err(BackendError::Silent(cause.clone())),
            None => site.location(namespace).ok_or(BackendError::NoNamespace(namespace.clone())),
        }
    }

    pub fn condition(&self, revision: &Revision, target: &Target, now: Instant) -> Condition {
        let (routing, beat) = (&revision.routing, self.config().sync.beat());
        let needs_speed = routing.strategy == Strategy::Fastest;
        let health = self.backends.get(target.position).map(|backend| &backend.health);
        health
            .map(|health| health.condition(routing.key, needs_speed, now, beat))
            .unwrap_or_default()
    }

    /// Whether every backend has been read once, whatever it answered.
    pub fn has_tried_all(&self) -> bool {
        self.snapshot.sites.iter().all(|site| site.tried)
    }
}

impl Inventory {
    /// Starts polling on the current runtime, until `stop` is cancelled.
    pub fn start(
        config: Config,
        connector: Connector,
        clock: Clock,
        stop: CancellationToken,
    ) -> Result<Arc<Self>, KeyError> {
        let view = View {
            snapshot: Snapshot::new(Arc::new(config.clone())),
            backends: Arc::default(),
            keys: Arc::default(),
            loaded: Instant::now(),
            pollers: Arc::default(),
        };
        let (view, ledger, look_ups) =
            (Arc::new(ArcSwap::from_pointee(view)), Mutex::default(), Desk::default());
        let inventory = Arc::new(Self { view, clock, ledger, connector, look_ups, stop });
        inventory.reload(config)?;
        tokio::spawn(
            inventory.stop.clone().run_until_cancelled_owned(inventory.clone().serve_look_ups()),
        );
        Ok(inventory)
    }

    pub fn current(&self) -> Arc<View> {
        self.view.load_full()
    }

    /// Shows our own write at once, and keeps a lagging read from undoing it.
    pub fn wrote(&self, copy: Copy) {
        let location = copy.location.clone();
        self.edit(|ledger| ledger.note(Arc::new(copy), false, Instant::now()));
        self.nudge(&location);
    }

    pub fn deleted(&self, copy: Arc<Copy>) {
        self.edit(|ledger| ledger.note(copy, true, Instant::now()));
    }

    pub fn buried(&self, grave: Grave) {
        self.edit(|ledger| ledger.bury(grave, Instant::now()));
    }

    pub fn forgot(&self, grave: &Grave) {
        self.edit(|ledger| ledger.forget(grave));
    }

    fn edit(&self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.ledger.lock();
        change(&mut ledger);
        self.publish(&mut ledger, View::clone(&self.view.load()), false);
    }

    /// Judges the functions that have changed, and swaps the view in.
    fn publish(&self, ledger: &mut Ledger, mut view: View, has_new_namespaces: bool) {
        let snapshot = &mut view.snapshot;
        snapshot.sites = ledger.sites.clone();
        if has_new_namespaces {
            snapshot.recount_namespaces();
        }
        judge::refresh(snapshot, ledger);
        self.view.store(Arc::new(view));
    }
}
