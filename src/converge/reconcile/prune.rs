//! Pruning by hand. It makes the planner's repairs, and waits two intervals in place of `settle`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use super::Reconciler;
use super::reconciler::FUNCTIONS_AT_ONCE;
use crate::config::{BackendName, User};
use crate::model::{Evidence, Function};
use crate::openfaas::FunctionId;
use crate::policy::converge::{PlanOptions, Repair, RepairKind};
use crate::policy::placement::admit;

/// What an admin asks to have pruned.
#[derive(Clone, Copy)]
pub struct PruneRequest<'a> {
    pub user: &'a User,
    /// How many revisions to keep, in place of the routing file's number.
    pub keep: Option<usize>,
}

/// A copy that can go or, with no backend, a whole revision.
#[derive(Clone)]
pub struct PruneEntry {
    pub function: FunctionId,
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    /// Why it can go, or why it did not.
    pub detail: String,
}

/// What came of pruning. An entry that could no longer go is in neither list.
#[derive(Default)]
pub struct PruneResults {
    pub removed: Vec<PruneEntry>,
    pub failed: Vec<PruneEntry>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PrunePhase {
    Restamp,
    Delete,
}

impl Reconciler {
    /// The copies and revisions that can go now, each with the next repair towards its removal.
    pub fn prunable(
        &self,
        evidence: Evidence<'_>,
        function: &Function,
        by: PruneRequest<'_>,
    ) -> Vec<(PruneEntry, Repair)> {
        if !by.user.has_namespace(&function.id.namespace)
            || !admit::may_write(by.user, evidence.config(), function)
        {
            return Vec::new();
        }
        let options = PlanOptions { by_hand: true, keep: by.keep, ..PlanOptions::default() };
        let entries = self.plan(evidence, function, options).into_iter().filter_map(|drift| {
            use RepairKind::{Expire, Prune, Restamp, Retire};
            let prunes =
                |repair: &Repair| matches!(repair.kind(), Restamp | Prune | Retire | Expire);
            if drift.is_blocked {
                return None;
            }
            let repair = drift.repair.filter(prunes)?;
            let entry = PruneEntry {
                function: function.id.clone(),
                revision: drift.revision,
                backend: drift.backend,
                detail: drift.detail,
            };
            Some((entry, repair))
        });
        entries.collect()
    }

    /// Removes those of `requested` that can still go.
    pub async fn prune(&self, by: PruneRequest<'_>, requested: Vec<PruneEntry>) -> PruneResults {
        let mut by_function: BTreeMap<FunctionId, Vec<PruneEntry>> = BTreeMap::new();
        let view = self.writer.inventory.current();
        for entry in requested {
            let id = &entry.function;
            if view.snapshot.entry(id).is_some() && by.user.has_namespace(&id.namespace) {
                by_function.entry(id.clone()).or_default().push(entry);
            }
        }
        if by_function.is_empty() {
            return PruneResults::default();
        }
        let mut failed = self.run_phase(PrunePhase::Restamp, by, &by_function).await.failed;
        // Long enough for another federator's restamp to land and be seen.
        sleep(view.config().sync.interval * 2).await;
        let deleted = self.run_phase(PrunePhase::Delete, by, &by_function).await;
        failed.extend(deleted.failed);
        PruneResults { removed: deleted.removed, failed }
    }

    async fn run_phase(
        &self,
        phase: PrunePhase,
        by: PruneRequest<'_>,
        requested: &BTreeMap<FunctionId, Vec<PruneEntry>>,
    ) -> PruneResults {
        let functions: Vec<_> = requested
            .iter()
            .map(|(id, entries)| self.prune_function(phase, by, id, entries))
            .collect();
        let mut functions = stream::iter(functions).buffered(FUNCTIONS_AT_ONCE);
        let mut results = PruneResults::default();
        while let Some(PruneResults { removed, failed }) = functions.next().await {
            results.removed.extend(removed);
            results.failed.extend(failed);
        }
        results
    }

    async fn prune_function(
        &self,
        phase: PrunePhase,
        by: PruneRequest<'_>,
        id: &FunctionId,
        requested: &[PruneEntry],
    ) -> PruneResults {
        let _lock = self.writer.locks.lock(id).await;
        let key = |entry: &PruneEntry| (entry.revision.clone(), entry.backend.clone());
        let mut open: BTreeSet<_> = requested.iter().map(key).collect();
        let mut results = PruneResults::default();
        // A pass makes only so many repairs, and each goes by a read of its own.
        while !open.is_empty() {
            let (reading, Some(function)) = self.writer.reread(id, None).await else { break };
            let mut entries = self.prunable(reading.evidence(), &function, by);
            entries.retain(|(entry, repair)| {
                let is_restamp = repair.kind() == RepairKind::Restamp;
                open.contains(&key(entry)) && is_restamp == (phase == PrunePhase::Restamp)
            });
            if entries.is_empty() {
                break;
            }
            let repairs = entries.iter().map(|(_, repair)| repair.clone()).collect();
            let made = self.execute(&reading, &function, repairs).await;
            for (entry, repair) in entries {
                let Some((_, result)) = made.iter().find(|(tried, _)| *tried == repair) else {
                    continue;
                };
                open.remove(&key(&entry));
                match result {
                    Ok(()) => results.removed.push(entry),
                    Err(error) => {
                        results.failed.push(PruneEntry { detail: error.to_string(), ..entry })
                    }
                }
            }
        }
        results
    }
}
