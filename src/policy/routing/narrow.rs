//! Narrows a URL's split to the revisions that can take one particular call.
//!
//! A revision may be ready on one backend and starting on another. The *sharers* are the revisions
//! with a weight in the split. A backend is *open* if the call's rules and pin allow it.
//!
//! The first row that leaves any revision decides. A queued call passes over a canary on trial in
//! every row, since nobody would see it fail.
//!
//! | The call gets | If |
//! |---|---|
//! | The sharers that serve on a backend which is open and up | There are any |
//! | The first stand-in that does | A sharer is placed there, or on no backend that the rules allow |
//! | The sharers that have a copy on an open backend, ready or not | There are any |
//! | Any sharer, or else the last stand-in | Otherwise |

use super::steer::Steering;
use crate::config::BackendName;
use crate::model::{Function, InstanceState, Revision, TrafficSplit};

/// What limits the revisions that one call can be given.
#[derive(Clone, Copy)]
pub struct Confines<'a> {
    pub steering: &'a Steering,
    /// The one backend that the caller asked for.
    pub pin: Option<&'a str>,
    /// Whether the call goes to a backend's own queue.
    pub is_queued: bool,
}

impl Confines<'_> {
    /// Whether the call may go to this backend.
    pub fn is_open(&self, backend: &str) -> bool {
        self.steering.allows(backend)
            && self.pin.is_none_or(|pin| pin.eq_ignore_ascii_case(backend))
    }
}

/// The table at the top of this file. `None` if the call can take the split as it is. `is_up` tells
/// whether a copy's backend passes its probes.
pub fn narrowed(
    function: &Function,
    split: &TrafficSplit,
    confines: Confines<'_>,
    is_up: impl Fn(&InstanceState) -> bool,
) -> Option<TrafficSplit> {
    if split.len() < 2 && split.stand_ins.is_empty() {
        return None;
    }
    let is_usable = |copy: &InstanceState| confines.is_open(copy.instance.backend()) && is_up(copy);
    let sharers_with = |qualifies: &dyn Fn(&Revision) -> bool| {
        let is_kept = |(position, _): &(usize, u64)| {
            let is_passed_over = confines.is_queued && split.on_trial == Some(*position);
            !is_passed_over && qualifies(&function.revisions[*position])
        };
        let kept: TrafficSplit = split.iter().copied().filter(is_kept).collect();
        (!kept.is_empty()).then_some(kept)
    };
    let has_open_copy = |revision: &Revision| {
        revision.targets().any(|target| confines.is_open(target.instance.backend()))
    };

    let narrowed = sharers_with(&|revision| revision.serving().any(&is_usable))
        .or_else(|| stand_in(function, split, confines.steering, is_usable))
        .or_else(|| sharers_with(&has_open_copy))
        .or_else(|| sharers_with(&|_| true))
        .or_else(|| split.stand_ins.last().copied().map(TrafficSplit::only))?;
    (narrowed.weights != split.weights).then_some(narrowed)
}

/// Older code bridges a start, and never an outage. So it takes no call on a backend that the
/// sharers have left, unless the call's rules allow no other.
fn stand_in(
    function: &Function,
    split: &TrafficSplit,
    steering: &Steering,
    is_usable: impl Fn(&InstanceState) -> bool,
) -> Option<TrafficSplit> {
    let sharers = split.sharers().map(|position| &function.revisions[position]);
    let places: Vec<&BackendName> =
        sharers.flat_map(Revision::places).filter(|backend| steering.allows(backend)).collect();
    let may_stand_in = |copy: &InstanceState| {
        is_usable(copy) && (places.is_empty() || places.contains(&copy.instance.backend()))
    };
    let mut stand_ins = split.stand_ins.iter().copied();
    let found =
        stand_ins.find(|position| function.revisions[*position].serving().any(may_stand_in));
    found.map(TrafficSplit::only)
}
