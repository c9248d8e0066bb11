//! Follows a routing file, the files that it names, its ConfigMap and its teams' objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::error::Diagnostic;
use super::files::MissingKey;
use super::kubernetes::Cluster;
use super::load::{Secrets, load_main, with_teams};
use super::{ConfigError, Doorbell, Loader, Sources, Watcher};
use crate::config::{Config, Team, TeamSource};

/// What [`follow`] reports after a change.
pub enum Reload {
    /// This `Config` is now in force.
    Loaded(Config),
    /// The main file cannot be used, so the last good one stays in force.
    Rejected(ConfigError),
    /// The main file is still rejected, and a team's routes have changed.
    Teams(Config),
}

/// Says why a valid file cannot take the place of the one in force just now, if it cannot.
type Objection = dyn Fn(&Config) -> Option<String> + Send + Sync;

#[derive(Clone)]
struct ConfigLoader {
    path: PathBuf,
    objection: Arc<Objection>,
    cluster: Arc<Cluster>,
    /// The `Config` that was last reported. It has each team's last good routes.
    in_force: Arc<Mutex<Option<Arc<Config>>>>,
}

#[derive(Clone)]
struct Rejection {
    error: ConfigError,
    /// The main file that is in force, with the teams' latest routes.
    fallback: Option<Box<Config>>,
}

/// Loads a routing file, and then calls `on_change` for each change until the [`Watcher`] is
/// dropped.
///
/// `config_map` names the ConfigMap that the file is mounted from, which is then followed too. A
/// reload that meets an `objection` is rejected, and tried again until the objection has gone.
pub fn follow(
    path: &Path,
    config_map: Option<&str>,
    objection: impl Fn(&Config) -> Option<String> + Send + Sync + 'static,
    mut on_change: impl FnMut(Reload) + Send + 'static,
) -> Result<(Config, Watcher), ConfigError> {
    let cannot_watch = |error| {
        Diagnostic::new(format!("cannot watch it: {error}")).within(&path.display().to_string())
    };
    let doorbell = Doorbell::default();
    let cluster = Cluster::new(doorbell.button.clone(), config_map).map_err(cannot_watch)?;
    let loader = ConfigLoader {
        path: path.to_owned(),
        objection: Arc::new(objection),
        cluster: Arc::new(cluster),
        in_force: Arc::default(),
    };
    let (config, sources) = loader.first_load()?;
    loader.adopt(&config);
    let reporter = loader.clone();
    let mut last_error = None;
    let report = move |outcome: Result<Config, Rejection>| match outcome {
        Ok(config) => {
            reporter.announce(&config, last_error.take().is_some());
            reporter.adopt(&config);
            on_change(Reload::Loaded(config));
        }
        Err(Rejection { error, fallback }) => {
            if last_error.as_ref() != Some(&error) {
                last_error = Some(error.clone());
                reporter.cluster.announce(Err(error.to_string()));
                on_change(Reload::Rejected(error));
            }
            if let Some(config) = fallback
                && let Some(before) = reporter.in_force()
                && !has_same_teams(&config, &before)
            {
                reporter.adopt(&config);
                on_change(Reload::Teams(*config));
            }
        }
    };
    Ok((config, Watcher::spawn(loader, sources, doorbell, report).map_err(cannot_watch)?))
}

impl ConfigLoader {
    /// A ConfigMap that has just been spoilt must not keep a pod from starting on its mounted file.
    fn first_load(&self) -> Result<(Config, Sources), ConfigError> {
        let mut sources = Sources::default();
        let loaded = match self.load(&mut sources) {
            Err(Rejection { error, .. }) if !sources.overlay.is_empty() => {
                // Fresh sources have no version, so the watcher loads again and reports the error.
                sources = Sources::default();
                let main = self.load_main(&mut sources).map_err(|_| error)?;
                self.complete(main, &mut sources)
            }
            result => result.map_err(|rejection| rejection.error)?,
        };
        self.announce(&loaded, true);
        Ok((loaded, sources))
    }

    fn load_main(&self, sources: &mut Sources) -> Result<Config, ConfigError> {
        let Some(in_force) = self.in_force() else {
            return load_main(&self.path, sources, Secrets::Read, MissingKey::Create);
        };
        let missing_key = if in_force.names_key_file {
            MissingKey::Refuse
        } else {
            MissingKey::Restore(&in_force.keys)
        };
        let main = load_main(&self.path, sources, Secrets::Read, missing_key)?;
        let Some(cause) = (self.objection)(&main) else { return Ok(main) };
        sources.is_provisional = true;
        Err(Diagnostic::new(cause).within(&self.path.display().to_string()))
    }

    /// Adds the teams' routes to a main file.
    fn complete(&self, main: Config, sources: &mut Sources) -> Config {
        self.cluster.watch(namespaces(&main));
        with_teams(main, self.in_force().as_deref(), sources, |namespace| {
            self.cluster.objects(namespace)
        })
    }

    fn in_force(&self) -> Option<Arc<Config>> {
        self.in_force.lock().clone()
    }

    /// Reports on the ConfigMap that a main file is in force, if that is news or the file has
    /// changed.
    fn announce(&self, config: &Config, is_news: bool) {
        if is_news || self.in_force().is_some_and(|before| before.hash != config.hash) {
            self.cluster.announce(Ok(format!("routing file {} is in force", config.hash)));
        }
    }

    /// Records `config` as in force, and reports the verdicts on its teams' objects and files.
    fn adopt(&self, config: &Config) {
        self.cluster.report(&config.teams);
        let before = self.in_force();
        for team in config.teams.iter().filter(|team| matches!(team.source, TeamSource::File(_))) {
            let earlier = before.as_ref().and_then(|before| before.team(team.name()));
            let basis = |team: &Team| team.sets.first().map(|set| set.basis.0.clone());
            let is_news = match earlier {
                Some(earlier) => earlier.verdicts != team.verdicts || basis(earlier) != basis(team),
                None => !team.is_known,
            };
            if is_news {
                let outcome = match team.refusals().next() {
                    Some(refusal) => Err(refusal),
                    None => Ok(format!("the routes of team {} are in force", team.name())),
                };
                self.cluster.announce(outcome);
            }
        }
        *self.in_force.lock() = Some(Arc::new(config.clone()));
    }
}

impl Loader for ConfigLoader {
    type Output = Config;
    type Error = Rejection;

    const THREAD_NAME: &str = "config";

    fn main_file(&self) -> &Path {
        &self.path
    }

    fn load(&self, sources: &mut Sources) -> Result<Config, Rejection> {
        let config_map_trouble = self.cluster.overlay(&self.path, sources);
        let complete = |main: Config, sources: &mut Sources| Config {
            config_map_trouble: config_map_trouble.clone(),
            ..self.complete(main, sources)
        };
        match self.load_main(sources) {
            Ok(main) => Ok(complete(main, sources)),
            Err(error) => {
                let fallback =
                    self.in_force().map(|main| Box::new(complete(Config::clone(&main), sources)));
                Err(Rejection { error, fallback })
            }
        }
    }

    fn version(&self) -> u64 {
        self.cluster.version()
    }
}

impl PartialEq for Rejection {
    fn eq(&self, other: &Self) -> bool {
        let fallbacks_agree = match (&self.fallback, &other.fallback) {
            (Some(first), Some(second)) => has_same_teams(first, second),
            _ => true,
        };
        self.error == other.error && fallbacks_agree
    }
}

fn has_same_teams(first: &Config, second: &Config) -> bool {
    first.teams == second.teams && first.config_map_trouble == second.config_map_trouble
}

fn namespaces(config: &Config) -> impl Iterator<Item = &Arc<str>> {
    config.teams.iter().filter_map(|team| match &team.source {
        TeamSource::Kubernetes(namespace) => Some(namespace),
        TeamSource::File(_) => None,
    })
}
