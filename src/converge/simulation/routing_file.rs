//! The routing files that the federators run under.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::random::{chance, some_of};
use crate::config::{
    Config, FileSecret, OnDeadline, Release, Rollout, RouteSet, Secret, SecretValue, Team,
    TeamSource,
};
use crate::openfaas::{FunctionId, STOCK_NAMESPACE};
use crate::source;

pub const INTERVAL: Duration = Duration::from_secs(1);
pub const SETTLE: Duration = Duration::from_secs(3);
/// How far the federators' clocks may be apart.
pub const SKEW: Duration = Duration::from_millis(100);

pub const BACKENDS: [&str; 3] = ["east", "west", "north"];
/// The only backend of the user `tenant`.
pub const EAST: usize = 0;
/// The backend that has values of its own.
pub const WEST: usize = 1;
pub const FILE_SECRET: &str = "pw";
/// The backend that may be a faasd, or have `max_functions`.
pub const NORTH: usize = 2;
pub const MAX_FUNCTIONS: usize = 1;
pub const KEEP_REVISIONS: usize = 2;

/// A simulated function's public name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub namespace: &'static str,
    pub name: &'static str,
}

pub const WITH_REVISIONS: Name = Name { namespace: STOCK_NAMESPACE, name: "shop" };
pub const FUNCTIONS: [Name; 3] = [
    Name { namespace: STOCK_NAMESPACE, name: "pay" },
    Name { namespace: "team", name: "pay" },
    WITH_REVISIONS,
];

/// The lines of `key_file`, in the order of a rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyFile {
    Old,
    OldThenNew,
    NewThenOld,
    New,
}

/// The choices that make up one routing file. [`File::config`] turns them into real settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub route: Route,
    pub keys: KeyFile,
    /// The operation whose revision is pinned as current.
    pub pin: Option<usize>,
    /// West's override of `REGION`, unless it is 0.
    pub region: u8,
    /// When the file of a secret was saved, which is also its value.
    pub secret_saved: Option<u64>,
    /// `None` while rollouts are off.
    pub rollouts: Option<OnDeadline>,
    /// Whether the routes are a team's, and if so whether they are known.
    pub team: Option<bool>,
}

/// The part of a [`File`] that decides placement and pruning.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub backends: Vec<&'static str>,
    pub copies: Option<usize>,
    pub prunes: bool,
    pub limits_north: bool,
}

impl Name {
    pub fn id(self) -> FunctionId {
        FunctionId::new(self.namespace, self.name)
    }
}

/// Later operations have higher versions.
pub fn tag(operation: usize) -> String {
    format!("1.{operation}")
}

impl Route {
    pub fn any(limits_north: bool) -> Self {
        let backends = some_of(&BACKENDS);
        let copies = chance(0.3).then(|| fastrand::usize(1..=backends.len()));
        Self { backends, copies, prunes: chance(0.7), limits_north }
    }

    fn config(&self) -> Config {
        static LOADED: Mutex<BTreeMap<Route, Config>> = Mutex::new(BTreeMap::new());
        let load = || {
            let limit = format!(", max_functions: {MAX_FUNCTIONS}");
            let limit = if self.limits_north { limit.as_str() } else { "" };
            let copies = self.copies.map_or("all".to_owned(), |count| count.to_string());
            let text = format!(
                "auth:\n  users:\n    admin: {{role: admin, password_file: a}}\n    \
                 tenant: {{role: deployer, password_file: t, backends: [east]}}\n\
                 backends:\n  east: {{url: 'http://east'}}\n  west: {{url: 'http://west'}}\n  \
                 north: {{url: 'http://north'{limit}}}\n\
                 routes:\n\
                 - {{match: {{names: [shop]}}, revisions: true, keep_revisions: {KEEP_REVISIONS}}}\n\
                 - {{calls: [{{when: {{methods: PUT}}, backends: [west]}}], sticky: {{header: user}}}}\n\
                 - {{backends: [{}], copies: {copies}}}\n\
                 timeouts: {{connect: 400ms, list: 400ms, control: 2s}}\n\
                 sync: {{interval: {INTERVAL:?}, settle: {SETTLE:?}, remember: {SETTLE:?}, prune: {}}}",
                self.backends.join(", "),
                self.prunes,
            );
            source::load_offline(text.as_bytes()).unwrap()
        };
        LOADED.lock().entry(self.clone()).or_insert_with(load).clone()
    }
}

impl File {
    pub fn config(&self) -> Config {
        let mut config = self.route.config();
        let keys: &[&str] = match self.keys {
            KeyFile::Old => &["old"],
            KeyFile::OldThenNew => &["old", "new"],
            KeyFile::NewThenOld => &["new", "old"],
            KeyFile::New => &["new"],
        };
        config.keys = keys.iter().map(|key| Secret::new(key)).collect();
        if let Some(on_deadline) = self.rollouts {
            let steps = [1_000, 5_000].into();
            let rollout = Rollout {
                steps,
                interval: INTERVAL * 2,
                min_calls: 5,
                deadline: INTERVAL * 15,
                on_deadline,
                ..Rollout::default()
            };
            config.routes[0].rollout = Some(Some(rollout));
        }
        if self.region > 0 {
            let overrides = &mut Arc::make_mut(&mut config.backends[WEST]).overrides;
            overrides.env.insert("REGION".into(), self.region.to_string());
        }
        if let Some(saved_millis) = self.secret_saved {
            let value = SecretValue::new(saved_millis.to_string().as_bytes());
            let secret = FileSecret { value, own_values: BTreeMap::new(), saved_millis };
            config.secrets.insert(FunctionId::new(STOCK_NAMESPACE, FILE_SECRET), secret);
        }
        if let Some(pin) = self.pin {
            let release = Release { current: Some(vec![(tag(pin), 1)]), ..Release::default() };
            config.releases.insert(WITH_REVISIONS.id(), release);
        }
        if let Some(is_known) = self.team {
            let set = RouteSet {
                routes: take(&mut config.routes),
                releases: take(&mut config.releases),
                ..RouteSet::default()
            };
            let unread = Team::unread(
                config.auth.user("admin").unwrap().clone(),
                TeamSource::File("team".into()),
            );
            config.teams = vec![Team {
                sets: Vec::from_iter(is_known.then(|| set.into())),
                is_known,
                ..unread
            }];
        }
        config
    }
}
