//! Builds the tables that say which revisions each URL reaches.

mod candidate;
mod current;

use std::collections::BTreeMap;

use smallvec::smallvec;

use self::candidate::{Candidate, last_deployed, natural};
use self::current::{choose_serving, only, pinned};
use super::annotations;
use crate::config::Release;
use crate::model::{Function, Revision, RevisionTable, TrafficSplit, tag};

/// `revisions` has the last deployed first. `before` is the function as it was last derived.
pub fn build(
    release: Option<&Release>,
    revisions: &[Revision],
    before: Option<&Function>,
) -> RevisionTable {
    let candidates = Candidate::all(revisions);
    if candidates.is_empty() {
        let current = if revisions.is_empty() { TrafficSplit::new() } else { smallvec![(0, 1)] };
        return RevisionTable { current, named: BTreeMap::new() };
    }
    let all: Vec<&Candidate> = candidates.iter().collect();
    let mut in_range: BTreeMap<&[u64], Vec<&Candidate>> = BTreeMap::new();
    let mut bearers: BTreeMap<&str, Vec<&Candidate>> = BTreeMap::new();
    for candidate in &candidates {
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
    let devs: Vec<&Candidate> = candidates.iter().filter(|own| own.is_dev()).collect();
    named.extend(choose_serving(&devs, last_deployed).map(|split| (tag::DEV.into(), split)));
    for (alias, shares) in release.iter().flat_map(|release| &release.aliases) {
        named.insert(alias.as_str().into(), pinned(&all, shares));
    }
    let pin = release.and_then(|release| release.current.as_ref());
    RevisionTable { current: current::current(&all, pin, before), named }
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
    let candidates = Candidate::all(&function.revisions);
    let all: Vec<&Candidate> = candidates.iter().collect();
    let mut in_use = vec![false; function.revisions.len()];
    let Some(base) = natural(&all) else { return in_use };
    // Without its pin, calls would go to the natural one, or to what stands in for that.
    let unpinned = choose_serving(&all, natural).into_iter().flatten();
    for (position, _) in function.table.current.iter().copied().chain(unpinned) {
        in_use[position] = true;
    }
    let mut borne: Vec<&str> = Vec::new();
    for own in &candidates {
        let is_pinned = release.into_iter().flat_map(pins).any(|(_, tag)| tag == own.tag);
        let is_last_bearer = own.aliases().any(|alias| !borne.contains(&alias));
        in_use[own.position] |= own.position == base.position
            || own.is_live_canary(base)
            || is_pinned
            || is_last_bearer
            || !aliases_of(release, function, own.position).is_empty();
        if own.canary.is_none() {
            borne.extend(own.aliases());
        }
    }
    in_use
}

/// Whether the revision at `position` is a canary that no later revision has ended.
pub fn is_canary(function: &Function, position: usize) -> bool {
    let candidates = Candidate::all(&function.revisions);
    let base = natural(&candidates.iter().collect::<Vec<_>>());
    candidates.get(position).zip(base).is_some_and(|(own, base)| {
        own.is_live_canary(base) || own.canary.is_some() && own.position == base.position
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
