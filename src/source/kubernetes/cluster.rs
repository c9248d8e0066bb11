//! All that is followed in Kubernetes. Nothing runs, or connects, until something is.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::config_map::ConfigMapWatch;
use super::connection::Connection;
use super::routes::RouteWatch;
use crate::config::{Team, TeamSource};
use crate::source::Sources;
use crate::source::route_object::{Listing, RouteObject};
use crate::vital;

/// How long a load waits for the first read of something new.
const FIRST_READ: Duration = Duration::from_secs(3);

type Running = (Arc<RouteWatch>, AbortOnDropHandle<()>);

/// The watches of one federator: its ConfigMap's, and one for each team's namespace.
pub struct Cluster {
    doorbell: SyncSender<()>,
    connection: OnceLock<io::Result<Arc<Connection>>>,
    config_map: Option<Arc<ConfigMapWatch>>,
    namespaces: Mutex<BTreeMap<Arc<str>, Running>>,
}

impl Cluster {
    pub fn new(doorbell: SyncSender<()>, config_map: Option<&str>) -> io::Result<Self> {
        let mut cluster = Self {
            doorbell,
            connection: OnceLock::new(),
            config_map: None,
            namespaces: Mutex::default(),
        };
        if let Some(name) = config_map {
            let connection =
                cluster.connection().map_err(|error| io::Error::other(error.to_string()))?;
            let watch = ConfigMapWatch::start(connection.clone(), name);
            watch.mirror.await_tried(Instant::now() + FIRST_READ);
            cluster.config_map = Some(watch);
        }
        Ok(cluster)
    }

    pub fn version(&self) -> u64 {
        self.connection.get().into_iter().flatten().map(|connection| connection.version()).sum()
    }

    /// The first step of a load. Returns why the ConfigMap cannot be followed, if it cannot.
    pub fn overlay(&self, main_file: &Path, sources: &mut Sources) -> Option<String> {
        sources.version = self.version();
        self.config_map.as_ref()?.overlay(main_file, sources)
    }

    /// Starts to watch the namespaces that are new, and blocks until each has been tried.
    pub fn watch<'a>(&self, wanted: impl Iterator<Item = &'a Arc<str>>) {
        let mut namespaces = self.namespaces.lock();
        for name in wanted {
            let Ok(connection) = self.connection() else { return };
            namespaces.entry(name.clone()).or_insert_with(|| {
                let watch = Arc::new(RouteWatch::new(connection.clone(), name.clone()));
                let watching = vital::run("a watch of routes", watch.clone().run());
                (watch, AbortOnDropHandle::new(connection.runtime.spawn(watching)))
            });
        }
        let deadline = Instant::now() + FIRST_READ;
        for (watch, _) in namespaces.values() {
            watch.mirror.await_tried(deadline);
        }
    }

    pub fn objects(&self, namespace: &str) -> Listing<RouteObject> {
        match self.namespaces.lock().get(namespace) {
            Some((watch, _)) => watch.objects(),
            None => {
                Listing { objects: None, trouble: self.connection().err().map(ToString::to_string) }
            }
        }
    }

    /// Has the verdicts on these teams' objects written, and stops following any others.
    pub fn report(&self, teams: &[Team]) {
        self.namespaces.lock().retain(|name, (watch, _)| {
            let team =
                teams.iter().find(|team| team.source == TeamSource::Kubernetes(name.clone()));
            let Some(team) = team else { return false };
            watch.report(team);
            true
        });
    }

    pub fn announce(&self, outcome: Result<String, String>) {
        if let Some(watch) = &self.config_map {
            watch.announce(outcome);
        }
    }

    fn connection(&self) -> Result<&Arc<Connection>, &io::Error> {
        self.connection
            .get_or_init(|| Connection::new(self.doorbell.clone()).map(Arc::new))
            .as_ref()
    }
}
