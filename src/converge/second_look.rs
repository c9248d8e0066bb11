//! Checks a deploy one interval later, and writes it again where a racing write has undone it.

use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::put::StampedDeployment;
use super::{BackendResults, Writer};
use crate::backend::BackendError;
use crate::config::BackendName;

pub struct PendingLook {
    pub stamped: StampedDeployment,
    pub written: Vec<BackendName>,
}

impl Writer {
    /// Returns at once, unless the look `comes_first`, before the deploy's answer.
    pub(super) async fn second_look(
        self: &Arc<Self>,
        mut look: PendingLook,
        before_answer: bool,
    ) -> Result<(), BackendResults> {
        let started = Instant::now();
        let permit = self.pending_looks.clone().try_acquire_owned().ok();
        if before_answer || permit.is_none() {
            let written = look.written.len();
            let mut results = self.look(&mut look).await;
            // With no copy in sight, a racing deletion may have taken them all.
            if look.written.len() == written && results.backends().is_empty() {
                look.written
                    .iter()
                    .for_each(|name| results.failed(name, BackendError::Unconfirmed));
            }
            results.into_result()?;
        }
        let Some(permit) = permit.filter(|_| !look.written.is_empty()) else { return Ok(()) };
        let writer = self.clone();
        let first = self.tasks.token();
        let looking = async move {
            // A shutdown waits for one look, but not for a backend to come back.
            let mut first = Some(first).filter(|_| !before_answer);
            // After this long, the tombstone of a later removal may have been cleared.
            let settle = || writer.inventory.current().config().sync.settle;
            while !look.written.is_empty() && (first.is_some() || started.elapsed() < settle()) {
                if let Err(failures) = writer.look(&mut look).await.into_result() {
                    let (function, cause) =
                        (look.stamped.function.to_string(), failures.to_string());
                    tracing::warn!(function, cause, "a deploy was undone, and cannot be repeated");
                }
                first = None;
            }
            drop(permit);
        };
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(looking));
        Ok(())
    }

    /// Leaves in `look` the backends that could not be seen.
    async fn look(&self, look: &mut PendingLook) -> BackendResults {
        let PendingLook { stamped, written } = look;
        let interval = self.inventory.current().config().sync.interval;
        sleep(interval).await;
        let _lock = self.locks.lock(&stamped.function).await;
        let (view, known) = self.inventory.reread(&stamped.function).await;
        let generation = stamped.rank.generation;
        if self.recent.has_removed(&stamped.function, stamped.slot(), generation) {
            written.clear();
        }
        let finding = self.safeguards.second_look(
            view.evidence(),
            &stamped.function,
            known.as_ref(),
            stamped.slot(),
            generation,
            written,
        );
        *written = finding.unseen;
        let mut results = BackendResults::default();
        for (backend, result) in self.put_all(&view, known.as_ref(), &finding.undone, stamped).await
        {
            let (function, name) = (stamped.function.to_string(), &*backend);
            tracing::info!(function, backend = name, "a racing write has undone a deploy");
            if result.as_ref().is_err_and(BackendError::is_outage) {
                written.push(backend.clone());
            }
            results.add(&backend, result, "deployed");
        }
        results
    }
}
