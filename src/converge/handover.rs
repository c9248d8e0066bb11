//! Scales a function's new copies to what it had on the backends that it leaves.

use futures_util::future::join_all;

use super::Writer;
use crate::backend::BackendError;
use crate::inventory::Reading;
use crate::model::Revision;
use crate::openfaas::FunctionId;
use crate::policy::converge::{self, PlanOptions, handover};

impl Writer {
    /// Scales a revision's new copies. A backend that refuses the count will never take it, so only
    /// an outage is an error.
    pub(super) async fn hand_over(
        &self,
        reading: &Reading,
        revision: &Revision,
    ) -> Result<(), BackendError> {
        let wanted = converge::wanted(reading.evidence(), revision, PlanOptions::default()).wanted;
        let scalings = handover::scalings(&reading.snapshot, revision, &wanted);
        let scalings = scalings.into_iter().map(|(instance, count)| async move {
            let at = reading.locate(instance.backend(), &instance.location.namespace)?;
            reading.client(&at.backend)?.scale(&at, &instance.name, count).await?;
            self.inventory.refresh(&at);
            Ok(())
        });
        let results: Vec<Result<(), BackendError>> = join_all(scalings.collect::<Vec<_>>()).await;
        match results.into_iter().filter_map(Result::err).find(BackendError::is_outage) {
            Some(outage) => Err(outage),
            None => Ok(()),
        }
    }

    /// Hands over as soon as a copy has been made, so that its replicas are there when the calls
    /// shift. If this fails, the handover is tried again before the old copy goes.
    pub(super) async fn hand_over_early(&self, reading: &Reading, id: &FunctionId, slot: &str) {
        let latest = Reading { view: self.inventory.current(), ..reading.clone() };
        if let Some(function) = latest.snapshot.entry(id)
            && let Some(revision) = function.revision_in(slot)
            && let Err(error) = self.hand_over(&latest, revision).await
        {
            tracing::warn!(function = id.to_string(), %error, "a moved function is not scaled yet");
        }
    }
}
