//! A revision as far as the tables care, and the order among revisions.

use std::cmp::Reverse;

use crate::model::{Revision, tag};
use crate::policy::annotations;

pub struct Candidate<'a> {
    /// The last deployed has the lowest.
    pub position: usize,
    pub revision: &'a Revision,
    pub tag: &'a str,
    pub version: Option<Vec<u64>>,
    pub canary: Option<u64>,
    /// Beside sealed revisions, an unsealed one could be any backend's forgery.
    pub is_trusted: bool,
}

impl<'a> Candidate<'a> {
    /// Empty while revisions are off.
    pub fn all(revisions: &'a [Revision]) -> Vec<Self> {
        let any_sealed = revisions.iter().any(|revision| revision.newest.is_sealed());
        let candidates = revisions.iter().enumerate().filter_map(|(position, revision)| {
            let tag = revision.tag.as_deref()?;
            Some(Self {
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

    pub fn can_serve(&self) -> bool {
        self.revision.can_serve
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
    pub fn is_live_canary(&self, current: &Self) -> bool {
        let has_ended = self.was_deployed_before(current) && !self.is_higher_than(current);
        self.canary.is_some() && self.position != current.position && !has_ended
    }

    fn height(&self) -> Option<[u64; 4]> {
        let version = self.version.as_ref()?;
        Some([0, 1, 2, 3].map(|index| version.get(index).copied().unwrap_or(0)))
    }
}

/// The highest stable version, or `latest` if deployed after it; else the last deployed. Canaries
/// count only if there is nothing else, and likewise revisions that are not trusted.
pub fn natural<'c, 'a>(among: &[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>> {
    let flaws = |own: &Candidate| (own.canary.is_some(), !own.is_trusted);
    let fewest = among.iter().map(|own| flaws(own)).min()?;
    let soundest = || among.iter().copied().filter(|own| flaws(own) == fewest);
    let stables = soundest().filter(|own| own.version.is_some());
    let stable = stables.max_by_key(|own| (own.height(), Reverse(own.position)));
    let latest = soundest().find(|own| own.tag == tag::LATEST);
    stable.into_iter().chain(latest).min_by_key(|own| own.position).or_else(|| soundest().next())
}

/// A trusted one if there is any.
pub fn last_deployed<'c, 'a>(among: &[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>> {
    among.iter().copied().min_by_key(|own| (!own.is_trusted, own.position))
}
