//! The tombstone that a function's expired revisions share, so that their number does not grow.
//!
//! It covers a stretch of the function's deploys: from just after the last one that stays, up to
//! the expired one. The next expiry starts at the same place, and so its tombstone replaces this.

use std::sync::Arc;

use super::removal::Removal;
use crate::config::BackendName;
use crate::model::{Evidence, Fact, Function, Generation, Instance, Mark, Revision};

/// The tombstones of an `expired` revision, for the backends `only_on` or else for all. `expiring`
/// has the slots of the revisions that go together with it.
///
/// They rank just above the revision, so they cannot cover a racing deploy.
pub fn tombstones(
    evidence: Evidence<'_>,
    function: &Function,
    (expired, removal): (&Revision, &Removal),
    expiring: &[Arc<str>],
    only_on: Option<&[BackendName]>,
) -> Vec<Mark> {
    let limited = |mark: Mark| mark.within(only_on);
    if let Some(shared) = shared_tombstone(evidence, function, expired, expiring, only_on) {
        return limited(shared);
    }
    // The slot's own tombstone covers its earlier deploys too, and goes when those have. A stretch
    // of just this deploy remembers the expiry, until a shared tombstone replaces it.
    let since = expired.generation();
    let stretch = Mark::new(Fact::Expired { function: function.id.clone(), since }, since.next());
    [removal.tombstones(since.next()), limited(stretch)].concat()
}

/// `None` while a silent backend may hold an unseen revision from the same stretch, or if one of
/// the revision's copies is from before the stretch.
fn shared_tombstone(
    evidence: Evidence<'_>,
    function: &Function,
    expired: &Revision,
    expiring: &[Arc<str>],
    only_on: Option<&[BackendName]>,
) -> Option<Mark> {
    let is_reached = |backend: &BackendName| only_on.is_none_or(|names| names.contains(backend));
    if evidence.silent_in(&function.id.namespace).any(is_reached) {
        return None;
    }
    let until = expired.generation().next();
    let is_hidden = |copy: &Instance| function.tombstones().any(|mark| mark.hides(copy));
    let stays = |copy: &&Arc<Instance>| !expiring.contains(&copy.name) && !is_hidden(copy);
    let staying = function.all_instances().filter(stays);
    let deploys = staying.filter_map(|copy| copy.generation().or(copy.claimed_generation()));
    let last_to_stay = deploys.filter(|deploy| *deploy < until).max();
    let since = last_to_stay.map(Generation::next).unwrap_or_default();

    let mark = Mark::new(Fact::Expired { function: function.id.clone(), since }, until);
    let covers_all_copies = expired.own_instances().all(|copy| mark.hides(copy));
    covers_all_copies.then_some(mark)
}
