//! Puts each new routing file in force, and remembers how that went.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::Inventory;
use crate::config::{Config, Team};
use crate::source::Reload;

/// Applies each reload of the routing file, logs the outcome, and keeps the [`History`].
pub struct Reloads(Mutex<History>);

/// How the reloads of the routing file have gone. Reloads of only the teams' routes do not count.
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
        announce_teams(config, None);
        Self(Mutex::new(History {
            loaded_at: Timestamp::now(),
            error: None,
            reloads: 0,
            errors: 0,
        }))
    }

    pub fn apply(&self, inventory: &Arc<Inventory>, reload: Reload) {
        let before = inventory.current().snapshot.config.clone();
        let is_of_teams = matches!(reload, Reload::Teams(_));
        let applied = match reload {
            Reload::Loaded(config) | Reload::Teams(config) => {
                inventory.reload(config).map_err(|error| error.to_string())
            }
            Reload::Rejected(error) => Err(error.to_string()),
        };
        announce_teams(inventory.current().config(), Some(&before));
        if is_of_teams {
            return;
        }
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
    let (backends, routes) = (config.backends.len(), config.route_count());
    tracing::info!(hash = config.hash, backends, routes, "the routing file is in force");
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
}

/// Logs what is newly wrong with a team's source, or with the ConfigMap.
fn announce_teams(config: &Config, before: Option<&Config>) {
    let problems = |team: &Team| BTreeSet::from_iter(team.refusals().chain(team.trouble.clone()));
    for team in &config.teams {
        let logged =
            before.and_then(|before| before.team(team.name())).map(problems).unwrap_or_default();
        for cause in problems(team).difference(&logged) {
            tracing::warn!(
                team = &**team.name(),
                known = team.is_known,
                cause,
                "a team's routes are not as given"
            );
        }
    }
    let logged = before.and_then(|before| before.config_map_trouble.as_ref());
    if let Some(trouble) = &config.config_map_trouble
        && logged != Some(trouble)
    {
        tracing::warn!("{trouble}");
    }
}
