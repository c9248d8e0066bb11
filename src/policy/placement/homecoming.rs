//! Keeps an outage from moving a function that the deploying federator could not see.
//!
//! Say that `shop` runs on west alone, west goes down, and a federator starts. To that federator
//! `shop` is new, so a deploy goes to east. Its stamp records that it *returns to* west. When west
//! answers again and does hold `shop`, west is the function's *home*: the deploy is written there,
//! and the copy on east goes.

use std::sync::Arc;

use crate::config::{BackendName, User};
use crate::model::{Evidence, Function, Instance, Revision};
use crate::openfaas::FunctionId;

/// The silent backends that may turn out to be the home of a function that is being deployed.
pub fn possible_homes(evidence: Evidence<'_>, user: &User, id: &FunctionId) -> Vec<BackendName> {
    let silent = evidence.silent_in(&id.namespace).filter(|backend| user.has_backend(backend));
    let Some(function) = evidence.snapshot.function(&id.namespace, &id.name) else {
        return silent.cloned().collect();
    };
    silent.filter(|backend| is_still_awaited(function, backend)).cloned().collect()
}

/// Whether the last deploy was made without knowing if this backend is the function's home.
fn is_still_awaited(function: &Function, backend: &BackendName) -> bool {
    let last_stamp = function.revisions.first().and_then(|revision| revision.stamp());
    last_stamp.is_some_and(|stamp| stamp.returns_to.contains(backend))
}

/// Of the backends that the deploy of `newest` returns to, those that held the function before it.
/// `copies` are those of all the function's revisions. A silent backend is no home yet, even if
/// this federator remembers a copy there, since the stand-in must serve until that backend is back.
pub fn homes<'a>(
    evidence: Evidence<'_>,
    newest: &Instance,
    copies: impl Iterator<Item = &'a Arc<Instance>> + Clone,
) -> Vec<BackendName> {
    if !newest.is_sealed() {
        return Vec::new();
    }
    let Some(stamp) = newest.stamp() else { return Vec::new() };
    // This deploy's own copy counts too, since it overwrites the earlier copy on the home.
    let is_this_deploy_or_earlier = |copy: &&Arc<Instance>| {
        copy.stamp().is_some()
            && copy.function() == newest.function()
            && copy.generation() <= newest.generation()
    };
    let holds = |backend: &&BackendName| {
        copies.clone().filter(is_this_deploy_or_earlier).any(|copy| copy.backend() == *backend)
    };
    let answers = |backend: &&BackendName| !evidence.is_silent(backend, &stamp.namespace);
    stamp.returns_to.iter().filter(answers).filter(holds).cloned().collect()
}

/// Whether a copy was made only to stand in for the home. Such a copy is deleted even if
/// `sync.prune` is off.
pub fn is_stand_in(revision: &Revision, copy: &Instance) -> bool {
    let homes = &revision.fence.homes;
    let is_bound_for_home = |backend: &BackendName| homes.contains(backend);
    !homes.contains(copy.backend())
        && copy.stamp().is_some_and(|stamp| stamp.returns_to.iter().any(is_bound_for_home))
}
