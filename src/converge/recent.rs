//! The little that a federator remembers of recent events. Losing it loses no function.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::inventory::View;
use crate::model::{Generation, Mark};
use crate::openfaas::FunctionId;

/// The drift and the removals that this federator has seen lately. A deploy goes by them to time
/// its second look, and to judge what that look finds.
#[derive(Default)]
pub struct Recent {
    /// When each function last showed drift that some federator may write for.
    drifted: Mutex<BTreeMap<FunctionId, Instant>>,
    /// The removals that left no tombstone, which a second look must not take for lost copies.
    unrecorded: Mutex<Vec<(Mark, Instant)>>,
}

impl Recent {
    pub fn saw_drift(&self, id: &FunctionId) {
        self.drifted.lock().insert(id.clone(), Instant::now());
    }

    /// Whether a background write of this function may be under way somewhere.
    pub fn may_race(&self, view: &View, id: &FunctionId) -> bool {
        self.drifted.lock().get(id).is_some_and(|at| at.elapsed() < recently(view))
    }

    pub fn could_not_record(&self, tombstone: Mark) {
        self.unrecorded.lock().push((tombstone, Instant::now()));
    }

    /// Whether a removal that left no tombstone covers this copy.
    pub fn has_removed(
        &self,
        id: &FunctionId,
        slot: &str,
        backend: &str,
        generation: Generation,
    ) -> bool {
        let unrecorded = self.unrecorded.lock();
        unrecorded.iter().any(|(tombstone, _)| {
            tombstone.function() == Some(id) && tombstone.covers(slot, backend, generation)
        })
    }

    /// Drops the events that are too old to matter to any write or second look.
    pub fn forget_the_settled(&self, view: &View) {
        self.drifted.lock().retain(|_, at| at.elapsed() < recently(view));
        let longest_look = view.config().sync.settle + recently(view) * 2;
        self.unrecorded.lock().retain(|(_, at)| at.elapsed() < longest_look);
    }
}

fn recently(view: &View) -> Duration {
    view.config().sync.interval * 2
}
