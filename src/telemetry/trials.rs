//! The counts of the rollouts that are under way. Calls come here only while one is.

use std::collections::BTreeSet;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::openfaas::FunctionId;
use crate::policy::revisions::tally::{Answer, CountedCall, Side, Tally};

/// This federator's tally for each running trial. All workers record into it, and the judge reads
/// it.
#[derive(Default)]
pub struct Trials {
    /// By each trial's key.
    tallies: RwLock<HashMap<u64, Mutex<Tally>>>,
    /// The functions whose canary has failed or declined a call since it was last judged.
    failed: Mutex<BTreeSet<FunctionId>>,
    has_failure: Notify,
}

impl Trials {
    pub fn record(&self, function: &FunctionId, trial: u64, call: CountedCall<'_>) {
        let recorded = self.tallies.read().get(&trial).map(|tally| tally.lock().record(call));
        if recorded.is_none() {
            self.tallies.write().entry(trial).or_default().get_mut().record(call);
        }
        if call.side == Side::Canary && !matches!(call.answer, Answer::Served(_)) {
            self.failed.lock().insert(function.clone());
            self.has_failure.notify_one();
        }
    }

    /// Reads a trial's tally, which is empty if no call has been counted.
    pub fn look<T>(&self, trial: u64, at: impl FnOnce(&Tally) -> T) -> T {
        match self.tallies.read().get(&trial) {
            Some(tally) => at(&tally.lock()),
            None => at(&Tally::default()),
        }
    }

    /// Waits until a canary has failed a call, then takes the set of functions with such failures.
    pub async fn failures(&self) -> BTreeSet<FunctionId> {
        self.has_failure.notified().await;
        std::mem::take(&mut self.failed.lock())
    }

    pub fn retain(&self, is_running: impl Fn(u64) -> bool) {
        self.tallies.write().retain(|trial, _| is_running(*trial));
    }
}
