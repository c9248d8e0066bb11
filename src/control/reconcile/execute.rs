//! Carries out the planner's steps.

use futures_util::future::join_all;

use super::Reconciler;
use crate::backend::{BackendError, Write};
use crate::config::User;
use crate::control::write::{Parcel, WriteError};
use crate::inventory::View;
use crate::model::{Function, Generation, Stamp};
use crate::openfaas::refusal::Refusal;
use crate::policy::converge::{Step, Verb};
use crate::policy::removal;

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("what it was planned for has gone, or its stamp holds no request")]
    Baseless,
}

impl StepError {
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Backend(error) if error.is_outage())
    }

    pub fn is_for_room(&self) -> bool {
        matches!(self, Self::Backend(error) if error.refusal() == Some(Refusal::Full))
    }
}

impl Reconciler {
    /// All at once, while their evidence is fresh. Only one of them may put a faasd copy at risk.
    pub(super) async fn execute(
        &self,
        view: &View,
        function: &Function,
        mut steps: Vec<Step>,
    ) -> Vec<(Step, Result<(), StepError>)> {
        steps.sort();
        steps.dedup();
        let mut has_risk = false;
        steps.retain(|step| {
            let is_risky = matches!(step.verb, Verb::Update | Verb::Reseal | Verb::Restamp)
                && view.snapshot.sites.is_faasd(&step.backend);
            !is_risky || !std::mem::replace(&mut has_risk, true)
        });
        let takings: Vec<_> = steps.iter().map(|step| self.take(view, function, step)).collect();
        let results = join_all(takings).await;
        for (step, result) in steps.iter().zip(&results) {
            *self.writes.lock().entry((step.verb, result.is_ok())).or_default() += 1;
            let (action, function, backend) =
                (step.verb.name(), function.id.to_string(), &*step.backend);
            match result.as_ref().map_err(ToString::to_string) {
                Ok(()) => tracing::info!(action, function, backend, "background write"),
                Err(cause) => {
                    tracing::warn!(action, function, backend, cause, "background write failed");
                }
            }
        }
        steps.into_iter().zip(results).collect()
    }

    async fn take(&self, view: &View, function: &Function, step: &Step) -> Result<(), StepError> {
        let writer = &self.writer;
        let revision = || function.revision_in(&step.name).ok_or(StepError::Baseless);
        match step.verb {
            Verb::Create | Verb::Update | Verb::Reseal | Verb::Restamp => {
                let stamp = revision()?.stamp().ok_or(StepError::Baseless)?;
                let request = stamp.deployment().ok_or(StepError::Baseless)?;
                let (rank, backends) = (step.rank, step.backends.clone());
                let stamp = Stamp { rank, backends, ..Stamp::clone(stamp) };
                let parcel = Parcel::new(&stamp, &request, &view.keys).map_err(WriteError::from)?;
                let write = if step.verb == Verb::Create { Write::Create } else { Write::Update };
                writer.put(view, &step.backend, &parcel, write).await?;
            }
            Verb::Retire | Verb::Prune | Verb::Erase => {
                let copy = function.copy_on(&step.backend, &step.name);
                writer.delete(view, copy.ok_or(StepError::Baseless)?).await?;
            }
            Verb::Expire => {
                let removal =
                    removal::of(&view.snapshot, &User::anonymous(), function, Some(revision()?));
                // Just above the revision, so that it cannot cover a deploy that races it.
                let generation = Generation::after(Some(step.rank.generation), 0, 0);
                writer.carry_out(view, &removal, generation).await?;
            }
            Verb::Forget => {
                let mut graves = function.graves.iter();
                let grave = graves.find(|grave| {
                    grave.location.backend == step.backend && grave.tombstone.secret == step.name
                });
                let grave = grave.ok_or(StepError::Baseless)?;
                view.client(&step.backend)?.delete_secret(&grave.location, &step.name).await?;
                writer.inventory.forgot(grave);
            }
        }
        Ok(())
    }
}
