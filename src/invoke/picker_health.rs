//! Keeps calls from waiting for a picker that keeps failing.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::openfaas::FunctionId;

const TOLERATED_FAILURES: u32 = 3;
const MEMORY: Duration = Duration::from_secs(600);

/// The pickers whose last call failed. All workers share one. After [`TOLERATED_FAILURES`] failures
/// in a row, calls go without a picker until it answers again.
#[derive(Default)]
pub struct PickerHealth(Mutex<HashMap<FunctionId, Failing>>);

struct Failing {
    failures: u32,
    last_try: Instant,
}

/// What one call does about its picker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PickerTurn {
    /// Ask the picker, and wait for its answer.
    Ask,
    /// Go on without the picker.
    Skip,
    /// Go on without the picker, but ask it in the background to see whether it is back.
    Try,
}

impl PickerHealth {
    pub fn turn(&self, picker: &FunctionId, probe_interval: Duration) -> PickerTurn {
        match self.0.lock().get_mut(picker) {
            None => PickerTurn::Ask,
            Some(failing) if failing.failures < TOLERATED_FAILURES => PickerTurn::Ask,
            Some(failing) if failing.last_try.elapsed() < probe_interval => PickerTurn::Skip,
            Some(failing) => {
                failing.last_try = Instant::now();
                PickerTurn::Try
            }
        }
    }

    pub fn succeed(&self, picker: &FunctionId) {
        self.0.lock().remove(picker);
    }

    /// Counts a failure. Returns whether this very failure has taken the picker out of use.
    pub fn fail(&self, picker: &FunctionId) -> bool {
        let mut all = self.0.lock();
        if !all.contains_key(picker) {
            all.retain(|_, failing| failing.last_try.elapsed() < MEMORY);
        }
        let failing =
            all.entry(picker.clone()).or_insert(Failing { failures: 0, last_try: Instant::now() });
        failing.failures = failing.failures.saturating_add(1);
        failing.last_try = Instant::now();
        failing.failures == TOLERATED_FAILURES
    }
}
