//! Everything that a routing file says, validated.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use ipnet::IpNet;

use super::{
    Auth, BackendConfig, BackendName, FileSecret, QueueConfig, Release, Route, Secret, Team,
};
use crate::openfaas::FunctionId;

/// A whole routing file, with its teams' routes and the content of the files that it names.
///
/// The `source` folder makes it, and has checked it: for example, every backend that a route of the
/// main file names is in `backends`. A reload makes a new `Config`.
#[derive(Clone, Debug)]
pub struct Config {
    /// The start of the file's SHA-256, so that operators can tell which one is in force.
    pub hash: String,
    pub auth: Auth,
    /// The first key seals stamps, and every key opens them. Never empty.
    pub keys: Vec<Secret>,
    /// Whether the keys are from the file that `key_file` names, and not from the default file.
    pub names_key_file: bool,
    /// In the file's order. Never empty.
    pub backends: Vec<Arc<BackendConfig>>,
    /// Each backend's index in `backends`, so that deriving a function takes no longer with many
    /// backends.
    pub positions: HashMap<BackendName, usize>,
    /// The backends that `default` names, or else the first backend. Never empty.
    pub default: Vec<BackendName>,
    pub default_namespace: Arc<str>,
    pub require_annotations: Vec<String>,
    pub routes: Vec<Route>,
    /// The main file's releases. [`Self::release`] also finds the teams' releases.
    pub releases: BTreeMap<FunctionId, Release>,
    /// In the file's order.
    pub teams: Vec<Team>,
    /// Why the ConfigMap that the file is mounted from cannot be followed.
    pub config_map_trouble: Option<String>,
    /// From a lowercase host without a port, to an invocation path without a trailing slash.
    pub domains: BTreeMap<String, String>,
    /// The peers whose forwarding headers are believed. With `None`, anyone's are passed on, and
    /// none names the client.
    pub trusted_proxies: Option<Vec<IpNet>>,
    /// The secrets that are kept from files.
    pub secrets: BTreeMap<FunctionId, FileSecret>,
    /// `None` hands each asynchronous call to a backend's own queue.
    pub queue: Option<Arc<QueueConfig>>,
    pub timeouts: Timeouts,
    pub sync: SyncSettings,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

impl Config {
    /// The number of routes, the teams' included.
    pub fn route_count(&self) -> usize {
        self.routes.len() + self.teams.iter().flat_map(Team::routes).count()
    }

    pub fn team(&self, name: &str) -> Option<&Team> {
        self.teams.iter().find(|team| **team.name() == *name)
    }

    /// The teams whose routes apply in a namespace.
    pub fn teams_in(&self, namespace: &str) -> impl Iterator<Item = &Team> {
        self.teams.iter().filter(move |team| team.user.has_namespace(namespace))
    }

    /// The name of a team whose routes apply in a namespace, but are unknown.
    pub fn unknown_team_in(&self, namespace: &str) -> Option<&Arc<str>> {
        self.teams_in(namespace).find(|team| !team.is_known).map(Team::name)
    }

    /// A function's release from the main file, or else from a team.
    pub fn release(&self, id: &FunctionId) -> Option<&Release> {
        let of_teams = || {
            self.teams_in(&id.namespace)
                .flat_map(|team| &team.sets)
                .find_map(|set| set.releases.get(id))
        };
        self.releases.get(id).or_else(of_teams)
    }

    pub fn all_releases(&self) -> BTreeMap<&FunctionId, &Release> {
        let of_teams =
            self.teams.iter().flat_map(|team| &team.sets).flat_map(|set| set.releases.keys());
        self.releases
            .keys()
            .chain(of_teams)
            .filter_map(|id| Some((id, self.release(id)?)))
            .collect()
    }

    pub fn backend(&self, name: &str) -> Option<&Arc<BackendConfig>> {
        self.backends.get(self.position(name)?)
    }

    pub fn positions_of(backends: &[Arc<BackendConfig>]) -> HashMap<BackendName, usize> {
        backends.iter().map(|backend| backend.name.clone()).zip(0..).collect()
    }

    /// A backend's index in the file's order. The name may be in any letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions
            .get(name)
            .or_else(|| self.positions.get(&*name.to_ascii_lowercase()))
            .copied()
    }
}

/// The `timeouts` section, with the defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    pub connect: Duration,
    pub list: Duration,
    pub control: Duration,
    pub invoke: Duration,
    pub picker: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(2),
            list: Duration::from_secs(1),
            control: Duration::from_secs(20),
            invoke: Duration::from_secs(5 * 60),
            picker: Duration::from_millis(250),
        }
    }
}

/// The `sync` section, with the defaults filled in. It paces reads of the backends and repairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SyncSettings {
    pub interval: Duration,
    pub settle: Duration,
    /// How long the marks of removals stay.
    pub remember: Duration,
    pub prune: bool,
}

impl SyncSettings {
    /// How long drift must last before a repair creates or deletes anything. A tombstone lasts at
    /// least this long.
    ///
    /// It is never less than two intervals, which let any write that raced the evidence land and be
    /// seen.
    pub fn settling_time(&self) -> Duration {
        self.settle.max(self.interval * 2)
    }

    /// How long a federator may go without reading marks, and still be sure to see every tombstone.
    /// A tombstone outlasts `remember` by the settling time, and half of that is left for clocks.
    pub fn longest_blindness(&self) -> Duration {
        self.remember + self.settling_time() / 2
    }

    /// How often backends are probed, which is also the unit of an ejection's back-off.
    pub fn probe_interval(&self) -> Duration {
        self.interval.min(Duration::from_secs(1))
    }
}

impl Default for SyncSettings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(5),
            settle: Duration::from_secs(3 * 60),
            remember: Duration::from_hours(30 * 24),
            prune: false,
        }
    }
}
