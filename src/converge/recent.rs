//! The little that a federator remembers of recent events. Losing it loses no function.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::inventory::View;
use crate::model::{Evidence, Generation, Mark};
use crate::openfaas::FunctionId;

#[derive(Default)]
pub struct Recent {
    /// When each function last showed drift that some federator may write for.
    drifted: Mutex<BTreeMap<FunctionId, Instant>>,
    /// Without a key: the deploys that this process took, whose moves it may finish.
    own: Mutex<BTreeMap<FunctionId, (Vec<Generation>, Instant)>>,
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

    pub fn deployed(&self, view: &View, id: &FunctionId, generation: Generation) {
        let revisions = || view.snapshot.entry(id).into_iter().flat_map(|known| &known.revisions);
        let mut generations = self.own_deploys(id);
        generations.retain(|own| revisions().any(|revision| revision.generation() == *own));
        generations.push(generation);
        self.own.lock().insert(id.clone(), (generations, Instant::now()));
    }

    pub fn own_deploys(&self, id: &FunctionId) -> Vec<Generation> {
        self.own.lock().get(id).map(|(generations, _)| generations.clone()).unwrap_or_default()
    }

    pub fn could_not_record(&self, tombstone: Mark) {
        self.unrecorded.lock().push((tombstone, Instant::now()));
    }

    pub fn has_removed(
        &self,
        id: &FunctionId,
        slot: &str,
        backend: &str,
        generation: Generation,
    ) -> bool {
        let unrecorded = self.unrecorded.lock();
        unrecorded
            .iter()
            .any(|(own, _)| own.function == *id && own.covers(slot, backend, generation))
    }

    pub fn forget_the_settled(&self, view: &View) {
        let snapshot = &view.snapshot;
        self.drifted.lock().retain(|_, at| at.elapsed() < recently(view));
        let longest_look = view.config().sync.settle + recently(view) * 2;
        self.unrecorded.lock().retain(|(_, at)| at.elapsed() < longest_look);
        self.own.lock().retain(|id, (_, at)| {
            let may_be_unseen = || Evidence::of(snapshot).silent_in(&id.namespace).next().is_some();
            at.elapsed() < recently(view)
                || snapshot.unsettled.contains(id)
                || snapshot.entry(id).is_some() && may_be_unseen()
        });
    }
}

fn recently(view: &View) -> Duration {
    view.config().sync.interval * 2
}
