//! Scales the copies that take over a function's calls, after a move or a release.
//!
//! A handover goes by the latest view, in which another user's write may show. So it scales only
//! on the backends of its `author`, who is the user whose write it follows. The federator's own
//! writes have none.

use futures_util::future::join_all;

use super::Writer;
use crate::backend::BackendError;
use crate::config::User;
use crate::inventory::Reading;
use crate::model::{Function, Revision};
use crate::openfaas::FunctionId;
use crate::policy::converge::handover::{self, Scaling};
use crate::policy::converge::{self, PlanOptions};

impl Writer {
    /// Scales a revision's new copies to what it had on the backends that it leaves.
    pub(super) async fn hand_over(
        &self,
        reading: &Reading,
        revision: &Revision,
        author: Option<&User>,
    ) -> Result<(), BackendError> {
        let wanted = converge::wanted(reading.evidence(), revision, PlanOptions::default()).wanted;
        let scalings = handover::for_move(&reading.snapshot, revision, &wanted);
        self.scale_all(reading, scalings, author).await
    }

    /// Scales the revisions whose roles have changed since the function was as in `before`.
    pub(super) async fn hand_over_release(
        &self,
        reading: &Reading,
        before: &Function,
        author: Option<&User>,
    ) {
        let latest = Reading { view: self.inventory.current(), ..reading.clone() };
        let Some(after) = latest.snapshot.entry(&before.id) else { return };
        let scalings = handover::for_release(&latest.snapshot, before, after);
        if let Err(error) = self.scale_all(&latest, scalings, author).await {
            let function = before.id.to_string();
            tracing::warn!(function, %error, "a revision did not get its replicas on some backend");
        }
    }

    /// A backend that refuses a count will never take it, so only an outage is an error.
    async fn scale_all(
        &self,
        reading: &Reading,
        mut scalings: Vec<Scaling>,
        author: Option<&User>,
    ) -> Result<(), BackendError> {
        scalings.retain(|(copy, _)| author.is_none_or(|user| user.has_backend(copy.backend())));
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
    pub(super) async fn hand_over_early(
        &self,
        reading: &Reading,
        id: &FunctionId,
        slot: &str,
        author: Option<&User>,
    ) {
        let latest = Reading { view: self.inventory.current(), ..reading.clone() };
        if let Some(function) = latest.snapshot.entry(id)
            && let Some(revision) = function.revision_in(slot)
            && let Err(error) = self.hand_over(&latest, revision, author).await
        {
            tracing::warn!(function = id.to_string(), %error, "a moved function is not scaled yet");
        }
    }
}
