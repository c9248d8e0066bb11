//! Carries out the planner's repairs.

use std::collections::BTreeMap;
use std::mem::replace;
use std::slice;
use std::sync::Arc;

use futures_util::future::join_all;

use super::Reconciler;
use crate::backend::WriteMode;
use crate::config::{BackendName, User};
use crate::converge::error::{RepairError, WriteError};
use crate::converge::stamped::StampedDeployment;
use crate::inventory::Reading;
use crate::model::{Function, Instance, Revision};
use crate::policy::converge::{
    self, Action, CopyWrite, PlanOptions, Repair, RepairKind, expiry, fragile, removal,
};
use crate::policy::placement::scale;

const REPAIRS_PER_BACKEND: usize = 8;

impl Reconciler {
    /// Makes the repairs all at once, while their evidence is fresh, up to a bound for each
    /// backend. Repairs beyond the bound have no result, and are left for another pass.
    pub(super) async fn execute(
        &self,
        reading: &Reading,
        function: &Function,
        mut repairs: Vec<Repair>,
    ) -> Vec<(Repair, Result<(), RepairError>)> {
        repairs.sort();
        repairs.dedup();
        repairs.sort_by_key(|repair| (repair.kind(), repair.backend.clone()));
        let mut counts: BTreeMap<BackendName, usize> = BTreeMap::new();
        repairs.retain(|repair| {
            let count = counts.entry(repair.backend.clone()).or_default();
            *count += 1;
            *count <= REPAIRS_PER_BACKEND
        });
        // Only fresh evidence can show that the first risky update has left a copy that serves.
        let mut has_risky_update = false;
        repairs.retain(|repair| {
            !fragile::is_risky(&reading.snapshot, repair) || !replace(&mut has_risky_update, true)
        });
        let expiries = repairs.iter().filter(|repair| repair.kind() == RepairKind::Expire);
        let expiring: &Vec<Arc<str>> =
            &expiries.filter_map(|repair| repair.action.slot()).cloned().collect();
        let make = |repair: Repair| async move {
            let result = self.make(reading, function, &repair, expiring).await;
            (repair, result)
        };
        let results = join_all(repairs.into_iter().map(make).collect::<Vec<_>>()).await;
        for (repair, result) in &results {
            self.note_write(&function.id, repair, result);
        }
        results
    }

    /// `expiring` has the slots of the revisions that expire in this pass.
    async fn make(
        &self,
        reading: &Reading,
        function: &Function,
        repair: &Repair,
        expiring: &[Arc<str>],
    ) -> Result<(), RepairError> {
        let Repair { action, backend } = repair;
        let writer = &self.writer;
        let revision = |slot: &str| function.revision_in(slot).ok_or(RepairError::Baseless);
        let copy = |slot: &str| function.instance_on(backend, slot).ok_or(RepairError::Baseless);
        match action {
            Action::Create(write) => {
                self.create(reading, function, revision(&write.slot)?, backend, write).await?;
            }
            Action::Update(write) | Action::Restamp(write) => {
                let source = &revision(&write.slot)?.newest;
                self.write(reading, function, source, backend, write, WriteMode::Update).await?;
            }
            Action::Reseal(write) | Action::Rewrite(write) => {
                let source = copy(&write.slot)?;
                self.write(reading, function, source, backend, write, WriteMode::Update).await?;
            }
            Action::Wake { slot, .. } => {
                let sleeper = copy(slot)?;
                let replicas = scale::on_waking(&sleeper.status().labels);
                reading.client(backend)?.scale(&sleeper.location, slot, replicas).await?;
                writer.inventory.refresh(&sleeper.location);
            }
            Action::Retire { slot, .. } | Action::Prune { slot, .. } => {
                writer.hand_over(reading, revision(slot)?, None).await?;
                writer.delete(reading, copy(slot)?).await?;
            }
            Action::Erase { slot, .. } => writer.delete(reading, copy(slot)?).await?,
            Action::Expire { slot, only_on, .. } => {
                let author = User { backends: only_on.clone(), ..User::anonymous() };
                let (evidence, expired) = (reading.evidence(), revision(slot)?);
                let removal = removal::of(evidence, &author, function, Some(expired));
                let tombstones = expiry::tombstones(
                    evidence,
                    function,
                    (expired, &removal),
                    expiring,
                    only_on.as_deref(),
                );
                writer.execute_removal(reading, &removal, tombstones).await?;
            }
            Action::StoreMark(mark) | Action::ResignMark(mark) => {
                let location = reading.locate(backend, &function.id.namespace)?;
                writer.write_mark(reading, &location, mark).await?;
            }
            Action::DropMark { secret } | Action::Forget { secret } => {
                let mut all = function.marks.iter().flat_map(|known| &known.stored);
                let found = all
                    .find(|stored| stored.location.backend == *backend && stored.secret == *secret);
                writer.delete_mark(reading, found.ok_or(RepairError::Baseless)?).await?;
            }
            // A secret has a plan of its own, which `secrets.rs` carries out.
            Action::PutSecret(_) | Action::CreateSecret(_) | Action::DeleteSecret(_) => {
                return Err(RepairError::Baseless);
            }
        }
        Ok(())
    }

    /// Makes a missing copy. It reserves room as a deploy does.
    async fn create(
        &self,
        reading: &Reading,
        function: &Function,
        revision: &Revision,
        backend: &BackendName,
        write: &CopyWrite,
    ) -> Result<(), RepairError> {
        let writer = &self.writer;
        let full = self.queue.lock().full(&function.id);
        let reservation = writer.reservations.open(&revision.input, write.slot.clone());
        let placed = reservation.place(&writer.inventory, &revision.fence, |usage| {
            let options = PlanOptions { usage: Some(usage), full: &full, ..PlanOptions::default() };
            converge::wanted(reading.evidence(), revision, options)
        });
        if !placed.wanted.contains(backend) {
            return Err(RepairError::Crowded);
        }
        self.write(reading, function, &revision.newest, backend, write, WriteMode::Create).await?;
        writer.hand_over_early(reading, &function.id, &write.slot, None).await;
        Ok(())
    }

    /// Writes the request that `source` holds, under the rank and backends of `write`.
    async fn write(
        &self,
        reading: &Reading,
        function: &Function,
        source: &Instance,
        backend: &BackendName,
        write: &CopyWrite,
        mode: WriteMode,
    ) -> Result<(), RepairError> {
        let (stamp, request) =
            converge::rewrite(reading.config(), function, source, backend, write)?;
        let stamped = StampedDeployment::new(reading, &stamp, &request, slice::from_ref(backend))
            .map_err(WriteError::from)?;
        Ok(self.writer.put(reading, Some(function), backend, &stamped, mode).await?)
    }
}
