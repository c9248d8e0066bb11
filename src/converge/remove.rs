//! A removal: the tombstone first, then the copies.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{BackendResults, WriteError, Writer, Written};
use crate::config::User;
use crate::inventory::{ReadScope, Reading};
use crate::model::{Evidence, Instance, Mark};
use crate::openfaas::FunctionId;
use crate::policy::converge::removal::{self, Removal, RemovalError};
use crate::policy::placement::admit;
use crate::policy::routing::resolve;

const RECORDED: &str = "the removal is recorded";

impl Writer {
    /// Removes a function, or one revision. `named` is as the user wrote it: it may end in a
    /// revision.
    pub async fn remove(
        &self,
        user: &User,
        named: &FunctionId,
        gave_namespace: bool,
    ) -> Result<Written, WriteError> {
        let before = self.inventory.current();
        let known = resolve::find(&before.snapshot, &named.namespace, &named.name);
        let known = known.map(|found| found.function.clone());
        let id = known.as_ref().map_or(named, |function| &function.id);
        // A tombstone covers the revisions that only a listing would show.
        let mut scope = ReadScope::function(id, known.as_deref(), None, known.is_none());
        let evidence = Evidence::of(&before.snapshot);
        if let Some(holders) =
            known.as_ref().and_then(|known| removal::must_answer(evidence, known))
        {
            scope = scope.involving(before.config(), &holders);
        }
        drop(before);

        let _lock = self.locks.lock(id).await;
        let mut reading = self.read(&scope).await;
        // A bare name that is not here must be looked for elsewhere, to be refused.
        let is_here = resolve::find(&reading.snapshot, &named.namespace, &named.name).is_some();
        if !gave_namespace && !is_here {
            let limit = reading.config().timeouts.list;
            reading.view = self.inventory.read(&ReadScope::All, limit, "timeouts.list").await.view;
        }

        let removal = removal::plan(reading.evidence(), user, named, gave_namespace)?;
        let known = reading.snapshot.entry(&removal.function).map(AsRef::as_ref);
        let now = self.inventory.now_millis();
        let generation = admit::next_generation(known, now, fastrand::u32(..));
        let revision = match (&removal.slot, known) {
            (Some(slot), Some(function)) => {
                function.revision_in(slot).and_then(|revision| revision.tag.clone())
            }
            _ => None,
        };
        let written =
            self.execute_removal(&reading, &removal, removal.tombstones(generation)).await?;
        Ok(Written { revision, ..written })
    }

    /// Removes a function that went with a dropped backend, and runs nowhere. Its tombstone tells
    /// every federator to stop deploying it again.
    pub async fn remove_lost(&self, user: &User, id: &FunctionId) -> Result<Written, WriteError> {
        let _lock = self.locks.lock(id).await;
        let reading = self.read(&ReadScope::function(id, None, None, false)).await;
        let known = reading.snapshot.entry(id).map(AsRef::as_ref);
        let generation =
            admit::next_generation(known, self.inventory.now_millis(), fastrand::u32(..));
        let removal = removal::of_absent(reading.evidence(), user, id);
        self.execute_removal(&reading, &removal, removal.tombstones(generation)).await
    }

    /// Stores the tombstones, and deletes the copies.
    pub(super) async fn execute_removal(
        &self,
        reading: &Reading,
        removal: &Removal,
        mut tombstones: Vec<Mark>,
    ) -> Result<Written, WriteError> {
        tombstones.retain(|mark| mark.unsigned_name().is_some());
        let stores = if tombstones.is_empty() { &[][..] } else { &removal.stores };
        removal.check(!stores.is_empty())?;

        let recorded = self.store_marks(reading, stores, &tombstones, RECORDED).await;
        let has_tombstone = !recorded.successes().is_empty();
        if !has_tombstone && recorded.errors().any(|(_, error)| error.may_have_landed()) {
            let function = removal.function.clone();
            return Err(RemovalError::Unrecorded { function, results: recorded.to_string() }.into());
        }
        removal.check(has_tombstone)?;
        if !has_tombstone {
            for tombstone in tombstones {
                self.recent.could_not_record(tombstone);
            }
        }

        let mut results = self.delete_all(reading, &removal.copies).await;
        // A tombstone hides stamped copies, and they will go even if no deletion has got through.
        let is_assured = has_tombstone && removal.copies.iter().all(|copy| copy.stamp().is_some());
        let mut written = if is_assured {
            for backend in &recorded.successes() {
                results.done(backend, RECORDED);
            }
            results.allow_outages()?
        } else {
            results.require_all()?
        };
        written.pending.extend(removal.silent.iter().cloned());
        written.pending.sort();
        Ok(written)
    }

    async fn delete_all(&self, reading: &Reading, instances: &[Arc<Instance>]) -> BackendResults {
        const AT_ONCE: usize = 32;
        let mut results = BackendResults::default();
        for instances in instances.chunks(AT_ONCE) {
            let deletions: Vec<_> =
                instances.iter().map(|instance| self.delete(reading, instance)).collect();
            for (instance, result) in instances.iter().zip(join_all(deletions).await) {
                results.add(instance.backend(), result, "removed");
            }
        }
        results
    }
}
