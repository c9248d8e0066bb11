//! Keeps calls from waiting for a picker that keeps failing.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::openfaas::FunctionId;

const TOLERATED_FAILURES: u32 = 3;
const MEMORY: Duration = Duration::from_secs(600);

/// Has only the pickers whose last call failed.
#[derive(Default)]
pub struct PickerHealth(Mutex<HashMap<FunctionId, Failing>>);

struct Failing {
    failures: u32,
    last_try: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PickerTurn {
    Ask,
    Skip,
    /// Skip it, but see in the background whether it is back.
    Try,
}

impl PickerHealth {
    pub fn turn(&self, picker: &FunctionId, probe_interval: Duration) -> PickerTurn {
        match self.0.lock().get_mut(picker).filter(|own| own.failures >= TOLERATED_FAILURES) {
            None => PickerTurn::Ask,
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

    /// Returns whether this failure has taken it out of use.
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
