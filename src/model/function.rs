//! A public function, as the policy derives it from what the backends show.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderValue;
use smallvec::SmallVec;

use super::stamp::DecodeError;
use super::{
    CallPolicy, Claim, Generation, Instance, Mark, Readiness, Stage, Stamp, StampState, Stop,
    StoredMark, Trial,
};
use crate::config::{BackendName, CallRule, Copies, Strategy};
use crate::openfaas::{FunctionId, Resources, TextMap};

/// What a client deploys and calls: its revisions, their copies, and which of those take calls.
///
/// `policy::derive` makes it. Once in a snapshot it never changes, and is only replaced. A call
/// finds a revision in `table`, and then a copy among that revision's [`Revision::targets`].
///
/// It outlives a removal for as long as it has marks or intruders: see [`Function::exists`].
#[derive(Debug)]
pub struct Function {
    pub id: FunctionId,
    /// The last deployed comes first. Exactly one while revisions are off; none once removed.
    pub revisions: Revisions,
    pub table: RevisionTable,
    /// `None` if nothing steers or guards its calls, so that they pay nothing for it.
    pub calls: Option<Box<CallPolicy>>,
    /// Copies that a tombstone covers. They are hidden, and wait to be deleted.
    pub removed: Vec<Arc<Instance>>,
    /// Copies that would outrank one which their owner has no right to. They take no calls.
    pub intruders: Vec<Arc<Instance>>,
    /// Its removals, completed moves and releases.
    pub marks: Vec<KnownMark>,
}

/// A mark that some backend holds, or that this federator remembers because it still matters.
#[derive(Clone, Debug)]
pub struct KnownMark {
    pub mark: Mark,
    /// Where it is held now. Empty if it is only remembered, or has just been decided on.
    pub stored: Vec<StoredMark>,
    /// Whether any backend has been seen to hold it.
    pub was_stored: bool,
}

/// One deployed version of a function, and its copies.
#[derive(Debug)]
pub struct Revision {
    /// `None` while revisions are off.
    pub tag: Option<Arc<str>>,
    /// The copy that outranks the rest.
    pub newest: Arc<Instance>,
    pub input: PlacementInput,
    pub fence: Fence,
    /// In the order of the routing file's backends.
    pub instances: InstanceStates,
    pub routing: Routing,
    /// Whether some copy may be given its calls: one that is ready, or asleep.
    pub can_serve: bool,
    /// Whether a listing has shown this deploy ready inside this fence. From then on, no copy
    /// outside the fence serves.
    pub has_arrived: bool,
    pub stage: Stage,
}

/// All that routes and placement go by.
#[derive(Clone, Debug)]
pub struct PlacementInput {
    pub id: FunctionId,
    /// The name that routes match. It is that of `id`, unless an outer federator deployed the
    /// function under a revision's slot: `pay-1-1-0` is then matched as `pay`.
    pub public_name: Arc<str>,
    pub owner: Option<Arc<str>>,
    pub annotations: TextMap,
    pub constraints: Vec<String>,
    /// In bytes: what it counts for against `max_memory`.
    pub memory: u64,
    /// In bytes: what it may grow to.
    pub peak_memory: u64,
    /// The stamp of the federator that deployed it, which then has a say in its revisions.
    pub outer: Option<Arc<TextMap>>,
}

impl PlacementInput {
    /// With no owner, constraints or memory.
    pub fn new(id: FunctionId, annotations: TextMap) -> Self {
        Self {
            public_name: id.name.clone(),
            id,
            owner: None,
            annotations,
            constraints: Vec::new(),
            memory: 0,
            peak_memory: 0,
            outer: None,
        }
    }

    pub fn sized(self, requests: Option<&Resources>, limits: Option<&Resources>) -> Self {
        let memory = Resources::reserved_memory(requests, limits);
        let peak_memory = Resources::memory_bytes(limits).unwrap_or(0).max(memory);
        Self { memory, peak_memory, ..self }
    }

    /// `outer` is the stamp of the federator that deployed it, if one did.
    pub fn sent_by(self, outer: Option<Arc<TextMap>>) -> Self {
        let claimed = outer.as_deref().and_then(|outer| Claim::at_the_top(outer, &self.id.name));
        let public_name = claimed.map_or(self.public_name.clone(), |claim| claim.name);
        Self { outer, public_name, ..self }
    }

    pub fn owned_by(self, owner: &Arc<str>) -> Self {
        Self { owner: Some(owner.clone()), ..self }
    }
}

/// The backends that a function may be on.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    /// In order of preference.
    pub backends: Vec<BackendName>,
    pub copies: Copies,
    /// Whether a route, an annotation, a constraint or a grant has chosen the backends. Otherwise
    /// they are only the default ones, or those where the function happens to be.
    pub is_chosen: bool,
    /// Where the function was before a deploy that could not see it. Placement prefers these.
    pub homes: Vec<BackendName>,
}

/// A copy, and what has been decided of it.
#[derive(Clone, Debug)]
pub struct InstanceState {
    pub instance: Arc<Instance>,
    pub status: InstanceStatus,
    pub duty: Duty,
    /// The same as `instance.readiness()`. It is kept here so that ranking follows no pointer.
    pub readiness: Readiness,
    /// Its backend's position in the routing file.
    pub position: usize,
    /// Its position among the copies that take calls, the preferred one first.
    pub order: u16,
    pub weight: u32,
    /// The secrets that it uses, and that its backend is known to lack.
    pub missing_secrets: Box<[String]>,
    /// Whether its backend has missed a write of a secret that it uses.
    pub has_old_secret: bool,
}

/// Whether a copy takes calls. The table in `policy/derive/duties.rs` decides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// It is current, and inside the fence.
    Primary,
    /// It is old or outside the fence, and serves until a primary can: see `policy/derive/duties.rs`.
    Standby,
    Idle,
}

/// How a copy stands to its revision's last deploy and fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceStatus {
    /// It is of the last deploy, and inside the fence.
    Current,
    /// It is of an earlier deploy, inside the fence or not.
    Old,
    /// It is of the last deploy, but outside the fence.
    Outside,
    Conflict(Conflict),
}

/// Why a function that has a copy's name cannot be trusted as a copy. It takes no calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("a function of this name was deployed straight to the backend")]
    Unstamped,
    #[error(transparent)]
    Unreadable(DecodeError),
    #[error("its stamp is not sealed, yet claims to be later than a sealed one")]
    Unsealed,
    #[error("its stamp was written for other backends")]
    Copied,
    #[error("another function has the same name on the backend")]
    OtherFunction,
    #[error("the function was already on a backend that this copy's owner may not use")]
    Intruder,
}

/// What the data path needs to rank a revision's copies.
#[derive(Debug)]
pub struct Routing {
    /// Identifies the revision in counters.
    pub key: u64,
    /// Identifies the revision in health records, which a new deploy starts afresh.
    pub health_key: u64,
    pub eject_after: u32,
    pub strategy: Strategy,
    pub idempotent: Option<bool>,
    pub tag_header: Option<HeaderValue>,
}

/// Which revisions each URL reaches.
#[derive(Debug, Default)]
pub struct RevisionTable {
    /// Where the calls that name no revision go. Empty if no revision may take them.
    pub current: TrafficSplit,
    /// By tag, range or alias. Empty while revisions are off.
    pub named: BTreeMap<Box<str>, TrafficSplit>,
    pub trial: Option<Box<Trial>>,
}

/// Positions in [`Function::revisions`], and their weights.
pub type TrafficSplit = SmallVec<[(usize, u64); 1]>;

/// A function's revisions. The usual number is inline: among many functions, each pointer that a
/// call follows is a cache miss.
pub type Revisions = SmallVec<[Revision; 1]>;
/// A revision's copies. The usual number is inline, as in [`Revisions`].
pub type InstanceStates = SmallVec<[InstanceState; 2]>;

impl Function {
    /// Whether it has a revision. Otherwise only marks, removed copies or intruders are left.
    pub fn exists(&self) -> bool {
        !self.revisions.is_empty()
    }

    /// Whether a federator has deployed any of it.
    pub fn is_managed(&self) -> bool {
        self.all_instances().any(|copy| !matches!(copy.stamp_state, StampState::Unstamped))
    }

    pub fn is_private(&self) -> bool {
        self.calls.as_ref().is_some_and(|calls| calls.is_private)
    }

    /// Whether it takes no calls, because its last deploy may be one whose stamp is unreadable.
    pub fn is_locked(&self) -> bool {
        self.calls.as_ref().is_some_and(|calls| matches!(calls.stop, Some(Stop::Locked(_))))
    }

    pub fn call_rules(&self) -> impl Iterator<Item = &CallRule> {
        self.calls.iter().flat_map(|calls| calls.rules())
    }

    pub fn has_revisions(&self) -> bool {
        self.revisions.first().is_some_and(|revision| revision.tag.is_some())
    }

    /// Whether a revision is known to be the function's own. Beside sealed revisions, an unsealed
    /// one could be any backend's forgery, unless it was there before them.
    pub fn trusts(&self, revision: &Revision) -> bool {
        let sealed = || self.revisions.iter().filter(|other| other.newest.is_sealed());
        let mut inherited = sealed().filter_map(Revision::stamp).flat_map(|stamp| &stamp.inherits);
        revision.newest.is_sealed()
            || sealed().next().is_none()
            || inherited.any(|slot| *slot == revision.newest.name)
    }

    pub fn revision_in(&self, slot: &str) -> Option<&Revision> {
        self.revisions.iter().find(|revision| *revision.newest.name == *slot)
    }

    pub fn tagged(&self, tag: &str) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.tag.as_deref() == Some(tag))
    }

    /// The revision that takes the largest part of a split.
    pub fn main_revision(&self, split: &TrafficSplit) -> Option<&Revision> {
        let (position, _) = split.iter().rev().max_by_key(|(_, weight)| *weight)?;
        self.revisions.get(*position)
    }

    /// Its own copies, in every revision.
    pub fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.revisions.iter().flat_map(Revision::own_instances)
    }

    /// Whatever a backend holds under one of its names: its own copy, a removed one or a namesake.
    pub fn instance_on(&self, backend: &str, slot: &str) -> Option<&Arc<Instance>> {
        let is_there =
            |instance: &&Arc<Instance>| **instance.backend() == *backend && *instance.name == *slot;
        let state = self.revision_in(slot).and_then(|revision| revision.on(backend));
        state
            .map(|state| &state.instance)
            .or_else(|| self.removed.iter().chain(&self.intruders).find(is_there))
    }

    /// Everything that the backends hold under its names. An intruder may come twice.
    pub fn all_instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        let states = self.revisions.iter().flat_map(|revision| &revision.instances);
        states.map(|state| &state.instance).chain(&self.removed).chain(&self.intruders)
    }

    pub fn tombstones(&self) -> impl Iterator<Item = &Mark> {
        self.marks.iter().map(|known| &known.mark).filter(|mark| mark.is_tombstone())
    }
}

impl Revision {
    /// Its tag, or `latest` while revisions are off.
    pub fn name(&self) -> &str {
        self.tag.as_deref().unwrap_or(super::tag::LATEST)
    }
    pub fn stamp(&self) -> Option<&Arc<Stamp>> {
        self.newest.stamp()
    }

    pub fn generation(&self) -> Generation {
        self.newest.generation().unwrap_or_default()
    }

    pub fn on(&self, backend: &str) -> Option<&InstanceState> {
        self.instances.iter().find(|state| **state.instance.backend() == *backend)
    }

    /// Its copies, less the namesakes that are in conflict with it.
    pub fn own_instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        let is_own = |state: &&InstanceState| !matches!(state.status, InstanceStatus::Conflict(_));
        self.instances.iter().filter(is_own).map(|state| &state.instance)
    }

    /// Its copies of the last deploy, inside the fence or not.
    pub fn newest_copies(&self) -> impl Iterator<Item = &InstanceState> {
        self.instances.iter().filter(|state| {
            matches!(state.status, InstanceStatus::Current | InstanceStatus::Outside)
        })
    }

    /// The copies that may take its calls.
    pub fn targets(&self) -> impl Iterator<Item = &InstanceState> {
        self.instances.iter().filter(|state| state.duty != Duty::Idle)
    }

    /// The copies that may take its calls, the preferred one first.
    pub fn targets_in_order(&self) -> Vec<&InstanceState> {
        let mut targets: Vec<&InstanceState> = self.targets().collect();
        targets.sort_by_key(|target| target.order);
        targets
    }

    /// Whether a copy that takes its calls was last seen ready. One that is asleep may be dead.
    pub fn is_ready(&self) -> bool {
        self.targets().any(|target| target.readiness == Readiness::Ready)
    }
}
