//! Writes marks to the backends, and deletes them.

use futures_util::future::join_all;

use super::{BackendResults, Writer};
use crate::backend::BackendError;
use crate::inventory::Reading;
use crate::model::{BackendNamespace, Mark, StoredMark};
use crate::openfaas::Secret;

impl Writer {
    /// Writes to all the backends at once. Each backend gets the marks in order, until one fails.
    /// `done` is what the results call a success.
    pub(super) async fn store_marks(
        &self,
        reading: &Reading,
        stores: &[BackendNamespace],
        marks: &[Mark],
        done: &'static str,
    ) -> BackendResults {
        let writes = stores.iter().map(|at| async move {
            for mark in marks {
                self.write_mark(reading, at, mark).await?;
            }
            Ok(())
        });
        let mut results = BackendResults::default();
        for (at, result) in stores.iter().zip(join_all(writes.collect::<Vec<_>>()).await) {
            results.note(at, result, done);
        }
        results
    }

    pub(super) async fn write_mark(
        &self,
        reading: &Reading,
        at: &BackendNamespace,
        mark: &Mark,
    ) -> Result<(), BackendError> {
        let stored = StoredMark::sign(mark, at, &reading.keys).ok_or(BackendError::UNSUPPORTED)?;
        let name = stored.secret.to_string();
        let secret = Secret { name, value: Mark::VALUE.to_owned(), ..Secret::default() };
        // A mark's name says everything, so it is no failure if the secret exists already.
        reading.client(&at.backend)?.create_secret(at, &secret).await?;
        self.inventory.wrote_mark(&stored);
        Ok(())
    }

    /// Stores or deletes an outer federator's mark, under its wrapped name. The outer
    /// federator stores it again while some backend lacks it.
    pub async fn write_outer_mark(
        &self,
        reading: &Reading,
        stores: &[BackendNamespace],
        name: String,
        is_deletion: bool,
    ) -> BackendResults {
        let secret = &Secret { name, value: Mark::VALUE.to_owned(), ..Secret::default() };
        let writes = stores.iter().map(|at| async move {
            let client = reading.client(&at.backend)?;
            if is_deletion {
                client.delete_secret(at, &secret.name).await.map(drop)
            } else {
                client.create_secret(at, secret).await.map(drop)
            }
        });
        let mut results = BackendResults::default();
        for (at, result) in stores.iter().zip(join_all(writes.collect::<Vec<_>>()).await) {
            results.note(at, result, "written");
        }
        results
    }

    pub(super) async fn delete_mark(
        &self,
        reading: &Reading,
        stored: &StoredMark,
    ) -> Result<(), BackendError> {
        let at = &stored.location;
        reading.client(&at.backend)?.delete_secret(at, &stored.secret).await?;
        self.inventory.deleted_mark(stored);
        Ok(())
    }
}
