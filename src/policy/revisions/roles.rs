//! Gives each revision its role. This is the only place that decides which revision is current.
//!
//! The first row that fits decides. `docs/reference/revisions.md` has the same table.
//!
//! | The revision | Its role |
//! |---|---|
//! | Was withdrawn since its last deploy | `Withdrawn` |
//! | Was on trial when a later deploy or release came, or has an unreadable stamp | `Replaced` |
//! | Was deployed under `rollout` beside an earlier revision, and has no verdict | `OnTrial` |
//! | Is first in the line of succession | `Current` |
//! | Was given a share, and no later revision has become current since | `Canary` |
//! | Was given a share before that | `FormerCanary` |
//! | Was first in line before the current one was deployed or released | `Previous` |
//! | Is anything else | `Spare` |
//!
//! The *line of succession* (`order.rs`) begins with the last released revision and those deployed
//! since. Among them the highest stable version leads, or `latest` if that was deployed after it.
//! With neither, the last deployed leads. Readiness plays no part: a current revision that cannot
//! serve keeps its role, and an earlier one stands in for it.

use std::collections::BTreeSet;

use smallvec::{SmallVec, smallvec};

use super::order;
use super::stages::{self, Candidate, Stage};
use crate::config::{BackendName, Config};
use crate::model::{Career, Generation, Role, Slot, tag};
use crate::policy::keepers::Keepers;
use crate::policy::marks::{self, MarksBySlot};

/// What [`decide_roles`] makes of one function's revisions.
#[derive(Default)]
pub struct Roles {
    /// For each slot, in the slots' order.
    pub of_slots: SmallVec<[(Role, Career); 1]>,
    /// The positions of the revisions that can be current, the current one first.
    pub succession: Vec<usize>,
    /// The same revisions, in the order that they would have with no release.
    pub by_version: Vec<usize>,
}

/// `slots` has the last deployed first.
pub fn decide_roles(
    config: &Config,
    slots: &[Slot],
    marks: &MarksBySlot<'_>,
    keepers: &Keepers<'_>,
) -> Roles {
    if let [only @ Slot { tag: None, .. }] = slots {
        let career = Career { released: None, last_change: only.generation() };
        return Roles { of_slots: smallvec![(Role::Current, career)], ..Roles::default() };
    }
    let releases = release_times(slots, marks);
    let candidates = stages::candidates(config, slots, marks, keepers, releases.last().copied());
    let eligible: Vec<&Candidate<'_>> =
        candidates.iter().filter(|candidate| candidate.can_be_current()).collect();
    let succession = order::succession(&eligible, &releases);
    let current = succession.first().map(|position| &candidates[*position]);
    let previous = current.and_then(|current| previous(&eligible, &releases, current));

    let of_slots =
        candidates.iter().map(|candidate| (role(candidate, current, previous), candidate.career));
    Roles { of_slots: of_slots.collect(), succession, by_version: order::by_version(&eligible) }
}

/// The table at the top of this file.
fn role(
    candidate: &Candidate<'_>,
    current: Option<&Candidate<'_>>,
    previous: Option<usize>,
) -> Role {
    let is_current = current.is_some_and(|current| current.position == candidate.position);
    let has_ended = |since| current.is_some_and(|current| ends_canary(current, candidate, since));
    match candidate.stage {
        Stage::Withdrawn(why) => Role::Withdrawn(why),
        Stage::Replaced => Role::Replaced,
        Stage::OnTrial(step) => Role::OnTrial(step),
        _ if is_current => Role::Current,
        Stage::Canary(share, since) if !has_ended(since) => Role::Canary(share),
        Stage::Canary(..) => Role::FormerCanary,
        Stage::Regular if previous == Some(candidate.position) => Role::Previous,
        Stage::Regular => Role::Spare,
    }
}

/// Whether `current` has ended a canary that got its share at the time `since`. A release does, and
/// so does a later deploy, unless that is of a lower version.
fn ends_canary(current: &Candidate<'_>, canary: &Candidate<'_>, since: Generation) -> bool {
    let was_deployed_later = current.slot.generation() > since;
    let is_lower = tag::is_higher(canary.slot.name(), current.slot.name());
    current.career.released > Some(since) || (was_deployed_later && !is_lower)
}

/// The position of the revision that was current before `current` was.
fn previous(
    eligible: &[&Candidate<'_>],
    releases: &[Generation],
    current: &Candidate<'_>,
) -> Option<usize> {
    let since = current.career.released.unwrap_or(current.slot.generation());
    let was_there = |candidate: &&Candidate<'_>| {
        let was_released = candidate.career.released.is_some_and(|time| time < since);
        candidate.position != current.position
            && candidate.is_regular()
            && (was_released || candidate.slot.generation() < since)
    };
    let earlier: Vec<&Candidate<'_>> = eligible.iter().copied().filter(was_there).collect();
    let earlier_releases = &releases[..releases.partition_point(|time| *time < since)];
    order::succession(&earlier, earlier_releases).first().copied()
}

/// The times at which revisions were made current, in rising order. A release counts even after
/// its revision has gone.
fn release_times(slots: &[Slot], marks: &MarksBySlot<'_>) -> Vec<Generation> {
    let backends: BTreeSet<&BackendName> = slots.iter().flat_map(marks::backends_of).collect();
    let releases = marks.all().map(|known| &known.mark).filter(|mark| {
        mark.makes_current() && backends.iter().any(|backend| mark.reaches(backend))
    });
    let mut times: Vec<Generation> = releases.map(|mark| mark.generation).collect();
    times.sort();
    times
}
