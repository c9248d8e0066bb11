//! Derives a function from its copies and marks, and from what was known of it before.

mod duties;
mod precedence;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use std::sync::Arc;

use http::HeaderValue;
use smallvec::SmallVec;

use self::duties::Duties;
pub use self::precedence::is_stamp_misplaced;
use super::placement::fence::{self, FenceRules};
use super::placement::homecoming;
use super::{FunctionSettings, marks, revisions, routes, secrets, unreadable};
use crate::config::{BackendName, Config};
use crate::model::{
    CallPolicy, Conflict, Duty, Evidence, Fence, Function, Instance, InstanceState, InstanceStates,
    InstanceStatus, Observations, PlacementInput, Revision, RevisionTable, Revisions, Routing,
    SecretStore, Snapshot, Stage, Stop, digest, tag,
};
use crate::openfaas::FunctionId;

/// `None` if there is nothing left to know of the function.
pub fn derive(
    evidence: Evidence<'_>,
    observations: Observations,
    before: &Snapshot,
) -> Option<Function> {
    let config = evidence.config();
    let Observations { id, mut slots, marks, decided } = observations;
    let uses_secrets = slots.iter().flatten().any(|instance| !instance.secrets.is_empty());
    let secrets = if uses_secrets { evidence.secret_stores(&id.namespace) } else { Vec::new() };
    let earlier = before.entry(&id).map(AsRef::as_ref);
    let marks = marks::merge(marks, decided, earlier);
    let mut removed = Vec::new();
    for instances in &mut slots {
        instances.retain(|instance| config.backend(instance.backend()).is_some());
        removed.extend(
            instances.extract_if(.., |own| marks.iter().any(|known| known.mark.hides(own))),
        );
        instances.sort_by_cached_key(|instance| position(config, instance.backend()));
    }
    let mut intruders = precedence::intruders(config, &id, &slots);
    let revision = |slot: &Vec<_>| revision(evidence, &id, slot, &slots, &intruders, &secrets);
    let revisions = in_order(slots.iter().filter_map(revision).collect());
    intruders.retain(|instance| instance.function() == id);

    let table = RevisionTable::default();
    let mut function = Function { id, revisions, table, calls: None, removed, intruders, marks };
    Duties::new(evidence, before, &function).assign(&mut function);
    revisions::assign_stages(evidence, &mut function);
    function.table = revisions::build(evidence, &function, earlier);
    function.calls = call_policy(config, &function);
    marks::forget_the_spent(evidence, &mut function);
    let is_known =
        function.exists() || !function.marks.is_empty() || !function.intruders.is_empty();
    is_known.then_some(function)
}

/// Whether [`derive`] may give another result when a backend falls silent, or answers again.
pub fn depends_on_silence(function: &Function) -> bool {
    let is_odd = |revision: &Revision| {
        let mut intended = revision.stamp().into_iter().flat_map(|stamp| &stamp.backends);
        revision.instances.iter().any(|state| state.status != InstanceStatus::Current)
            || function.revisions.len() > 1 && intended.any(|name| revision.on(name).is_none())
    };
    let is_undecided = |revision: &Revision| {
        revision.stamp().is_some_and(|stamp| stamp.trial.is_some() || !stamp.returns_to.is_empty())
    };
    let awaits_marks = function.exists() && function.table.current.is_empty();
    awaits_marks
        || !function.marks.is_empty()
        || function.revisions.iter().any(|own| is_odd(own) || is_undecided(own))
}

fn call_policy(config: &Config, function: &Function) -> Option<Box<CallPolicy>> {
    let main = function.main_revision(&function.table.current);
    let inputs: SmallVec<[&PlacementInput; 2]> =
        main.into_iter().chain(&function.revisions).map(|own| &own.input).collect();
    let mut policy = routes::calls(config, &inputs);
    policy.stop = unreadable::lock_cause(function).map(Stop::Locked).or(policy.stop);
    (policy != CallPolicy::default()).then(|| Box::new(policy))
}

fn in_order(mut revisions: Revisions) -> Revisions {
    revisions.shrink_to_fit();
    revisions.sort_by_key(|revision| {
        (Reverse(revision.newest.precedence()), revision.newest.name.clone())
    });
    if revisions.iter().any(|revision| revision.tag.is_some()) {
        for revision in &mut revisions {
            let tag = revision.tag.get_or_insert_with(|| tag::LATEST.into());
            revision.routing.tag_header = HeaderValue::from_str(tag).ok();
        }
    }
    revisions
}

/// With no copy on duty yet. `None` if the slot is not this function's.
fn revision(
    evidence: Evidence<'_>,
    id: &FunctionId,
    instances: &[Arc<Instance>],
    all_slots: &[Vec<Arc<Instance>>],
    intruders: &[Arc<Instance>],
    stores: &[SecretStore],
) -> Option<Revision> {
    let config = evidence.config();
    let intrudes =
        |instance: &Arc<Instance>| intruders.iter().any(|own| Arc::ptr_eq(own, instance));
    let newest = precedence::newest(config, instances.iter().filter(|own| !intrudes(own)))?.clone();
    if newest.function() != *id {
        return None;
    }
    let input = placement_input(id, &newest);
    let settings = FunctionSettings::of(config, &input);
    let state = |instance: Arc<Instance>| InstanceState {
        status: match intrudes(&instance) {
            true => InstanceStatus::Conflict(Conflict::Intruder),
            false => precedence::status(config, &newest, &instance),
        },
        duty: Duty::Idle,
        readiness: instance.readiness(),
        position: position(config, instance.backend()),
        order: 0,
        weight: settings.weight(instance.backend()),
        missing_secrets: missing_secrets(evidence, &instance),
        has_old_secret: secrets::is_any_old(stores, instance.backend(), &instance.secrets),
        instance,
    };
    let mut instances: InstanceStates = instances.iter().cloned().map(state).collect();
    instances.shrink_to_fit();

    let homes = homecoming::homes(evidence, &newest, all_slots.iter().flatten());
    let present = fence::present(config, &newest, &instances, &homes);
    let grant = newest.stamp().and_then(|stamp| fence::grant(config, stamp));
    let fence = Fence { homes, ..FenceRules::new(config, &input, grant, &present).fence() };
    for state in instances.iter_mut().filter(|state| state.status == InstanceStatus::Current) {
        if !fence.backends.contains(state.instance.backend()) {
            state.status = InstanceStatus::Outside;
        }
    }
    let routing = Routing {
        key: digest((&id.namespace, &newest.name)),
        // New code starts with a clean record, and so does a copy under a new rule.
        health_key: digest((
            &id.namespace,
            &newest.name,
            newest.generation(),
            settings.eject_after,
        )),
        eject_after: settings.eject_after,
        strategy: settings.strategy,
        idempotent: settings.idempotent,
        tag_header: None,
    };
    let tag = newest.revision().cloned();
    Some(Revision {
        tag,
        newest,
        input,
        fence,
        instances,
        routing,
        can_serve: false,
        has_arrived: false,
        stage: Stage::Regular,
    })
}

/// A sealed request is believed over the backend's word, so that no backend can steer the others.
pub fn placement_input(id: &FunctionId, newest: &Instance) -> PlacementInput {
    let stamp = newest.stamp();
    let (annotations, requests, limits) = match stamp.and_then(|stamp| stamp.deployment()) {
        Some(request) => (request.annotations, request.requests, request.limits),
        None => {
            let mut status = newest.status();
            status.annotations.extend(
                stamp
                    .iter()
                    .flat_map(|own| &own.overridden)
                    .flat_map(|own| own.annotations.clone()),
            );
            (status.annotations, status.requests, status.limits)
        }
    };
    PlacementInput {
        owner: stamp.map(|stamp| stamp.owner.clone()),
        constraints: stamp.map(|stamp| stamp.constraints.clone()).unwrap_or_default(),
        ..PlacementInput::new(id.clone(), annotations).sized(requests.as_ref(), limits.as_ref())
    }
    .sent_by(stamp.and_then(|stamp| stamp.outer.clone()))
}

/// Only faasd lists every secret. faas-netes mounts any, but lists just those that it made.
fn missing_secrets(evidence: Evidence<'_>, instance: &Instance) -> Box<[String]> {
    let at = &instance.location;
    let state =
        evidence.snapshot.backends.get(&at.backend).and_then(|own| own.namespace(&at.namespace));
    let Some(names) = state.filter(|own| own.stores_secrets).map(|own| &own.secret_names) else {
        return Box::default();
    };
    let lists_all = evidence.snapshot.backends.capabilities(instance.backend()).lists_every_secret;
    let is_missing = |name: &&String| match lists_all {
        true => !names.listed.contains(*name),
        false => names.dropped.contains(*name),
    };
    instance.secrets.iter().filter(is_missing).cloned().collect()
}

fn position(config: &Config, name: &BackendName) -> usize {
    config.position(name).unwrap_or(usize::MAX)
}
