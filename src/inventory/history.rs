//! Puts each new routing file in force, and remembers how that went.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::Inventory;
use crate::config::{Config, ConfigError};

pub struct Reloads(Mutex<History>);

#[derive(Clone)]
pub struct History {
    pub loaded_at: Timestamp,
    /// Why the file on disk is not the one in force.
    pub error: Option<String>,
    pub reloads: u64,
    pub errors: u64,
}

impl Reloads {
    pub fn starting_with(config: &Config) -> Self {
        announce(config);
        Self(Mutex::new(History {
            loaded_at: Timestamp::now(),
            error: None,
            reloads: 0,
            errors: 0,
        }))
    }

    pub fn apply(&self, inventory: &Arc<Inventory>, outcome: Result<Config, ConfigError>) {
        let applied = outcome
            .map_err(|error| error.to_string())
            .and_then(|config| inventory.reload(config).map_err(|error| error.to_string()));
        match &applied {
            Ok(()) => announce(inventory.current().config()),
            Err(error) => {
                tracing::error!("the routing file is rejected, and changes nothing: {error}")
            }
        }
        let mut history = self.0.lock();
        match applied {
            Ok(()) => {
                history.loaded_at = Timestamp::now();
                history.reloads += 1;
            }
            Err(_) => history.errors += 1,
        }
        history.error = applied.err();
    }

    pub fn history(&self) -> History {
        self.0.lock().clone()
    }
}

fn announce(config: &Config) {
    let (backends, routes) = (config.backends.len(), config.routes.len());
    tracing::info!(hash = config.hash, backends, routes, "the routing file is in force");
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
}
