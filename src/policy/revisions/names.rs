//! Which revisions each range, alias and tag reaches.
//!
//! If two kinds of name are spelt alike, the first row wins.
//!
//! | The name is | It reaches |
//! |---|---|
//! | An alias in the routing file | The revisions that the file names |
//! | `dev` | The last deployed revision that is neither a stable version nor `latest` |
//! | `TAG+SUFFIX`, `TAG+first` | That revision |
//! | A tag | The tag's last revision that is not withdrawn or replaced |
//! | An annotated alias | The last deployed revision that bears it |
//! | A range, such as `1.2` or `v1` | The highest stable version in it |

use std::collections::{BTreeMap, BTreeSet};

use super::stand_ins::first_serving;
use crate::config::{Release, Shares};
use crate::model::{Holdings, Revision, TrafficSplit, tag};
use crate::policy::annotations;

type Named = BTreeMap<Box<str>, TrafficSplit>;

/// The split of each name. `by_version` is as in [`Roles`](super::Roles). `is_doubted` marks the
/// revisions that an unread mark may have withdrawn, which only their own names reach.
pub fn named(
    function: &Holdings,
    release: Option<&Release>,
    by_version: &[usize],
    is_doubted: impl Fn(&Revision) -> bool,
) -> Named {
    let revisions = &function.revisions[..];
    let is_offered = |position: &usize| {
        revisions[*position].role.is_offered() && !is_doubted(&revisions[*position])
    };
    let mut by_deploy: Vec<usize> = (0..revisions.len()).collect();
    by_deploy.sort_by_key(|position| !revisions[*position].is_trusted);
    let offered = || by_deploy.iter().copied().filter(is_offered);

    // Each kind of name overwrites those before it, so the table's last row comes first.
    let mut named = Named::new();
    named.extend(splits(revisions, by_version.iter().copied().filter(is_offered), ranges));
    named.extend(splits(revisions, offered(), aliases));
    let tags = |revision: &Revision| vec![tag::without_suffix(revision.name()).to_owned()];
    for (tag, line) in lines(revisions, by_deploy.iter().copied(), tags) {
        // A forged revision must not take a name from a trusted one.
        let has_trusted = |split: &TrafficSplit| split.sharers().any(|at| revisions[at].is_trusted);
        if revisions[line[0]].is_trusted || !named.get(&*tag).is_some_and(has_trusted) {
            let split = of_tag(revisions, &line, &is_doubted);
            named.insert(tag.into(), split);
        }
    }
    for (position, revision) in revisions.iter().enumerate() {
        let name = revision.name();
        let exact = if tag::has_suffix(name) { name.into() } else { first_name(name) };
        named.insert(exact, TrafficSplit::only(position));
    }
    named.extend(splits(revisions, offered(), dev));
    for (alias, shares) in release.iter().flat_map(|release| &release.aliases) {
        named.insert(alias.as_str().into(), pinned(function, shares));
    }
    named
}

/// The contents of [`RevisionTable::first_names`](crate::model::RevisionTable::first_names).
pub fn first_names(revisions: &[Revision]) -> BTreeMap<Box<str>, Box<str>> {
    let suffixed =
        revisions.iter().map(|revision| revision.name()).filter(|name| tag::has_suffix(name));
    suffixed.map(tag::without_suffix).map(|tag| (tag.into(), first_name(tag))).collect()
}

fn first_name(bare_tag: &str) -> Box<str> {
    format!("{bare_tag}{}", tag::FIRST).into()
}

/// The ranges and aliases that would be in `named` if every revision were offered.
pub fn lapsed(revisions: &[Revision], named: &Named) -> BTreeSet<Box<str>> {
    let withheld = revisions.iter().filter(|revision| !revision.role.is_offered());
    let names = withheld.flat_map(shared_names);
    names.filter(|name| !named.contains_key(name.as_str())).map(Into::into).collect()
}

/// The names that a revision answers to, unless a better revision has them too.
pub fn shared_names(revision: &Revision) -> Vec<String> {
    [ranges, aliases, dev].into_iter().flat_map(|names_of| names_of(revision)).collect()
}

/// The split that the routing file gives. A revision that does not exist is never stood in for, and
/// one that cannot serve passes its weight to the others.
pub fn pinned(function: &Holdings, shares: &Shares) -> TrafficSplit {
    let weighted = shares.iter().filter(|(_, weight)| *weight > 0);
    let mut split: TrafficSplit = weighted
        .filter_map(|(name, weight)| Some((function.pinned_position(name)?, u64::from(*weight))))
        .collect();
    if split.sharers().any(|position| function.revisions[position].can_serve()) {
        split.weights.retain(|(position, _)| function.revisions[*position].can_serve());
    }
    split
}

/// The split of one tag. `line` has the tag's revisions, the last deployed first.
fn of_tag(
    revisions: &[Revision],
    line: &[usize],
    is_doubted: impl Fn(&Revision) -> bool,
) -> TrafficSplit {
    if let [only] = line {
        return TrafficSplit::only(*only);
    }
    let mut live: Vec<usize> = line.to_vec();
    live.retain(|position| !revisions[*position].role.is_out());
    if live.is_empty() {
        return TrafficSplit::only(line[0]);
    }
    live.retain(|position| !is_doubted(&revisions[*position]));
    first_serving(revisions, &live).unwrap_or_default()
}

/// For each name that `names_of` gives, a split that prefers its revisions in this `order`.
fn splits(
    revisions: &[Revision],
    order: impl Iterator<Item = usize>,
    names_of: impl Fn(&Revision) -> Vec<String>,
) -> impl Iterator<Item = (Box<str>, TrafficSplit)> {
    let lines = lines(revisions, order, names_of).into_iter();
    lines.filter_map(|(name, line)| Some((name.into(), first_serving(revisions, &line)?)))
}

/// Groups the positions in `order` by name. No group is empty.
fn lines(
    revisions: &[Revision],
    order: impl Iterator<Item = usize>,
    names_of: impl Fn(&Revision) -> Vec<String>,
) -> BTreeMap<String, Vec<usize>> {
    let mut lines: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for position in order {
        for name in names_of(&revisions[position]) {
            lines.entry(name).or_default().push(position);
        }
    }
    lines
}

/// `1.2.3` is in the ranges `1`, `1.2` and `1.2.3`, each with or without a `v`.
fn ranges(revision: &Revision) -> Vec<String> {
    let version = tag::stable_version(tag::without_suffix(revision.name())).unwrap_or_default();
    let numbers: Vec<String> = version.iter().map(u64::to_string).collect();
    let ranges = (1..=numbers.len()).map(|length| numbers[..length].join("."));
    ranges.flat_map(|range| [format!("v{range}"), range]).collect()
}

fn aliases(revision: &Revision) -> Vec<String> {
    annotations::aliases(&revision.input.annotations).map(str::to_owned).collect()
}

fn dev(revision: &Revision) -> Vec<String> {
    let tag = tag::without_suffix(revision.name());
    let is_dev = tag != tag::LATEST && tag::stable_version(tag).is_none();
    if is_dev { vec![tag::DEV.to_owned()] } else { Vec::new() }
}
