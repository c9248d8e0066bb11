//! The two orders among revisions: by version, and the line of succession.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use super::stages::Candidate;
use crate::model::{Generation, tag};

/// The positions of `candidates` in the order in which they would be current. After a release, the
/// released revision and those deployed since come before all others. `releases` has the times of
/// the releases that count, in rising order.
pub fn succession(candidates: &[&Candidate<'_>], releases: &[Generation]) -> Vec<usize> {
    let mut by_release: BTreeMap<Option<Generation>, Vec<&Candidate<'_>>> = BTreeMap::new();
    for candidate in candidates {
        by_release.entry(last_release_for(candidate, releases)).or_default().push(candidate);
    }
    by_release.values().rev().flat_map(|group| by_version(group)).collect()
}

/// The positions of `candidates` in the order in which they would be current with no release.
/// Canaries come after the regular revisions, and likewise those that are not trusted.
pub fn by_version(candidates: &[&Candidate<'_>]) -> Vec<usize> {
    let mut by_flaws: BTreeMap<(bool, bool), Vec<&Candidate<'_>>> = BTreeMap::new();
    for candidate in candidates {
        let flaws = (!candidate.is_regular(), !candidate.slot.is_trusted);
        by_flaws.entry(flaws).or_default().push(candidate);
    }
    by_flaws.values().flat_map(|group| by_tag(group)).collect()
}

/// The stable versions come from the highest down, but `latest` comes before a version that was
/// deployed earlier. Then come all other tags. `candidates` has the last deployed first.
fn by_tag(candidates: &[&Candidate<'_>]) -> Vec<usize> {
    let mut stable = Vec::new();
    let mut latest = VecDeque::new();
    let mut others = Vec::new();
    for Candidate { position, slot, .. } in candidates {
        match tag::height(slot.name()) {
            Some(height) => stable.push((Reverse(height), *position)),
            None if tag::without_suffix(slot.name()) == tag::LATEST => latest.push_back(*position),
            None => others.push(*position),
        }
    }
    stable.sort();

    let mut order = Vec::new();
    for (_, version) in stable {
        while let Some(later) = latest.pop_front_if(|position| *position < version) {
            order.push(later);
        }
        order.push(version);
    }
    order.extend(latest);
    order.extend(others);
    order
}

/// The last release after which a candidate can still be current: its own release, or one from
/// before its deploy.
fn last_release_for(candidate: &Candidate<'_>, releases: &[Generation]) -> Option<Generation> {
    if !candidate.is_regular() {
        return None;
    }
    let its_own = candidate.career.released.filter(|time| releases.binary_search(time).is_ok());
    if !candidate.slot.is_trusted {
        return its_own;
    }
    let earlier_count = releases.partition_point(|time| *time < candidate.slot.generation());
    its_own.max(releases[..earlier_count].last().copied())
}
