//! Which revision takes the calls of one that cannot serve. Falling back only ever goes backwards.

use std::collections::BTreeSet;

use crate::model::{Revision, TrafficSplit, tag};

/// A split that gives all calls to the first revision in `line`. While that one can serve nowhere,
/// the next in line that can stand in for it takes them.
pub fn first_serving(revisions: &[Revision], line: &[usize]) -> Option<TrafficSplit> {
    let wanted = *line.first()?;
    let understudies = understudies(revisions, line, wanted);
    let mut in_turn = [wanted].into_iter().chain(understudies.clone());
    let taker = in_turn.find(|position| revisions[*position].can_serve()).unwrap_or(wanted);
    let split = noting_trial(revisions, TrafficSplit::only(taker));
    Some(with_stand_ins(revisions, split, understudies))
}

/// The same split, which knows whether one of its sharers is on trial.
pub fn noting_trial(revisions: &[Revision], split: TrafficSplit) -> TrafficSplit {
    let on_trial = split.sharers().find(|position| revisions[*position].role.is_on_trial());
    TrafficSplit { on_trial, ..split }
}

/// The revisions in `line` that may stand in for the one at `wanted`. A canary that was never
/// promoted may not, and neither may a higher version that `wanted` was released over.
pub fn understudies<'a>(
    revisions: &'a [Revision],
    line: &'a [usize],
    wanted: usize,
) -> impl Iterator<Item = usize> + Clone + 'a {
    let unready = &revisions[wanted];
    let was_released = unready.career.released > Some(unready.generation());
    line.iter().copied().filter(move |position| {
        let earlier = &revisions[*position];
        let was_released_over = was_released && tag::is_higher(earlier.name(), unready.name());
        *position > wanted && earlier.role.may_stand_in() && !was_released_over
    })
}

/// Gives a split its stand-ins: those of `understudies` that serve on a backend
/// which no revision before them covers. A canary on trial covers none, since queued calls avoid it.
pub fn with_stand_ins(
    revisions: &[Revision],
    split: TrafficSplit,
    understudies: impl Iterator<Item = usize>,
) -> TrafficSplit {
    let proven = split.sharers().filter(|position| Some(*position) != split.on_trial);
    let serving = proven.flat_map(|position| revisions[position].serving());
    let mut covered: BTreeSet<usize> = serving.map(|copy| copy.position).collect();
    let covers_more = |position: &usize| {
        let before = covered.len();
        covered.extend(revisions[*position].serving().map(|copy| copy.position));
        covered.len() > before
    };
    TrafficSplit { stand_ins: understudies.filter(covers_more).collect(), ..split }
}
