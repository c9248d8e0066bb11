//! Turns the copies in each slot into a revision, with its fence and the status of each copy.

use std::cmp::Reverse;
use std::sync::Arc;

use http::HeaderValue;

use super::precedence;
use crate::config::{BackendName, Config};
use crate::model::{
    Conflict, Duty, Evidence, Fence, Instance, InstanceState, InstanceStates, InstanceStatus,
    KnownMark, PlacementInput, Revision, Revisions, Routing, SecretStore, Stage, digest, tag,
};
use crate::openfaas::FunctionId;
use crate::policy::placement::fence::{self, FenceRules};
use crate::policy::placement::homecoming;
use crate::policy::{FunctionSettings, secrets};

/// The copies that the backends hold under a function's names, sorted out.
pub struct Slots {
    /// The copies in each slot that no tombstone covers, in the routing file's order of backends.
    live: Vec<Vec<Arc<Instance>>>,
    /// The copies that a tombstone covers.
    pub removed: Vec<Arc<Instance>>,
    /// The live copies that [intrude](precedence::intruders), even those of another function.
    pub intruders: Vec<Arc<Instance>>,
    /// Empty unless some copy uses a secret.
    secret_stores: Vec<SecretStore>,
}

impl Slots {
    /// Drops the copies on backends that the routing file no longer has.
    pub fn new(
        evidence: Evidence<'_>,
        id: &FunctionId,
        mut live: Vec<Vec<Arc<Instance>>>,
        marks: &[KnownMark],
    ) -> Self {
        let config = evidence.config();
        let uses_secrets = live.iter().flatten().any(|copy| !copy.secrets.is_empty());
        let secret_stores =
            if uses_secrets { evidence.secret_stores(&id.namespace) } else { Vec::new() };
        let is_removed = |copy: &Instance| marks.iter().any(|known| known.mark.hides(copy));
        let mut removed = Vec::new();
        for copies in &mut live {
            copies.retain(|copy| config.backend(copy.backend()).is_some());
            removed.extend(copies.extract_if(.., |copy| is_removed(copy)));
            copies.sort_by_cached_key(|copy| position(config, copy.backend()));
        }
        let intruders = precedence::intruders(config, id, &live);
        Self { live, removed, intruders, secret_stores }
    }

    /// The function's revisions, the last deployed first. No copy has been put on duty.
    pub fn revisions(&self, evidence: Evidence<'_>, id: &FunctionId) -> Revisions {
        let mut revisions: Revisions =
            self.live.iter().filter_map(|copies| self.revision(evidence, id, copies)).collect();
        revisions.shrink_to_fit();
        revisions.sort_by_key(|revision| {
            (Reverse(revision.newest.precedence()), revision.newest.name.clone())
        });
        // Beside tagged revisions, the one without a tag is called `latest`.
        if revisions.iter().any(|revision| revision.tag.is_some()) {
            for revision in &mut revisions {
                let tag = revision.tag.get_or_insert_with(|| tag::LATEST.into());
                revision.routing.tag_header = HeaderValue::from_str(tag).ok();
            }
        }
        revisions
    }

    /// `None` if the slot is empty, or its newest copy is another function's.
    fn revision(
        &self,
        evidence: Evidence<'_>,
        id: &FunctionId,
        copies: &[Arc<Instance>],
    ) -> Option<Revision> {
        let config = evidence.config();
        let rightful = copies.iter().filter(|copy| !self.intrudes(copy));
        let newest = precedence::newest(config, rightful)?.clone();
        if newest.function() != *id {
            return None;
        }
        let input = placement_input(id, &newest);
        let settings = FunctionSettings::of(config, &input);
        let state = |copy: &Arc<Instance>| InstanceState {
            instance: copy.clone(),
            status: self.status(config, &newest, copy),
            duty: Duty::Idle,
            readiness: copy.readiness(),
            position: position(config, copy.backend()),
            order: 0,
            weight: settings.weight(copy.backend()),
            missing_secrets: missing_secrets(evidence, copy),
            has_old_secret: secrets::is_any_old(&self.secret_stores, copy.backend(), &copy.secrets),
        };
        let mut instances: InstanceStates = copies.iter().map(state).collect();
        instances.shrink_to_fit();

        // The fence depends on where the current copies are, so `Outside` can only follow it.
        let homes = homecoming::homes(evidence, &newest, self.live.iter().flatten());
        let present = fence::present(config, &newest, &instances, &homes);
        let grant = newest.stamp().and_then(|stamp| fence::grant(config, stamp));
        let fence = Fence { homes, ..FenceRules::new(config, &input, grant, &present).fence() };
        for state in instances.iter_mut().filter(|state| state.status == InstanceStatus::Current) {
            if !fence.backends.contains(state.instance.backend()) {
                state.status = InstanceStatus::Outside;
            }
        }
        Some(Revision {
            tag: newest.revision().cloned(),
            routing: routing(id, &newest, &settings),
            newest,
            input,
            fence,
            instances,
            can_serve: false,
            has_arrived: false,
            stage: Stage::Regular,
        })
    }

    fn status(&self, config: &Config, newest: &Instance, copy: &Arc<Instance>) -> InstanceStatus {
        if self.intrudes(copy) {
            return InstanceStatus::Conflict(Conflict::Intruder);
        }
        precedence::status(config, newest, copy)
    }

    fn intrudes(&self, copy: &Arc<Instance>) -> bool {
        self.intruders.iter().any(|intruder| Arc::ptr_eq(intruder, copy))
    }
}

/// A sealed request is believed over the backend's word, so that no backend can steer the others.
pub fn placement_input(id: &FunctionId, newest: &Instance) -> PlacementInput {
    let stamp = newest.stamp();
    let (annotations, requests, limits) = match stamp.and_then(|stamp| stamp.deployment()) {
        Some(request) => (request.annotations, request.requests, request.limits),
        None => {
            let mut status = newest.status();
            for overridden in stamp.iter().flat_map(|stamp| &stamp.overridden) {
                status.annotations.extend(overridden.annotations.clone());
            }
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

fn routing(id: &FunctionId, newest: &Instance, settings: &FunctionSettings) -> Routing {
    let eject_after = settings.eject_after;
    Routing {
        key: digest((&id.namespace, &newest.name)),
        // New code starts with a clean record, and so does a copy under a new rule.
        health_key: digest((&id.namespace, &newest.name, newest.generation(), eject_after)),
        eject_after,
        strategy: settings.strategy,
        idempotent: settings.idempotent,
        tag_header: None,
    }
}

/// The secrets that a copy uses and its backend is known to lack.
///
/// Only faasd lists every secret. faas-netes mounts any, but lists just those that it made, so
/// there a secret is missing only if it has dropped out of the listing.
fn missing_secrets(evidence: Evidence<'_>, copy: &Instance) -> Box<[String]> {
    let backends = &evidence.snapshot.backends;
    let backend = backends.get(copy.backend());
    let namespace = backend.and_then(|backend| backend.namespace(&copy.location.namespace));
    let Some(namespace) = namespace.filter(|namespace| namespace.stores_secrets) else {
        return Box::default();
    };
    let names = &namespace.secret_names;
    let lists_all = backends.capabilities(copy.backend()).lists_every_secret;
    let is_missing = |name: &&String| {
        if lists_all { !names.listed.contains(*name) } else { names.dropped.contains(*name) }
    };
    copy.secrets.iter().filter(is_missing).cloned().collect()
}

fn position(config: &Config, backend: &BackendName) -> usize {
    config.position(backend).unwrap_or(usize::MAX)
}
