//! Checks a deploy one interval later, and writes it again where a racing write has undone it.

use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::{Failures, Parcel, Writer};
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::policy::race::Rule;
use crate::policy::second_look;

pub struct Look {
    pub parcel: Parcel,
    pub written: Vec<BackendName>,
}

impl Writer {
    /// Returns at once, unless the look `comes_first`, before the deploy's answer.
    pub(super) async fn look_again(
        self: &Arc<Self>,
        mut look: Look,
        comes_first: bool,
    ) -> Result<(), Failures> {
        if !Rule::SecondLook.holds() {
            return Ok(());
        }
        let started = Instant::now();
        let place = self.pending_looks.clone().try_acquire_owned().ok();
        if comes_first || place.is_none() {
            let written = look.written.len();
            let mut lines = self.look(&mut look).await;
            // With no copy in sight, a racing deletion may have taken them all.
            if look.written.len() == written && lines.backends().is_empty() {
                look.written.iter().for_each(|name| lines.failed(name, BackendError::Unconfirmed));
            }
            lines.into_result()?;
        }
        let Some(place) = place.filter(|_| !look.written.is_empty()) else { return Ok(()) };
        let writer = self.clone();
        let first = self.tasks.token();
        let looking = async move {
            // A shutdown waits for one look, but not for a backend to come back.
            let mut first = Some(first).filter(|_| !comes_first);
            // After this long, the tombstone of a later removal may have been cleared.
            let settle = || writer.inventory.view.load().config().sync.settle;
            while !look.written.is_empty() && (first.is_some() || started.elapsed() < settle()) {
                if let Err(failures) = writer.look(&mut look).await.into_result() {
                    let (function, cause) =
                        (look.parcel.function.to_string(), failures.to_string());
                    tracing::warn!(function, cause, "a deploy was undone, and cannot be repeated");
                }
                first = None;
            }
            drop(place);
        };
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(looking));
        Ok(())
    }

    /// Leaves in `look` the backends that could not be seen.
    async fn look(&self, look: &mut Look) -> Failures {
        let Look { parcel, written } = look;
        let interval = self.inventory.view.load().config().sync.interval;
        sleep(interval).await;
        let _turn = self.locks.lock(&parcel.function).await;
        let view = self.inventory.reread(&parcel.function).await;
        let generation = parcel.rank.generation;
        if self.memory.has_removed(&parcel.function, parcel.slot(), generation) {
            written.clear();
        }
        let finding =
            second_look::of(&view.snapshot, &parcel.function, parcel.slot(), generation, written);
        *written = finding.unseen;
        let mut lines = Failures::default();
        for (backend, result) in self.put_all(&view, &finding.undone, parcel).await {
            let (function, name) = (parcel.function.to_string(), &*backend);
            tracing::info!(function, backend = name, "a racing write has undone a deploy");
            written.extend(
                result.as_ref().is_err_and(BackendError::is_outage).then(|| backend.clone()),
            );
            lines.add(&backend, result, "deployed");
        }
        lines
    }
}
