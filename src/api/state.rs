//! What the handlers share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::limits::Limits;
use crate::auth::Logins;
use crate::converge::{Reconciler, Rollouts, Writer};
use crate::inventory::{Inventory, Reloads};
use crate::queue::Queue;
use crate::telemetry::Counters;

/// Where the federator stands, which decides the shape of `/system/info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// In front: clients talk to it
    Gateway,
    /// Behind an OpenFaaS gateway, as its provider
    Provider,
}

/// The API's settings from the command line. They do not change when the routing file does.
pub struct ApiSettings {
    pub mode: Mode,
    /// Labels of the backends to prefer.
    pub near: Vec<(String, String)>,
    /// Leaves the federator's own annotations out of listings.
    pub plain_listings: bool,
}

/// All that the handlers share; each handler is a method of it. A federator has one.
pub struct Api {
    pub inventory: Arc<Inventory>,
    pub writer: Arc<Writer>,
    pub reconciler: Arc<Reconciler>,
    pub rollouts: Arc<Rollouts>,
    pub queue: Arc<Queue>,
    pub reloads: Reloads,
    pub counters: Arc<Counters>,
    pub settings: ApiSettings,
    pub logins: Arc<Logins>,
    pub limits: Limits,
    /// Ends the log streams, which would hold up a shutdown.
    pub closing: CancellationToken,
    /// Fails `/readyz`.
    pub leaving: CancellationToken,
}

impl Api {
    /// Also starts the background writes.
    pub fn start(writer: Arc<Writer>, reloads: Reloads, settings: ApiSettings) -> Arc<Self> {
        Arc::new(Self {
            inventory: writer.inventory.clone(),
            reconciler: Reconciler::start(writer.clone()),
            rollouts: Rollouts::start(writer.clone()),
            queue: Queue::new(writer.inventory.clone()),
            writer,
            reloads,
            counters: Arc::default(),
            settings,
            logins: Arc::new(Logins::new()),
            limits: Limits::default(),
            closing: CancellationToken::new(),
            leaving: CancellationToken::new(),
        })
    }
}
