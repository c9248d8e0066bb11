//! One deployed version of a function: its copies, and which of them take its calls.

use std::ops::Deref;
use std::sync::Arc;

use http::HeaderValue;
use smallvec::SmallVec;

use super::stamp::DecodeError;
use super::{Career, Fence, Generation, Instance, PlacementInput, Readiness, Role, Stamp};
use crate::config::{BackendName, Strategy};

/// One deployed version of a function. It is a [`Slot`], whose fields it lends, together with what
/// `policy::derive` has decided about its calls.
#[derive(Debug)]
pub struct Revision {
    pub slot: Slot,
    /// The copies that take its calls, the preferred one first. The other copies are *idle*.
    pub on_duty: Posts,
    /// Whether a listing has shown this deploy ready inside this fence. From then on, no copy
    /// outside the fence serves.
    pub has_arrived: bool,
    pub role: Role,
    pub career: Career,
}

/// The copies that the backends hold under one name, and the fence that they belong in. A slot
/// says what exists, and nothing about calls.
#[derive(Debug)]
pub struct Slot {
    /// `None` while revisions are off.
    pub tag: Option<Arc<str>>,
    /// The copy that outranks the rest.
    pub newest: Arc<Instance>,
    pub input: PlacementInput,
    pub fence: Fence,
    /// In the order of the routing file's backends.
    pub instances: InstanceStates,
    pub routing: Routing,
    /// Whether it is known to be the function's own. Beside sealed revisions, an unsealed one
    /// could be any backend's forgery, unless it was there before them.
    pub is_trusted: bool,
}

/// One copy that takes calls.
#[derive(Clone, Copy, Debug)]
pub struct Post {
    /// The copy's position in [`Slot::instances`].
    pub index: usize,
    pub duty: Duty,
    /// Whether the copy is ready or asleep, and not likely to have been removed.
    pub can_serve: bool,
}

/// A copy, and how it stands to the other copies in its slot.
#[derive(Clone, Debug)]
pub struct InstanceState {
    pub instance: Arc<Instance>,
    pub status: InstanceStatus,
    /// The same as `instance.readiness()`. It is kept here so that ranking follows no pointer.
    pub readiness: Readiness,
    /// Its backend's position in the routing file.
    pub position: usize,
    pub weight: u32,
    /// The secrets that it uses, and that its backend is known to lack.
    pub missing_secrets: Box<[String]>,
    /// Whether its backend has missed a write of a secret that it uses.
    pub has_old_secret: bool,
    /// Whether its backend has failed to start its deploy, and still runs the one before.
    pub runs_old_code: bool,
}

/// Why a copy takes calls. The table in `policy/derive/duties.rs` decides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// It is current, and inside the fence.
    Primary,
    /// It is old, outside the fence or about to be pruned, and serves until a primary can.
    Standby,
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

/// A slot's copies. The usual number is inline, as in [`Revisions`](super::Revisions).
pub type InstanceStates = SmallVec<[InstanceState; 2]>;
pub type Posts = SmallVec<[Post; 2]>;

impl Slot {
    /// Its tag, or `latest` while revisions are off.
    pub fn name(&self) -> &str {
        self.tag.as_deref().unwrap_or(super::tag::LATEST)
    }

    pub fn stamp(&self) -> Option<&Arc<Stamp>> {
        self.newest.stamp()
    }

    /// The backends that its stamp says should have a copy.
    pub fn stamped_backends(&self) -> &[BackendName] {
        self.stamp().map_or(&[], |stamp| &stamp.backends)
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
}

impl Revision {
    /// The copies that may take its calls, the preferred one first.
    pub fn targets(&self) -> impl Iterator<Item = &InstanceState> {
        self.targets_with_duties().map(|(target, _)| target)
    }

    pub fn targets_with_duties(&self) -> impl Iterator<Item = (&InstanceState, Duty)> {
        self.on_duty.iter().map(|post| (&self.slot.instances[post.index], post.duty))
    }

    /// The targets that are ready or asleep.
    pub fn serving(&self) -> impl Iterator<Item = &InstanceState> {
        let posts = self.on_duty.iter().filter(|post| post.can_serve);
        posts.map(|post| &self.slot.instances[post.index])
    }

    pub fn can_serve(&self) -> bool {
        self.serving().next().is_some()
    }

    pub fn serves_on(&self, backend: &BackendName) -> bool {
        self.serving().any(|copy| copy.instance.backend() == backend)
    }

    /// The backends on which it has a target, or is about to get one. A backend may come twice.
    pub fn places(&self) -> impl Iterator<Item = &BackendName> {
        let stamped = self.stamped_backends().iter();
        let awaited = stamped.filter(|backend| self.fence.backends.contains(backend));
        self.targets().map(|target| target.instance.backend()).chain(awaited)
    }

    /// `None` if the copy is idle.
    pub fn duty_of(&self, copy: &InstanceState) -> Option<Duty> {
        let mut targets = self.targets_with_duties();
        targets.find(|(target, _)| target.position == copy.position).map(|(_, duty)| duty)
    }

    /// Whether a copy that takes its calls was last seen ready. One that is asleep may be dead.
    pub fn is_ready(&self) -> bool {
        self.targets().any(|target| target.readiness == Readiness::Ready)
    }
}

impl Deref for Revision {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        &self.slot
    }
}
