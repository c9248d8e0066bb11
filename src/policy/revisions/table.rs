//! Builds a function's table from its roles: the split of the calls that name no revision, and the
//! rollout that is under way. `names.rs` adds the other URLs.

use super::names::{self, pinned};
use super::roles::Roles;
use super::stand_ins::{first_serving, noting_trial, understudies, with_stand_ins};
use crate::config::{Shares, WHOLE_SHARE};
use crate::model::{
    Evidence, Function, Holdings, Revision, RevisionTable, Role, TrafficSplit, Trial, digest, tag,
};
use crate::policy::derive::Memory;
use crate::policy::keepers::Keepers;
use crate::policy::{FunctionSettings, unreadable};

/// Whether the roles or the table may change when a backend falls silent, or answers again.
/// Both wait for unread marks: during a rollout, and while those leave no revision current.
pub fn depends_on_silence(function: &Function) -> bool {
    let awaits_marks = function.exists() && function.table.current.is_empty();
    let mut stamps = function.revisions.iter().filter_map(|revision| revision.stamp());
    awaits_marks || stamps.any(|stamp| stamp.trial.is_some())
}

/// The table of a function whose revisions have their duties and roles.
pub fn build(
    evidence: Evidence<'_>,
    function: &Holdings,
    roles: &Roles,
    memory: &Memory<'_>,
) -> RevisionTable {
    if !function.has_revisions() {
        let current = if function.exists() { TrafficSplit::only(0) } else { Default::default() };
        return RevisionTable { current, ..RevisionTable::default() };
    }
    let revisions = &function.revisions[..];
    let release = evidence.config().release(&function.id);
    let pin = release.and_then(|release| release.current.as_ref());

    // Marks say which revisions were withdrawn. While none are read, any may have been. While only
    // some are read, the one on trial may have been.
    let keepers = Keepers::of(evidence, function);
    let are_all_doubted = revisions.len() > 1
        && (keepers.are_all_unread() || unreadable::has_unverified_release(evidence, function));
    let is_trial_doubted = keepers.is_any_unread();
    let is_doubted =
        |revision: &Revision| are_all_doubted || (is_trial_doubted && revision.role.is_on_trial());

    let succession = if are_all_doubted { &[] } else { &roles.succession[..] };
    let current = match pin {
        Some(shares) if are_all_doubted => pinned(function, shares),
        Some(shares) => pinned_current(function, shares, &roles.by_version, memory),
        None => with_canaries(revisions, succession, is_doubted).unwrap_or_default(),
    };
    let unpinned = pin.is_none().then_some(&current);
    let trial =
        succession.first().and_then(|against| trial(evidence, revisions, *against, unpinned));
    let named = names::named(function, release, &roles.by_version, is_doubted);
    let lapsed = names::lapsed(revisions, &named);
    let first_names = names::first_names(revisions);
    RevisionTable { current, named, lapsed, first_names, heir: succession.get(1).copied(), trial }
}

/// Each canary that can serve takes its share, and the current revision takes the rest. `None` if
/// no revision is current.
fn with_canaries(
    revisions: &[Revision],
    succession: &[usize],
    is_doubted: impl Fn(&Revision) -> bool,
) -> Option<TrafficSplit> {
    let current = *succession.first()?;
    let has_share = |(_, revision): &(usize, &Revision)| {
        revision.role.is_canary()
            && revision.role.share() > 0
            && revision.is_trusted
            && revision.can_serve()
            && !is_doubted(revision)
    };
    let canaries = revisions.iter().enumerate().filter(has_share);
    let shares: TrafficSplit =
        canaries.map(|(position, canary)| (position, canary.role.share().into())).collect();
    let mut split = noting_trial(revisions, shares);
    if split.is_empty() {
        return first_serving(revisions, succession);
    }

    let taken: u64 = split.iter().map(|(_, share)| share).sum();
    let rest = u64::from(WHOLE_SHARE).saturating_sub(taken);
    let understudies = understudies(revisions, succession, current);
    if revisions[current].can_serve() && rest > 0 {
        split.weights.insert(0, (current, rest));
        return Some(with_stand_ins(revisions, split, understudies));
    }
    // The canaries take every call that they may. The current revision is the others' last resort.
    let mut split = with_stand_ins(revisions, split, [current].into_iter().chain(understudies));
    if split.stand_ins.is_empty() {
        split.stand_ins = [current].into();
    }
    Some(split)
}

/// The pinned revisions or, while none of them can serve, an earlier revision that stands in.
fn pinned_current(
    function: &Holdings,
    shares: &Shares,
    by_version: &[usize],
    memory: &Memory<'_>,
) -> TrafficSplit {
    let revisions = &function.revisions[..];
    let split = pinned(function, shares);
    let Some(earliest) = split.sharers().max() else { return split };
    // The revision that the pin overrides keeps its calls until the pinned one has first been
    // ready, and never gets them back.
    let was_pinned_away_from = |revision: &Revision| {
        tag::is_higher(revision.name(), revisions[earliest].name())
            || shares.iter().any(|(name, _)| name == revision.name())
            || (revision.role == Role::Current && !memory.had_calls(&revision.newest.name))
    };
    let understudies = understudies(revisions, by_version, earliest)
        .filter(|position| !was_pinned_away_from(&revisions[*position]));

    let can_serve = |position: &usize| revisions[*position].can_serve();
    let split = match understudies.clone().find(can_serve) {
        Some(stand_in) if !can_serve(&earliest) => TrafficSplit::only(stand_in),
        _ => split,
    };
    with_stand_ins(revisions, split, understudies)
}

/// The rollout of the last deployed revision against the one at `current`, if one is under way.
/// `split` is that of the calls that name no revision, or `None` while the routing file pins it.
fn trial(
    evidence: Evidence<'_>,
    revisions: &[Revision],
    current: usize,
    split: Option<&TrafficSplit>,
) -> Option<Box<Trial>> {
    const CANARY: usize = 0;
    let Role::OnTrial(step) = revisions[CANARY].role else { return None };
    let sides = [CANARY, current];
    let [of_canary, of_current] =
        sides.map(|side| split.map_or(0.0, |split| split.percent_of(side)));
    let deploys = sides.map(|side| (revisions[side].routing.key, revisions[side].generation()));
    Some(Box::new(Trial {
        key: digest(deploys),
        canary: CANARY,
        current,
        step,
        chance: (of_canary > 0.0).then(|| of_canary / (of_canary + of_current)),
        rollout: FunctionSettings::of(evidence.config(), &revisions[CANARY].input).rollout?,
    }))
}
