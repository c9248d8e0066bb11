//! Builds the tables that say which revisions each URL reaches, and judges rollouts.
//!
//! | File | Answers |
//! |---|---|
//! | `stages` | Is a revision regular, a canary, on trial, replaced or withdrawn? |
//! | `candidate` | Which revision is current, and which was before it? |
//! | `current` | How are the calls that name no revision split, and what stands in meanwhile? |
//! | `release` | Which marks does a user's `release` or `rollback` write? |
//! | `tally` | How have a rollout's calls gone on this federator? |
//! | `judge` | Does the canary advance, hold or get withdrawn? |
//! | `progress` | What is a revision waiting for, in words? |

mod candidate;
mod current;
pub mod judge;
pub mod progress;
pub mod release;
mod stages;
pub mod tally;

use std::collections::BTreeMap;

use smallvec::smallvec;

use self::candidate::{Candidate, base, last_deployed, natural, previous};
use self::current::{choose_serving, only, pinned};
pub use self::stages::decide_stages;
use super::derive::Memory;
use super::{FunctionSettings, annotations, unreadable};
use crate::config::Release;
use crate::model::{
    Evidence, Function, Holdings, RevisionTable, Stage, TrafficSplit, Trial, digest, tag,
};
use crate::policy::keepers::Keepers;

/// Whether the stages or the table may change when a backend falls silent, or answers again.
/// Both wait for unread marks: during a rollout, and while those leave no revision current.
pub fn depends_on_silence(function: &Function) -> bool {
    let awaits_marks = function.exists() && function.table.current.is_empty();
    let mut stamps = function.revisions.iter().filter_map(|revision| revision.stamp());
    awaits_marks || stamps.any(|stamp| stamp.trial.is_some())
}

/// The table of a function whose revisions have their duties and stages.
pub fn build(evidence: Evidence<'_>, function: &Holdings, memory: &Memory<'_>) -> RevisionTable {
    let release = evidence.config().release(&function.id);
    let mut candidates = Candidate::all(function);
    // Marks say which revisions were withdrawn. Until some are read, a call must name its revision.
    let are_marks_unknown = || {
        Keepers::of(evidence, function).are_all_unread()
            || unreadable::has_unverified_release(evidence, function)
    };
    if candidates.len() > 1 && are_marks_unknown() {
        for candidate in &mut candidates {
            candidate.may_be_withdrawn = true;
        }
    }
    if candidates.is_empty() {
        let current = if function.exists() { smallvec![(0, 1)] } else { TrafficSplit::new() };
        return RevisionTable { current, ..RevisionTable::default() };
    }
    let all: Vec<&Candidate> = candidates.iter().collect();
    let pin = release.and_then(|release| release.current.as_ref());
    let releases = stages::releases(&function.marks, function.slots());

    // A mark that has not been read may have withdrawn a revision that is on trial.
    let is_on_trial = |candidate: &Candidate| matches!(candidate.revision.stage, Stage::OnTrial(_));
    let awaits_marks =
        candidates.iter().any(is_on_trial) && Keepers::of(evidence, function).is_any_unread();
    let mut takers = all.clone();
    if awaits_marks && pin.is_none() {
        takers.retain(|candidate| !is_on_trial(candidate));
    }
    let current = current::current(&takers, &releases, pin, memory);
    let unpinned = pin.is_none().then_some(&current);
    let trial = base(&all, &releases).and_then(|base| trial(evidence, all[0], base, unpinned));
    RevisionTable { current, named: named(&all, release), trial }
}

/// The revisions that each range, alias and tag reaches.
fn named(all: &[&Candidate], release: Option<&Release>) -> BTreeMap<Box<str>, TrafficSplit> {
    let offered = || all.iter().copied().filter(|candidate| candidate.is_offered());
    let mut in_range: BTreeMap<&[u64], Vec<&Candidate>> = BTreeMap::new();
    let mut bearers: BTreeMap<&str, Vec<&Candidate>> = BTreeMap::new();
    for candidate in offered() {
        for range in candidate.version.iter().flat_map(|version| prefixes(version)) {
            in_range.entry(range).or_default().push(candidate);
        }
        for alias in candidate.aliases() {
            bearers.entry(alias).or_default().push(candidate);
        }
    }

    // Each kind of name overrides the kinds before it.
    let mut named: BTreeMap<Box<str>, TrafficSplit> = BTreeMap::new();
    for (range, members) in in_range {
        let text = range.iter().map(u64::to_string).collect::<Vec<_>>().join(".");
        if let Some(split) = choose_serving(&members, natural) {
            named.insert(format!("v{text}").into(), split.clone());
            named.insert(text.into(), split);
        }
    }
    for (alias, members) in bearers {
        if let Some(split) = choose_serving(&members, last_deployed) {
            named.insert(alias.into(), split);
        }
    }
    for candidate in all {
        let reaches_trusted =
            |split: &TrafficSplit| split.iter().any(|(position, _)| all[*position].is_trusted);
        if candidate.is_trusted || !named.get(candidate.tag).is_some_and(reaches_trusted) {
            named.insert(candidate.tag.into(), only(candidate));
        }
    }
    let devs: Vec<&Candidate> = offered().filter(|candidate| candidate.is_dev()).collect();
    if let Some(split) = choose_serving(&devs, last_deployed) {
        named.insert(tag::DEV.into(), split);
    }
    for (alias, shares) in release.iter().flat_map(|release| &release.aliases) {
        named.insert(alias.as_str().into(), pinned(all, shares));
    }
    named
}

/// The rollout of the last deployed revision against `base`, if one is under way. `split` is that
/// of the calls that name no revision, or `None` while the routing file pins it.
fn trial(
    evidence: Evidence<'_>,
    last: &Candidate,
    base: &Candidate,
    split: Option<&TrafficSplit>,
) -> Option<Box<Trial>> {
    let Stage::OnTrial(step) = last.revision.stage else { return None };
    let [canary, current] =
        [last, base].map(|candidate| split.map_or(0.0, |split| share(split, candidate.position)));
    Some(Box::new(Trial {
        key: digest(
            [last, base]
                .map(|candidate| (candidate.revision.routing.key, candidate.revision.generation())),
        ),
        canary: last.position,
        current: base.position,
        step,
        chance: (canary > 0.0 && current > 0.0).then(|| canary / (canary + current)),
        rollout: FunctionSettings::of(evidence.config(), &last.revision.input).rollout?,
    }))
}

/// The position of the current revision, as it is without the routing file's pin.
pub fn current_position(function: &Function) -> Option<usize> {
    let candidates = Candidate::all(function);
    let base = base(
        &candidates.iter().collect::<Vec<_>>(),
        &stages::releases(&function.marks, function.slots()),
    );
    match base {
        Some(base) => Some(base.position),
        None if function.exists() && !function.has_revisions() => Some(0),
        None => None,
    }
}

/// The revisions that `releases` names, each with the name that it is pinned under.
pub fn pins(release: &Release) -> impl Iterator<Item = (&str, &str)> {
    let current = release.current.iter().map(|shares| (tag::CURRENT, shares));
    let aliases = release.aliases.iter().map(|(alias, shares)| (alias.as_str(), shares));
    current
        .chain(aliases)
        .flat_map(|(name, shares)| shares.iter().map(move |(tag, _)| (name, tag.as_str())))
}

/// The aliases that reach the revision at `position`.
pub fn aliases_of(release: Option<&Release>, function: &Function, position: usize) -> Vec<String> {
    let revision = function.revisions.get(position).into_iter();
    let annotated = revision.flat_map(|revision| annotations::aliases(&revision.input.annotations));
    let of_file =
        release.into_iter().flat_map(|release| release.aliases.keys().map(String::as_str));
    let reaches = |alias: &&str| {
        function.table.named.get(*alias).is_some_and(|split| share(split, position) > 0.0)
    };
    let mut aliases: Vec<String> =
        annotated.chain(of_file).filter(reaches).map(str::to_owned).collect();
    aliases.sort();
    aliases.dedup();
    aliases
}

/// For each revision, whether calls reach it now or would come back to it. Those never expire.
pub fn in_use(release: Option<&Release>, function: &Function) -> Vec<bool> {
    let candidates = Candidate::all(function);
    let all: Vec<&Candidate> = candidates.iter().collect();
    let releases = stages::releases(&function.marks, function.slots());
    let Some(current) = base(&all, &releases) else { return vec![true; function.revisions.len()] };
    let mut in_use = vec![false; function.revisions.len()];
    // A rollback would return to this revision.
    if let Some(previous) = previous(&all, &releases, current) {
        in_use[previous.position] = true;
    }
    // Without the routing file's pin, calls would go to `current`, or to what stands in for it.
    let unpinned = choose_serving(&all, |among| base(among, &releases)).into_iter().flatten();
    let ruled = function
        .call_rules()
        .filter_map(|rule| function.table.named.get(rule.revision.as_deref()?));
    for (position, _) in
        function.table.current.iter().chain(ruled.flatten()).copied().chain(unpinned)
    {
        in_use[position] = true;
    }
    let mut borne: Vec<&str> = Vec::new();
    for candidate in &candidates {
        let is_pinned = release.into_iter().flat_map(pins).any(|(_, tag)| tag == candidate.tag);
        let is_last_bearer =
            candidate.is_offered() && candidate.aliases().any(|alias| !borne.contains(&alias));
        in_use[candidate.position] |= candidate.position == current.position
            || candidate.live_share(current).is_some()
            || is_pinned
            || is_last_bearer
            || !aliases_of(release, function, candidate.position).is_empty();
        if candidate.is_regular() {
            borne.extend(candidate.aliases());
        }
    }
    in_use
}

/// Whether the revision at `position` is a canary that no later revision has ended.
pub fn is_canary(function: &Function, position: usize) -> bool {
    let candidates = Candidate::all(function);
    let current = base(
        &candidates.iter().collect::<Vec<_>>(),
        &stages::releases(&function.marks, function.slots()),
    );
    candidates.get(position).zip(current).is_some_and(|(candidate, current)| {
        candidate.live_share(current).is_some()
            || !candidate.is_regular() && candidate.position == current.position
    })
}

/// The percentage of a split that the revision at `position` takes.
pub fn share(split: &TrafficSplit, position: usize) -> f64 {
    let total: u64 = split.iter().map(|(_, weight)| weight).sum();
    let parts = split.iter().filter(|(taker, _)| *taker == position);
    let taken: u64 = parts.map(|(_, weight)| weight).sum();
    100.0 * taken as f64 / total.max(1) as f64
}

fn prefixes(version: &[u64]) -> impl Iterator<Item = &[u64]> {
    (1..=version.len()).map(|length| &version[..length])
}
