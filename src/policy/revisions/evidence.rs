//! How strongly a rollout's calls speak against its canary, as likelihood ratios.
//!
//! If the two sides are equally good, then with 5% of the calls the canary has 5% of the failures.
//! The chance that the mean likelihood ratio over a few alternatives ever reaches 1,000 is then at
//! most 1 in 1,000, even if it is looked at after every call (arXiv 2205.14762).

use super::tally::{Cell, Sides, Tally};

/// How many times as often the canary may fail, or decline a call.
const RATIOS: [f64; 4] = [2.0, 5.0, 20.0, 200.0];
/// The part of the canary's calls that may be too slow. With its median at the limit, half are.
const SLOW_PARTS: [f64; 3] = [0.6, 0.75, 0.95];
/// A slowdown of less than this many milliseconds does not matter.
const MARGIN_MILLIS: f64 = 25.0;
/// Fewer calls do not give current's median.
const FEWEST_TIMES: u64 = 30;

/// The evidence that the canary has more than its share of the events that `count` finds in a cell.
pub fn of_excess<'a>(
    cells: impl Iterator<Item = &'a Cell> + Clone,
    count: impl Fn(&Cell) -> Sides<u64>,
) -> f64 {
    let of_cell = |cell: &Cell, ratio: f64| {
        let Sides { canary, current } = count(cell);
        let all = (canary + current) as f64;
        canary as f64 * ratio.ln() - all * (ratio * cell.chance + 1.0 - cell.chance).ln()
    };
    mean(RATIOS.map(|ratio| cells.clone().map(|cell| of_cell(cell, ratio)).sum()))
}

/// The evidence that the canary's median is too high, and both sides' medians on the backend where
/// the canary's is highest.
pub fn of_slowness(tally: &Tally, max_slowdown: f64) -> (f64, Sides<f64>) {
    let mut slow = 0.0;
    let mut quick = 0.0;
    let mut medians = Sides::default();
    for (_, Sides { canary, current }) in
        tally.times.iter().filter(|(_, times)| times.current.count() >= FEWEST_TIMES)
    {
        let limit = (current.median() * max_slowdown).max(current.median() + MARGIN_MILLIS);
        slow += canary.above(limit) as f64;
        quick += (canary.count() - canary.above(limit)) as f64;
        if canary.median() > medians.canary {
            medians = Sides { canary: canary.median(), current: current.median() };
        }
    }
    let of_part = |part: f64| slow * (2.0 * part).ln() + quick * (2.0 * (1.0 - part)).ln();
    (mean(SLOW_PARTS.map(of_part)), medians)
}

/// The odds against some `sticky` key failing all its calls by chance, at current's rate of failures.
pub fn of_failing_key(tally: &Tally) -> f64 {
    let keys = &tally.keys;
    let Some(most_failures) = keys.never_served.values().max() else { return 0.0 };
    // One more failure and one more success keep a rate from few calls away from 0 and 1.
    let usual_rate = (keys.of_current.failed + 1) as f64 / (keys.of_current.calls + 2) as f64;
    let chance_for_one = usual_rate.powf(f64::from(*most_failures));
    1.0 / (chance_for_one * keys.of_canary.count() as f64)
}

/// The mean of likelihood ratios, which are given as their logarithms.
fn mean<const N: usize>(logarithms: [f64; N]) -> f64 {
    logarithms.map(f64::exp).iter().sum::<f64>() / N as f64
}
