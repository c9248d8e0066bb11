//! Judges the copies of a function: which is the truth, which may serve, and which are in the way.

use std::cmp::Reverse;
use std::sync::Arc;

use http::HeaderValue;

use super::fence::{self, Rules};
use super::{converge, releases, steering};
use crate::config::{BackendName, Config, Placement};
use crate::model::{
    Conflict, Copy, Family, Function, Held, Ledger, Mark, Readiness, Revision, Revisions, Routing,
    Sighting, Snapshot, Standing, Subject, Target, Targets, digest, tag,
};
use crate::openfaas::{FunctionId, Resources, TextMap};

/// Judges again the functions whose evidence has changed, and no others.
pub fn refresh(snapshot: &mut Snapshot, ledger: &mut Ledger) {
    let config = snapshot.config.clone();
    for id in ledger.take_changed() {
        let function = judge(&config, ledger.family(&id, None));
        let is_settled = function.as_ref().is_none_or(|known| converge::is_settled(&config, known));
        snapshot.set(id, function, is_settled);
    }
}

/// `None` if there is nothing left to know of the function.
pub fn judge(config: &Config, family: Family) -> Option<Function> {
    let Family { id, slots, graves } = family;
    let is_removed =
        |Sighting { copy, .. }: &Sighting| graves.iter().any(|grave| grave.tombstone.hides(copy));
    let (mut revisions, mut removed) = (Revisions::new(), Vec::new());
    for mut sightings in slots {
        sightings.retain(|sighting| config.backend(sighting.copy.backend()).is_some());
        removed.extend(
            sightings.extract_if(.., |sighting| is_removed(sighting)).map(|sighting| sighting.copy),
        );
        sightings.sort_by_cached_key(|sighting| position(config, sighting.copy.backend()));
        revisions.extend(revision(config, &id, sightings));
    }
    revisions.shrink_to_fit();
    revisions.sort_by_key(|revision| {
        (Reverse(revision.truth.precedence()), revision.truth.name.clone())
    });
    if revisions.iter().any(|revision| revision.tag.is_some()) {
        for revision in &mut revisions {
            let tag = revision.tag.get_or_insert_with(|| tag::LATEST.into());
            revision.routing.tag_header = HeaderValue::from_str(tag).ok();
        }
    }
    let releases = releases::build(config.releases.get(&id), &revisions);
    let is_known = !revisions.is_empty() || !graves.is_empty();
    is_known.then_some(Function { id, revisions, releases, removed, graves })
}

/// What placement goes by, from a deploy request or a status.
pub fn subject(
    id: FunctionId,
    annotations: TextMap,
    requests: Option<&Resources>,
    limits: Option<&Resources>,
) -> Subject {
    let memory = Resources::reserved_memory(requests, limits);
    let peak_memory = Resources::memory_bytes(limits).unwrap_or(0).max(memory);
    Subject { id, owner: None, annotations, constraints: Vec::new(), memory, peak_memory }
}

/// Where a revision is, or was last meant to be.
pub fn present(config: &Config, truth: &Copy, copies: &[Held]) -> Vec<BackendName> {
    let intended = truth.stamp().into_iter().flat_map(|stamp| &stamp.backends);
    let mut present: Vec<BackendName> =
        intended.filter(|name| config.backend(name).is_some()).cloned().collect();
    for held in
        copies.iter().filter(|held| matches!(held.standing, Standing::Current | Standing::Outside))
    {
        if !present.contains(held.copy.backend()) {
            present.push(held.copy.backend().clone());
        }
    }
    present
}

/// Whether its stamp was taken from another backend. A backend that was renamed looks the same,
/// so a stamp that names an unknown backend gets the benefit of the doubt.
pub fn is_copied(config: &Config, copy: &Copy) -> bool {
    copy.stamp().is_some_and(|stamp| {
        !stamp.backends.contains(copy.backend())
            && stamp.backends.iter().all(|name| config.backend(name).is_some())
    })
}

fn revision(config: &Config, id: &FunctionId, sightings: Vec<Sighting>) -> Option<Revision> {
    let trust =
        |copy: &&Arc<Copy>| (copy.stamp().is_some(), !is_copied(config, copy), copy.precedence());
    let truth = sightings.iter().map(|sighting| &sighting.copy).rev().max_by_key(trust)?.clone();
    if truth.function() != *id {
        return None;
    }
    let hold = |Sighting { copy, missing_secrets }| Held {
        standing: standing(config, &truth, &copy),
        copy,
        missing_secrets,
    };
    let mut copies: Vec<Held> = sightings.into_iter().map(hold).collect();
    copies.shrink_to_fit();

    let subject = subject_of(id, &truth);
    let present = present(config, &truth, &copies);
    let grant = truth.stamp().and_then(|stamp| fence::grant(config, stamp));
    let rules = Rules::new(config, &subject, grant, &present);
    let fence = rules.fence();
    for held in copies.iter_mut().filter(|held| held.standing == Standing::Current) {
        if !fence.backends.contains(held.copy.backend()) {
            held.standing = Standing::Outside;
        }
    }
    let placement = rules.route.map(|(_, placement)| placement);
    let routing = routing(config, placement, &subject, &truth, &fence.backends, &copies);
    let tag = truth.stamp().and_then(|stamp| stamp.revision.clone());
    Some(Revision { tag, truth, subject, fence, copies, routing })
}

fn standing(config: &Config, truth: &Copy, copy: &Copy) -> Standing {
    let conflict = match &copy.mark {
        // With no stamp to go by, no copy is better than another.
        _ if truth.stamp().is_none() => return Standing::Current,
        Mark::Unstamped => Conflict::Unstamped,
        Mark::Unreadable(error) => Conflict::Unreadable(*error),
        _ if is_copied(config, copy) && !is_copied(config, truth) => Conflict::Copied,
        _ if copy.function() != truth.function() => Conflict::OtherFunction,
        _ if copy.generation() < truth.generation() => return Standing::Old,
        Mark::Plain(_) if truth.is_sealed() => Conflict::Unsealed,
        Mark::Plain(_) | Mark::Sealed { .. } => return Standing::Current,
    };
    Standing::Conflict(conflict)
}

/// A sealed request is believed over the backend's word, so that no backend can steer the others.
fn subject_of(id: &FunctionId, truth: &Copy) -> Subject {
    let stamp = truth.stamp();
    let (annotations, requests, limits) = match stamp.and_then(|stamp| stamp.deployment()) {
        Some(request) => (request.annotations, request.requests, request.limits),
        None => {
            let status = truth.status();
            (status.annotations, status.requests, status.limits)
        }
    };
    Subject {
        owner: stamp.map(|stamp| stamp.owner.clone()),
        constraints: stamp.map(|stamp| stamp.constraints.clone()).unwrap_or_default(),
        ..subject(id.clone(), annotations, requests.as_ref(), limits.as_ref())
    }
}

fn routing(
    config: &Config,
    placement: Option<&Placement>,
    subject: &Subject,
    truth: &Copy,
    preferred: &[BackendName],
    copies: &[Held],
) -> Routing {
    let targets_that_are = |standing: Standing| -> Targets {
        let target = |held: &Held| Target {
            copy: held.copy.clone(),
            position: position(config, held.copy.backend()),
            weight: placement
                .and_then(|route| route.weights.get(held.copy.backend()))
                .map_or(1, |weight| *weight),
            readiness: held.copy.readiness(),
            is_old: standing == Standing::Old,
        };
        copies.iter().filter(|held| held.standing == standing).map(target).collect()
    };
    let all_starting =
        |targets: &[Target]| targets.iter().all(|target| target.readiness == Readiness::Starting);
    let mut targets = targets_that_are(Standing::Current);
    targets.shrink_to_fit();
    targets.sort_by_key(|target| preferred.iter().position(|name| name == target.copy.backend()));
    let mut standbys = Vec::new();
    if all_starting(&targets) {
        standbys = targets_that_are(Standing::Outside).into_vec();
        if all_starting(&standbys) {
            let mut old = targets_that_are(Standing::Old);
            old.sort_by_key(|target| Reverse(target.copy.generation()));
            standbys.extend(old);
        }
    }
    let of_route = || placement.map(|route| route.strategy);
    Routing {
        key: digest((&subject.id.namespace, &truth.name)),
        strategy: steering::strategy(&subject.annotations).or_else(of_route).unwrap_or_default(),
        idempotent: steering::idempotent(&subject.annotations),
        tag_header: None,
        targets,
        standbys,
    }
}

fn position(config: &Config, name: &BackendName) -> usize {
    config.backends.iter().position(|backend| backend.name == *name).unwrap_or(usize::MAX)
}
