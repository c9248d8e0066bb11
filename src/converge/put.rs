//! Writes copies to the backends, and deletes them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use tokio::time::sleep;

use super::Writer;
use super::changeover::Changeover;
use super::stamped::StampedDeployment;
use crate::backend::{BackendError, WriteMode};
use crate::config::BackendName;
use crate::inventory::Reading;
use crate::model::{BackendNamespace, Function, Instance, Provider, Readiness};
use crate::openfaas::FunctionStatus;
use crate::policy::converge::fragile;

/// How many times a deploy writes again over an earlier deploy that has landed after it.
const MAX_REWRITES: u32 = 3;
/// A write that takes longer than this may have been overtaken by a removal.
const FIRST_CHECK: Duration = Duration::from_millis(200);

impl Writer {
    /// Writes one copy. Where the provider cannot tell whether the new code works, and the function
    /// has calls to lose, the write is guarded by a [`Changeover`].
    pub async fn put(
        &self,
        reading: &Reading,
        known: Option<&Function>,
        backend: &str,
        stamped: &StampedDeployment,
        write: WriteMode,
    ) -> Result<(), BackendError> {
        let at = reading.locate(backend, &stamped.function.namespace)?;
        let is_blind = reading.snapshot.backends.capabilities(backend).is_ready_once_running;
        let Some(function) = known.filter(|known| is_blind && known.exists()) else {
            return self.write_copy(reading, known, &at, stamped, write).await.map(drop);
        };
        let changeover = Changeover::begin(&self.inventory, reading, &at, stamped.slot());
        let has_another_copy = function.instances().nth(1).is_some();
        if has_another_copy && function.instance_on(backend, stamped.slot()).is_some() {
            changeover.let_calls_end().await;
        }
        let copy = self.write_copy(reading, known, &at, stamped, write).await?;
        changeover.prove(&copy).await
    }

    /// Writes one copy, reads it back, and shows it in the inventory.
    async fn write_copy(
        &self,
        reading: &Reading,
        known: Option<&Function>,
        at: &BackendNamespace,
        stamped: &StampedDeployment,
        mut write: WriteMode,
    ) -> Result<Instance, BackendError> {
        let backend = &*at.backend;
        let state = reading.snapshot.backends.get(backend);
        let provider = state.and_then(|state| state.provider()).unwrap_or(Provider::Other);
        let read = |status: FunctionStatus| Instance::read(at, status, &reading.keys, None);
        let client = reading.client(backend)?;
        let sent = stamped.for_backend(backend);

        let mut before = known
            .and_then(|known| known.instance_on(backend, stamped.slot()))
            .map(|instance| instance.stamp_digest);
        // The operator may still show the replicas of a namesake that it is deleting, which must
        // not end a move.
        let is_unproven = provider.capabilities().answers_before_it_acts
            && before.is_none()
            && known.is_some_and(|known| known.revision_in(stamped.slot()).is_some());
        let mut rewrites = if matches!(write, WriteMode::Either(_)) { MAX_REWRITES } else { 0 };
        loop {
            // A lower stamp that was not there before comes from a racing deploy, not from a
            // backend that is slow to show this write. So stop waiting, and write again.
            let has_landed = |status: &FunctionStatus| {
                let instance = read(status.clone());
                let is_racer = instance.stamp().is_some() && Some(instance.stamp_digest) != before;
                stamped.is_shown_by(&instance, provider) || (is_racer && rewrites > 0)
            };
            let result = client.deploy(at, provider, sent.clone(), write, has_landed).await;
            // A deletion that our deploy outranks has overtaken it.
            if matches!(result, Err(BackendError::Vanished)) && rewrites > 0 {
                rewrites -= 1;
                write = WriteMode::Either(None);
                continue;
            }
            let instance = match result {
                Ok(status) => read(status),
                Err(error) => {
                    // A failed write may still have changed something.
                    self.inventory.refresh(at);
                    return Err(error.in_public_terms(at));
                }
            };
            if stamped.is_shown_by(&instance, provider) {
                if is_unproven {
                    self.inventory.wrote_unproven(instance.clone());
                } else {
                    self.inventory.wrote(instance.clone());
                }
                return Ok(instance);
            }
            before = Some(instance.stamp_digest);
            rewrites -= 1;
            write = WriteMode::Either(Some(instance.readiness()));
        }
    }

    /// Creates or updates the copy on each of `backends`.
    pub(super) async fn put_all(
        &self,
        reading: &Reading,
        known: Option<&Function>,
        backends: &[BackendName],
        stamped: &StampedDeployment,
    ) -> Vec<(BackendName, Result<(), BackendError>)> {
        let before = |backend: &str| Some(known?.instance_on(backend, stamped.slot())?.readiness());
        let is_fragile = |backend: &BackendName| fragile::is_at_risk(&reading.snapshot, backend);
        let could_lose_a_copy =
            backends.iter().any(|backend| is_fragile(backend) && before(backend).is_some());
        let is_at_risk = |backend: &BackendName| could_lose_a_copy && is_fragile(backend);
        // The new code is tried first where there is nothing to lose.
        let mut backends = backends.to_vec();
        backends.sort_by_key(|backend| before(backend) == Some(Readiness::Ready));
        let put = |backend: BackendName| async move {
            let mode = WriteMode::Either(before(&backend));
            tokio::select! {
                biased;
                result = self.put(reading, known, &backend, stamped, mode) => result,
                () = self.await_removal(&backend, stamped) => Ok(()),
            }
        };
        write_all(backends, is_at_risk, put).await
    }

    /// Ends if a later removal overtakes a write, which would then never be read back.
    async fn await_removal(&self, backend: &str, stamped: &StampedDeployment) {
        let id = &stamped.function;
        let mut pause = FIRST_CHECK;
        loop {
            sleep(pause).await;
            let view = self.inventory.current();
            let is_removed = view.snapshot.entry(id).is_some_and(|function| {
                function
                    .tombstones()
                    .any(|mark| mark.covers(stamped.slot(), backend, stamped.rank.generation))
            });
            if is_removed {
                return;
            }
            if let Some(state) = view.snapshot.backends.get(backend)
                && let Some(location) = state.location(&id.namespace)
            {
                self.inventory.refresh(&location);
            }
            pause = view.config().sync.interval.min(pause * 2);
        }
    }

    pub async fn delete(
        &self,
        reading: &Reading,
        instance: &Arc<Instance>,
    ) -> Result<(), BackendError> {
        let backend = instance.backend();
        let provider = reading.snapshot.backends.get(backend).and_then(|state| state.provider());
        let (client, provider) = (reading.client(backend)?, provider.unwrap_or(Provider::Other));
        let deleted = client.delete(&instance.location, provider, &instance.name).await;
        deleted.map_err(|error| error.in_public_terms(&instance.location))?;
        self.inventory.deleted(instance.clone());
        Ok(())
    }
}

/// Makes the writes all at once, except those that put a copy at risk: see [`fragile`]. Those go
/// one by one, and once one has been sent and has failed, the rest of them are skipped.
async fn write_all<F: Future<Output = Result<(), BackendError>>>(
    backends: Vec<BackendName>,
    is_at_risk: impl Fn(&BackendName) -> bool,
    write: impl Fn(BackendName) -> F,
) -> Vec<(BackendName, Result<(), BackendError>)> {
    let (risky, safe): (Vec<_>, Vec<_>) = backends.into_iter().partition(is_at_risk);
    let one_by_one = async {
        let mut results = Vec::new();
        let mut has_failed = false;
        for next in risky {
            let result =
                if has_failed { Err(BackendError::Skipped) } else { write(next.clone()).await };
            has_failed |= result.as_ref().is_err_and(|error| !error.was_not_sent());
            results.push((next, result));
        }
        results
    };
    let at_once: Vec<F> = safe.iter().cloned().map(&write).collect();
    let (results, rest) = join(join_all(at_once), one_by_one).await;
    safe.into_iter().zip(results).chain(rest).collect()
}
