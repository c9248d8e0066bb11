//! Decides what a user's removal touches, or why it must wait.

use std::sync::Arc;

use super::race::Rule;
use super::{admit, listed};
use crate::config::{BackendName, User};
use crate::model::{Copy, Function, Location, Revision, Snapshot};
use crate::openfaas::FunctionId;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("function {0} is not found")]
    NotFound(FunctionId),
    #[error(
        "function {name} is not in {namespace}, but is in: {others}. Give a namespace to remove one"
    )]
    Elsewhere { name: Arc<str>, namespace: Arc<str>, others: String },
    #[error("{0} is an alias or a range. Remove a revision by its exact tag")]
    Inexact(Arc<str>),
    #[error("function {0} is also on a backend that you may not use")]
    NotYours(FunctionId),
    #[error("nothing was removed: {function} may be on backends that are not answering: {silent}")]
    Silent { function: FunctionId, silent: String },
    /// A tombstone whose write broke off may stand all the same.
    #[error(
        "the removal of {function} may not be recorded, so no copy was deleted; try again\n{lines}"
    )]
    Unrecorded { function: FunctionId, lines: String },
}

#[derive(Debug)]
pub struct Removal {
    pub function: FunctionId,
    /// The one revision to remove, by its name on the backends. `None` removes all.
    pub slot: Option<Arc<str>>,
    /// The copies that can be deleted now.
    pub copies: Vec<Arc<Copy>>,
    /// Where a tombstone can be stored.
    pub graveyards: Vec<Location>,
    /// The backends that may hold a copy, and cannot be asked.
    pub silent: Vec<BackendName>,
    /// Whether a tombstone would hide all that the silent backends may hold.
    is_coverable: bool,
}

/// `asked` is as the user wrote it: it may end in a revision.
pub fn plan(
    snapshot: &Snapshot,
    user: &User,
    asked: &FunctionId,
    gave_namespace: bool,
) -> Result<Removal, Refusal> {
    let is_visible =
        |function: &Function| function.copies().any(|copy| user.has_backend(copy.backend()));
    let found = super::resolve::find(snapshot, &asked.namespace, &asked.name);
    if found.is_none()
        && let Some(removal) = repeat(snapshot, user, asked)
    {
        return Ok(removal);
    }
    let Some(found) = found.filter(|found| is_visible(found.function)) else {
        let namesakes = snapshot.namesakes(&asked.name).filter(|function| is_visible(function));
        let others: Vec<&Arc<str>> = namesakes
            .map(|function| &function.id.namespace)
            .filter(|name| user.has_namespace(name))
            .collect();
        let silent = silent_backends(snapshot, user, &asked.namespace);
        return Err(if !gave_namespace && !others.is_empty() {
            Refusal::Elsewhere {
                name: asked.name.clone(),
                namespace: asked.namespace.clone(),
                others: listed(others),
            }
        } else if silent.is_empty() {
            Refusal::NotFound(asked.clone())
        } else {
            Refusal::Silent { function: asked.clone(), silent: listed(silent) }
        });
    };
    let function = found.function;
    if !admit::may_write(user, &snapshot.config, function) {
        return Err(Refusal::NotYours(function.id.clone()));
    }
    let exact =
        |tag: &str| function.revisions.iter().find(|revision| revision.tag.as_deref() == Some(tag));
    let revision =
        found.revision.map(|tag| exact(tag).ok_or_else(|| Refusal::Inexact(asked.name.clone())));
    let removal = of(snapshot, user, function, revision.transpose()?);
    if removal.copies.is_empty() { Err(removal.silence()) } else { Ok(removal) }
}

/// Repeats a removal that hid some copies, but could not delete them. It is a removal in full,
/// since a silent backend may hold a later deploy.
fn repeat(snapshot: &Snapshot, user: &User, asked: &FunctionId) -> Option<Removal> {
    let name = &*asked.name;
    let with_revision = name.match_indices('-').map(|(at, _)| (&name[..at], Some(&name[at + 1..])));
    [(name, None)].into_iter().chain(with_revision).find_map(|(function, tag)| {
        let function = snapshot.entry(&asked.sibling(function))?;
        let can_go = |copy: &&Arc<Copy>| {
            let revision = copy.stamp().and_then(|stamp| stamp.revision.as_deref());
            (revision == tag || tag.is_none() && !function.exists())
                && user.has_backend(copy.backend())
                && !snapshot.sites.is_silent(copy.backend(), &asked.namespace)
        };
        let doomed: Vec<&Arc<Copy>> = function.removed.iter().filter(can_go).collect();
        let slot = tag.and(Some(doomed.first()?.name.clone()));
        Some(of_copies(snapshot, user, &function.id, slot, doomed))
    })
}

/// The removal of one revision, or of all.
pub fn of(
    snapshot: &Snapshot,
    user: &User,
    function: &Function,
    revision: Option<&Revision>,
) -> Removal {
    let doomed: Vec<&Arc<Copy>> = match revision {
        Some(revision) => revision.own_copies().collect(),
        None => function.copies().collect(),
    };
    let slot = revision.map(|revision| revision.truth.name.clone());
    of_copies(snapshot, user, &function.id, slot, doomed)
}

fn of_copies(
    snapshot: &Snapshot,
    user: &User,
    function: &FunctionId,
    slot: Option<Arc<str>>,
    doomed: Vec<&Arc<Copy>>,
) -> Removal {
    let namespace = &function.namespace;
    let mut silent = silent_backends(snapshot, user, namespace);
    if !Rule::SilentMayHold.holds() {
        silent.retain(|name| doomed.iter().any(|copy| copy.backend() == name));
    }
    let (out_of_reach, copies): (Vec<_>, Vec<_>) =
        doomed.iter().partition(|copy| silent.contains(copy.backend()));
    let is_stamped = |copy: &&Arc<Copy>| copy.stamp().is_some();
    let never_read =
        |name: &BackendName| snapshot.sites.get(name).is_some_and(|site| site.is_unread(namespace));
    // A function that was deployed straight to one backend may well be on the unread ones too.
    let is_coverable = out_of_reach.iter().all(is_stamped)
        && (doomed.iter().all(is_stamped) || !silent.iter().any(never_read));

    let sites = snapshot
        .sites
        .iter()
        .filter(|site| user.has_backend(site.name()) && site.silence_in(namespace).is_none());
    let storing =
        sites.filter(|site| site.space(namespace).is_some_and(|space| space.stores_secrets));
    Removal {
        function: function.clone(),
        slot,
        copies: copies.into_iter().cloned().collect(),
        graveyards: storing.filter_map(|site| site.location(namespace)).collect(),
        silent,
        is_coverable,
    }
}

impl Removal {
    /// Whether the copies may be deleted, given whether a tombstone stands.
    pub fn check(&self, has_tombstone: bool) -> Result<(), Refusal> {
        match self.silent.is_empty() || has_tombstone && self.is_coverable {
            true => Ok(()),
            false => Err(self.silence()),
        }
    }

    fn silence(&self) -> Refusal {
        Refusal::Silent { function: self.function.clone(), silent: listed(&self.silent) }
    }
}

fn silent_backends(snapshot: &Snapshot, user: &User, namespace: &str) -> Vec<BackendName> {
    let names = snapshot.sites.silent_in(namespace).map(|site| site.name());
    names.filter(|name| user.has_backend(name)).cloned().collect()
}
