//! Which revisions take the calls that name none. Falling back only ever goes backwards.

use smallvec::smallvec;

use super::candidate::{Candidate, base, natural};
use crate::config::{Shares, WHOLE_SHARE};
use crate::model::{Function, Generation, TrafficSplit};

/// `before` is the function as it was last derived.
pub fn current(
    all: &[&Candidate],
    releases: &[Generation],
    pin: Option<&Shares>,
    before: Option<&Function>,
) -> TrafficSplit {
    match (pin, base(all, releases)) {
        (Some(shares), Some(base)) => pinned_current(all, shares, base, before),
        (Some(shares), None) => pinned(all, shares),
        (None, Some(base)) => with_canaries(all, releases, base),
        (None, None) => TrafficSplit::new(),
    }
}

/// The one that `choose` gives or, while that cannot serve, its choice among the earlier ones.
pub fn choose_serving<'c, 'a>(
    among: &[&'c Candidate<'a>],
    choose: impl Fn(&[&'c Candidate<'a>]) -> Option<&'c Candidate<'a>>,
) -> Option<TrafficSplit> {
    let wanted = choose(among)?;
    let stand_in = (!wanted.can_serve()).then(|| choose(&stand_ins(among, wanted))).flatten();
    Some(only(stand_in.unwrap_or(wanted)))
}

/// Only revisions that the file names can take a share: a missing one is never stood in for.
pub fn pinned(all: &[&Candidate], shares: &Shares) -> TrafficSplit {
    let mut named = named_in(all, shares);
    if named.iter().any(|(own, _)| own.can_serve()) {
        named.retain(|(own, _)| own.can_serve());
    }
    named.into_iter().map(|(own, weight)| (own.position, weight)).collect()
}

pub fn only(candidate: &Candidate) -> TrafficSplit {
    smallvec![(candidate.position, 1)]
}

fn with_canaries(all: &[&Candidate], releases: &[Generation], current: &Candidate) -> TrafficSplit {
    let canaries = all.iter().filter(|own| own.is_trusted && own.can_serve());
    let mut split: TrafficSplit =
        canaries.filter_map(|own| Some((own.position, own.live_share(current)?.into()))).collect();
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

fn pinned_current(
    all: &[&Candidate],
    shares: &Shares,
    base: &Candidate,
    before: Option<&Function>,
) -> TrafficSplit {
    let named = named_in(all, shares);
    let earliest = named.iter().map(|(own, _)| *own).max_by_key(|own| own.position);
    let Some(earliest) = earliest.filter(|_| named.iter().all(|(own, _)| !own.can_serve())) else {
        return pinned(all, shares);
    };
    let has_calls = |own: &Candidate| {
        let Some(before) = before else { return false };
        let mut serving =
            before.table.current.iter().filter_map(|(at, _)| before.revisions.get(*at));
        serving.any(|revision| revision.newest.name == own.revision.newest.name)
    };
    // The revision that the pin overrides keeps its calls until the pinned one has first been
    // ready, and never gets them back.
    let was_pinned_away_from = |own: &Candidate| {
        own.is_higher_than(earliest)
            || shares.iter().any(|(tag, _)| tag == own.tag)
            || own.position == base.position && !has_calls(own)
    };
    let mut earlier = stand_ins(all, earliest);
    earlier.retain(|own| !was_pinned_away_from(own));
    natural(&earlier).map_or_else(|| pinned(all, shares), only)
}

/// A canary that was never promoted stands in for nothing.
fn stand_ins<'c, 'a>(among: &[&'c Candidate<'a>], unready: &Candidate) -> Vec<&'c Candidate<'a>> {
    let qualifies = |own: &&Candidate| {
        let was_released_over =
            unready.released > Some(unready.revision.generation()) && own.is_higher_than(unready);
        own.was_deployed_before(unready)
            && own.can_serve()
            && own.is_regular()
            && !was_released_over
    };
    among.iter().copied().filter(qualifies).collect()
}

fn named_in<'c, 'a>(all: &[&'c Candidate<'a>], shares: &Shares) -> Vec<(&'c Candidate<'a>, u64)> {
    let find = |(tag, weight): &(String, u32)| {
        let candidate = all.iter().find(|own| own.tag == tag && *weight > 0)?;
        Some((*candidate, u64::from(*weight)))
    };
    shares.iter().filter_map(find).collect()
}
