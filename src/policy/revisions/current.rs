//! Which revisions take the calls that name none. Falling back only ever goes backwards.

use smallvec::smallvec;

use super::candidate::{Candidate, base, natural};
use crate::config::{Shares, WHOLE_SHARE};
use crate::model::{Generation, TrafficSplit};
use crate::policy::derive::Memory;

/// How the calls that name no revision are split. `pin` is the routing file's `current`.
pub fn current(
    all: &[&Candidate],
    releases: &[Generation],
    pin: Option<&Shares>,
    memory: &Memory<'_>,
) -> TrafficSplit {
    match (pin, base(all, releases)) {
        (Some(shares), Some(base)) => pinned_current(all, shares, base, memory),
        (Some(shares), None) => pinned(all, shares),
        (None, Some(base)) => with_canaries(all, releases, base),
        (None, None) => TrafficSplit::new(),
    }
}

/// The revision that `choose` gives. While that revision cannot serve, `choose` is asked again,
/// among the earlier revisions that can stand in for it.
pub fn choose_serving<'c, 'a>(
    among: &[&'c Candidate<'a>],
    choose: impl Fn(&[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>>,
) -> Option<TrafficSplit> {
    let wanted = choose(among)?;
    if wanted.can_serve() {
        return Some(only(wanted));
    }
    let stand_in = choose(&stand_ins(among, wanted));
    Some(only(stand_in.unwrap_or(wanted)))
}

/// Only revisions that the file names can take a share: a missing one is never stood in for.
pub fn pinned(all: &[&Candidate], shares: &Shares) -> TrafficSplit {
    let mut named = named_in(all, shares);
    if named.iter().any(|(candidate, _)| candidate.can_serve()) {
        named.retain(|(candidate, _)| candidate.can_serve());
    }
    named.into_iter().map(|(candidate, weight)| (candidate.position, weight)).collect()
}

pub fn only(candidate: &Candidate) -> TrafficSplit {
    smallvec![(candidate.position, 1)]
}

/// Each live canary takes its share, and `current` takes the rest.
fn with_canaries(all: &[&Candidate], releases: &[Generation], current: &Candidate) -> TrafficSplit {
    let canaries = all.iter().filter(|candidate| candidate.is_trusted && candidate.can_serve());
    let mut split: TrafficSplit = canaries
        .filter_map(|candidate| Some((candidate.position, candidate.live_share(current)?.into())))
        .collect();
    split.retain(|(_, share)| *share > 0);
    if split.is_empty() {
        return choose_serving(all, |among| base(among, releases)).unwrap_or_default();
    }
    let taken: u64 = split.iter().map(|(_, share)| share).sum();
    let rest = u64::from(WHOLE_SHARE).saturating_sub(taken);
    if current.can_serve() && rest > 0 {
        split.insert(0, (current.position, rest));
    }
    split
}

/// The pinned revisions or, while none of them can serve, an earlier revision that stands in.
/// `base` is the revision that would be current without the pin.
fn pinned_current(
    all: &[&Candidate],
    shares: &Shares,
    base: &Candidate,
    memory: &Memory<'_>,
) -> TrafficSplit {
    let named = named_in(all, shares);
    if named.iter().any(|(candidate, _)| candidate.can_serve()) {
        return pinned(all, shares);
    }
    let candidates = named.iter().map(|(candidate, _)| *candidate);
    let Some(earliest) = candidates.max_by_key(|candidate| candidate.position) else {
        return pinned(all, shares);
    };
    // The revision that the pin overrides keeps its calls until the pinned one has first been
    // ready, and never gets them back.
    let was_pinned_away_from = |candidate: &Candidate| {
        candidate.is_higher_than(earliest)
            || shares.iter().any(|(tag, _)| tag == candidate.tag)
            || (candidate.position == base.position
                && !memory.had_calls(&candidate.revision.newest.name))
    };
    let mut earlier = stand_ins(all, earliest);
    earlier.retain(|candidate| !was_pinned_away_from(candidate));
    natural(&earlier).map_or_else(|| pinned(all, shares), only)
}

/// The earlier revisions that may take the calls of `unready`. A canary that was never promoted
/// stands in for nothing, and neither does a higher version that `unready` was released over.
fn stand_ins<'c, 'a>(among: &[&'c Candidate<'a>], unready: &Candidate) -> Vec<&'c Candidate<'a>> {
    let qualifies = |candidate: &&Candidate| {
        let was_released_over = unready.released > Some(unready.revision.generation())
            && candidate.is_higher_than(unready);
        candidate.was_deployed_before(unready)
            && candidate.can_serve()
            && candidate.is_regular()
            && !was_released_over
    };
    among.iter().copied().filter(qualifies).collect()
}

fn named_in<'c, 'a>(all: &[&'c Candidate<'a>], shares: &Shares) -> Vec<(&'c Candidate<'a>, u64)> {
    let find = |(tag, weight): &(String, u32)| {
        let candidate = all.iter().find(|candidate| candidate.tag == tag && *weight > 0)?;
        Some((*candidate, u64::from(*weight)))
    };
    shares.iter().filter_map(find).collect()
}
