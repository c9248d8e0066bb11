//! Puts a routing file in force, in one swap.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;

use tokio::sync::Semaphore;

use super::look_ups::CALLERS_ROUNDS_A_SECOND;
use super::poller::Poller;
use super::source::Source;
use super::store::{Clock, Store};
use super::{Inventory, Tasks};
use crate::backend::{self, Backend, Connector};
use crate::config::{self, Config};
use crate::model::Keyring;

/// The routing file's keys cannot be used, so the file is not put in force.
#[derive(Debug, thiserror::Error)]
#[error("no key can be derived from the key file")]
pub struct KeyError;

impl Inventory {
    /// Starts polling the backends on `tasks`, and probing them on `probes`.
    pub fn start(
        config: Config,
        connector: Connector,
        clock: Clock,
        tasks: Tasks,
        probes: Tasks,
    ) -> Result<Arc<Self>, KeyError> {
        let keys = Keyring::derive(&config.keys).map_err(|_| KeyError)?;
        let inventory = Arc::new(Self {
            store: Arc::new(Store::new(Arc::new(config.clone()), keys, clock)),
            pollers: ArcSwap::default(),
            connector,
            look_ups: Default::default(),
            look_up_turns: Arc::new(Semaphore::new(CALLERS_ROUNDS_A_SECOND)),
            was_ready: OnceLock::new(),
            tasks,
            probes,
        });
        inventory.reload(config)?;

        Ok(inventory)
    }
    /// Backends whose address is unchanged keep their health, connections and last listing.
    pub fn reload(self: &Arc<Self>, config: Config) -> Result<(), KeyError> {
        let old_pollers = self.pollers.load_full();
        let before = self.current();
        let has_new_keys = config.keys != before.config().keys;
        let keys = if has_new_keys {
            Arc::new(Keyring::derive(&config.keys).map_err(|_| KeyError)?)
        } else {
            before.keys.clone()
        };

        let mut pollers = BTreeMap::new();
        let mut backends: Vec<Arc<Backend>> = Vec::new();
        let mut started = Vec::new();
        let mut to_read = Vec::new();
        for settings in &config.backends {
            let kept = old_pollers
                .get(&settings.name)
                .filter(|poller| poller.source.backend.is_at(settings));
            let poller = kept.cloned().unwrap_or_else(|| self.new_poller(settings, &config));
            let was = poller.source.backend.client().config.clone();
            poller.source.backend.reconfigure(settings, &config);
            let reads_differently = was.credentials != settings.credentials
                || was.namespaces != settings.namespaces
                || before.config().default_namespace != config.default_namespace
                || before.config().sync.interval != config.sync.interval;
            if kept.is_some() && (has_new_keys || reads_differently) {
                to_read.push(poller.clone());
            }
            if kept.is_none() {
                started.push(poller.clone());
            }
            backends.push(poller.source.backend.clone());
            pollers.insert(settings.name.clone(), poller);
        }
        for (name, poller) in old_pollers.iter() {
            if !pollers.get(name).is_some_and(|kept| Arc::ptr_eq(kept, poller)) {
                poller.source.tasks.stop();
            }
        }

        self.store.publish(|index, view| {
            index.reconfigure(&config, &view.snapshot);
            view.snapshot.config = Arc::new(config);
            let by_name = backends.iter().map(|backend| (backend.name.clone(), backend.clone()));
            view.by_name = Arc::new(by_name.collect());
            view.backends = backends.into();
            view.keys = keys;

            self.pollers.store(Arc::new(pollers));
        });

        for poller in to_read {
            poller.source.tasks.clone().spawn(async move { poller.poll().await });
        }
        for poller in started {
            let probing = backend::probe(poller.source.backend.clone());
            let tasks = poller.source.tasks.clone();
            self.probes.spawn(async move { tasks.until_stopped(probing).await.unwrap_or(()) });
            poller.source.tasks.spawn(poller.clone().run());
        }
        Ok(())
    }

    fn new_poller(&self, settings: &Arc<config::BackendConfig>, config: &Config) -> Arc<Poller> {
        let backend = Arc::new(Backend::new(settings, config, &self.connector));
        Arc::new(Poller::new(Source::new(backend, self.store.clone(), self.tasks.child())))
    }
}
