//! A deploy request with its stamp, as one backend is sent it.

use std::sync::Arc;

use super::Writer;
use crate::backend::{BackendError, Write};
use crate::inventory::View;
use crate::model::{Copy, Keys, Mark, Provider, Rank, Stamp, stamp};
use crate::openfaas::{Deployment, FunctionId, FunctionStatus};

/// How often a deploy writes again over an earlier one that has landed after it.
const MAX_REWRITES: u32 = 3;

pub struct Parcel {
    pub function: FunctionId,
    pub rank: Rank,
    pub is_sealed: bool,
    request: Deployment,
}

impl Parcel {
    pub fn new(
        stamp: &Stamp,
        request: &Deployment,
        keys: &Keys,
    ) -> Result<Self, stamp::WriteError> {
        let mut stamped = Deployment { service: stamp.slot().name.to_string(), ..request.clone() };
        stamped.annotations.extend(stamp.write(request, keys)?);
        let is_sealed = !keys.is_empty();
        Ok(Self { function: stamp.function(), rank: stamp.rank, is_sealed, request: stamped })
    }

    /// Its name on the backends.
    pub fn slot(&self) -> &str {
        &self.request.service
    }

    /// Whether a copy is this write, or a later one.
    fn is_shown_by(&self, copy: &Copy, provider: Provider) -> bool {
        let own = (self.is_sealed, Some(self.rank));
        match copy.mark {
            // Some providers keep no annotations.
            Mark::Unstamped if provider == Provider::Other => {
                copy.status().image == self.request.image
            }
            Mark::Sealed { with_first_key: false, .. } => copy.precedence() > own,
            _ => copy.precedence() >= own,
        }
    }
}

impl Writer {
    /// Writes one copy, reads it back, and shows it in the inventory.
    pub async fn put(
        &self,
        view: &View,
        backend: &str,
        parcel: &Parcel,
        mut write: Write,
    ) -> Result<(), BackendError> {
        let at = view.locate(backend, &parcel.function.namespace)?;
        let site = view.snapshot.sites.get(backend);
        let provider = site.and_then(|site| site.provider()).unwrap_or(Provider::Other);
        let read = |status: FunctionStatus| Copy::read(&at, status, &view.keys, None);
        let client = view.client(backend)?;
        let known = view.snapshot.entry(&parcel.function);
        let mut before = known
            .and_then(|known| known.copy_on(backend, parcel.slot()))
            .map(|copy| copy.stamp_digest);
        let mut rewrites = if matches!(write, Write::Either(_)) { MAX_REWRITES } else { 0 };
        loop {
            // A lower stamp that was not there before is a racing deploy's, and no lag.
            let has_landed = |status: &FunctionStatus| {
                let copy = read(status.clone());
                let is_racer = copy.stamp().is_some() && Some(copy.stamp_digest) != before;
                parcel.is_shown_by(&copy, provider) || is_racer && rewrites > 0
            };
            let result =
                client.deploy(&at, provider, parcel.request.clone(), write, has_landed).await;
            // A failed write may still have changed something.
            let copy = read(
                result
                    .inspect_err(|_| self.inventory.nudge(&at))
                    .map_err(|error| error.in_public_terms(&at))?,
            );
            if parcel.is_shown_by(&copy, provider) {
                self.inventory.wrote(copy);
                return Ok(());
            }
            (before, rewrites) = (Some(copy.stamp_digest), rewrites - 1);
            write = Write::Either(Some(copy.readiness()));
        }
    }

    pub async fn delete(&self, view: &View, copy: &Arc<Copy>) -> Result<(), BackendError> {
        let deleted = view.client(copy.backend())?.delete(&copy.location, &copy.name).await;
        deleted.map_err(|error| error.in_public_terms(&copy.location))?;
        self.inventory.deleted(copy.clone());
        Ok(())
    }
}
