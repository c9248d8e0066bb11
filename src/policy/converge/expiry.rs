//! The tombstone that a function's expired revisions share, so that their number does not grow.
//!
//! It covers a stretch of the function's deploys: from just after the last one that stays, up to
//! the expired one. The next expiry starts at the same place, and so its tombstone replaces this.

use std::sync::Arc;

use crate::config::BackendName;
use crate::model::{Evidence, Fact, Function, Generation, Instance, Mark, Revision};

/// The shared tombstone for an `expired` revision, on the backends `only_on` or else on all.
/// `expiring` has the slots of the revisions that go together with it.
///
/// `None` if the revision needs a tombstone of its own. It does while a silent backend may hold an
/// unseen revision from the same stretch, or if one of its copies is from before the stretch.
pub fn shared_tombstones(
    evidence: Evidence<'_>,
    function: &Function,
    expired: &Revision,
    expiring: &[Arc<str>],
    only_on: Option<&[BackendName]>,
) -> Option<Vec<Mark>> {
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
    let marks = match only_on {
        Some(backends) => mark.limited_to(backends),
        None => vec![mark],
    };
    covers_all_copies.then_some(marks)
}
