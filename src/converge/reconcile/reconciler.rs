//! What the reconciler keeps, and what it can tell of a function.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::queue::WorkQueue;
use crate::auth::SharedPool;
use crate::converge::Writer;
use crate::converge::error::RepairError;
use crate::model::{Evidence, Function, SavedFunction};
use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, DriftKind, Horizons, PlanOptions, Repair, RepairKind};

pub const FUNCTIONS_AT_ONCE: usize = 8;

/// The background task that repairs drift. Each federator starts one. It makes a repair only after
/// its cause has stood for that kind's delay, and only if a fresh read calls for it too.
pub struct Reconciler {
    pub(super) writer: Arc<Writer>,
    pub(super) queue: Mutex<WorkQueue>,
    /// Each namespace has a share, so that a slow one delays no other's repairs.
    pub(super) permits: SharedPool,
    /// How many repairs were made, by kind and by whether they succeeded.
    pub(super) writes: Mutex<BTreeMap<(RepairKind, bool), u64>>,
    /// As of the last tick.
    pub(super) horizons: Mutex<Horizons>,
    pub(super) lost: Mutex<BTreeMap<FunctionId, Lost>>,
}

/// A function that went with a dropped backend, and has yet to be deployed again: see `lost.rs`.
pub struct Lost {
    pub saved: Arc<SavedFunction>,
    pub retry_at: Instant,
    /// Why the last restore failed.
    pub failure: Option<String>,
}

impl Reconciler {
    pub(super) fn new(writer: Arc<Writer>) -> Self {
        let permits = SharedPool::new(FUNCTIONS_AT_ONCE, 1);
        Self {
            writer,
            queue: Mutex::default(),
            permits,
            writes: Mutex::default(),
            horizons: Mutex::default(),
            lost: Mutex::default(),
        }
    }

    /// How a function differs from what is wanted, with the repairs that keep failing.
    pub fn drift(&self, evidence: Evidence<'_>, function: &Function) -> Vec<Drift> {
        self.with_failures(&function.id, self.plan(evidence, function, PlanOptions::default()))
    }

    pub(super) fn with_failures(&self, id: &FunctionId, mut drift: Vec<Drift>) -> Vec<Drift> {
        let queue = self.queue.lock();
        for drift in &mut drift {
            if drift.repair.as_ref().is_some_and(|repair| queue.awaits_calls(id, repair)) {
                drift.detail += "; it stays while its backend counts new calls, for up to an hour";
            }
        }
        let failed = drift.iter().filter_map(|drift| {
            let repair = drift.repair.as_ref()?;
            let cause = queue.failure(id, repair)?;
            let detail = format!("the {} keeps failing: {cause}", repair.kind().name());
            Some(Drift { kind: DriftKind::WriteFailed, detail, repair: None, ..drift.clone() })
        });
        drift.extend(failed.collect::<Vec<_>>());
        drift.retain(|drift| drift.kind != DriftKind::Mark);
        drift
    }

    pub fn retry_in(&self, namespace: &str) {
        self.queue.lock().retry_in(namespace);
    }

    pub fn writes(&self) -> BTreeMap<(RepairKind, bool), u64> {
        self.writes.lock().clone()
    }

    /// The repairs in `due` that the fresh drift calls for too.
    pub(super) fn confirmed(&self, due: Vec<Repair>, fresh: Vec<Drift>) -> Vec<Repair> {
        let possible = fresh.into_iter().filter(|drift| !drift.is_blocked);
        let fresh: Vec<Repair> = possible.filter_map(|drift| drift.repair).collect();
        self.writer.safeguards.confirm(due, &fresh)
    }

    /// Counts and logs a repair.
    pub(super) fn note_write(
        &self,
        id: &FunctionId,
        repair: &Repair,
        result: &Result<(), RepairError>,
    ) {
        *self.writes.lock().entry((repair.kind(), result.is_ok())).or_default() += 1;
        let (action, function, backend) = (repair.kind().name(), id.to_string(), &*repair.backend);
        match result.as_ref().map_err(ToString::to_string) {
            Ok(()) => tracing::info!(action, function, backend, "background write"),
            Err(cause) => {
                tracing::warn!(action, function, backend, cause, "background write failed")
            }
        }
    }

    pub(super) fn plan(
        &self,
        evidence: Evidence<'_>,
        function: &Function,
        options: PlanOptions<'_>,
    ) -> Vec<Drift> {
        let full = self.queue.lock().full(&function.id);
        let horizon_millis = self.horizons.lock().in_namespace(&function.id.namespace);
        let options = PlanOptions { full: &full, horizon_millis, ..options };
        self.writer.safeguards.plan(evidence, function, options)
    }
}
