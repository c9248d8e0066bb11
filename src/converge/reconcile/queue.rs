//! How long each repair has been called for, and when one that failed is tried again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::config::BackendName;
use crate::converge::error::RepairError;
use crate::converge::safeguards::Safeguards;
use crate::inventory::View;
use crate::model::digest;
use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, Repair, RepairKind, fragile};

/// The pause after a failure doubles up to 2 to this power, in intervals.
const MAX_DOUBLINGS: u32 = 6;
/// A quota refusal is believed for this many times `sync.settle`, so that the next backend's
/// turn can come.
const FULL_FOR: u32 = 4;
/// A copy that still gets calls is deleted this long after it became unwanted.
const LONGEST_WAIT_FOR_CALLS: Duration = Duration::from_secs(3_600);

/// The repairs that drift calls for, by function or secret. The reconciler refills it at each tick,
/// and a repair keeps its age only while every tick calls for it.
#[derive(Default)]
pub struct WorkQueue {
    functions: BTreeMap<FunctionId, FunctionQueue>,
    /// The functions that are being repaired.
    in_progress: BTreeSet<FunctionId>,
}

#[derive(Default)]
struct FunctionQueue {
    repairs: BTreeMap<Repair, QueuedRepair>,
    /// The backends that refused a copy for lack of room, and until when that holds.
    full: BTreeMap<BackendName, Instant>,
    /// A digest of what the routing file makes of the function.
    fences: u64,
}

struct QueuedRepair {
    since: Instant,
    failure: Option<RepairFailure>,
    /// The backends' count of calls to the copies that the repair would delete, as last listed.
    calls: f64,
    /// When that count was last seen to change.
    last_called: Option<Instant>,
}

struct RepairFailure {
    cause: String,
    count: u32,
    retry_at: Instant,
}

impl WorkQueue {
    pub fn keep_only(&mut self, is_unsettled: impl Fn(&FunctionId) -> bool) {
        self.functions.retain(|id, _| is_unsettled(id));
    }

    /// Nothing has been watched for a while, so no cause is known to have stood.
    pub fn restart(&mut self) {
        self.functions.clear();
    }

    /// Takes the present drift of a function or a secret. Returns the repairs that have stood long
    /// enough.
    pub fn due(
        &mut self,
        view: &View,
        id: &FunctionId,
        drift: Vec<Drift>,
        safeguards: &dyn Safeguards,
    ) -> Vec<Repair> {
        let now = Instant::now();

        let queue = self.functions.entry(id.clone()).or_default();
        // A reload restarts the settling time only of the functions that it changes.
        let function = view.snapshot.entry(id);
        let revisions = function.into_iter().flat_map(|function| &function.revisions);
        let fences =
            digest(BTreeSet::from_iter(revisions.map(|revision| &revision.fence.backends)));
        if queue.fences != fences {
            queue.fences = fences;
            queue.repairs.retain(|repair, _| {
                matches!(repair.kind(), RepairKind::Erase | RepairKind::Forget)
            });
        }
        queue.full.retain(|_, until| now < *until);
        let mut before = std::mem::take(&mut queue.repairs);
        let mut due = Vec::new();
        for Drift { repair, is_blocked, .. } in drift {
            let Some(repair) = repair else { continue };
            let calls = function.map_or(0.0, |function| repair.calls_to_doomed_copies(function));
            let queued = queue.repairs.entry(repair.clone()).or_insert_with(|| {
                let fresh = QueuedRepair { since: now, failure: None, calls, last_called: None };
                before.remove(&repair).unwrap_or(fresh)
            });
            if std::mem::replace(&mut queued.calls, calls) != calls {
                queued.last_called = Some(now);
            }
            let has_stood = safeguards.has_waited(earliest(view, id, &repair, queued));
            let may_retry = queued.failure.as_ref().is_none_or(|failure| now >= failure.retry_at);
            if !is_blocked && may_retry && has_stood {
                due.push(repair);
            }
        }
        due
    }

    /// Notes that the repair of a function is in progress. Returns `false` if it is in progress
    /// already, or if `limit` others are. A namespace with no repair in progress may go past the
    /// limit, up to twice that number.
    pub fn begin(&mut self, id: &FunctionId, limit: usize) -> bool {
        let count = self.in_progress.len();
        let is_first_in_namespace =
            || self.in_progress.iter().all(|other| other.namespace != id.namespace);
        let has_room = count < limit || (count < 2 * limit && is_first_in_namespace());
        if !has_room {
            return false;
        }
        self.in_progress.insert(id.clone())
    }

    pub fn end(&mut self, id: &FunctionId) {
        self.in_progress.remove(id);
    }

    /// Notes how a repair ended. A success leaves the queue, and a failure gets a time to retry.
    pub fn record(
        &mut self,
        view: &View,
        id: &FunctionId,
        repair: &Repair,
        error: Option<RepairError>,
    ) {
        let Some(queue) = self.functions.get_mut(id) else { return };
        let (now, sync) = (Instant::now(), view.config().sync);
        let Some((error, queued)) = error.zip(queue.repairs.get_mut(repair)) else {
            // If the repair is called for again, its cause is new, and must stand anew.
            queue.repairs.remove(repair);
            return;
        };
        if error.is_for_room() {
            let until = now + RepairKind::Create.delay(&sync) * FULL_FOR;
            queue.full.insert(repair.backend.clone(), until);
        }
        // A backend that returns from an outage must not find a long pause in its way.
        let count = match &queued.failure {
            Some(failure) if !error.is_outage() => MAX_DOUBLINGS.min(failure.count + 1),
            _ => 0,
        };
        let retry_at = now + sync.interval * (1 << count);
        queued.failure = Some(RepairFailure { cause: error.to_string(), count, retry_at });
    }

    /// Ends the pauses of a namespace's failed repairs, since what they lacked may have come.
    pub fn retry_in(&mut self, namespace: &str) {
        let queues = self.functions.iter_mut().filter(|(id, _)| *id.namespace == *namespace);
        for queued in queues.flat_map(|(_, queue)| queue.repairs.values_mut()) {
            if let Some(failure) = &mut queued.failure {
                failure.retry_at = Instant::now();
            }
        }
    }

    pub fn failure(&self, id: &FunctionId, repair: &Repair) -> Option<&str> {
        Some(&self.functions.get(id)?.repairs.get(repair)?.failure.as_ref()?.cause)
    }

    /// Whether a deletion has been put off, because its copy has had calls.
    pub fn awaits_calls(&self, id: &FunctionId, repair: &Repair) -> bool {
        let queued = self.functions.get(id).and_then(|queue| queue.repairs.get(repair));
        queued.is_some_and(|queued| queued.last_called.is_some())
    }

    pub fn full(&self, id: &FunctionId) -> Vec<BackendName> {
        self.functions.get(id).iter().flat_map(|queue| queue.full.keys()).cloned().collect()
    }
}

/// The earliest time at which a repair may be made.
fn earliest(view: &View, id: &FunctionId, repair: &Repair, queued: &QueuedRepair) -> Instant {
    let sync = &view.config().sync;
    let backends = view.snapshot.backends.iter().filter(|backend| backend.may_serve(&id.namespace));
    let since = match repair.kind() {
        // Every backend must have answered throughout, and a short silence can fall between ticks.
        RepairKind::Forget => backends
            .filter_map(|backend| backend.last_silent)
            .map(Instant::from_std)
            .fold(queued.since, Instant::max),
        _ => queued.since,
    };
    // The federator that took the deploy may be watching its first new copy, and then goes on itself.
    let is_risky = fragile::is_risky(&view.snapshot, repair);
    let for_watching = if is_risky { fragile::watching_time(sync) * 2 } else { Duration::ZERO };
    let after_delay = since + repair.kind().delay(sync).max(for_watching);

    let after_calls = queued
        .last_called
        .map(|called| (called + sync.settling_time()).min(queued.since + LONGEST_WAIT_FOR_CALLS));
    after_calls.map_or(after_delay, |after_calls| after_calls.max(after_delay))
}
