//! Wires up the control plane: the inventory, the writer, the reconciler and the API.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use tokio::runtime::Handle;

use super::ServerError;
use crate::api::{Api, ApiSettings};
use crate::backend;
use crate::background;
use crate::config::Config;
use crate::converge::Writer;
use crate::inventory::{Inventory, Reloads, Tasks};
use crate::model::Evidence;
use crate::policy::converge::KeyUse;
use crate::source;
use crate::source::Watcher;

/// Where a federator gets its routing file.
pub enum ConfigSource {
    /// A file that is watched for changes.
    File { path: PathBuf, config_map: Option<String> },
    /// Settings that never change.
    Fixed(Box<Config>),
}

/// All of a federator but its listeners and workers, reached through `api`. The routing file is
/// watched for as long as this value lives.
pub struct ControlPlane {
    pub api: Arc<Api>,
    _watcher: Option<Watcher>,
}

impl ControlPlane {
    /// Starts the control plane's tasks on the current runtime.
    pub fn start(source: ConfigSource, settings: ApiSettings) -> Result<Self, ServerError> {
        let (path, config_map) = match source {
            ConfigSource::File { path, config_map } => (path, config_map),
            ConfigSource::Fixed(config) => {
                return Ok(Self { api: wire(*config, settings)?, _watcher: None });
            }
        };
        // The watcher gives the first routing file, so it starts before the API that it reports to.
        // Its two callbacks wait until this slot has been filled.
        let api_slot = Arc::new(OnceLock::<Weak<Api>>::new());
        let api_for_reloads = api_slot.clone();
        let api_for_objections = api_slot.clone();
        let runtime = Handle::current();

        let objection = move |next: &Config| {
            let api = api_for_objections.wait().upgrade()?;
            let view = api.inventory.current();
            let still_needed = KeyUse::of_dropped_keys(Evidence::of(&view.snapshot), next);
            still_needed.map(|needed| needed.objection()).or_else(|| api.queue.objection_to(next))
        };
        let apply = move |outcome| {
            if let Some(api) = api_for_reloads.wait().upgrade() {
                let _entered = runtime.enter();
                api.reloads.apply(&api.inventory, outcome);
            }
        };
        let (config, watcher) = source::follow(&path, config_map.as_deref(), objection, apply)?;
        let api = wire(config, settings);
        api_slot.get_or_init(|| api.as_ref().map(Arc::downgrade).unwrap_or_default());
        Ok(Self { api: api?, _watcher: Some(watcher) })
    }
}

fn wire(config: Config, settings: ApiSettings) -> Result<Arc<Api>, ServerError> {
    let reloads = Reloads::starting_with(&config);
    let clock = Box::new(|| jiff::Timestamp::now().as_millisecond().max(0).unsigned_abs());
    let tasks = Tasks::on_runtime(Handle::current());
    let probes = Tasks::on_runtime(background::runtime("probes").map_err(ServerError::Thread)?);
    let inventory = Inventory::start(config, backend::over_http(), clock, tasks.clone(), probes)?;
    let api = Api::start(Writer::new(inventory, tasks.clone()), reloads, settings);
    tasks.spawn(api.clone().trim_counters());
    Ok(api)
}
