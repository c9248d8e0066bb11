//! Decides what a user's removal touches, or why it must wait.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{BackendName, User};
use crate::model::stamp::DecodeError;
use crate::model::{BackendNamespace, Function, Instance, Revision};
use crate::model::{Evidence, Fact, Generation, Mark, tag};
use crate::openfaas::FunctionId;
use crate::openfaas::name::{self, listed};
use crate::policy::placement::admit;
use crate::policy::routing::resolve;
use crate::policy::unreadable;

/// Why a removal is refused. The text is shown to the user who asked for it.
#[derive(Debug, thiserror::Error)]
pub enum RemovalError {
    #[error("function {0} is not found")]
    NotFound(FunctionId),
    #[error(
        "function {name} is not in {namespace}, but is in: {others}. Give a namespace to remove \
         one: `faas-cli remove {name} --namespace NAMESPACE`"
    )]
    Elsewhere { name: Arc<str>, namespace: Arc<str>, others: String },
    #[error("{0} is an alias or a range. Remove a revision by its exact tag")]
    Inexact(Arc<str>),
    #[error("nothing was removed: that tag has several revisions. Remove one of these: {0}")]
    Ambiguous(String),
    #[error(
        "nothing was removed: that tag may have another revision on backends that are not \
         answering: {silent}. To remove only the revision that is known, remove {known}"
    )]
    MayBeAmbiguous { known: String, silent: String },
    #[error(
        "function {0} is also on a backend that you may not use, so nothing was removed. Ask an \
         admin to remove it"
    )]
    NotYours(FunctionId),
    #[error("function {0} is locked: {1}. Only an admin may remove it")]
    Locked(FunctionId, DecodeError),
    #[error(
        "nothing was removed: {function} may be on backends that are not answering: {silent}. Try \
         again once they answer; `faas-federated status` shows their health"
    )]
    Silent { function: FunctionId, silent: String },
    /// A tombstone whose write broke off may stand all the same.
    #[error(
        "the removal of {function} may not be recorded, so no copy was deleted; \
         try again\n{results}"
    )]
    Unrecorded { function: FunctionId, results: String },
}

/// What one removal is to do, as [`plan`] or [`of`] decides it.
///
/// The caller stores the [`Self::tombstones`], and may delete the `copies` only if [`Self::check`]
/// then passes.
#[derive(Debug)]
pub struct Removal {
    pub function: FunctionId,
    /// The one revision to remove, by its name on the backends. `None` removes all.
    pub slot: Option<Arc<str>>,
    /// The copies that can be deleted now.
    pub copies: Vec<Arc<Instance>>,
    /// What its tombstones cover.
    extents: Vec<Extent>,
    /// Where a tombstone can be stored.
    pub stores: Vec<BackendNamespace>,
    /// The backends that may hold a copy, and cannot be asked.
    pub silent: Vec<BackendName>,
    /// Whether a tombstone would hide all that the silent backends may hold.
    is_coverable: bool,
}

/// A slot on some backends. `None` stands for all of either.
#[derive(Debug)]
struct Extent {
    slot: Option<Arc<str>>,
    backends: Option<Vec<BackendName>>,
}

/// Plans a user's removal. `named` is as the user wrote it, so it may end in a revision.
///
/// | The name means | The removal deletes |
/// |---|---|
/// | No function that the user may write, but intruders on the user's backends | Those intruders |
/// | No function, but copies that an earlier removal only hid | Those copies |
/// | A function that the user may write, or one of its revisions | All of its copies |
pub fn plan(
    evidence: Evidence<'_>,
    user: &User,
    named: &FunctionId,
    gave_namespace: bool,
) -> Result<Removal, RemovalError> {
    let snapshot = evidence.snapshot;
    let is_visible = |function: &Function| {
        function.instances().any(|instance| user.has_backend(instance.backend()))
    };
    let found = resolve::find(snapshot, &named.namespace, &named.name);
    let may_write =
        |found: &resolve::Found| admit::may_write(user, &snapshot.config, found.function);
    if !found.as_ref().is_some_and(may_write)
        && let Some(removal) = withdraw_intruders(evidence, user, named)
    {
        return Ok(removal);
    }
    if found.is_none()
        && let Some(removal) = repeat(evidence, user, named)
    {
        return Ok(removal);
    }
    let silent = silent_backends(evidence, user, &named.namespace);
    let Some(found) = found.filter(|found| is_visible(found.function)) else {
        let namesakes = snapshot.namesakes(&named.name).filter(|function| is_visible(function));
        let others: Vec<&Arc<str>> = namesakes
            .map(|function| &function.id.namespace)
            .filter(|name| user.has_namespace(name))
            .collect();
        return Err(if !gave_namespace && !others.is_empty() {
            RemovalError::Elsewhere {
                name: named.name.clone(),
                namespace: named.namespace.clone(),
                others: listed(others),
            }
        } else if silent.is_empty() {
            RemovalError::NotFound(named.clone())
        } else {
            RemovalError::Silent { function: named.clone(), silent: listed(silent) }
        });
    };
    let function = found.function;
    if !admit::may_write(user, &snapshot.config, function) {
        return Err(RemovalError::NotYours(function.id.clone()));
    }
    if let Some(cause) = unreadable::lock_against(user, function) {
        return Err(RemovalError::Locked(function.id.clone(), cause));
    }

    let revision = found.revision.map(|name| only_revision(function, name, named, &silent));
    let revision = revision.transpose()?;
    let removal = of(evidence, user, function, revision);
    if removal.copies.is_empty() { Err(removal.silence()) } else { Ok(removal) }
}

/// The one revision with this `name`. If a removal took a tag's last revision, as a URL does, then
/// repeating the removal would take another.
///
/// A revision has a suffix because its tag was taken, or may have been. So while some backends are
/// `silent`, the tag alone does not name it.
fn only_revision<'a>(
    function: &'a Function,
    name: &str,
    typed: &FunctionId,
    silent: &[BackendName],
) -> Result<&'a Revision, RemovalError> {
    let meant: Vec<&Revision> = function.revisions_named(name).map(|(_, meant)| meant).collect();
    let in_full = |revision| format!("{}-{}", function.id.name, function.exact_name(revision));
    let may_have_twin = |revision: &Revision| {
        let lacks_its_suffix = tag::has_suffix(revision.name()) && !tag::has_suffix(name);
        lacks_its_suffix && !silent.is_empty()
    };
    match meant[..] {
        [] => Err(RemovalError::Inexact(typed.name.clone())),
        [only] if may_have_twin(only) => {
            Err(RemovalError::MayBeAmbiguous { known: in_full(only), silent: listed(silent) })
        }
        [only] => Ok(only),
        _ => Err(RemovalError::Ambiguous(listed(meant.into_iter().map(in_full)))),
    }
}

/// The only backends that a function's removal must wait for: its holders, since their tombstone
/// covers any other copy. `None` if there would be no such tombstone, so that all must answer.
pub fn must_answer(evidence: Evidence<'_>, function: &Function) -> Option<Vec<BackendName>> {
    let holders: Vec<BackendName> =
        function.all_instances().map(|copy| copy.backend().clone()).collect();
    let stores_marks =
        |backend: &BackendName| evidence.mark_store(backend, &function.id.namespace).is_some();
    let is_covered = function.all_instances().all(|copy| copy.stamp().is_some())
        && name::is_label(&function.id.name)
        && holders.iter().any(stores_marks);
    is_covered.then_some(holders)
}

/// The functions that a name may mean, each with the revision that the name then ends in.
/// For example, `shop-v2` may be the function `shop-v2`, or the revision `v2` of `shop`.
fn meanings<'a>(
    evidence: Evidence<'a>,
    named: &'a FunctionId,
) -> impl Iterator<Item = (&'a Function, Option<&'a str>)> {
    let name = named.name.strip_suffix(tag::FIRST).unwrap_or(&named.name);
    let with_revision = name.match_indices('-').map(|(at, _)| (&name[..at], Some(&name[at + 1..])));
    [(name, None)].into_iter().chain(with_revision).filter_map(move |(name, tag)| {
        Some((&**evidence.snapshot.entry_in(&named.namespace, name)?, tag))
    })
}

/// Deletes a newcomer's copies, and leaves alone the function that they are in conflict with.
/// A federator that cannot see that function would put the copies back, so they get tombstones too.
fn withdraw_intruders(evidence: Evidence<'_>, user: &User, named: &FunctionId) -> Option<Removal> {
    meanings(evidence, named).find_map(|(function, tag)| {
        let is_meant = |instance: &&Arc<Instance>| {
            let revision = instance.stamp().and_then(|stamp| stamp.revision.as_deref());
            (tag.is_none() || revision == tag) && user.has_backend(instance.backend())
        };
        let is_users = |instance: &Arc<Instance>| {
            instance.stamp().is_some_and(|stamp| *stamp.owner == *user.name)
        };
        // To accept the removal would tell the user that none of their code runs any more.
        if tag.is_none() && function.instances().any(is_users) {
            return None;
        }
        let copies: Vec<&Arc<Instance>> = function.intruders.iter().filter(is_meant).collect();
        let holders = copies.iter().map(|instance| instance.backend());
        let silent =
            holders.filter(|name| evidence.is_silent(name, &named.namespace)).cloned().collect();
        (!copies.is_empty()).then(|| Removal {
            extents: extents_of(&copies),
            silent,
            is_coverable: false,
            ..of_copies(evidence, user, &function.id, None, copies)
        })
    })
}

/// The extents that cover these copies, and no other.
fn extents_of(copies: &[&Arc<Instance>]) -> Vec<Extent> {
    let mut holders: BTreeMap<Arc<str>, Vec<BackendName>> = BTreeMap::new();
    for instance in copies {
        holders.entry(instance.name.clone()).or_default().push(instance.backend().clone());
    }
    let extent = |(slot, backends)| Extent { slot: Some(slot), backends: Some(backends) };
    holders.into_iter().map(extent).collect()
}

/// Repeats a removal that hid some copies, but could not delete them. It is a removal in full,
/// since a silent backend may hold a later deploy.
fn repeat(evidence: Evidence<'_>, user: &User, named: &FunctionId) -> Option<Removal> {
    meanings(evidence, named).find_map(|(function, tag)| {
        let can_go = |instance: &&Arc<Instance>| {
            let revision = instance.stamp().and_then(|stamp| stamp.revision.as_deref());
            (revision == tag || (tag.is_none() && !function.exists()))
                && user.has_backend(instance.backend())
                && !evidence.is_silent(instance.backend(), &named.namespace)
        };
        let doomed: Vec<&Arc<Instance>> = function.removed.iter().filter(can_go).collect();
        let first = doomed.first()?;
        let slot = tag.is_some().then(|| first.name.clone());
        Some(of_copies(evidence, user, &function.id, slot, doomed))
    })
}

/// The removal of one revision, or of all.
pub fn of(
    evidence: Evidence<'_>,
    user: &User,
    function: &Function,
    revision: Option<&Revision>,
) -> Removal {
    let doomed: Vec<&Arc<Instance>> = match revision {
        Some(revision) => revision.own_instances().collect(),
        None => function.instances().chain(&function.intruders).collect(),
    };
    let slot = revision.map(|revision| revision.newest.name.clone());
    of_copies(evidence, user, &function.id, slot, doomed)
}

/// The removal of a function that no backend shows. It stores only a tombstone.
pub fn of_absent(evidence: Evidence<'_>, user: &User, function: &FunctionId) -> Removal {
    of_copies(evidence, user, function, None, Vec::new())
}

fn of_copies(
    evidence: Evidence<'_>,
    user: &User,
    function: &FunctionId,
    slot: Option<Arc<str>>,
    doomed: Vec<&Arc<Instance>>,
) -> Removal {
    let namespace = &function.namespace;
    let snapshot = evidence.snapshot;
    let silent = silent_backends(evidence, user, namespace);
    let (out_of_reach, copies): (Vec<_>, Vec<_>) = doomed.iter().partition(|instance| {
        silent.contains(instance.backend()) && evidence.is_away(instance.backend(), namespace)
    });
    let is_stamped = |instance: &&Arc<Instance>| instance.stamp().is_some();
    let never_read = |name: &BackendName| evidence.functions(name, namespace).is_unread();
    // A function that was deployed straight to one backend may well be on the unread ones too.
    let is_coverable = out_of_reach.iter().all(is_stamped)
        && (doomed.iter().all(is_stamped) || !silent.iter().any(never_read));

    let all = || snapshot.config.backends.iter().map(|backend| &backend.name);
    let granted = || all().filter(|name| user.has_backend(name));
    let is_limited = granted().count() < all().count();
    let backends = is_limited.then(|| granted().cloned().collect());
    Removal {
        function: function.clone(),
        extents: vec![Extent { slot: slot.clone(), backends }],
        slot,
        copies: copies.into_iter().cloned().collect(),
        stores: granted().filter_map(|name| evidence.mark_store(name, namespace)).collect(),
        silent,
        is_coverable,
    }
}

impl Removal {
    /// The marks to store. They cover the copies from before `generation`, and only within the
    /// user's grant.
    pub fn tombstones(&self, generation: Generation) -> Vec<Mark> {
        let cover = |Extent { slot, backends }: &Extent| {
            let fact = Fact::Removed { function: self.function.clone(), slot: slot.clone() };
            Mark::new(fact, generation).within(backends.as_ref())
        };
        self.extents.iter().flat_map(cover).collect()
    }

    /// Whether the copies may be deleted, given whether a tombstone stands.
    pub fn check(&self, has_tombstone: bool) -> Result<(), RemovalError> {
        if self.silent.is_empty() || (has_tombstone && self.is_coverable) {
            Ok(())
        } else {
            Err(self.silence())
        }
    }

    fn silence(&self) -> RemovalError {
        RemovalError::Silent { function: self.function.clone(), silent: listed(&self.silent) }
    }
}

fn silent_backends(evidence: Evidence<'_>, user: &User, namespace: &str) -> Vec<BackendName> {
    evidence.silent_in(namespace).filter(|name| user.has_backend(name)).cloned().collect()
}
