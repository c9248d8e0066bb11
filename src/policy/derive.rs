//! Derives a function from its copies: which is the newest, which may serve, and which are in the way.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderValue;

use super::placement::fence::{self, FenceRules};
use super::{FunctionSettings, revisions};
use crate::config::{BackendName, Config};
use crate::model::{
    Conflict, Duty, Fence, Function, Instance, InstanceState, InstanceStates, InstanceStatus,
    Observations, PlacementInput, Readiness, Revision, Revisions, Routing, Secrets, StampState,
    digest, tag,
};
use crate::openfaas::FunctionId;

/// `None` if there is nothing left to know of the function.
pub fn derive(config: &Config, observations: Observations) -> Option<Function> {
    let Observations { id, slots, secrets, tombstones } = observations;
    let is_removed =
        |instance: &Instance| tombstones.iter().any(|stored| stored.tombstone.hides(instance));
    let mut revisions = Revisions::new();
    let mut removed = Vec::new();
    for mut instances in slots {
        instances.retain(|instance| config.backend(instance.backend()).is_some());
        removed.extend(instances.extract_if(.., |instance| is_removed(instance)));
        instances.sort_by_cached_key(|instance| position(config, instance.backend()));
        revisions.extend(revision(config, &id, instances, &secrets));
    }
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
    let table = revisions::build(config.releases.get(&id), &revisions);
    let is_known = !revisions.is_empty() || !tombstones.is_empty();
    is_known.then_some(Function { id, revisions, table, removed, tombstones })
}

/// Whether its stamp was taken from another backend. A backend that was renamed looks the same,
/// so a stamp that names an unknown backend gets the benefit of the doubt.
pub fn is_stamp_misplaced(config: &Config, instance: &Instance) -> bool {
    instance.stamp().is_some_and(|stamp| {
        !stamp.backends.contains(instance.backend())
            && stamp.backends.iter().all(|name| config.backend(name).is_some())
    })
}

fn revision(
    config: &Config,
    id: &FunctionId,
    instances: Vec<Arc<Instance>>,
    secrets: &BTreeMap<BackendName, Arc<Secrets>>,
) -> Option<Revision> {
    let trust = |instance: &&Arc<Instance>| {
        (instance.stamp().is_some(), !is_stamp_misplaced(config, instance), instance.precedence())
    };
    let newest = instances.iter().rev().max_by_key(trust)?.clone();
    if newest.function() != *id {
        return None;
    }
    let input = placement_input(id, &newest);
    let settings = FunctionSettings::of(config, &input);
    let state = |instance: Arc<Instance>| InstanceState {
        status: status(config, &newest, &instance),
        duty: Duty::Idle,
        readiness: instance.readiness(),
        position: position(config, instance.backend()),
        order: 0,
        weight: settings.weight(instance.backend()),
        missing_secrets: missing_secrets(&instance, secrets),
        instance,
    };
    let mut instances: InstanceStates = instances.into_iter().map(state).collect();
    instances.shrink_to_fit();

    let present = fence::present(config, &newest, &instances);
    let grant = newest.stamp().and_then(|stamp| fence::grant(config, stamp));
    let fence = FenceRules::new(config, &input, grant, &present).fence();
    for state in instances.iter_mut().filter(|state| state.status == InstanceStatus::Current) {
        if !fence.backends.contains(state.instance.backend()) {
            state.status = InstanceStatus::Outside;
        }
    }
    assign_duties(&fence, &mut instances);
    let routing = Routing {
        key: digest((&id.namespace, &newest.name)),
        strategy: settings.strategy,
        idempotent: settings.idempotent,
        tag_header: None,
    };
    let tag = newest.stamp().and_then(|stamp| stamp.revision.clone());
    Some(Revision { tag, newest, input, fence, instances, routing })
}

fn status(config: &Config, newest: &Instance, instance: &Instance) -> InstanceStatus {
    let is_misplaced = |instance: &Instance| is_stamp_misplaced(config, instance);
    let conflict = match &instance.stamp_state {
        // With no stamp to go by, no copy is better than another.
        _ if newest.stamp().is_none() => return InstanceStatus::Current,
        StampState::Unstamped => Conflict::Unstamped,
        StampState::Unreadable(error) => Conflict::Unreadable(*error),
        _ if is_misplaced(instance) && !is_misplaced(newest) => Conflict::Copied,
        _ if instance.function() != newest.function() => Conflict::OtherFunction,
        _ if instance.generation() < newest.generation() => return InstanceStatus::Old,
        StampState::Plain(_) if newest.is_sealed() => Conflict::Unsealed,
        StampState::Plain(_) | StampState::Sealed { .. } => return InstanceStatus::Current,
    };
    InstanceStatus::Conflict(conflict)
}

/// A sealed request is believed over the backend's word, so that no backend can steer the others.
fn placement_input(id: &FunctionId, newest: &Instance) -> PlacementInput {
    let stamp = newest.stamp();
    let (annotations, requests, limits) = match stamp.and_then(|stamp| stamp.deployment()) {
        Some(request) => (request.annotations, request.requests, request.limits),
        None => {
            let status = newest.status();
            (status.annotations, status.requests, status.limits)
        }
    };
    PlacementInput {
        owner: stamp.map(|stamp| stamp.owner.clone()),
        constraints: stamp.map(|stamp| stamp.constraints.clone()).unwrap_or_default(),
        ..PlacementInput::new(id.clone(), annotations).sized(requests.as_ref(), limits.as_ref())
    }
}

/// Current copies serve. While all of them are starting, outside ones do too, and then old ones.
fn assign_duties(fence: &Fence, instances: &mut [InstanceState]) {
    let mut order = 0;
    for (status, duty) in [
        (InstanceStatus::Current, Duty::Primary),
        (InstanceStatus::Outside, Duty::Standby),
        (InstanceStatus::Old, Duty::Standby),
    ] {
        let mut group: Vec<_> = instances.iter_mut().filter(|own| own.status == status).collect();
        group.sort_by_key(|state| {
            let in_fence = fence.backends.iter().position(|name| name == state.instance.backend());
            (Reverse(state.instance.generation()), in_fence.filter(|_| duty == Duty::Primary))
        });
        for state in &mut group {
            state.duty = duty;
            state.order = order;
            order += 1;
        }
        if group.iter().any(|state| state.readiness != Readiness::Starting) {
            return;
        }
    }
}

/// The secrets that a copy needs, and its namespace is known to lack.
fn missing_secrets(
    instance: &Instance,
    secrets: &BTreeMap<BackendName, Arc<Secrets>>,
) -> Box<[String]> {
    let listed = secrets.get(instance.backend());
    let is_missing = |name: &&String| listed.is_some_and(|own| !own.of_users.contains(*name));
    instance.secrets.iter().filter(is_missing).cloned().collect()
}

fn position(config: &Config, name: &BackendName) -> usize {
    config.backends.iter().position(|backend| backend.name == *name).unwrap_or(usize::MAX)
}
