//! A user's `release` or `rollback`. It writes marks, and to no function.

use super::{WriteError, Writer, Written};
use crate::config::{BackendName, User};
use crate::inventory::{ReadScope, Reading};
use crate::model::{BackendNamespace, Function};
use crate::openfaas::FunctionId;
use crate::policy::keepers::Keepers;
use crate::policy::placement::{AdmitError, admit};
use crate::policy::revisions::release::{self, ReleasePlan, ReleaseRequest};
use crate::policy::unreadable;

/// Whether a request is carried out, or only planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Write,
    DryRun,
}

/// A release or rollback that was accepted.
pub struct Released {
    /// Its `revision` is the one that is released or withdrawn.
    pub written: Written,
    /// `false` for a rollback that found the last deploy or release withdrawn already.
    pub changes_anything: bool,
    /// The function as the request leaves it, or would.
    pub function: Option<Function>,
}

impl Writer {
    pub async fn release(
        &self,
        user: &User,
        id: &FunctionId,
        request: &ReleaseRequest,
        effort: Effort,
    ) -> Result<Released, WriteError> {
        let _lock = self.locks.lock(id).await;
        let known = self.inventory.current().snapshot.entry(id).cloned();
        let reading = self.read(&ReadScope::function(id, known.as_deref(), None, true)).await;
        let function = reading.snapshot.function(&id.namespace, &id.name);
        let function = function.ok_or_else(|| WriteError::NotFound(id.clone()))?;
        if let Some(cause) = unreadable::lock_cause(function) {
            return Err(AdmitError::Locked(id.clone(), cause).into());
        }
        let config = reading.config();
        let generation =
            admit::next_generation(Some(function), self.inventory.now_millis(), fastrand::u32(..));
        let ReleasePlan { revision, marks } =
            release::plan(config, user, function, request, generation)?;

        let mut stores = mark_stores(&reading, function);
        stores.retain(|at| user.has_backend(&at.backend));
        // A rollback goes by the marks that are there, so some must have been read.
        let evidence = reading.evidence();
        let was_read = |at: &BackendNamespace| {
            evidence.secrets(&at.backend, &id.namespace).is_current()
                || evidence.functions(&at.backend, &id.namespace).is_partial()
        };
        if !stores.iter().any(was_read) {
            return Err(WriteError::NoMarkStore(id.clone()));
        }
        let planned = Released {
            written: Written { revision: revision.tag.clone(), ..Written::default() },
            changes_anything: !marks.is_empty(),
            function: self.inventory.with_marks(id, marks.clone()),
        };
        if effort == Effort::DryRun || marks.is_empty() {
            return Ok(planned);
        }
        let results = self.store_marks(&reading, &stores, &marks, "the release is recorded").await;
        let backends = results.successes();
        if backends.is_empty() {
            return Err(results.into());
        }
        let keepers = Keepers::of(reading.evidence(), function).names.into_iter();
        let lacks_it = |name: &BackendName| {
            !backends.contains(name) || evidence.functions(name, &id.namespace).is_partial()
        };
        let pending =
            keepers.filter(|name| user.has_backend(name) && lacks_it(name)).cloned().collect();
        self.hand_over_release(&reading, function, Some(user)).await;
        Ok(Released { written: Written { backends, pending, ..planned.written }, ..planned })
    }
}

/// Where a function's marks can be stored now.
pub(super) fn mark_stores(reading: &Reading, function: &Function) -> Vec<BackendNamespace> {
    let evidence = reading.evidence();
    let keepers = Keepers::of(evidence, function).names.into_iter();
    keepers.filter_map(|name| evidence.mark_store(name, &function.id.namespace)).collect()
}
