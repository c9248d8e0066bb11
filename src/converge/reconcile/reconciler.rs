//! What the reconciler keeps, and what it can tell of a function.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::queue::WorkQueue;
use crate::auth::SharedPool;
use crate::converge::Writer;
use crate::model::{Evidence, Function};
use crate::policy::converge::{Drift, DriftKind, PlanOptions, RepairKind};

pub const FUNCTIONS_AT_ONCE: usize = 8;

pub struct Reconciler {
    pub(super) writer: Arc<Writer>,
    pub(super) queue: Mutex<WorkQueue>,
    /// Each namespace has a share, so that a slow one delays no other's repairs.
    pub(super) permits: SharedPool,
    /// By kind, and by whether they succeeded.
    pub(super) writes: Mutex<BTreeMap<(RepairKind, bool), u64>>,
}

impl Reconciler {
    pub(super) fn new(writer: Arc<Writer>) -> Self {
        let permits = SharedPool::new(FUNCTIONS_AT_ONCE, 1);
        Self { writer, queue: Mutex::default(), permits, writes: Mutex::default() }
    }

    /// How a function differs from what is wanted, with the repairs that keep failing.
    pub fn drift(&self, evidence: Evidence<'_>, function: &Function) -> Vec<Drift> {
        let mut drift = self.plan(evidence, function, PlanOptions::default());
        let queue = self.queue.lock();
        let failed = drift.iter().filter_map(|drift| {
            let repair = drift.repair.as_ref()?;
            let cause = queue.failure(&function.id, repair)?;
            let detail = format!("the {} keeps failing: {cause}", repair.kind.name());
            Some(Drift { kind: DriftKind::WriteFailed, detail, repair: None, ..drift.clone() })
        });
        drift.extend(failed.collect::<Vec<_>>());
        drift.retain(|drift| drift.kind != DriftKind::Mark);
        drift
    }

    pub fn writes(&self) -> BTreeMap<(RepairKind, bool), u64> {
        self.writes.lock().clone()
    }

    pub(super) fn plan(
        &self,
        evidence: Evidence<'_>,
        function: &Function,
        options: PlanOptions<'_>,
    ) -> Vec<Drift> {
        let own = self.writer.recent.own_deploys(&function.id);
        let full = self.queue.lock().full(&function.id);
        self.writer.safeguards.plan(
            evidence,
            function,
            PlanOptions { own: &own, full: &full, ..options },
        )
    }
}
