//! Which of the copies in a slot is the newest, and how each of the others stands to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::{BackendName, Config};
use crate::model::{Conflict, Instance, InstanceStatus, Stamp, StampState};
use crate::openfaas::FunctionId;
use crate::policy::unreadable;

/// Whether a copy's stamp was taken from another backend. A backend that was renamed looks the
/// same, so a stamp that names an unknown backend gets the benefit of the doubt.
pub fn is_stamp_misplaced(config: &Config, instance: &Instance) -> bool {
    instance.stamp().is_some_and(|stamp| {
        !stamp.backends.contains(instance.backend())
            && stamp.backends.iter().all(|name| config.backend(name).is_some())
    })
}

/// The copy that speaks for a slot. A readable stamp beats an unreadable one, which beats none.
/// Then a stamp that is in its place wins, then the higher precedence, and of equals the first.
pub fn newest<'a>(
    config: &Config,
    instances: impl DoubleEndedIterator<Item = &'a Arc<Instance>>,
) -> Option<&'a Arc<Instance>> {
    instances.rev().max_by_key(|instance| {
        (
            instance.stamp().is_some(),
            instance.is_unreadable(),
            !is_stamp_misplaced(config, instance),
            instance.precedence(),
        )
    })
}

/// How a copy stands to the newest in its slot. Never `Outside`, since the fence is not known yet.
pub fn status(config: &Config, newest: &Instance, instance: &Instance) -> InstanceStatus {
    let is_misplaced = |instance: &Instance| is_stamp_misplaced(config, instance);
    let conflict = match &instance.stamp_state {
        // With no stamp to go by, no copy is better than another of its kind.
        _ if newest.stamp().is_none() && instance.is_unreadable() == newest.is_unreadable() => {
            return InstanceStatus::Current;
        }
        StampState::Unstamped => Conflict::Unstamped,
        StampState::Unreadable(_) if unreadable::is_replaced_by(instance, newest) => {
            return InstanceStatus::Old;
        }
        StampState::Unreadable(error) => Conflict::Unreadable(*error),
        _ if is_misplaced(instance) && !is_misplaced(newest) => Conflict::Copied,
        _ if instance.function() != newest.function() => Conflict::OtherFunction,
        _ if instance.generation() < newest.generation() => return InstanceStatus::Old,
        StampState::Plain(_) if newest.is_sealed() => Conflict::Unsealed,
        StampState::Plain(_) | StampState::Sealed { .. } => return InstanceStatus::Current,
    };
    InstanceStatus::Conflict(conflict)
}

/// The copies that would outrank a copy which is out of their owner's reach.
///
/// A write reaches no further than its author. If an admin has deployed `pay` to west, and a tenant
/// who may use only east then deploys `pay`, the tenant's copy intrudes and west keeps the calls.
pub fn intruders(
    config: &Config,
    id: &FunctionId,
    slots: &[Vec<Arc<Instance>>],
) -> Vec<Arc<Instance>> {
    let all = || slots.iter().flatten();
    let holders: BTreeSet<&BackendName> = all().map(|copy| copy.backend()).collect();
    let intrudes = |newcomer: &&Arc<Instance>| {
        let Some(stamp) = newcomer.stamp().filter(|stamp| is_limited(config, stamp)) else {
            return false;
        };
        if holders.iter().all(|backend| reaches(config, stamp, backend)) {
            return false;
        }
        let mut rivals =
            all().filter(|other| other.name == newcomer.name || other.function() == *id);
        rivals.any(|other| is_protected(config, other, newcomer, stamp))
    };
    all().filter(intrudes).cloned().collect()
}

/// Whether `other` keeps its calls against `newcomer`, whose stamp is `stamp`.
fn is_protected(config: &Config, other: &Instance, newcomer: &Instance, stamp: &Stamp) -> bool {
    let trust = |instance: &Instance| (instance.is_sealed(), instance.stamp().is_some());
    // A backend can make up an unsealed copy, which counts only if it may have been there first.
    let is_credible = trust(other) >= trust(newcomer) || stamp.unseen.contains(other.backend());
    other.generation() < newcomer.generation()
        && other.stamp().is_none_or(|other_stamp| other_stamp.owner != stamp.owner)
        && !reaches(config, stamp, other.backend())
        && !reaches_under_former_name(config, stamp, other)
        && !is_stamp_misplaced(config, other)
        && is_credible
}

/// Whether the copy's backend has been renamed, and the owner could use it under the name it had.
fn reaches_under_former_name(config: &Config, stamp: &Stamp, copy: &Instance) -> bool {
    let mut lapsed = copy.lapsed_names(config).peekable();
    lapsed.peek().is_some() && lapsed.all(|name| reaches(config, stamp, name))
}

fn is_limited(config: &Config, stamp: &Stamp) -> bool {
    stamp.grant.is_some()
        || config.auth.user(&stamp.owner).is_some_and(|owner| owner.backends.is_some())
}

/// Whether a limited owner could use a backend at the time of the deploy, or can now.
fn reaches(config: &Config, stamp: &Stamp, backend: &BackendName) -> bool {
    stamp.grant.iter().flatten().chain(&stamp.backends).any(|name| name == backend)
        || config.auth.user(&stamp.owner).is_some_and(|owner| owner.has_backend(backend))
}
