//! What a repair writes: the request in a sealed stamp, under a stamp of the repair's own.

use super::CopyWrite;
use crate::config::{BackendName, Config};
use crate::model::{Function, Instance, Stamp};
use crate::openfaas::Deployment;
use crate::policy::renames::{AmbiguousNames, FormerNames};

/// Why a copy cannot be written from another.
#[derive(Debug, thiserror::Error)]
pub enum RewriteError {
    #[error("its stamp holds no request")]
    NoRequest,
    #[error(transparent)]
    Renamed(#[from] AmbiguousNames),
}

/// The stamp and the request that `backend` gets, when `write` is made from the copy `source`.
pub fn rewrite(
    config: &Config,
    function: &Function,
    source: &Instance,
    backend: &BackendName,
    write: &CopyWrite,
) -> Result<(Stamp, Deployment), RewriteError> {
    let stamp = source.stamp().ok_or(RewriteError::NoRequest)?;
    let mut request = stamp.deployment().ok_or(RewriteError::NoRequest)?;
    let revision = function.revision_in(&write.slot);
    let copies = revision.into_iter().flat_map(|revision| revision.own_instances());
    FormerNames::of(config, stamp, copies).update_request(&mut request)?;

    let mut stamp = Stamp::clone(stamp);
    let is_going_home = revision.is_some_and(|revision| revision.fence.homes.contains(backend));
    if write.rank != stamp.rank && !is_going_home {
        // The routing file has placed the function anew, so its earlier homes no longer count.
        stamp.returns_to.clear();
    }
    if let Some(granted) = &mut stamp.grant {
        // The owner could use the backends that the stamp ceases to name. If that were forgotten,
        // the new copy would intrude on the earlier revisions there.
        let given_up = stamp.backends.iter().filter(|name| !granted.contains(name));
        granted.extend(given_up.cloned().collect::<Vec<BackendName>>());
    }
    stamp.rank = write.rank;
    stamp.backends.clone_from(&write.backends);
    let is_in_place = function.instance_on(backend, &write.slot).is_some_and(|copy| {
        copy.would_be_updated_in_place(copy.generation() == source.generation())
    });
    stamp.in_place = Vec::from_iter(is_in_place.then(|| backend.clone()));
    Ok((stamp, request))
}
