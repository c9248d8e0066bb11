//! Durations in buckets, alone and by status.

use smallvec::SmallVec;

/// Prometheus' default buckets, which OpenFaaS uses, and three for slow functions.
const BOUNDS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];
/// A function chooses its statuses. Those past this many are counted by their class, as 400 or 500.
const MAX_CODES: usize = 16;

/// Durations, counted in the buckets of [`BOUNDS`] and one more for longer durations.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    counts: [u64; BOUNDS.len() + 1],
    /// The sum of the durations.
    pub seconds: f64,
}

/// One histogram for each status that some calls have had.
#[derive(Clone, Debug, Default)]
pub struct ByStatus(SmallVec<[(u16, Histogram); 1]>);

impl Histogram {
    pub(super) fn observe(&mut self, seconds: f64) {
        let bucket = BOUNDS.iter().take_while(|bound| seconds > **bound).count();
        self.counts[bucket] += 1;
        self.seconds += seconds;
    }

    pub(super) fn add(&mut self, other: &Self) {
        add_each(&mut self.counts, &other.counts);
        self.seconds += other.seconds;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Each bucket's upper bound and count. The counts are not cumulative.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        BOUNDS.into_iter().chain([f64::MAX]).zip(self.counts).collect()
    }
}

impl ByStatus {
    pub(super) fn of(&mut self, status: u16) -> &mut Histogram {
        let Self(all) = self;
        let position_of = |wanted: u16| all.iter().position(|(status, _)| *status == wanted);
        let is_too_many = all.len() >= MAX_CODES && position_of(status).is_none();
        let status = if is_too_many { status / 100 * 100 } else { status };
        let position = position_of(status).unwrap_or(all.len());
        if position == all.len() {
            all.push((status, Histogram::default()));
        }
        &mut all[position].1
    }

    pub fn add(&mut self, other: &Self) {
        for (status, histogram) in other.iter() {
            self.of(*status).add(histogram);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(u16, Histogram)> {
        self.0.iter()
    }
}

/// Adds each of `parts` to the sum in the same position.
pub(super) fn add_each<const N: usize>(sums: &mut [u64; N], parts: &[u64; N]) {
    for (sum, part) in sums.iter_mut().zip(parts) {
        *sum += part;
    }
}
