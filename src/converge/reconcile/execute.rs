//! Carries out the planner's repairs.

use std::collections::BTreeMap;
use std::slice;

use super::Reconciler;
use crate::backend::WriteMode;
use crate::config::{BackendName, User};
use crate::converge::error::{RepairError, WriteError};
use crate::converge::put::write_all;
use crate::converge::stamped::StampedDeployment;
use crate::inventory::Reading;
use crate::model::{Function, Instance, Revision, Stamp};
use crate::policy::converge::{self, PlanOptions, Repair, RepairKind, fragile, removal};
use crate::policy::placement::scale;

const REPAIRS_PER_BACKEND: usize = 8;

impl Reconciler {
    /// All at once, while their evidence is fresh, up to a bound for each backend. Those beyond it
    /// have no result, and are left for another pass.
    pub(super) async fn execute(
        &self,
        reading: &Reading,
        function: &Function,
        mut repairs: Vec<Repair>,
    ) -> Vec<(Repair, Result<(), RepairError>)> {
        repairs.sort();
        repairs.dedup();
        let mut counts: BTreeMap<BackendName, usize> = BTreeMap::new();
        repairs.retain(|repair| {
            let count = counts.entry(repair.backend.clone()).or_default();
            *count += 1;
            *count <= REPAIRS_PER_BACKEND
        });
        let is_at_risk = |repair: &Repair| {
            repair.kind.overwrites() && fragile::is_at_risk(&reading.snapshot, &repair.backend)
        };
        let make = |repair: Repair| async move { self.make(reading, function, &repair).await };
        let results = write_all(repairs, is_at_risk, |_| true, make).await;
        for (repair, result) in &results {
            self.note_write(&function.id, repair, result);
        }
        results
    }

    async fn make(
        &self,
        reading: &Reading,
        function: &Function,
        repair: &Repair,
    ) -> Result<(), RepairError> {
        let writer = &self.writer;
        let revision = || function.revision_in(&repair.name).ok_or(RepairError::Baseless);
        let instance =
            || function.instance_on(&repair.backend, &repair.name).ok_or(RepairError::Baseless);
        match repair.kind {
            RepairKind::Create => self.create(reading, function, revision()?, repair).await?,
            RepairKind::Update | RepairKind::Restamp => {
                self.write(reading, function, &revision()?.newest, repair, WriteMode::Update)
                    .await?;
            }
            RepairKind::Reseal | RepairKind::Rewrite => {
                self.write(reading, function, instance()?, repair, WriteMode::Update).await?
            }
            RepairKind::Wake => {
                let instance = instance()?;
                let replicas = scale::on_waking(&instance.status().labels);
                reading
                    .client(&repair.backend)?
                    .scale(&instance.location, &instance.name, replicas)
                    .await?;
                writer.inventory.refresh(&instance.location);
            }
            RepairKind::Retire | RepairKind::Prune => {
                writer.hand_over(reading, revision()?).await?;
                writer.delete(reading, instance()?).await?;
            }
            RepairKind::Erase => writer.delete(reading, instance()?).await?,
            RepairKind::Expire => {
                let backends = Some(repair.backends.clone()).filter(|only| !only.is_empty());
                let author = User { backends, ..User::anonymous() };
                let removal = removal::of(reading.evidence(), &author, function, Some(revision()?));
                // Just above the revision, so that it cannot cover a deploy that races it.
                writer.execute_removal(reading, &removal, repair.rank.generation.next()).await?;
            }
            RepairKind::StoreMark | RepairKind::ResignMark => {
                let at = reading.locate(&repair.backend, &function.id.namespace)?;
                writer
                    .write_mark(reading, &at, repair.mark.as_ref().ok_or(RepairError::Baseless)?)
                    .await?;
            }
            RepairKind::PutSecret | RepairKind::CreateSecret | RepairKind::DeleteSecret => {
                return Err(RepairError::Baseless);
            }
            RepairKind::DropMark | RepairKind::Forget => {
                let mut all = function.marks.iter().flat_map(|known| &known.stored);
                let stored = all.find(|own| repair.is_on(&own.location.backend, &own.secret));
                writer.delete_mark(reading, stored.ok_or(RepairError::Baseless)?).await?;
            }
        }
        Ok(())
    }

    /// Takes its room as a deploy does.
    async fn create(
        &self,
        reading: &Reading,
        function: &Function,
        revision: &Revision,
        repair: &Repair,
    ) -> Result<(), RepairError> {
        let writer = &self.writer;
        let full = self.queue.lock().full(&function.id);
        let reservation = writer.reservations.open(&revision.input, repair.name.clone());
        let placed = reservation.place(&writer.inventory, &revision.fence, |usage| {
            let options = PlanOptions { usage: Some(usage), full: &full, ..PlanOptions::default() };
            converge::wanted(reading.evidence(), revision, options)
        });
        if !placed.wanted.contains(&repair.backend) {
            return Err(RepairError::Crowded);
        }
        self.write(reading, function, &revision.newest, repair, WriteMode::Create).await?;
        writer.hand_over_early(reading, &function.id, &repair.name).await;
        Ok(())
    }

    /// Writes the request that `source` holds, under the repair's rank and backends.
    async fn write(
        &self,
        reading: &Reading,
        function: &Function,
        source: &Instance,
        repair: &Repair,
        mode: WriteMode,
    ) -> Result<(), RepairError> {
        let stamp = source.stamp().ok_or(RepairError::Baseless)?;
        let request = stamp.deployment().ok_or(RepairError::Baseless)?;
        let mut stamp = Stamp::clone(stamp);
        let revision = function.revision_in(&repair.name);
        let is_going_home = revision.is_some_and(|now| now.fence.homes.contains(&repair.backend));
        if repair.rank != stamp.rank && !is_going_home {
            // The routing file has placed it anew, so where it was before no longer counts.
            stamp.returns_to.clear();
        }
        stamp.rank = repair.rank;
        stamp.backends.clone_from(&repair.backends);
        let stamped =
            StampedDeployment::new(reading, &stamp, &request, slice::from_ref(&repair.backend))
                .map_err(WriteError::from)?;
        Ok(self.writer.put(reading, Some(function), &repair.backend, &stamped, mode).await?)
    }
}
