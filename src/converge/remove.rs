//! A removal: the tombstone first, then the copies.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{BackendResults, WriteError, Writer, Written};
use crate::backend::BackendError;
use crate::config::User;
use crate::inventory::{ReadScope, Reading};
use crate::model::{BackendNamespace, Generation, Instance, StoredTombstone, Tombstone};
use crate::openfaas::{FunctionId, Secret};
use crate::policy::converge::removal::{self, Removal};
use crate::policy::placement::admit;
use crate::policy::routing::resolve;

const RECORDED: &str = "the removal is recorded";

impl Writer {
    /// `asked` is as the user wrote it: it may end in a revision.
    pub async fn remove(
        &self,
        user: &User,
        named: &FunctionId,
        gave_namespace: bool,
    ) -> Result<Written, WriteError> {
        let known =
            resolve::find(&self.inventory.current().snapshot, &named.namespace, &named.name)
                .map(|found| found.function.id.clone());
        let _lock = self.locks.lock(known.as_ref().unwrap_or(named)).await;
        // A bare name that is not here must be looked for elsewhere, to be refused.
        let is_here = gave_namespace || known.is_some();
        let view = self
            .read(&if is_here { ReadScope::of(&named.namespace) } else { ReadScope::All })
            .await;

        let removal = removal::plan(view.evidence(), user, named, gave_namespace)?;
        let known = view.snapshot.entry(&removal.function).map(AsRef::as_ref);
        let now = self.inventory.now_millis();
        let generation = admit::next_generation(view.config(), known, now, fastrand::u32(..));
        self.execute_removal(&view, &removal, generation).await
    }

    /// The tombstone covers the copies from before `generation`.
    pub async fn execute_removal(
        &self,
        view: &Reading,
        removal: &Removal,
        generation: Generation,
    ) -> Result<Written, WriteError> {
        let slot = removal.slot.as_deref();
        let tombstone = Tombstone::new(&removal.function, slot, generation, &view.keys);
        removal.check(tombstone.is_some() && !removal.stores.is_empty())?;
        let writes = tombstone.iter().flat_map(|tombstone| {
            removal.stores.iter().map(move |at| self.write_tombstone(view, at, tombstone))
        });
        let mut recorded = BackendResults::default();
        for (at, result) in removal.stores.iter().zip(join_all(writes.collect::<Vec<_>>()).await) {
            recorded.note(at, result, RECORDED);
        }
        let has_tombstone = !recorded.successes().is_empty();
        if !has_tombstone && recorded.errors().any(|(_, error)| error.may_have_landed()) {
            let (function, results) = (removal.function.clone(), recorded.to_string());
            return Err(removal::RemovalError::Unrecorded { function, results }.into());
        }
        removal.check(has_tombstone)?;
        if let Some(tombstone) = tombstone.filter(|_| !has_tombstone) {
            self.recent.could_not_record(tombstone);
        }

        let mut results = self.delete_all(view, &removal.copies).await;
        // Its copies are hidden and will go, even if no deletion has got through.
        let is_assured =
            has_tombstone && removal.copies.iter().all(|instance| instance.stamp().is_some());
        if is_assured {
            recorded.successes().iter().for_each(|backend| results.done(backend, RECORDED));
        }
        let mut written = results.conclude(is_assured)?;
        written.pending.extend(removal.silent.iter().cloned());
        written.pending.sort();
        Ok(written)
    }

    async fn write_tombstone(
        &self,
        view: &Reading,
        at: &BackendNamespace,
        tombstone: &Tombstone,
    ) -> Result<(), BackendError> {
        let (name, value) = (tombstone.secret.to_string(), Tombstone::VALUE.to_owned());
        let secret = Secret { name, value, ..Secret::default() };
        view.client(&at.backend)?.put_secret(at, &secret, false).await?;
        self.inventory.wrote_tombstone(StoredTombstone {
            location: at.clone(),
            tombstone: tombstone.clone(),
        });
        Ok(())
    }

    async fn delete_all(&self, view: &Reading, copies: &[Arc<Instance>]) -> BackendResults {
        const AT_ONCE: usize = 32;
        let mut results = BackendResults::default();
        for copies in copies.chunks(AT_ONCE) {
            let deletions: Vec<_> =
                copies.iter().map(|instance| self.delete(view, instance)).collect();
            for (instance, result) in copies.iter().zip(join_all(deletions).await) {
                results.add(instance.backend(), result, "removed");
            }
        }
        results
    }
}
