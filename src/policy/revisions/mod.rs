//! Builds the tables that say which revisions each URL reaches.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smallvec::smallvec;

use super::annotations;
use crate::config::{Release, Shares};
use crate::model::{Function, Revision, RevisionTable, TrafficSplit, tag};

/// All of a function's calls, in the unit of a canary's share.
const WHOLE: u64 = 100 * 100;

/// A revision, as far as the tables care.
struct Candidate<'a> {
    position: usize,
    revision: &'a Revision,
    tag: &'a str,
    version: Option<Vec<u64>>,
    canary: Option<u64>,
    /// Beside sealed revisions, an unsealed one could be any backend's forgery.
    is_trusted: bool,
}

/// `revisions` has the last deployed first.
pub fn build(release: Option<&Release>, revisions: &[Revision]) -> RevisionTable {
    let candidates = candidates(revisions);
    if candidates.is_empty() {
        let current = if revisions.is_empty() { TrafficSplit::new() } else { smallvec![(0, 1)] };
        return RevisionTable { current, named: BTreeMap::new() };
    }
    let only = |candidate: &Candidate| smallvec![(candidate.position, 1)];

    // Each kind of name overrides the kinds before it.
    let mut named: BTreeMap<Box<str>, TrafficSplit> = BTreeMap::new();
    for range in
        candidates.iter().filter_map(|candidate| candidate.version.as_deref()).flat_map(prefixes)
    {
        let text = range.iter().map(u64::to_string).collect::<Vec<_>>().join(".");
        let is_in_range = |candidate: &Candidate| {
            candidate.version.as_ref().is_some_and(|own| own.starts_with(range))
        };
        if !named.contains_key(text.as_str())
            && let Some(candidate) = natural(&soundest(&candidates, is_in_range, true))
        {
            named.insert(format!("v{text}").into(), only(candidate));
            named.insert(text.into(), only(candidate));
        }
    }
    for alias in candidates.iter().flat_map(Candidate::aliases) {
        let bearers =
            soundest(&candidates, |candidate| candidate.aliases().any(|own| own == alias), false);
        named.extend(bearers.first().map(|candidate| (alias.into(), only(candidate))));
    }
    for candidate in &candidates {
        let reaches_trusted = |split: &TrafficSplit| {
            split.iter().any(|(position, _)| candidates[*position].is_trusted)
        };
        if candidate.is_trusted || !named.get(candidate.tag).is_some_and(reaches_trusted) {
            named.insert(candidate.tag.into(), only(candidate));
        }
    }
    let last_dev = soundest(&candidates, |candidate| candidate.is_dev(), false);
    named.extend(last_dev.first().map(|candidate| (tag::DEV.into(), only(candidate))));
    for (alias, shares) in release.iter().flat_map(|release| &release.aliases) {
        named.insert(alias.as_str().into(), pinned(&candidates, shares));
    }
    RevisionTable { current: current(&candidates, release), named }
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

/// Whether the revision at `position` would be current, or bear an alias, if all were ready and
/// the canaries gone. It is what calls come back to, though it may have none now.
pub fn is_home(function: &Function, position: usize) -> bool {
    let candidates = candidates(&function.revisions);
    let mut settled: Vec<&Candidate> =
        candidates.iter().filter(|candidate| candidate.canary.is_none()).collect();
    // While the natural one has yet to start, the next best ready one is needed too.
    let homes = [natural(&settled), natural(&soundest(&candidates, |_| true, true))];
    settled.retain(|candidate| candidate.position < position);
    let is_last_bearer =
        |alias| !settled.iter().any(|later| later.aliases().any(|own| own == alias));
    homes.into_iter().flatten().any(|candidate| candidate.position == position)
        || candidates.get(position).is_some_and(|candidate| candidate.aliases().any(is_last_bearer))
}

/// The percentage of a split that the revision at `position` takes.
pub fn share(split: &TrafficSplit, position: usize) -> f64 {
    let total: u64 = split.iter().map(|(_, weight)| weight).sum();
    let own: u64 = split.iter().filter(|(own, _)| *own == position).map(|(_, weight)| weight).sum();
    100.0 * own as f64 / total.max(1) as f64
}

fn current(candidates: &[Candidate], release: Option<&Release>) -> TrafficSplit {
    let is_ready = |position: usize| {
        candidates.get(position).is_some_and(|candidate| candidate.revision.is_ready())
    };
    let base = natural(&soundest(candidates, |_| true, true));
    let Some(base) = base else { return TrafficSplit::new() };
    if let Some(shares) = release.and_then(|release| release.current.as_ref()) {
        let pinned = pinned(candidates, shares);
        let is_starting = pinned.first().is_some_and(|(position, _)| !is_ready(*position));
        return if is_starting && is_ready(base.position) {
            smallvec![(base.position, 1)]
        } else {
            pinned
        };
    }
    let is_canary = |candidate: &&Candidate| {
        candidate.is_trusted && candidate.position != base.position && candidate.revision.is_ready()
    };
    let canaries = candidates
        .iter()
        .filter(is_canary)
        .filter_map(|candidate| Some((candidate.position, candidate.canary?)));
    let mut split: TrafficSplit = canaries.collect();
    let taken: u64 = split.iter().map(|(_, share)| share).sum();
    split.insert(0, (base.position, WHOLE.saturating_sub(taken)));
    split.retain(|(_, share)| *share > 0);
    split
}

/// Only revisions that the file names can take a share: a missing one is never stood in for.
fn pinned(candidates: &[Candidate], shares: &Shares) -> TrafficSplit {
    let find = |(tag, weight): &(String, u32)| {
        let candidate = candidates.iter().find(|candidate| candidate.tag == tag && *weight > 0)?;
        Some((candidate, u64::from(*weight)))
    };
    let mut found: Vec<(&Candidate, u64)> = shares.iter().filter_map(find).collect();
    if found.iter().any(|(candidate, _)| candidate.revision.is_ready()) {
        found.retain(|(candidate, _)| candidate.revision.is_ready());
    }
    found.into_iter().map(|(candidate, weight)| (candidate.position, weight)).collect()
}

/// Of the entries that qualify, those that are ready, no canary and trusted, as far as any are.
fn soundest<'e, 'a>(
    candidates: &'e [Candidate<'a>],
    qualifies: impl Fn(&Candidate) -> bool,
    shuns_canaries: bool,
) -> Vec<&'e Candidate<'a>> {
    let flaws = |candidate: &Candidate| {
        (
            !candidate.revision.is_ready(),
            shuns_canaries && candidate.canary.is_some(),
            !candidate.is_trusted,
        )
    };
    let mut qualified: Vec<&Candidate> =
        candidates.iter().filter(|candidate| qualifies(candidate)).collect();
    let fewest = qualified.iter().map(|candidate| flaws(candidate)).min();
    qualified.retain(|candidate| Some(flaws(candidate)) == fewest);
    qualified
}

/// The highest stable version, or `latest` if deployed after it; else the last deployed.
fn natural<'e, 'a>(candidates: &[&'e Candidate<'a>]) -> Option<&'e Candidate<'a>> {
    let padded =
        |version: &[u64]| [0, 1, 2, 3].map(|index| version.get(index).copied().unwrap_or(0));
    let stables = candidates
        .iter()
        .filter_map(|candidate| Some((padded(candidate.version.as_ref()?), *candidate)));
    let stable = stables.max_by_key(|(version, candidate)| (*version, Reverse(candidate.position)));
    let latest = candidates.iter().find(|candidate| candidate.tag == tag::LATEST).copied();
    let contenders = stable.map(|(_, candidate)| candidate).into_iter().chain(latest);
    contenders.min_by_key(|candidate| candidate.position).or(candidates.first().copied())
}

fn candidates(revisions: &[Revision]) -> Vec<Candidate<'_>> {
    let any_sealed = revisions.iter().any(|revision| revision.newest.is_sealed());
    let candidates = revisions.iter().enumerate().filter_map(|(position, revision)| {
        let tag = revision.tag.as_deref()?;
        Some(Candidate {
            position,
            revision,
            tag,
            version: tag::stable_version(tag),
            canary: annotations::canary(&revision.input.annotations),
            is_trusted: revision.newest.is_sealed() || !any_sealed,
        })
    });
    candidates.collect()
}

fn prefixes(version: &[u64]) -> impl Iterator<Item = &[u64]> {
    (1..=version.len()).map(|length| &version[..length])
}

impl<'a> Candidate<'a> {
    fn is_dev(&self) -> bool {
        self.version.is_none() && self.tag != tag::LATEST
    }

    fn aliases(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        annotations::aliases(&self.revision.input.annotations)
    }
}
