//! A user's deploy, removal or write of a secret, and what the user was told.

use std::time::Duration;

use tokio::time::Instant;

use super::routing_file::{BACKENDS, EAST, Name, Route, WITH_REVISIONS};

/// A write that was under way when its operation ended may land this much later. That also covers
/// the skew of the clocks.
pub const LANDING: Duration = Duration::from_millis(500);

tokio::task_local! {
    /// The operation that a task is carrying out. Background writes have none.
    pub static OPERATION: usize;
}

/// What the user was told at the end of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Accepted,
    /// It said that nothing changed.
    Refused,
    /// It failed part of the way, or its federator died. It may or may not take effect.
    Unknown,
}

/// What an operation asks for.
#[derive(Clone, Debug)]
pub enum Action {
    /// Its image is tagged by its index. A broken one starts no pod until all is healed.
    /// `under_tag_of` is an earlier deploy, whose tag this one's `revision` annotation repeats.
    Deploy {
        named: Option<Vec<&'static str>>,
        is_canary: bool,
        is_broken: bool,
        under_tag_of: Option<usize>,
    },
    /// `only` is the operation that deployed the one revision to remove.
    Remove { only: Option<usize> },
}

/// One deploy or removal by a user. `index` is its place in `State::operations`, by which the rest
/// of the simulation names it.
#[derive(Clone, Debug)]
pub struct Operation {
    pub index: usize,
    pub function: Name,
    pub action: Action,
    pub is_tenants: bool,
    pub federator: usize,
    pub began: Instant,
    pub ended: Option<(Instant, Ending)>,
    /// Whether its federator could see every backend, and had for a while.
    pub began_calmly: bool,
    /// When a background write last undid one of its copies.
    pub raced: Option<Instant>,
    /// When it first wrote a copy.
    pub landed: Option<Instant>,
    /// The revision that it wrote, and that revision's name on the backends.
    pub revision: Option<String>,
    pub slot: Option<String>,
}

impl Operation {
    pub fn is_deploy(&self) -> bool {
        matches!(self.action, Action::Deploy { .. })
    }

    pub fn is_canary(&self) -> bool {
        matches!(self.action, Action::Deploy { is_canary: true, .. })
    }

    pub fn ending(&self) -> Option<Ending> {
        self.ended.map(|(_, ending)| ending)
    }

    pub fn may_take_effect(&self) -> bool {
        self.ending() != Some(Ending::Refused)
    }

    /// Operations that overlap may take effect in either order.
    pub fn is_before(&self, other: &Self) -> bool {
        self.ended.is_some_and(|(at, _)| at + LANDING < other.began)
    }

    pub fn may_use(&self, backend: usize) -> bool {
        !self.is_tenants || backend == EAST
    }

    /// Whether it would replace or remove what `deploy` wrote, if it came later.
    pub fn bears_on(&self, deploy: &Self) -> bool {
        let has_its_slot = self.slot.is_some() && self.slot == deploy.slot;
        self.function == deploy.function
            && self.index != deploy.index
            && match self.action {
                Action::Deploy { .. } => self.function != WITH_REVISIONS || has_its_slot,
                Action::Remove { only } => {
                    only.is_none_or(|only| only == deploy.index) || has_its_slot
                }
            }
    }

    /// The backends that this deploy may be on.
    pub fn fence(&self, route: &Route) -> Vec<usize> {
        let is_named = |name: &str| match &self.action {
            Action::Deploy { named: Some(named), .. } => named.contains(&name),
            _ => true,
        };
        let is_allowed = |backend: &usize| {
            let name = BACKENDS[*backend];
            route.backends.contains(&name) && is_named(name) && self.may_use(*backend)
        };
        (0..BACKENDS.len()).filter(is_allowed).collect()
    }
}

tokio::task_local! {
    /// The write of a secret that a task is carrying out.
    pub static SECRET_WRITE: usize;
}

/// One write of a secret by the admin, to all backends or `only` to one.
#[derive(Clone, Debug)]
pub struct SecretWrite {
    /// `None` for a removal.
    pub value: Option<String>,
    pub only: Option<usize>,
    pub federator: usize,
    pub began: Instant,
    pub ended: Option<Instant>,
    /// Whether any backend has taken its mark.
    pub is_recorded: bool,
}
