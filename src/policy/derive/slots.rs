//! Sorts a function's copies into slots, each with its fence and the status of each copy.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use http::HeaderValue;

use super::precedence;
use crate::config::{BackendName, Config};
use crate::model::{
    Conflict, Evidence, Fence, Instance, InstanceState, InstanceStates, InstanceStatus,
    PlacementInput, Routing, SecretStore, Slot, digest, tag,
};
use crate::openfaas::FunctionId;
use crate::policy::marks::MarksBySlot;
use crate::policy::placement::fence::{self, FenceRules};
use crate::policy::placement::homecoming;
use crate::policy::renames::FormerNames;
use crate::policy::{FunctionSettings, secrets};

/// The copies that the backends hold under a function's names, sorted out.
pub struct SortedCopies {
    /// The copies in each slot that no tombstone covers, in the routing file's order of backends.
    live: Vec<Vec<Arc<Instance>>>,
    /// The copies that a tombstone covers.
    pub removed: Vec<Arc<Instance>>,
    /// The live copies that [intrude](precedence::intruders), even those of another function.
    pub intruders: Vec<Arc<Instance>>,
    /// Empty unless some copy uses a secret.
    secret_stores: Vec<SecretStore>,
}

/// The copies of one slot, and the copy that speaks for them.
struct Occupants<'a> {
    newest: &'a Arc<Instance>,
    copies: &'a [Arc<Instance>],
}

impl SortedCopies {
    /// Drops the copies on backends that the routing file no longer has.
    pub fn new(
        evidence: Evidence<'_>,
        id: &FunctionId,
        mut live: Vec<Vec<Arc<Instance>>>,
        marks: &MarksBySlot<'_>,
    ) -> Self {
        let config = evidence.config();
        let uses_secrets = live.iter().flatten().any(|copy| !copy.secrets.is_empty());
        let secret_stores =
            if uses_secrets { evidence.secret_stores(&id.namespace) } else { Vec::new() };
        let is_removed =
            |copy: &Instance| marks.about(&copy.name).any(|known| known.mark.hides(copy));
        let mut removed = Vec::new();
        for copies in &mut live {
            copies.retain(|copy| config.backend(copy.backend()).is_some());
            removed.extend(copies.extract_if(.., |copy| is_removed(copy)));
            copies.sort_by_cached_key(|copy| position(config, copy.backend()));
        }
        let intruders = precedence::intruders(config, id, &live);
        Self { live, removed, intruders, secret_stores }
    }

    /// The function's slots, the last deployed first.
    pub fn slots(&self, evidence: Evidence<'_>, id: &FunctionId) -> Vec<Slot> {
        let config = evidence.config();
        let mut all: Vec<Occupants<'_>> =
            self.live.iter().filter_map(|copies| self.occupants(config, id, copies)).collect();
        all.sort_by_key(|slot| (Reverse(slot.newest.precedence()), &slot.newest.name));

        let has_tags = all.iter().any(|slot| slot.newest.revision().is_some());
        let has_sealed = all.iter().any(|slot| slot.newest.is_sealed());
        let sealed = all.iter().filter(|slot| slot.newest.is_sealed());
        let stamps = sealed.filter_map(|slot| slot.newest.stamp());
        let inherited: BTreeSet<&Arc<str>> = stamps.flat_map(|stamp| &stamp.inherits).collect();
        let finish = |occupants: &Occupants<'_>| {
            let newest = occupants.newest;
            // Beside tagged revisions, the one without a tag is called `latest`.
            let tag = newest.revision().cloned().or_else(|| has_tags.then(|| tag::LATEST.into()));
            let is_trusted = newest.is_sealed() || !has_sealed || inherited.contains(&newest.name);
            self.slot(evidence, id, occupants, tag, is_trusted)
        };
        all.iter().map(finish).collect()
    }

    /// `None` if the slot is empty, or its newest copy is another function's.
    fn occupants<'a>(
        &self,
        config: &Config,
        id: &FunctionId,
        copies: &'a [Arc<Instance>],
    ) -> Option<Occupants<'a>> {
        let rightful = copies.iter().filter(|copy| !self.intrudes(copy));
        let newest = precedence::newest(config, rightful)?;
        (newest.function() == *id).then_some(Occupants { newest, copies })
    }

    fn slot(
        &self,
        evidence: Evidence<'_>,
        id: &FunctionId,
        occupants: &Occupants<'_>,
        tag: Option<Arc<str>>,
        is_trusted: bool,
    ) -> Slot {
        let config = evidence.config();
        let newest = occupants.newest.clone();
        let mut input = placement_input(id, &newest);
        if let Some(stamp) = newest.stamp() {
            let former_names = FormerNames::of(config, stamp, occupants.copies.iter());
            former_names.update_annotations(&mut input.annotations);
        }
        let settings = FunctionSettings::of(config, &input);
        let state = |copy: &Arc<Instance>| InstanceState {
            instance: copy.clone(),
            status: self.status(config, &newest, copy),
            readiness: copy.readiness(),
            position: position(config, copy.backend()),
            weight: settings.weight(copy.backend()),
            missing_secrets: missing_secrets(evidence, copy),
            has_old_secret: secrets::is_any_old(&self.secret_stores, copy.backend(), &copy.secrets),
            runs_old_code: copy.has_failed_update(),
        };
        let mut instances: InstanceStates = occupants.copies.iter().map(state).collect();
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
        let routing = routing(id, &newest, tag.as_deref(), &settings);
        Slot { tag, newest, input, fence, instances, routing, is_trusted }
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

fn routing(
    id: &FunctionId,
    newest: &Instance,
    tag: Option<&str>,
    settings: &FunctionSettings,
) -> Routing {
    let eject_after = settings.eject_after;
    Routing {
        key: digest((&id.namespace, &newest.name)),
        // New code starts with a clean record, and so does a copy under a new rule.
        health_key: digest((&id.namespace, &newest.name, newest.generation(), eject_after)),
        eject_after,
        strategy: settings.strategy,
        idempotent: settings.idempotent,
        tag_header: tag.and_then(|tag| HeaderValue::from_str(tag).ok()),
    }
}

/// The secrets that a copy uses and its backend is known to lack.
///
/// faasd and Lambda list every secret. faas-netes mounts any, but lists just those that it made, so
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
