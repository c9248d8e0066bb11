//! A revision as far as the tables care, and the order among revisions.

use std::cmp::Reverse;

use super::stages;
use crate::config::Share;
use crate::model::{Function, Generation, Revision, Stage, tag};
use crate::policy::annotations;

pub struct Candidate<'a> {
    /// The last deployed has the lowest.
    pub position: usize,
    pub revision: &'a Revision,
    pub tag: &'a str,
    pub version: Option<Vec<u64>>,
    /// When it was last made current by a mark.
    pub released: Option<Generation>,
    /// See [`Function::trusts`].
    pub is_trusted: bool,
    /// Whether a mark that cannot be read may have withdrawn it.
    pub may_be_withdrawn: bool,
}

impl<'a> Candidate<'a> {
    /// Empty while revisions are off.
    pub fn all(function: &'a Function) -> Vec<Self> {
        let revisions = &function.revisions;
        let candidates = revisions.iter().enumerate().filter_map(|(position, revision)| {
            let tag = revision.tag.as_deref()?;
            Some(Self {
                position,
                revision,
                tag,
                version: tag::stable_version(tag),
                released: stages::release_of(function, revision),
                is_trusted: function.trusts(revision),
                may_be_withdrawn: false,
            })
        });
        candidates.collect()
    }

    pub fn can_serve(&self) -> bool {
        self.revision.can_serve
    }

    pub fn is_regular(&self) -> bool {
        self.revision.stage == Stage::Regular
    }

    /// Whether a range, an alias or `dev` may lead to it. The others get only calls that name them.
    pub fn is_offered(&self) -> bool {
        matches!(self.revision.stage, Stage::Regular | Stage::Canary(..)) && !self.may_be_withdrawn
    }

    pub fn is_dev(&self) -> bool {
        self.version.is_none() && self.tag != tag::LATEST
    }

    pub fn aliases(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        annotations::aliases(&self.revision.input.annotations)
    }

    pub fn was_deployed_before(&self, other: &Self) -> bool {
        self.position > other.position
    }

    /// Only stable versions compare.
    pub fn is_higher_than(&self, other: &Self) -> bool {
        self.height().zip(other.height()).is_some_and(|(own, others)| own > others)
    }

    /// A canary ends when a later revision becomes current. An update of an earlier one is none.
    pub fn live_share(&self, current: &Self) -> Option<Share> {
        let (share, since) = match self.revision.stage {
            Stage::OnTrial(step) => return Some(step),
            Stage::Canary(share, since) => (share, since),
            Stage::Regular | Stage::Replaced | Stage::Withdrawn(_) => return None,
        };
        let was_overtaken = since < current.revision.generation() && !self.is_higher_than(current);
        let has_ended = was_overtaken || Some(since) < current.released;
        (self.position != current.position && !has_ended).then_some(share)
    }

    fn height(&self) -> Option<[u64; 4]> {
        let version = self.version.as_ref()?;
        Some([0, 1, 2, 3].map(|index| version.get(index).copied().unwrap_or(0)))
    }
}

/// The highest stable version, or `latest` if deployed after it; else the last deployed. Canaries
/// count only if there is nothing else, and likewise revisions that are not trusted.
pub fn natural<'c, 'a>(among: &[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>> {
    let flaws = |own: &Candidate| (!own.is_regular(), !own.is_trusted);
    let fewest = among.iter().map(|own| flaws(own)).min()?;
    let soundest = || among.iter().copied().filter(|own| flaws(own) == fewest);
    let stables = soundest().filter(|own| own.version.is_some());
    let stable = stables.max_by_key(|own| (own.height(), Reverse(own.position)));
    let latest = soundest().find(|own| own.tag == tag::LATEST);
    stable.into_iter().chain(latest).min_by_key(|own| own.position).or_else(|| soundest().next())
}

/// The current revision, unless the routing file pins one. After a release, only the released
/// revision and those deployed since can be. `releases` has the last first.
pub fn base<'c, 'a>(
    among: &[&'c Candidate<'a>],
    releases: &[Generation],
) -> Option<&'c Candidate<'a>> {
    let offered: Vec<&Candidate> = among.iter().copied().filter(|own| own.is_offered()).collect();
    let since = |release: &Generation| {
        let may_be_current = |own: &&Candidate| {
            own.is_regular()
                && (own.released == Some(*release)
                    || own.is_trusted && own.revision.generation() > *release)
        };
        natural(&offered.iter().copied().filter(may_be_current).collect::<Vec<_>>())
    };
    releases.iter().find_map(since).or_else(|| natural(&offered))
}

/// The revision that was current before `current` was.
pub fn previous<'c, 'a>(
    all: &[&'c Candidate<'a>],
    releases: &[Generation],
    current: &Candidate,
) -> Option<&'c Candidate<'a>> {
    let since = current.released.unwrap_or(current.revision.generation());
    let was_there = |own: &&Candidate| {
        own.position != current.position
            && own.is_regular()
            && own.released.unwrap_or(own.revision.generation()).min(own.revision.generation())
                < since
    };
    let earlier: Vec<Generation> =
        releases.iter().copied().filter(|release| *release < since).collect();
    base(&all.iter().copied().filter(was_there).collect::<Vec<_>>(), &earlier)
}

/// A trusted one if there is any.
pub fn last_deployed<'c, 'a>(among: &[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>> {
    among.iter().copied().min_by_key(|own| (!own.is_trusted, own.position))
}
