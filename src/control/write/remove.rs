//! A removal: the tombstone first, then the copies.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Failures, WriteError, Writer, Written};
use crate::backend::BackendError;
use crate::config::User;
use crate::inventory::{Scope, View};
use crate::model::{Copy, Generation, Grave, Location, Tombstone};
use crate::openfaas::{FunctionId, Secret};
use crate::policy::removal::{self, Removal};
use crate::policy::{admit, resolve};

const RECORDED: &str = "the removal is recorded";

impl Writer {
    /// `asked` is as the user wrote it: it may end in a revision.
    pub async fn remove(
        &self,
        user: &User,
        asked: &FunctionId,
        gave_namespace: bool,
    ) -> Result<Written, WriteError> {
        let known =
            resolve::find(&self.inventory.current().snapshot, &asked.namespace, &asked.name)
                .map(|found| found.function.id.clone());
        let _turn = self.locks.lock(known.as_ref().unwrap_or(asked)).await;
        // A bare name that is not here must be looked for elsewhere, to be refused.
        let is_here = gave_namespace || known.is_some();
        let view = self.read(&if is_here { Scope::of(&asked.namespace) } else { Scope::All }).await;

        let removal = removal::plan(&view.snapshot, user, asked, gave_namespace)?;
        let known = view.snapshot.entry(&removal.function).map(AsRef::as_ref);
        let now = (self.inventory.clock)();
        let generation = admit::next_generation(view.config(), known, now, fastrand::u32(..));
        self.carry_out(&view, &removal, generation).await
    }

    /// The tombstone covers the copies from before `generation`.
    pub async fn carry_out(
        &self,
        view: &View,
        removal: &Removal,
        generation: Generation,
    ) -> Result<Written, WriteError> {
        let slot = removal.slot.as_deref();
        let tombstone = Tombstone::new(&removal.function, slot, generation, &view.keys);
        removal.check(tombstone.is_some() && !removal.graveyards.is_empty())?;
        let burials = tombstone.iter().flat_map(|tombstone| {
            removal.graveyards.iter().map(move |at| self.bury(view, at, tombstone))
        });
        let mut burial = Failures::default();
        for (at, result) in
            removal.graveyards.iter().zip(join_all(burials.collect::<Vec<_>>()).await)
        {
            burial.note(at, result, RECORDED);
        }
        let has_tombstone = !burial.successes().is_empty();
        if !has_tombstone && burial.errors().any(|(_, error)| error.may_have_landed()) {
            let (function, lines) = (removal.function.clone(), burial.to_string());
            return Err(removal::Refusal::Unrecorded { function, lines }.into());
        }
        removal.check(has_tombstone)?;
        if let Some(tombstone) = tombstone.filter(|_| !has_tombstone) {
            self.memory.could_not_record(tombstone);
        }

        let mut lines = self.delete_all(view, &removal.copies).await;
        // Its copies are hidden and will go, even if no deletion has got through.
        let is_assured = has_tombstone && removal.copies.iter().all(|copy| copy.stamp().is_some());
        if is_assured {
            burial.successes().iter().for_each(|backend| lines.done(backend, RECORDED));
        }
        let mut written = lines.conclude(is_assured)?;
        written.pending.extend(removal.silent.iter().cloned());
        written.pending.sort();
        Ok(written)
    }

    async fn bury(
        &self,
        view: &View,
        at: &Location,
        tombstone: &Tombstone,
    ) -> Result<(), BackendError> {
        let (name, value) = (tombstone.secret.to_string(), Tombstone::VALUE.to_owned());
        let secret = Secret { name, value, ..Secret::default() };
        view.client(&at.backend)?.put_secret(at, &secret, false).await?;
        self.inventory.buried(Grave { location: at.clone(), tombstone: tombstone.clone() });
        Ok(())
    }

    async fn delete_all(&self, view: &View, copies: &[Arc<Copy>]) -> Failures {
        const AT_ONCE: usize = 32;
        let mut lines = Failures::default();
        for copies in copies.chunks(AT_ONCE) {
            let deletions: Vec<_> = copies.iter().map(|copy| self.delete(view, copy)).collect();
            for (copy, result) in copies.iter().zip(join_all(deletions).await) {
                lines.add(copy.backend(), result, "removed");
            }
        }
        lines
    }
}
