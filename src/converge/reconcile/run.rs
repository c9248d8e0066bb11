//! The reconciler's loop.

use std::sync::Arc;

use tokio::time::sleep;

use super::Reconciler;
use crate::backend::Deadline;
use crate::converge::Writer;
use crate::model::Evidence;
use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, PlanOptions, Repair};

const TICKS_PER_INTERVAL: u32 = 3;
/// The rate limit: no more functions than this are begun in a tick, or wait for their turn.
const FUNCTIONS_PER_TICK: usize = 32;

/// The repairs of one function whose time has come.
struct Due {
    function: FunctionId,
    repairs: Vec<Repair>,
}

impl Reconciler {
    pub fn start(writer: Arc<Writer>) -> Arc<Self> {
        let tasks = writer.tasks.clone();
        let reconciler = Arc::new(Self::new(writer));
        tasks.spawn(reconciler.clone().run());
        reconciler
    }

    async fn run(self: Arc<Self>) {
        loop {
            let sync = self.writer.inventory.current().config().sync;
            let suspended = Deadline::after(sync.settling_time() / 2);
            sleep(sync.interval / TICKS_PER_INTERVAL).await;
            if suspended.has_passed() {
                self.queue.lock().restart();
            }
            for due in self.tick() {
                let reconciling = self.clone().reconcile(due);
                self.writer.tasks.spawn(reconciling);
            }
        }
    }

    fn tick(&self) -> Vec<Due> {
        let view = self.writer.inventory.current();
        let snapshot = &view.snapshot;
        self.writer.recent.forget_the_settled(&view);
        self.queue.lock().keep_only(|id| snapshot.unsettled.contains(id));
        let mut due = Vec::new();
        for function in snapshot.unsettled.iter().filter_map(|id| snapshot.entry(id)) {
            let id = &function.id;
            let drift = self.plan(Evidence::of(snapshot), function, PlanOptions::default());
            // One of our own writes is under way, and what it leaves half done is no drift.
            let is_being_written = self.writer.locks.is_held(id);
            if !is_being_written && drift.iter().any(Drift::invites_writes) {
                self.writer.recent.saw_drift(id);
            }
            let mut queue = self.queue.lock();
            let repairs = queue.due(&view, function, drift, &*self.writer.safeguards);
            if !repairs.is_empty() && !is_being_written && queue.begin(id, FUNCTIONS_PER_TICK) {
                due.push(Due { function: id.clone(), repairs });
            }
        }
        due
    }

    async fn reconcile(self: Arc<Self>, due: Due) {
        let id = &due.function;
        let _permit = self.permits.acquire(&id.namespace).await;
        let _lock = self.writer.locks.lock(id).await;
        let (reading, function) = self.writer.reread(id, None).await;
        if let Some(function) = function {
            let mut drift = self.plan(reading.evidence(), &function, PlanOptions::default());
            drift.retain(|drift| !drift.is_blocked);
            let fresh: Vec<Repair> = drift.into_iter().filter_map(|drift| drift.repair).collect();
            let repairs = self.writer.safeguards.confirm(due.repairs, &fresh);
            for (repair, result) in self.execute(&reading, &function, repairs).await {
                self.queue.lock().record(&reading, id, &repair, result.err());
            }
        }
        self.queue.lock().end(id);
    }
}
