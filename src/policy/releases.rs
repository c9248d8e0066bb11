//! Builds the tables that say which revisions each URL reaches.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smallvec::smallvec;

use super::steering;
use crate::config::{Release, Shares};
use crate::model::{Function, Releases, Revision, Split, tag};

/// All of a function's calls, in the unit of a canary's share.
const WHOLE: u64 = 100 * 100;

/// A revision, as far as the tables care.
struct Entry<'a> {
    position: usize,
    revision: &'a Revision,
    tag: &'a str,
    version: Option<Vec<u64>>,
    canary: Option<u64>,
    /// Beside sealed revisions, an unsealed one could be any backend's forgery.
    is_trusted: bool,
}

/// `revisions` has the last deployed first.
pub fn build(release: Option<&Release>, revisions: &[Revision]) -> Releases {
    let entries = entries(revisions);
    if entries.is_empty() {
        let current = if revisions.is_empty() { Split::new() } else { smallvec![(0, 1)] };
        return Releases { current, named: BTreeMap::new() };
    }
    let only = |entry: &Entry| smallvec![(entry.position, 1)];

    // Each kind of name overrides the kinds before it.
    let mut named: BTreeMap<Box<str>, Split> = BTreeMap::new();
    for range in entries.iter().filter_map(|entry| entry.version.as_deref()).flat_map(prefixes) {
        let text = range.iter().map(u64::to_string).collect::<Vec<_>>().join(".");
        let is_in_range =
            |entry: &Entry| entry.version.as_ref().is_some_and(|own| own.starts_with(range));
        if !named.contains_key(text.as_str())
            && let Some(entry) = natural(&soundest(&entries, is_in_range, true))
        {
            named.insert(format!("v{text}").into(), only(entry));
            named.insert(text.into(), only(entry));
        }
    }
    for alias in entries.iter().flat_map(Entry::aliases) {
        let bearers = soundest(&entries, |entry| entry.aliases().any(|own| own == alias), false);
        named.extend(bearers.first().map(|entry| (alias.into(), only(entry))));
    }
    for entry in &entries {
        let reaches_trusted =
            |split: &Split| split.iter().any(|(position, _)| entries[*position].is_trusted);
        if entry.is_trusted || !named.get(entry.tag).is_some_and(reaches_trusted) {
            named.insert(entry.tag.into(), only(entry));
        }
    }
    let last_dev = soundest(&entries, |entry| entry.is_dev(), false);
    named.extend(last_dev.first().map(|entry| (tag::DEV.into(), only(entry))));
    for (alias, shares) in release.iter().flat_map(|release| &release.aliases) {
        named.insert(alias.as_str().into(), pinned(&entries, shares));
    }
    Releases { current: current(&entries, release), named }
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
    let annotated = own.flat_map(|revision| steering::aliases(&revision.subject.annotations));
    let of_file =
        release.into_iter().flat_map(|release| release.aliases.keys().map(String::as_str));
    let reaches = |alias: &&str| {
        function.releases.named.get(*alias).is_some_and(|split| share(split, position) > 0.0)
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
    let entries = entries(&function.revisions);
    let mut settled: Vec<&Entry> = entries.iter().filter(|entry| entry.canary.is_none()).collect();
    // While the natural one has yet to start, the next best ready one is needed too.
    let homes = [natural(&settled), natural(&soundest(&entries, |_| true, true))];
    settled.retain(|entry| entry.position < position);
    let is_last_bearer =
        |alias| !settled.iter().any(|later| later.aliases().any(|own| own == alias));
    homes.into_iter().flatten().any(|entry| entry.position == position)
        || entries.get(position).is_some_and(|entry| entry.aliases().any(is_last_bearer))
}

/// The percentage of a split that the revision at `position` takes.
pub fn share(split: &Split, position: usize) -> f64 {
    let total: u64 = split.iter().map(|(_, weight)| weight).sum();
    let own: u64 = split.iter().filter(|(own, _)| *own == position).map(|(_, weight)| weight).sum();
    100.0 * own as f64 / total.max(1) as f64
}

fn current(entries: &[Entry], release: Option<&Release>) -> Split {
    let is_ready =
        |position: usize| entries.get(position).is_some_and(|entry| entry.revision.is_ready());
    let base = natural(&soundest(entries, |_| true, true));
    let Some(base) = base else { return Split::new() };
    if let Some(shares) = release.and_then(|release| release.current.as_ref()) {
        let pinned = pinned(entries, shares);
        let is_starting = pinned.first().is_some_and(|(position, _)| !is_ready(*position));
        return if is_starting && is_ready(base.position) {
            smallvec![(base.position, 1)]
        } else {
            pinned
        };
    }
    let is_canary = |entry: &&Entry| {
        entry.is_trusted && entry.position != base.position && entry.revision.is_ready()
    };
    let canaries =
        entries.iter().filter(is_canary).filter_map(|entry| Some((entry.position, entry.canary?)));
    let mut split: Split = canaries.collect();
    let taken: u64 = split.iter().map(|(_, share)| share).sum();
    split.insert(0, (base.position, WHOLE.saturating_sub(taken)));
    split.retain(|(_, share)| *share > 0);
    split
}

/// Only revisions that the file names can take a share: a missing one is never stood in for.
fn pinned(entries: &[Entry], shares: &Shares) -> Split {
    let find = |(tag, weight): &(String, u32)| {
        let entry = entries.iter().find(|entry| entry.tag == tag && *weight > 0)?;
        Some((entry, u64::from(*weight)))
    };
    let mut found: Vec<(&Entry, u64)> = shares.iter().filter_map(find).collect();
    if found.iter().any(|(entry, _)| entry.revision.is_ready()) {
        found.retain(|(entry, _)| entry.revision.is_ready());
    }
    found.into_iter().map(|(entry, weight)| (entry.position, weight)).collect()
}

/// Of the entries that qualify, those that are ready, no canary and trusted, as far as any are.
fn soundest<'e, 'a>(
    entries: &'e [Entry<'a>],
    qualifies: impl Fn(&Entry) -> bool,
    shuns_canaries: bool,
) -> Vec<&'e Entry<'a>> {
    let flaws = |entry: &Entry| {
        (!entry.revision.is_ready(), shuns_canaries && entry.canary.is_some(), !entry.is_trusted)
    };
    let mut qualified: Vec<&Entry> = entries.iter().filter(|entry| qualifies(entry)).collect();
    let fewest = qualified.iter().map(|entry| flaws(entry)).min();
    qualified.retain(|entry| Some(flaws(entry)) == fewest);
    qualified
}

/// The highest stable version, or `latest` if deployed after it; else the last deployed.
fn natural<'e, 'a>(entries: &[&'e Entry<'a>]) -> Option<&'e Entry<'a>> {
    let padded =
        |version: &[u64]| [0, 1, 2, 3].map(|index| version.get(index).copied().unwrap_or(0));
    let stables =
        entries.iter().filter_map(|entry| Some((padded(entry.version.as_ref()?), *entry)));
    let stable = stables.max_by_key(|(version, entry)| (*version, Reverse(entry.position)));
    let latest = entries.iter().find(|entry| entry.tag == tag::LATEST).copied();
    let contenders = stable.map(|(_, entry)| entry).into_iter().chain(latest);
    contenders.min_by_key(|entry| entry.position).or(entries.first().copied())
}

fn entries(revisions: &[Revision]) -> Vec<Entry<'_>> {
    let any_sealed = revisions.iter().any(|revision| revision.truth.is_sealed());
    let entries = revisions.iter().enumerate().filter_map(|(position, revision)| {
        let tag = revision.tag.as_deref()?;
        Some(Entry {
            position,
            revision,
            tag,
            version: tag::stable_version(tag),
            canary: steering::canary(&revision.subject.annotations),
            is_trusted: revision.truth.is_sealed() || !any_sealed,
        })
    });
    entries.collect()
}

fn prefixes(version: &[u64]) -> impl Iterator<Item = &[u64]> {
    (1..=version.len()).map(|length| &version[..length])
}

impl<'a> Entry<'a> {
    fn is_dev(&self) -> bool {
        self.version.is_none() && self.tag != tag::LATEST
    }

    fn aliases(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        steering::aliases(&self.revision.subject.annotations)
    }
}
