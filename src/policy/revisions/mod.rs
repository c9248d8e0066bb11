//! Builds the tables that say which revisions each URL reaches.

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
pub use self::stages::assign_stages;
use super::{FunctionSettings, annotations, marks, unreadable};
use crate::config::Release;
use crate::model::{Evidence, Function, RevisionTable, Stage, TrafficSplit, Trial, digest, tag};

/// `before` is the function as it was last derived.
pub fn build(
    evidence: Evidence<'_>,
    function: &Function,
    before: Option<&Function>,
) -> RevisionTable {
    let release = evidence.config().release(&function.id);
    let mut candidates = Candidate::all(function);
    // Marks say which revisions were withdrawn. Until some are read, a call must name its revision.
    let are_marks_unknown = || {
        marks::are_all_unread(evidence, function)
            || unreadable::has_unverified_release(evidence, function)
    };
    if candidates.len() > 1 && are_marks_unknown() {
        candidates.iter_mut().for_each(|candidate| candidate.may_be_withdrawn = true);
    }
    if candidates.is_empty() {
        let current = if function.exists() { smallvec![(0, 1)] } else { TrafficSplit::new() };
        return RevisionTable { current, ..RevisionTable::default() };
    }
    let all: Vec<&Candidate> = candidates.iter().collect();
    let mut in_range: BTreeMap<&[u64], Vec<&Candidate>> = BTreeMap::new();
    let mut bearers: BTreeMap<&str, Vec<&Candidate>> = BTreeMap::new();
    for candidate in candidates.iter().filter(|own| own.is_offered()) {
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
        named.extend(choose_serving(&members, last_deployed).map(|split| (alias.into(), split)));
    }
    for candidate in &candidates {
        let reaches_trusted =
            |split: &TrafficSplit| split.iter().any(|(position, _)| all[*position].is_trusted);
        if candidate.is_trusted || !named.get(candidate.tag).is_some_and(reaches_trusted) {
            named.insert(candidate.tag.into(), only(candidate));
        }
    }
    let devs: Vec<&Candidate> =
        candidates.iter().filter(|own| own.is_dev() && own.is_offered()).collect();
    named.extend(choose_serving(&devs, last_deployed).map(|split| (tag::DEV.into(), split)));
    for (alias, shares) in release.iter().flat_map(|release| &release.aliases) {
        named.insert(alias.as_str().into(), pinned(&all, shares));
    }
    let pin = release.and_then(|release| release.current.as_ref());
    let releases = stages::releases(function);
    let on_trial = |own: &Candidate| matches!(own.revision.stage, Stage::OnTrial(_));
    // A mark that has not been read may have withdrawn it.
    let awaits_marks = candidates.iter().any(on_trial) && marks::are_unread(evidence, function);
    let takers: Vec<&Candidate> =
        candidates.iter().filter(|own| !(awaits_marks && pin.is_none() && on_trial(own))).collect();
    let current = current::current(&takers, &releases, pin, before);
    let trial = base(&all, &releases)
        .and_then(|base| trial(evidence, &candidates[0], base, pin.is_none().then_some(&current)));
    RevisionTable { current, named, trial }
}

/// `split` is `None` while the routing file decides it.
fn trial(
    evidence: Evidence<'_>,
    last: &Candidate,
    base: &Candidate,
    split: Option<&TrafficSplit>,
) -> Option<Box<Trial>> {
    let Stage::OnTrial(step) = last.revision.stage else { return None };
    let [canary, current] =
        [last, base].map(|own| split.map_or(0.0, |split| share(split, own.position)));
    Some(Box::new(Trial {
        key: digest([last, base].map(|own| (own.revision.routing.key, own.revision.generation()))),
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
    let base = base(&candidates.iter().collect::<Vec<_>>(), &stages::releases(function));
    base.map(|own| own.position).or((function.exists() && !function.has_revisions()).then_some(0))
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
    let own = function.revisions.get(position).into_iter();
    let annotated = own.flat_map(|revision| annotations::aliases(&revision.input.annotations));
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
    let releases = stages::releases(function);
    let Some(current) = base(&all, &releases) else { return vec![true; function.revisions.len()] };
    let mut in_use = vec![false; function.revisions.len()];
    // Elsewhere, `keep_revisions: 1` has always meant one.
    let is_released = !releases.is_empty() || function.table.trial.is_some();
    if let Some(previous) = previous(&all, &releases, current).filter(|_| is_released) {
        in_use[previous.position] = true;
    }
    // Without its pin, calls would go to that one, or to what stands in for it.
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
    for own in &candidates {
        let is_pinned = release.into_iter().flat_map(pins).any(|(_, tag)| tag == own.tag);
        let is_last_bearer = own.is_offered() && own.aliases().any(|alias| !borne.contains(&alias));
        in_use[own.position] |= own.position == current.position
            || own.live_share(current).is_some()
            || is_pinned
            || is_last_bearer
            || !aliases_of(release, function, own.position).is_empty();
        if own.is_regular() {
            borne.extend(own.aliases());
        }
    }
    in_use
}

/// Whether the revision at `position` is a canary that no later revision has ended.
pub fn is_canary(function: &Function, position: usize) -> bool {
    let candidates = Candidate::all(function);
    let current = base(&candidates.iter().collect::<Vec<_>>(), &stages::releases(function));
    candidates.get(position).zip(current).is_some_and(|(own, current)| {
        own.live_share(current).is_some() || !own.is_regular() && own.position == current.position
    })
}

/// The percentage of a split that the revision at `position` takes.
pub fn share(split: &TrafficSplit, position: usize) -> f64 {
    let total: u64 = split.iter().map(|(_, weight)| weight).sum();
    let own: u64 = split.iter().filter(|(own, _)| *own == position).map(|(_, weight)| weight).sum();
    100.0 * own as f64 / total.max(1) as f64
}

fn prefixes(version: &[u64]) -> impl Iterator<Item = &[u64]> {
    (1..=version.len()).map(|length| &version[..length])
}
