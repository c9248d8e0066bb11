//! From the name in a URL to a function, and to the revisions that share its calls.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::config::{BackendName, User};
use crate::model::{Function, Revision, Snapshot, TrafficSplit, tag};
use crate::openfaas::FunctionId;
use crate::openfaas::name::{MAX_NAME, quoted};
use crate::openfaas::path::{CallPath, Form};

/// A function, and the revision that the name ended in.
#[derive(Clone, Copy)]
pub struct Found<'s, 'n> {
    pub function: &'s Arc<Function>,
    pub revision: Option<&'n str>,
}

/// Why [`locate`] or [`select`] finds nothing to call. The text is shown to the caller.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    #[error("error finding function {0}: no backend has it")]
    Function(String),
    #[error("function {function} has no revision or alias {revision}")]
    Revision { function: String, revision: String },
    #[error(
        "`releases` pins {name} of function {function} to a revision that does not exist; deploy \
         that revision, or change `releases` in the routing file"
    )]
    Pin { function: String, name: String },
    #[error(
        "function {0} has no current revision: each was withdrawn, or its releases are unknown, \
         because a backend's secrets cannot be listed or the key is wrong. `faas-federated status` \
         and `faas-federated revisions {0}` show which"
    )]
    NoCurrent(String),
}

/// The function that an invocation's path names.
pub fn locate<'s, 'n>(
    snapshot: &'s Snapshot,
    path: &CallPath<'n>,
) -> Result<Found<'s, 'n>, Unknown> {
    let found =
        interpretations(snapshot, path.name).find_map(|(namespace, name)| match path.form {
            Form::Function => find(snapshot, namespace, name),
            Form::Release(revision) => {
                Some(Found { function: snapshot.function(namespace, name)?, revision })
            }
        });
    found.ok_or_else(|| Unknown::Function(quoted(path.name)))
}

/// The function that a stored path and query name, if they are a call to one that is deployed.
pub fn locate_target<'s, 'n>(snapshot: &'s Snapshot, target: &'n str) -> Option<Found<'s, 'n>> {
    let (path, _query) = target.split_once('?').unwrap_or((target, ""));
    locate(snapshot, &CallPath::parse(path)?).ok()
}

/// The revisions that a call which names this one, or none, may reach.
pub fn select<'s>(
    snapshot: &Snapshot,
    function: &'s Function,
    name: Option<&str>,
) -> Result<&'s TrafficSplit, Unknown> {
    let name = name.unwrap_or(tag::CURRENT);
    match split(function, name) {
        Some(split) if !split.is_empty() => Ok(split),
        Some(_) if !is_pinned(snapshot, function, name) => {
            Err(Unknown::NoCurrent(function.id.to_string()))
        }
        Some(_) => Err(Unknown::Pin { function: function.id.to_string(), name: quoted(name) }),
        None => {
            Err(Unknown::Revision { function: function.id.to_string(), revision: quoted(name) })
        }
    }
}

fn is_pinned(snapshot: &Snapshot, function: &Function, name: &str) -> bool {
    let release = snapshot.config.release(&function.id);
    release.is_some_and(|release| release.pins().any(|(pinned, _)| pinned == name))
}

/// The ways to read `NAME` or `NAME.NAMESPACE`, as a namespace and a name, the first winning.
pub fn interpretations<'a, 'n: 'a>(
    snapshot: &'a Snapshot,
    name: &'n str,
) -> impl Iterator<Item = (&'a str, &'n str)> {
    let last_dot = memchr::memrchr(b'.', name.as_bytes());
    let suffixed = last_dot.map(|dot| (snapshot.meant_namespace(&name[dot + 1..]), &name[..dot]));
    suffixed.into_iter().chain([(&*snapshot.config.default_namespace, name)])
}

/// The function called `name`, else the one whose revision `name` ends in.
pub fn find<'s, 'n>(
    snapshot: &'s Snapshot,
    namespace: &str,
    name: &'n str,
) -> Option<Found<'s, 'n>> {
    if let Some(function) = snapshot.function(namespace, name) {
        return Some(Found { function, revision: None });
    }
    // Each dash costs a pass over the name, which anyone can make long.
    let mut dashes = name.rmatch_indices('-').filter(|(dash, _)| *dash <= MAX_NAME);
    dashes.find_map(|(dash, _)| {
        let (function, revision) =
            (snapshot.function(namespace, &name[..dash])?, &name[dash + 1..]);
        let is_known = function.has_revisions() && split(function, revision).is_some();
        is_known.then_some(Found { function, revision: Some(revision) })
    })
}

/// The revisions that `current`, a tag, a range or an alias leads to. `None` if the name is
/// unknown.
pub fn split<'s>(function: &'s Function, name: &str) -> Option<&'s TrafficSplit> {
    match name {
        tag::CURRENT => Some(&function.table.current),
        tag::LATEST if !function.has_revisions() => Some(&function.table.current),
        // Some clients escape the `+` in a path.
        _ => function.table.named.get(&*percent_decode_str(name).decode_utf8_lossy()),
    }
}

/// Whether a call rule with this name has somewhere to send its calls.
pub fn is_known(function: &Function, name: &str) -> bool {
    split(function, name).is_some() || function.table.lapsed.contains(name)
}

/// The position of one revision of a split, each as likely as its weight.
pub fn draw(split: &TrafficSplit, random: &mut fastrand::Rng) -> Option<usize> {
    let mut left = match **split {
        [_] => 0,
        _ => random.u64(..split.iter().map(|(_, weight)| weight).sum::<u64>().max(1)),
    };
    for (position, weight) in split.iter() {
        match left.checked_sub(*weight) {
            Some(rest) => left = rest,
            None => return Some(*position),
        }
    }
    None
}

/// Whether a caller who sees only some backends may know of a revision.
pub fn is_seen(revision: &Revision, sees: impl Fn(&BackendName) -> bool) -> bool {
    revision.own_instances().any(|instance| sees(instance.backend()))
}

/// Whether a user's grant covers a function's queued calls. A function that has been removed may
/// still have calls, and a user who has every backend sees those.
pub fn sees_queued_calls(snapshot: &Snapshot, user: &User, id: &FunctionId) -> bool {
    let is_granted = |revision: &Revision| is_seen(revision, |backend| user.has_backend(backend));
    let function = snapshot.function(&id.namespace, &id.name);
    let has_granted_copy = function.is_some_and(|found| found.revisions.iter().any(is_granted));
    user.has_namespace(&id.namespace) && (user.backends.is_none() || has_granted_copy)
}

impl<'s> Found<'s, '_> {
    /// The one revision that a read or a scale request is about.
    pub fn main_revision(&self) -> Option<&'s Revision> {
        let split = split(self.function, self.revision.unwrap_or(tag::CURRENT))?;
        match self.function.main_revision(split) {
            // A bad pin stops calls, but must not hide the function from its listing.
            None if self.revision.is_none() => self.function.revisions.first(),
            main_revision => main_revision,
        }
    }

    /// The same for a caller who sees only some backends. If the name ends in no revision, the
    /// last deployed revision that the caller can see stands in for a hidden main revision.
    pub fn main_revision_among(&self, sees: impl Fn(&BackendName) -> bool) -> Option<&'s Revision> {
        match self.main_revision() {
            Some(main_revision) if is_seen(main_revision, &sees) => Some(main_revision),
            _ if self.revision.is_some() => None,
            _ => self.function.revisions.iter().find(|revision| is_seen(revision, &sees)),
        }
    }
}

#[cfg(test)]
mod tests;
