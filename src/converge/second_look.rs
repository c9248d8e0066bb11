//! Checks a deploy after an interval, and writes it again where a racing write has undone it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::stamped::StampedDeployment;
use super::writer::read_limit;
use super::{BackendResults, Writer};
use crate::backend::{BackendError, Deadline};
use crate::config::{BackendName, User};
use crate::policy::converge::second_look::{Deployed, SecondLook};

/// A deploy that has been written, with all that is needed to check it and to write it again.
pub struct PendingLook {
    stamped: StampedDeployment,
    /// The backends on which the deploy was read back.
    backends: Vec<BackendName>,
    /// After this, the tombstone of a later removal may have been cleared.
    deadline: Deadline,
}

/// What one look found, and what came of writing again.
struct Looked {
    finding: SecondLook,
    results: BackendResults,
}

impl Writer {
    /// Starts a deploy's second look. The first check is awaited here if `before_answer` is set, or
    /// if the user has no room for another look in the background. Otherwise this returns at once.
    pub(super) async fn second_look(
        self: &Arc<Self>,
        user: &User,
        stamped: StampedDeployment,
        backends: Vec<BackendName>,
        before_answer: bool,
    ) -> Result<(), BackendResults> {
        let config = self.inventory.current().snapshot.config.clone();
        let interval = config.sync.interval;
        let deadline = Deadline::after(config.sync.settling_time() - interval / 2);
        let look = PendingLook { stamped, backends, deadline };
        let permit = self.pending_looks.try_acquire(&user.name);
        let mut first = None;
        if before_answer || permit.is_none() {
            first = Some(confirm(self.look_after(interval, &look).await)?);
        }
        let Some(permit) = permit else { return Ok(()) };

        let writer = self.clone();
        // A shutdown waits for the first look only.
        let in_progress = self.in_progress.token();
        self.tasks.spawn(async move {
            let mut finding = match first {
                Some(finding) => finding,
                None => writer.look_in_background(interval, &look).await,
            };
            drop(in_progress);
            // A repair that a slow backend has held up lands later.
            let mut pause = read_limit(&config).min(config.sync.settling_time() / 4);
            let mut is_open = finding != SecondLook::default();
            while is_open && !look.deadline.has_passed() {
                finding = writer.look_in_background(pause, &look).await;
                is_open = !finding.unseen.is_empty();
                pause = interval;
            }
            drop(permit);
        });
        Ok(())
    }

    async fn look_in_background(&self, pause: Duration, look: &PendingLook) -> SecondLook {
        let Looked { finding, results } = self.look_after(pause, look).await;
        if let Err(results) = results.into_result() {
            let function = look.stamped.function.to_string();
            tracing::warn!(
                function,
                cause = results.to_string(),
                "a deploy was undone, and cannot be repeated"
            );
        }
        finding
    }

    async fn look_after(&self, pause: Duration, look: &PendingLook) -> Looked {
        let PendingLook { stamped, backends, deadline } = look;
        let (id, slot) = (&stamped.function, stamped.slot());
        let generation = stamped.rank.generation;
        sleep(pause).await;
        let _lock = self.locks.lock(id).await;
        let (mut reading, known) = self.reread(id, Some(slot)).await;
        let mut backends = backends.clone();
        backends.retain(|backend| !self.recent.has_removed(id, slot, backend, generation));
        let is_recent = !deadline.has_passed();
        if is_recent {
            reading.deadline = reading.deadline.map(|for_read| for_read.earlier(*deadline));
        }
        let deployed = Deployed { id, slot, generation, backends: &backends, is_recent };
        let mut finding = self.safeguards.second_look(reading.evidence(), known.as_ref(), deployed);

        let mut results = BackendResults::default();
        let rewrites = self.put_all(&reading, known.as_ref(), &finding.undone, stamped).await;
        for (backend, result) in rewrites {
            tracing::info!(
                function = id.to_string(),
                backend = &*backend,
                "a racing write has undone a deploy"
            );
            if result.as_ref().is_err_and(BackendError::is_outage) {
                finding.unseen.push(backend.clone());
            }
            results.add(&backend, result, "deployed");
        }
        Looked { finding, results }
    }
}

/// Fails the deploy if a rewrite has failed, or if only silent backends can have a copy: with no
/// copy in sight, a racing deletion may have taken them all.
fn confirm(Looked { finding, mut results }: Looked) -> Result<SecondLook, BackendResults> {
    if finding.intact.is_empty() && finding.undone.is_empty() {
        for backend in &finding.unseen {
            results.failed(backend, BackendError::Unconfirmed);
        }
    }
    results.into_result().map(|_| finding)
}
