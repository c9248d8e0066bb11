//! Carries out the planner's repairs.

use super::Reconciler;
use crate::backend::WriteMode;
use crate::config::User;
use crate::converge::error::{RepairError, WriteError};
use crate::converge::put::{StampedDeployment, write_all};
use crate::inventory::Reading;
use crate::model::{Function, Generation, Stamp};
use crate::policy::converge::{Repair, RepairKind, fragile, removal};

impl Reconciler {
    /// All at once, while their evidence is fresh.
    pub(super) async fn execute(
        &self,
        view: &Reading,
        function: &Function,
        mut repairs: Vec<Repair>,
    ) -> Vec<(Repair, Result<(), RepairError>)> {
        repairs.sort();
        repairs.dedup();
        let is_at_risk = |repair: &Repair| {
            repair.kind.overwrites() && fragile::is_at_risk(&view.snapshot, &repair.backend)
        };
        let make = |repair: Repair| async move { self.make(view, function, &repair).await };
        let results = write_all(repairs, is_at_risk, |_| true, make).await;
        for (repair, result) in &results {
            *self.writes.lock().entry((repair.kind, result.is_ok())).or_default() += 1;
            let (action, function, backend) =
                (repair.kind.name(), function.id.to_string(), &*repair.backend);
            match result.as_ref().map_err(ToString::to_string) {
                Ok(()) => tracing::info!(action, function, backend, "background write"),
                Err(cause) => {
                    tracing::warn!(action, function, backend, cause, "background write failed");
                }
            }
        }
        results
    }

    async fn make(
        &self,
        view: &Reading,
        function: &Function,
        repair: &Repair,
    ) -> Result<(), RepairError> {
        let writer = &self.writer;
        let revision = || function.revision_in(&repair.name).ok_or(RepairError::Baseless);
        match repair.kind {
            RepairKind::Create | RepairKind::Update | RepairKind::Reseal | RepairKind::Restamp => {
                let stamp = revision()?.stamp().ok_or(RepairError::Baseless)?;
                let request = stamp.deployment().ok_or(RepairError::Baseless)?;
                let (rank, backends) = (repair.rank, repair.backends.clone());
                let stamp = Stamp { rank, backends, ..Stamp::clone(stamp) };
                let stamped = StampedDeployment::new(&stamp, &request, &view.keys)
                    .map_err(WriteError::from)?;
                let write = if repair.kind == RepairKind::Create {
                    WriteMode::Create
                } else {
                    WriteMode::Update
                };
                writer.put(view, Some(function), &repair.backend, &stamped, write).await?;
            }
            RepairKind::Retire | RepairKind::Prune | RepairKind::Erase => {
                let instance = function.instance_on(&repair.backend, &repair.name);
                writer.delete(view, instance.ok_or(RepairError::Baseless)?).await?;
            }
            RepairKind::Expire => {
                let removal =
                    removal::of(view.evidence(), &User::anonymous(), function, Some(revision()?));
                // Just above the revision, so that it cannot cover a deploy that races it.
                let generation = Generation::after(Some(repair.rank.generation), 0, 0);
                writer.execute_removal(view, &removal, generation).await?;
            }
            RepairKind::Forget => {
                let mut tombstones = function.tombstones.iter();
                let stored = tombstones.find(|stored| {
                    stored.location.backend == repair.backend
                        && stored.tombstone.secret == repair.name
                });
                let stored = stored.ok_or(RepairError::Baseless)?;
                view.client(&repair.backend)?.delete_secret(&stored.location, &repair.name).await?;
                writer.inventory.deleted_tombstone(stored);
            }
        }
        Ok(())
    }
}
