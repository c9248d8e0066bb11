//! The `/system/` API, its users, the reconciler and the status page.

mod api;
mod federation;
pub mod login;
mod metrics;
mod reconcile;
mod reloads;
pub mod report;
#[cfg(test)]
mod simulation;
mod ui;
mod write;

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use self::api::Capacity;
#[cfg(any(test, fuzzing))]
pub use self::api::logs::{Splitter, Window};
use self::login::Logins;
use self::reconcile::Reconciler;
use self::reloads::Reloads;
use self::write::Writer;
use crate::backend;
use crate::config::{Config, ConfigError, Watcher};
use crate::inventory::{Inventory, KeyError};
use crate::telemetry::Tallies;

/// Where the federator stands, which decides the shape of `/system/info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// In front: clients talk to it
    Gateway,
    /// Behind an OpenFaaS gateway, as its provider
    Provider,
}

pub struct Settings {
    pub mode: Mode,
    /// Labels of the backends to prefer.
    pub near: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

pub struct Control {
    pub inventory: Arc<Inventory>,
    pub tallies: Arc<Tallies>,
    pub settings: Settings,
    writer: Arc<Writer>,
    reconciler: Arc<Reconciler>,
    logins: Logins,
    reloads: Reloads,
    capacity: Capacity,
    /// Set once every backend has been tried, so that a reload cannot make all replicas unready.
    was_ready: OnceLock<()>,
    /// Ends the log streams, which would hold up a shutdown.
    closing: CancellationToken,
    runtime: Handle,
    watcher: OnceLock<Watcher>,
}

impl Control {
    /// Starts its work on the current runtime.
    pub fn start(config: Config, settings: Settings) -> Result<Arc<Self>, StartError> {
        let reloads = Reloads::starting_with(&config);
        let clock = Box::new(|| jiff::Timestamp::now().as_millisecond().max(0).unsigned_abs());
        let stop = CancellationToken::new();
        let inventory = Inventory::start(config, backend::over_http(), clock, stop.clone())?;
        let writer = Writer::new(inventory.clone(), stop);
        let control = Arc::new(Self {
            inventory,
            tallies: Arc::default(),
            settings,
            reconciler: Reconciler::start(writer.clone()),
            writer,
            logins: Logins::new(),
            reloads,
            capacity: Capacity::default(),
            was_ready: OnceLock::new(),
            closing: CancellationToken::new(),
            runtime: Handle::current(),
            watcher: OnceLock::new(),
        });
        tokio::spawn(control.clone().trim_tallies());
        Ok(control)
    }

    /// The same, under a routing file that is loaded again whenever it changes.
    pub fn watching(path: &Path, settings: Settings) -> Result<Arc<Self>, StartError> {
        let started = Arc::new(OnceLock::<Weak<Self>>::new());
        let awaited = started.clone();
        let (config, watcher) = Watcher::start(path, move |outcome| {
            if let Some(control) = awaited.wait().upgrade() {
                let _entered = control.runtime.enter();
                control.reloads.apply(&control.inventory, outcome);
            }
        })?;
        let control = Self::start(config, settings);
        started.get_or_init(|| control.as_ref().map(Arc::downgrade).unwrap_or_default());
        control.inspect(|control| drop(control.watcher.set(watcher)))
    }

    pub fn is_ready(&self) -> bool {
        if self.inventory.view.load().has_tried_all() {
            self.was_ready.get_or_init(|| ());
        }
        self.was_ready.get().is_some()
    }

    pub fn end_streams(&self) {
        self.closing.cancel();
    }

    /// Waits for the writes that are under way, and for their second looks.
    pub async fn finish(&self) {
        self.writer.tasks.close();
        self.writer.tasks.wait().await;
        self.writer.stop.cancel();
    }
}
