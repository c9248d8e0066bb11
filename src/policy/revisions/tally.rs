//! One federator's counts of the calls that it has assigned to the two sides of a rollout.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::config::{BackendName, Share, Strategy};
use crate::model::{Counts, Revision};
use crate::policy::routing::rank::{Ranking, Tier};

/// Times are kept to within a ninth, from 0.1 ms to over a minute.
const SHORTEST_MILLIS: f64 = 0.1;
const BUCKETS_PER_DOUBLING: f64 = 8.0;
const BUCKETS: usize = 168;
const CALLER_BITS: usize = 1 << 16;
const MAX_FAILING_KEYS: usize = 1_024;

/// Which of a rollout's two revisions a call was assigned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Canary,
    Current,
}

/// One finished call to either side of a rollout, as [`Tally::record`] takes it.
#[derive(Clone, Copy, Debug)]
pub struct CountedCall<'a> {
    pub side: Side,
    pub step: Share,
    /// The probability that a call is routed to the canary.
    pub chance: f64,
    /// The backend whose calls it is compared with. `None` if that would not be fair.
    pub backend: Option<&'a BackendName>,
    pub answer: Answer,
    /// A digest of its `sticky` key.
    pub caller: Option<u64>,
    /// Whether this federator drew its side. Otherwise a key that came with the call decided it.
    pub was_drawn: bool,
}

/// What a counted call got from the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// A success, after this time.
    Served(Duration),
    /// A 4xx.
    Declined,
    Failed,
}

/// The calls of one rollout that this federator has counted. The judge rules on it.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub cells: Vec<Cell>,
    /// How long the calls that succeeded took, for each backend.
    pub times: Vec<(BackendName, Sides<Times>)>,
    pub keys: KeyRecords,
    failed_callers: Callers,
    declined_callers: Callers,
    /// The callers who have had a success counted at `served_step`.
    served_callers: Callers,
    served_step: Share,
}

/// The calls that were assigned with one chance, at one step.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub step: Share,
    pub chance: f64,
    /// The successes and failures. A 4xx is neither.
    pub counts: Sides<Counts>,
    /// The canary's failures that current would have been spared, had it been given the call.
    unfair: u64,
    pub declines: Sides<u64>,
    /// Those of the `declines` whose side was [drawn](CountedCall::was_drawn).
    pub drawn_declines: Sides<u64>,
}

/// How the calls with a `sticky` key have gone. Here every call counts, and not each key once.
#[derive(Clone, Debug, Default)]
pub struct KeyRecords {
    /// The keys of which the canary has failed every call, with the number of those calls.
    pub never_served: BTreeMap<u64, u32>,
    /// The keys that have called the canary.
    pub of_canary: Callers,
    pub of_current: Counts,
}

/// One value for each of a rollout's two revisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sides<T> {
    pub canary: T,
    pub current: T,
}

/// A histogram of how long calls took.
#[derive(Clone, Debug)]
pub struct Times([u32; BUCKETS]);

/// A set of fixed size, which may take a new caller for a known one.
#[derive(Clone, Debug, Default)]
pub struct Callers {
    seen: Vec<bool>,
    count: usize,
}

/// The backend on which a canary's call is compared with current's. `ranking` is current's.
///
/// While current has left a backend, say for a database that is down there, the canary's failures
/// on it prove nothing. A canary that is placed to prefer another backend is compared with
/// current's first choice.
pub fn compared_on<'a>(
    Sides { canary, current }: Sides<&Revision>,
    ranking: &Ranking<'a>,
    backend: &str,
) -> Option<&'a BackendName> {
    let (_, best) = ranking.tries.first()?;
    let sound = ranking.tries.iter().filter(|(_, tier)| tier == best && *tier < Tier::Failing);
    let sound: Vec<&BackendName> = sound.map(|(target, _)| target.instance.backend()).collect();
    let takers = if current.routing.strategy == Strategy::Failover { 1 } else { usize::MAX };
    let in_use = || sound.iter().copied().take(takers);
    let preferred = canary.targets().next().map(|target| target.instance.backend());
    let is_apart = preferred.is_some_and(|name| {
        **name == *backend && sound.contains(&name) && !in_use().any(|used| used == name)
    });
    // A copy that a move has left idle says nothing of its backend.
    let serves_there = current.targets().any(|target| **target.instance.backend() == *backend);
    if !serves_there || is_apart {
        return in_use().next();
    }
    in_use().find(|name| ***name == *backend)
}

impl Tally {
    pub fn record(&mut self, call: CountedCall<'_>) {
        self.keys.record(call);
        if !self.is_new_caller(call) {
            return;
        }
        if let (Answer::Served(took), Some(backend)) = (call.answer, call.backend) {
            self.times_on(backend).of(call.side).add(took);
        }
        let cell = self.cell_of(call);
        let is_fair = call.backend.is_some();
        match call.answer {
            Answer::Served(_) => cell.counts.of(call.side).calls += 1,
            Answer::Failed => {
                cell.counts.of(call.side).calls += 1;
                cell.counts.of(call.side).failed += 1;
                cell.unfair += u64::from(!is_fair);
            }
            Answer::Declined if is_fair => {
                *cell.declines.of(call.side) += 1;
                *cell.drawn_declines.of(call.side) += u64::from(call.was_drawn);
            }
            Answer::Declined => {}
        }
    }

    /// Each side's calls at all steps together, with the 4xx answers as the `failed` ones.
    pub fn declines(&self) -> Sides<Counts> {
        let Sides { canary, current } = self.counts(None);
        let with_declines = |others: Counts, of_side: fn(&Cell) -> u64| {
            let declines: u64 = self.cells.iter().map(of_side).sum();
            Counts { failed: declines, calls: others.calls + declines }
        };
        Sides {
            canary: with_declines(canary, |cell| cell.declines.canary),
            current: with_declines(current, |cell| cell.declines.current),
        }
    }

    /// The counts at one step or, with `None`, at all steps together.
    pub fn counts(&self, step: Option<Share>) -> Sides<Counts> {
        let cells = self.cells.iter().filter(|cell| step.is_none_or(|step| cell.step == step));
        cells.fold(Sides::default(), |sum: Sides<Counts>, cell| Sides {
            canary: sum.canary.plus(cell.counts.canary),
            current: sum.current.plus(cell.counts.current),
        })
    }

    /// A caller who keeps to one side counts for one failure and one 4xx, and for one success at
    /// each step.
    fn is_new_caller(&mut self, call: CountedCall<'_>) -> bool {
        let Some(caller) = call.caller else { return true };
        if self.served_step != call.step {
            self.served_step = call.step;
            self.served_callers = Callers::default();
        }
        match call.answer {
            Answer::Served(_) => self.served_callers.insert(caller),
            Answer::Declined => self.declined_callers.insert(caller),
            Answer::Failed => self.failed_callers.insert(caller),
        }
    }

    fn cell_of(&mut self, CountedCall { step, chance, .. }: CountedCall<'_>) -> &mut Cell {
        let known = self.cells.iter().position(|cell| (cell.step, cell.chance) == (step, chance));
        let position = known.unwrap_or_else(|| {
            self.cells.push(Cell { step, chance, ..Cell::default() });
            self.cells.len() - 1
        });
        &mut self.cells[position]
    }

    fn times_on(&mut self, backend: &BackendName) -> &mut Sides<Times> {
        let position =
            self.times.iter().position(|(name, _)| name == backend).unwrap_or_else(|| {
                self.times.push((
                    backend.clone(),
                    Sides { canary: Times([0; BUCKETS]), current: Times([0; BUCKETS]) },
                ));
                self.times.len() - 1
            });
        &mut self.times[position].1
    }
}

impl Cell {
    /// The failures that the two sides can be compared by.
    pub fn fair_failures(&self) -> Sides<u64> {
        let Sides { canary, current } = self.counts;
        Sides { canary: canary.failed - self.unfair, current: current.failed }
    }
}

impl KeyRecords {
    fn record(&mut self, call: CountedCall<'_>) {
        let (Some(key), Some(_)) = (call.caller, call.backend) else { return };
        let has_failed = call.answer == Answer::Failed;
        if call.side == Side::Current {
            self.of_current = self.of_current.plus(Counts { failed: has_failed.into(), calls: 1 });
            return;
        }
        let is_first_call = self.of_canary.insert(key);
        if !has_failed {
            self.never_served.remove(&key);
        } else if let Some(failures) = self.never_served.get_mut(&key) {
            *failures = failures.saturating_add(1);
        } else if is_first_call && self.never_served.len() < MAX_FAILING_KEYS {
            self.never_served.insert(key, 1);
        }
    }
}

impl Callers {
    pub fn count(&self) -> usize {
        self.count
    }

    /// Returns whether the caller is new.
    fn insert(&mut self, caller: u64) -> bool {
        self.seen.resize(CALLER_BITS, false);
        let was_seen = std::mem::replace(&mut self.seen[caller as usize % CALLER_BITS], true);
        self.count += usize::from(!was_seen);
        !was_seen
    }
}

impl<T> Sides<T> {
    fn of(&mut self, side: Side) -> &mut T {
        match side {
            Side::Canary => &mut self.canary,
            Side::Current => &mut self.current,
        }
    }
}

impl Times {
    fn add(&mut self, took: Duration) {
        let count = &mut self.0[bucket(took.as_secs_f64() * 1e3)];
        *count = count.saturating_add(1);
    }

    pub fn count(&self) -> u64 {
        self.0.iter().copied().map(u64::from).sum()
    }

    /// In milliseconds.
    pub fn median(&self) -> f64 {
        let half = self.count().div_ceil(2);
        let mut seen = 0;
        let position = self.0.iter().position(|count| {
            seen += u64::from(*count);
            seen >= half
        });
        SHORTEST_MILLIS * ((position.unwrap_or(0) as f64 + 0.5) / BUCKETS_PER_DOUBLING).exp2()
    }

    /// How many certainly took longer than this many milliseconds.
    pub fn above(&self, millis: f64) -> u64 {
        self.0.iter().skip(bucket(millis) + 1).copied().map(u64::from).sum()
    }
}

fn bucket(millis: f64) -> usize {
    (((millis / SHORTEST_MILLIS).log2() * BUCKETS_PER_DOUBLING) as usize).min(BUCKETS - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::routing::rank::{CallOptions, Condition, rank_targets};
    use crate::policy::tests::Scenario;

    #[test]
    fn a_canary_is_judged_on_a_backend_that_current_has_moved_from() {
        let mut scenario = Scenario::new("routes: [{backends: [west], rollout: true}]");
        scenario.see("east 1 tag=1.0; west 1 tag=1.0; east 2 tag=1.1 trial on=east");
        let [canary, current] = &scenario.function().unwrap().revisions[..] else { panic!() };
        let mut random = fastrand::Rng::with_seed(0);
        let options = CallOptions::default();
        let ranking =
            rank_targets(&scenario.snapshot, current, options, |_| Condition::HEALTHY, &mut random);
        let compared = compared_on(Sides { canary, current }, &ranking, "east");
        assert_eq!(compared.map(AsRef::as_ref), Some("west"));
    }
}
