//! What a backup keeps of a function, and of the federation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::config::{BackendName, User};
use crate::model::{
    Backup, Evidence, Function, LeftOut, Mark, Omission, Revision, SavedFunction, SavedRelease,
    SavedRevision, SavedSecret,
};
use crate::openfaas::FunctionId;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::marks::{self, Ledger};
use crate::policy::placement::admit;
use crate::policy::renames::FormerNames;
use crate::policy::unreadable;

/// The backup of all that `user` may write in the namespaces that `is_wanted` picks.
///
/// `lost` has the functions that went with a dropped backend, and that run nowhere yet.
pub fn export(
    evidence: Evidence<'_>,
    user: &User,
    is_wanted: impl Fn(&str) -> bool,
    mut lost: Vec<SavedFunction>,
    now: Timestamp,
) -> Backup {
    let (snapshot, config) = (evidence.snapshot, evidence.config());
    let is_included = |namespace: &str| user.has_namespace(namespace) && is_wanted(namespace);
    let mut functions: Vec<&Arc<Function>> = snapshot.functions().collect();
    functions.retain(|function| {
        is_included(&function.id.namespace) && admit::may_write(user, config, function)
    });
    functions.sort_unstable_by_key(|function| &function.id);
    let namespaces: Vec<&Arc<str>> =
        snapshot.namespaces.iter().filter(|name| is_included(name)).collect();

    let mut saved: BTreeMap<FunctionId, SavedFunction> =
        functions.iter().map(|function| (function.id.clone(), save(evidence, function))).collect();
    // A lost function has no backend that could show it to be within a limited grant.
    lost.retain(|function| is_included(&function.namespace) && user.backends.is_none());
    for function in lost {
        match saved.get_mut(&function.id()) {
            Some(running) => running.absorb(function),
            None => saved.extend([(function.id(), function)]),
        }
    }
    for function in saved.values_mut() {
        function.revisions.retain(|revision| revision.outer.is_none());
    }
    Backup {
        exported_at: now,
        silent: silent_backends(evidence, user, &namespaces),
        left_out: functions.iter().flat_map(|function| left_out(function)).collect(),
        removed: snapshot
            .entries()
            .filter(|function| is_included(&function.id.namespace) && is_removed(function, user))
            .map(|function| function.id.to_string())
            .collect(),
        secrets: namespaces.iter().flat_map(|name| secrets(evidence, user, name)).collect(),
        functions: saved.into_values().filter(|function| !function.revisions.is_empty()).collect(),
    }
}

/// The function's revisions that have a deploy request, and its releases.
pub(super) fn save(evidence: Evidence<'_>, function: &Function) -> SavedFunction {
    let revisions = function.revisions.iter().filter_map(|one| save_revision(evidence, one));
    let mut revisions: Vec<SavedRevision> = revisions.collect();
    widen_grants(&mut revisions);
    SavedFunction {
        namespace: function.id.namespace.clone(),
        name: function.id.name.clone(),
        revisions,
        releases: releases(function),
    }
}

/// Adds the earlier revisions' backends to each grant, so that no revision counts as an intruder
/// after a restore. None does now, but its stamp may give those backends by their former names.
fn widen_grants(revisions: &mut [SavedRevision]) {
    let mut earlier_backends: BTreeSet<BackendName> = BTreeSet::new();
    for revision in revisions.iter_mut().rev() {
        if let Some(granted) = &mut revision.grant {
            granted.extend(earlier_backends.iter().cloned());
            granted.sort();
            granted.dedup();
        }
        earlier_backends.extend(revision.backends.iter().cloned());
    }
}

fn save_revision(evidence: Evidence<'_>, revision: &Revision) -> Option<SavedRevision> {
    let stamp = revision.stamp()?;
    let mut request = stamp.deployment()?;
    request.constraints.extend(stamp.constraints.iter().cloned());
    // If the former names are ambiguous the keys stay, and a restore says which backends lack values.
    let former_names = FormerNames::of(evidence.config(), stamp, revision.own_instances());
    let _ = former_names.update_request(&mut request);

    // After a rename or an edit of its route, the stamp may not name the backends that it belongs on.
    let mut backends = converge::wanted(evidence, revision, PlanOptions::default()).wanted;
    if backends.is_empty() {
        backends.extend(revision.newest_copies().map(|copy| copy.instance.backend().clone()));
    }
    Some(SavedRevision {
        revision: stamp.revision.clone(),
        role: revision.role.into(),
        owner: stamp.owner.clone(),
        grant: stamp.grant.clone(),
        generation: stamp.rank.generation,
        restamps: stamp.rank.restamps,
        backends,
        origin: stamp.origin.clone(),
        trial: stamp.trial,
        request,
        outer: stamp.outer.clone(),
    })
}

/// The marks that bear on the roles. A release counts even after its revision has gone.
fn releases(function: &Function) -> Vec<SavedRelease> {
    let ledger = Ledger::of(function);
    let bears_on_roles = |mark: &&Mark| {
        let mut backends = function.slots().flat_map(marks::backends_of);
        match ledger.revision_of(mark) {
            Some(revision) if marks::is_release_of(mark, revision) => true,
            _ => mark.makes_current() && backends.any(|backend| mark.reaches(backend)),
        }
    };
    let saved = |mark: &Mark| {
        let (slot, step) = (mark.slot()?.clone(), mark.release_step()?);
        Some(SavedRelease { slot, step, generation: mark.generation })
    };
    let all = function.marks.iter().map(|known| &known.mark);
    let in_force = all.filter(|mark| ledger.replacement(mark).is_none()).filter(bears_on_roles);
    in_force.filter_map(saved).collect()
}

/// A tombstone for all backends may be that of a function which a limited user never saw.
fn is_removed(function: &Function, user: &User) -> bool {
    let may_know = |mark: &Mark| match &user.backends {
        None => true,
        Some(granted) => mark.backends.is_some() && granted.iter().any(|name| mark.reaches(name)),
    };
    !function.exists() && function.tombstones().any(may_know)
}

fn left_out(function: &Function) -> impl Iterator<Item = LeftOut> {
    let is_locked = unreadable::lock_cause(function).is_some();
    function.revisions.iter().filter_map(move |revision| {
        let hides_a_deploy = revision.instances.iter().any(|copy| copy.instance.is_unreadable());
        let cause = match revision.stamp() {
            _ if is_locked && hides_a_deploy => Omission::Unreadable,
            Some(stamp) if stamp.outer.is_some() => Omission::Outer,
            _ if !revision.newest.is_sealed() => Omission::Unsealed,
            _ => return None,
        };
        let (namespace, name) = (function.id.namespace.clone(), function.id.name.clone());
        Some(LeftOut { namespace, name, revision: revision.tag.clone(), cause })
    })
}

/// A backend whose marks cannot be read counts too, since one of them may be a rollback.
fn silent_backends(
    evidence: Evidence<'_>,
    user: &User,
    namespaces: &[&Arc<str>],
) -> Vec<BackendName> {
    let is_silent = |backend: &str| {
        let is_silent_in = |namespace: &&Arc<str>| {
            evidence.is_silent(backend, namespace)
                || !evidence.secrets(backend, namespace).is_current()
        };
        !evidence.layout(backend).is_current() || namespaces.iter().any(is_silent_in)
    };
    let names = evidence.config().backends.iter().map(|backend| &backend.name);
    names.filter(|name| user.has_backend(name) && is_silent(name)).cloned().collect()
}

fn secrets(evidence: Evidence<'_>, user: &User, namespace: &Arc<str>) -> Vec<SavedSecret> {
    let mut holders: BTreeMap<String, BTreeSet<BackendName>> = BTreeMap::new();
    let stores = evidence.secret_stores(namespace);
    for store in stores.iter().filter(|store| user.has_backend(&store.at.backend)) {
        for name in &store.names.listed {
            holders.entry(name.clone()).or_default().insert(store.at.backend.clone());
        }
    }
    let saved = |(name, backends): (String, BTreeSet<BackendName>)| SavedSecret {
        namespace: namespace.clone(),
        name,
        backends: backends.into_iter().collect(),
    };
    holders.into_iter().map(saved).collect()
}
