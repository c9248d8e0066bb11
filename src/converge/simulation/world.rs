//! Everything outside the federators: the backends, their faults, and what has happened so far.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::cluster::{Namespace, Pod};
use super::operation::{Operation, SecretWrite};
use super::routing_file::{BACKENDS, INTERVAL, KEEP_REVISIONS, NORTH, Name, WITH_REVISIONS};
use super::theme::Theme;
use super::variant::{InnerApi, Variant};
use crate::inventory::Tasks;

/// What the clocks show as a run starts.
pub const EPOCH_MILLIS: u64 = 1_000_000;
/// A federator that has had no trouble for this long knows how things stand.
pub const CALM: Duration = INTERVAL.saturating_mul(4);

/// The state of the network from one federator to one backend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    Up,
    Refusing,
    /// Drops packets silently.
    Cut,
}

/// How a backend's listings go wrong. Its other routes still work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListingFault {
    ShortNamespaces,
    /// Each function is left out at random, so the list may be empty.
    ShortFunctions,
    FailingFunctions,
    EmptySecrets,
    FailingSecrets,
    Slow,
}

/// One simulated backend, with its present faults.
#[derive(Default)]
pub struct Cluster {
    pub namespaces: BTreeMap<&'static str, Namespace>,
    pub is_faasd: bool,
    /// By federator.
    pub links: [Link; 2],
    pub fault: Option<ListingFault>,
    /// When its functions were last listed short.
    pub last_short: Option<Instant>,
}

/// What one federator has been through since it started.
pub struct Experience {
    pub started: Instant,
    /// When it last could not see something, or was not running.
    pub last_trouble: Instant,
    pub is_suspended: bool,
    /// Whether it has been given a listing that left something out.
    pub was_misled: bool,
    /// For each backend, whether any read has reached it.
    pub has_read: [bool; BACKENDS.len()],
    /// The removals whose tombstones it has written or been shown, and when.
    pub told: BTreeMap<usize, Instant>,
    /// The deploys that it has known to be withdrawn, and since when.
    pub withdrawn: BTreeMap<usize, Instant>,
}

/// A broken promise. Violations are counted by `kind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub kind: &'static str,
    detail: String,
}

/// What is really so, and what has happened, which the checks go by. A backend is named by its
/// index in `BACKENDS`, and a deploy by its index in `operations`.
pub struct State {
    pub started: Instant,
    pub clusters: [Cluster; 3],
    /// An inner federator's second backend.
    pub spare: Cluster,
    /// The inner federator's links, to north and to the spare.
    pub inner_links: [Link; 2],
    pub inner_started: Option<Instant>,
    pub federators: [Experience; 2],
    pub operations: Vec<Operation>,
    pub secret_writes: Vec<SecretWrite>,
    /// By backend and name: the federator whose write of a secret has left no mark yet.
    pub unmarked: BTreeMap<(usize, String), usize>,
    /// By backend and name: when a secret was last written.
    pub secret_landed: BTreeMap<(usize, String), Instant>,
    /// By deploy: when a mark of its withdrawal was first stored.
    pub withdrawals: BTreeMap<usize, Instant>,
    /// The same for its replacement, and for its becoming current.
    pub replacements: BTreeMap<usize, Instant>,
    pub promotions: BTreeMap<usize, Instant>,
    /// The deploys whose revision got its tombstone while a later one had been ready.
    pub expired: BTreeSet<usize>,
    /// When users last asked for each deploy's release, or for a rollback.
    pub releases: BTreeMap<Option<usize>, Instant>,
    /// The revision that each slot was sent for.
    pub revisions: BTreeMap<String, String>,
    /// The operation that wrote each mark.
    pub authors: BTreeMap<String, usize>,
    /// When each deploy's copy was last seen on each backend, for those that have gone.
    pub departures: BTreeMap<(usize, usize), Instant>,
    /// The federator that last created a copy on north, and when.
    pub creations: BTreeSet<(Instant, usize)>,
    pub limits_north: bool,
    /// When the routing file's `rollout` was last edited.
    pub rollouts_edited: Option<Instant>,
    pub is_healed: bool,
    pub last_write: Instant,
    /// By federator: whether it has created or deleted a copy since calls were last routed.
    pub has_placed: [bool; 2],
    pub violation: Option<Violation>,
    pub story: Vec<String>,
}

/// The running federator in front of north. Stopping its `tasks` kills it.
#[derive(Clone)]
pub struct InnerFederator {
    pub api: InnerApi,
    pub tasks: Tasks,
}

/// What the network, the federators' tasks and the checks of one run share.
pub struct World {
    pub variant: Variant,
    pub inner: Mutex<Option<InnerFederator>>,
    pub theme: Theme,
    pub state: Mutex<State>,
    /// Rung as a write sets off, which is the moment to race it.
    pub writing: Notify,
}

impl World {
    pub fn new(variant: Variant, theme: Theme, functions: &[Name]) -> Arc<Self> {
        let cluster = || Cluster {
            namespaces: (functions.iter().map(|name| name.namespace))
                .chain([crate::openfaas::STOCK_NAMESPACE])
                .map(|name| (name, Namespace::default()))
                .collect(),
            ..Cluster::default()
        };
        let state = State {
            started: Instant::now(),
            clusters: BACKENDS.map(|_| cluster()),
            spare: cluster(),
            inner_links: Default::default(),
            inner_started: None,
            federators: [Experience::new(), Experience::new()],
            operations: Vec::new(),
            secret_writes: Vec::new(),
            unmarked: BTreeMap::new(),
            secret_landed: BTreeMap::new(),
            withdrawals: BTreeMap::new(),
            replacements: BTreeMap::new(),
            promotions: BTreeMap::new(),
            expired: BTreeSet::new(),
            releases: BTreeMap::new(),
            revisions: BTreeMap::new(),
            authors: BTreeMap::new(),
            departures: BTreeMap::new(),
            creations: BTreeSet::new(),
            limits_north: false,
            rollouts_edited: None,
            is_healed: false,
            last_write: Instant::now(),
            has_placed: [false; 2],
            violation: None,
            story: Vec::new(),
        };
        Arc::new(Self {
            variant,
            inner: Mutex::default(),
            theme,
            state: Mutex::new(state),
            writing: Notify::new(),
        })
    }
}

impl Experience {
    pub fn new() -> Self {
        let now = Instant::now();
        let told = BTreeMap::new();
        Self {
            started: now,
            last_trouble: now,
            is_suspended: false,
            was_misled: false,
            has_read: [false; BACKENDS.len()],
            told,
            withdrawn: BTreeMap::new(),
        }
    }
}

impl State {
    pub fn tell(&mut self, event: impl fmt::Display) {
        self.story.push(format!("{:7.3} {event}", self.started.elapsed().as_secs_f64()));
    }

    pub fn now_millis(&self) -> u64 {
        EPOCH_MILLIS + self.started.elapsed().as_millis() as u64
    }

    /// Only the first violation is kept.
    pub fn violate(&mut self, kind: &'static str, detail: String) {
        if self.violation.is_none() {
            self.tell(format_args!("VIOLATION: {kind}: {detail}"));
            self.violation = Some(Violation { kind, detail });
        }
    }

    /// Call it before and after each change to a link, a fault or a suspension.
    pub fn note_trouble(&mut self) {
        for (index, federator) in self.federators.iter_mut().enumerate() {
            let is_faulty =
                |cluster: &Cluster| cluster.fault.is_some() || cluster.links[index] != Link::Up;
            if federator.is_suspended
                || self.inner_links != [Link::Up; 2]
                || self.clusters.iter().any(is_faulty)
            {
                federator.last_trouble = Instant::now();
            }
        }
    }

    pub fn reaches(&self, federator: usize, backend: usize) -> bool {
        self.clusters[backend].links[federator] == Link::Up
            && (backend != NORTH || self.inner_links[0] == Link::Up)
    }

    /// Whether a federator has had time, without trouble, to learn what happened at `time`.
    pub fn has_caught_up(&self, federator: usize, time: Instant) -> bool {
        self.federators[federator].last_trouble.max(time) + CALM < Instant::now()
    }

    /// Each copy of a function, with its backend and its name there.
    pub fn copies(&self, function: Name) -> impl Iterator<Item = (usize, &String, &Pod)> {
        self.clusters.iter().enumerate().flat_map(move |(backend, cluster)| {
            let pods = cluster.namespaces[function.namespace].pods();
            pods.filter(move |(_, pod)| self.operations[pod.deploy].function == function)
                .map(move |(name, pod)| (backend, name, pod))
        })
    }

    /// Whether enough revisions may have been deployed after this one.
    pub fn may_expire(&self, deploy: &Operation) -> bool {
        let is_later = |other: &&Operation| {
            other.function == WITH_REVISIONS
                && other.is_deploy()
                && other.may_take_effect()
                && !other.is_before(deploy)
        };
        deploy.function == WITH_REVISIONS
            && self.operations.iter().filter(is_later).count() > KEEP_REVISIONS
    }

    /// The operations that may have replaced or removed what `deploy` wrote.
    pub fn successors<'a>(&'a self, deploy: &'a Operation) -> impl Iterator<Item = &'a Operation> {
        let may_follow = |other: &&Operation| other.may_take_effect() && !other.is_before(deploy);
        self.operations.iter().filter(|other| other.bears_on(deploy)).filter(may_follow)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.kind, self.detail)
    }
}

/// The operation that an image is of.
pub fn deploy_of(image: &str) -> usize {
    image.rsplit('.').next().unwrap().parse().unwrap()
}
