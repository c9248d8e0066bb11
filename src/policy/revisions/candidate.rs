//! A revision as far as the tables care, and the order among revisions.

use std::cmp::Reverse;

use super::stages;
use crate::config::Share;
use crate::model::{Generation, Holdings, Revision, Stage, tag};
use crate::policy::annotations;

/// A tagged revision, with the facts that choosing among revisions needs. [`Candidate::all`] makes
/// one for each revision, in the function's order.
pub struct Candidate<'a> {
    /// Its position in [`Holdings::revisions`]. The last deployed revision is at 0.
    pub position: usize,
    pub revision: &'a Revision,
    pub tag: &'a str,
    /// The numbers of its tag, if the tag is a stable version.
    pub version: Option<Vec<u64>>,
    /// When it was last made current by a mark.
    pub released: Option<Generation>,
    /// See [`Slot::is_trusted`](crate::model::Slot::is_trusted).
    pub is_trusted: bool,
    /// Whether a mark that cannot be read may have withdrawn it.
    pub may_be_withdrawn: bool,
}

impl<'a> Candidate<'a> {
    /// Empty while revisions are off.
    pub fn all(function: &'a Holdings) -> Vec<Self> {
        let revisions = &function.revisions;
        let candidates = revisions.iter().enumerate().filter_map(|(position, revision)| {
            let tag = revision.tag.as_deref()?;
            Some(Self {
                position,
                revision,
                tag,
                version: tag::stable_version(tag),
                released: stages::release_of(&function.marks, revision),
                is_trusted: revision.is_trusted,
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
        self.height().zip(other.height()).is_some_and(|(height, other)| height > other)
    }

    /// This revision's share of the calls, if it is a canary that has not ended. A canary ends when
    /// a later revision becomes current, but not when an earlier revision is deployed again.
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

/// The revision that is current if no release says otherwise: the highest stable version, or
/// `latest` if that was deployed after it. With neither, it is the last deployed revision.
///
/// Canaries count only if there is nothing else, and likewise revisions that are not trusted.
pub fn natural<'c, 'a>(among: &[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>> {
    let flaws = |candidate: &Candidate| (!candidate.is_regular(), !candidate.is_trusted);
    let fewest = among.iter().map(|candidate| flaws(candidate)).min()?;
    let soundest = || among.iter().copied().filter(|candidate| flaws(candidate) == fewest);
    let stables = soundest().filter(|candidate| candidate.version.is_some());
    let stable = stables.max_by_key(|candidate| (candidate.height(), Reverse(candidate.position)));
    let latest = soundest().find(|candidate| candidate.tag == tag::LATEST);
    stable
        .into_iter()
        .chain(latest)
        .min_by_key(|candidate| candidate.position)
        .or_else(|| soundest().next())
}

/// The current revision, unless the routing file pins one. After a release, only the released
/// revision and those deployed since can be current. `releases` has the last release first.
pub fn base<'c, 'a>(
    among: &[&'c Candidate<'a>],
    releases: &[Generation],
) -> Option<&'c Candidate<'a>> {
    let offered: Vec<&Candidate> =
        among.iter().copied().filter(|candidate| candidate.is_offered()).collect();
    let since = |release: &Generation| {
        let may_be_current = |candidate: &&Candidate| {
            candidate.is_regular()
                && (candidate.released == Some(*release)
                    || candidate.is_trusted && candidate.revision.generation() > *release)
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
    let was_there = |candidate: &&Candidate| {
        let deployed = candidate.revision.generation();
        let deployed_or_released = candidate.released.unwrap_or(deployed).min(deployed);
        candidate.position != current.position
            && candidate.is_regular()
            && deployed_or_released < since
    };
    let earlier: Vec<Generation> =
        releases.iter().copied().filter(|release| *release < since).collect();
    base(&all.iter().copied().filter(was_there).collect::<Vec<_>>(), &earlier)
}

/// The last deployed of the trusted revisions or, if none is trusted, of all.
pub fn last_deployed<'c, 'a>(among: &[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>> {
    among.iter().copied().min_by_key(|candidate| (!candidate.is_trusted, candidate.position))
}
