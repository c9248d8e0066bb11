//! Guards a write on a provider that calls a container ready as soon as it runs, as faasd does.
//!
//! 1. The copy is held: it counts as starting, so calls prefer any other.
//! 2. The calls in flight get time to end, since an update would leave them hanging.
//! 3. The copy is written.
//! 4. The new container must answer, run on for a while, and answer again.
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
            await_answer(&client, copy).await?;
            client.watch_function(copy, self.watching_time()).await
        };
        let result = result.await;
        self.inventory.edit_readiness(self.at, &self.slot, |notes| match result {
            Ok(()) => notes.saw_answer(copy, Instant::now()),
            Err(_) => notes.forget_answer(&self.slot),
        });
        self.inventory.refresh(self.at);
        result
    }

    fn watching_time(&self) -> Duration {
        fragile::watching_time(&self.reading.config().sync)
    }
}

/// Asks until the copy answers, has exited, or has had `timeouts.control` to start.
async fn await_answer(client: &Client, copy: &Instance) -> Result<(), BackendError> {
    let give_up = Instant::now() + client.timeouts.control;
    loop {
        match client.check_function(copy).await {
            Err(problem)
                if !matches!(problem, BackendError::Exited) && Instant::now() < give_up =>
            {
                sleep(ANSWER_CHECK_PAUSE).await;
            }
            result => return result,
        }
    }
}

impl Drop for Changeover<'_> {
    fn drop(&mut self) {
        self.inventory.edit_readiness(self.at, &self.slot, |notes| notes.release(&self.slot));
    }
}
