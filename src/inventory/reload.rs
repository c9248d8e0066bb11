//! Puts a routing file in force, in one swap.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::desk::Desk;
use super::poller::{Handle, Poller};
use super::{Inventory, Scope, View};
use crate::backend::{self, Backend, Client};
use crate::config::{self, Config};
use crate::model::Keys;

#[derive(Debug, thiserror::Error)]
#[error("no key can be derived from `key_file`")]
pub struct KeyError;

impl Inventory {
    /// Backends whose address is unchanged keep their health, connections and last listing.
    pub fn reload(self: &Arc<Self>, config: Config) -> Result<(), KeyError> {
        let mut ledger = self.ledger.lock();
        let before = self.current();
        let has_new_keys = config.keys != before.config().keys || before.pollers.is_empty();
        let keys = match has_new_keys {
            true => Arc::new(Keys::derive(&config.keys).map_err(|_| KeyError)?),
            false => before.keys.clone(),
        };

        let (mut pollers, mut backends, mut started) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut to_read = Vec::new();
        for settings in &config.backends {
            let kept =
                before.pollers.get(&settings.name).filter(|poller| poller.backend.is_at(settings));
            let poller = kept.cloned().unwrap_or_else(|| self.new_poller(settings, &config));
            let was = poller.backend.client().config.clone();
            poller.backend.reconfigure(settings, &config);
            let reads_differently = was.credentials != settings.credentials
                || was.namespaces != settings.namespaces
                || before.config().default_namespace != config.default_namespace
                || before.config().sync.interval != config.sync.interval;
            if kept.is_none() || has_new_keys || reads_differently {
                to_read.push(poller.clone());
            }
            started.extend(kept.is_none().then(|| poller.clone()));
            backends.push(poller.backend.clone());
            pollers.insert(settings.name.clone(), poller);
        }
        for (name, poller) in before.pollers.iter() {
            if !pollers.get(name).is_some_and(|kept| Arc::ptr_eq(kept, poller)) {
                poller.stop.cancel();
            }
        }

        ledger.reconfigure(&config);
        let mut snapshot = before.snapshot.clone();
        snapshot.config = Arc::new(config);
        let view = View {
            snapshot,
            backends: backends.into(),
            keys,
            loaded: Instant::now(),
            pollers: Arc::new(pollers),
        };
        self.publish(&mut ledger, view, true);

        for poller in to_read {
            poller.desk.ask(&Scope::All);
        }
        for handle in started {
            let probing = backend::probe(handle.backend.clone());
            tokio::spawn(handle.stop.clone().run_until_cancelled_owned(probing));
            let polling = Poller::new(self.clone(), handle.clone()).run();
            tokio::spawn(handle.stop.clone().run_until_cancelled_owned(polling));
        }
        Ok(())
    }

    fn new_poller(&self, settings: &Arc<config::Backend>, config: &Config) -> Arc<Handle> {
        let client = Client::new(settings.clone(), config, (self.connector)(settings));
        let backend = Arc::new(Backend::new(client));
        Arc::new(Handle { backend, desk: Desk::default(), stop: self.stop.child_token() })
    }
}
