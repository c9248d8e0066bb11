//! Guards a write on a provider that calls a container ready as soon as it runs, as faasd does.
//!
//! 1. The copy is held: it counts as starting, so calls prefer any other.
//! 2. The calls in flight get time to end, since an update would leave them hanging.
//! 3. The copy is written.
//! 4. The new container must answer, and still run and answer a while later.
//! 5. The hold ends. If step 4 has failed, the write is an error, and no further copy is updated.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::backend::{BackendError, Client};
use crate::inventory::{Inventory, Reading};
use crate::model::{BackendNamespace, Instance};
use crate::policy::converge::fragile;

const CALLS_CHECK_PAUSE: Duration = Duration::from_millis(10);
const ANSWER_CHECK_PAUSE: Duration = Duration::from_millis(100);

/// The hold on one copy. It lasts until this is dropped.
pub struct Changeover<'a> {
    inventory: &'a Inventory,
    reading: &'a Reading,
    at: &'a BackendNamespace,
    slot: Arc<str>,
}

impl<'a> Changeover<'a> {
    pub fn begin(
        inventory: &'a Inventory,
        reading: &'a Reading,
        at: &'a BackendNamespace,
        slot: &str,
    ) -> Self {
        let slot: Arc<str> = slot.into();
        inventory.edit_readiness(at, &slot, |notes| notes.hold(slot.clone()));
        Self { inventory, reading, at, slot }
    }

    /// Waits until this federator has no call in flight on the backend. Other functions may keep
    /// the backend busy, so the wait is bounded, and leaves the write time to be sent.
    pub async fn let_calls_end(&self) {
        let Some(backend) = self.reading.backend(&self.at.backend) else { return };
        let time_left =
            self.reading.deadline.map_or(Duration::MAX, |deadline| deadline.time_left());
        let give_up = Instant::now() + self.watching_time().min(time_left / 2);
        loop {
            // The first pause also covers a call that chose this copy just before the hold.
            sleep(CALLS_CHECK_PAUSE).await;
            if backend.inflight() == 0 || Instant::now() >= give_up {
                return;
            }
        }
    }

    /// Succeeds once the written `copy` has answered, and has stayed up since.
    pub async fn prove(&self, copy: &Instance) -> Result<(), BackendError> {
        let client = self.reading.client(&self.at.backend)?;
        let result = async {
            self.await_answer(&client, copy).await?;
            sleep(self.watching_time()).await;
            self.await_answer(&client, copy).await
        };
        let result = result.await;
        self.inventory.edit_readiness(self.at, &self.slot, |notes| match result {
            Ok(()) => notes.saw_answer(copy, Instant::now()),
            Err(_) => notes.forget_answer(&self.slot),
        });
        self.inventory.refresh(self.at);
        result
    }

    async fn await_answer(&self, client: &Client, copy: &Instance) -> Result<(), BackendError> {
        let limit = client.timeouts.control;
        let give_up = Instant::now() + limit;
        loop {
            // The status comes first, since a gateway starts a stopped container that it is asked for.
            let problem = match client.status(self.at, &self.slot).await {
                Ok(Some(status)) if status.replicas == 0 => return Err(BackendError::Exited),
                Ok(Some(_)) if client.is_answering(copy).await => return Ok(()),
                Ok(Some(_)) => BackendError::NotAnswering(limit),
                // Another federator may be writing it too.
                Ok(None) => BackendError::Vanished,
                Err(_) => BackendError::Unconfirmed,
            };
            if Instant::now() >= give_up {
                return Err(problem);
            }
            sleep(ANSWER_CHECK_PAUSE).await;
        }
    }

    fn watching_time(&self) -> Duration {
        fragile::watching_time(&self.reading.config().sync)
    }
}

impl Drop for Changeover<'_> {
    fn drop(&mut self) {
        self.inventory.edit_readiness(self.at, &self.slot, |notes| notes.release(&self.slot));
    }
}
