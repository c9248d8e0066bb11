//! A deploy request with its stamp, as each backend is sent it.

use std::collections::BTreeMap;

use crate::config::BackendName;
use crate::inventory::View;
use crate::model::stamp::{EncodeError, check_room_below};
use crate::model::{Claim, Instance, Keyring, Provider, Rank, Stamp, StampState};
use crate::openfaas::{Deployment, FunctionId, annotation};
use crate::policy::placement::nesting;

/// A copy that is ready to be sent: its request has the slot for a name, and carries the sealed
/// stamp. A deploy or a repair makes one, and `put.rs` sends it.
pub struct StampedDeployment {
    pub function: FunctionId,
    pub rank: Rank,
    /// The request for every backend that is not in `tailored`.
    common: Deployment,
    tailored: BTreeMap<BackendName, Tailored>,
}

/// The request for a backend that has values of its own.
struct Tailored {
    request: Deployment,
    overrides_digest: String,
}

impl StampedDeployment {
    pub fn new(
        view: &View,
        stamp: &Stamp,
        deployed: &Deployment,
        backends: &[BackendName],
    ) -> Result<Self, EncodeError> {
        let plain = Stamp { overridden: None, ..stamp.clone() };
        let common = with_stamp(deployed.clone(), plain, deployed, &view.keys)?;
        let mut tailored = BTreeMap::new();
        for backend in backends {
            let Some(mut sent) = nesting::request_for(&view.snapshot, deployed, backend) else {
                continue;
            };
            if view.snapshot.backends.is_federator(backend) {
                sent.request
                    .annotations
                    .insert(annotation::VOUCHER.to_owned(), voucher(view, stamp, backend)?);
                if let Some(claim) = stamp.outer.as_deref().and_then(Claim::top_text) {
                    sent.request.annotations.insert(annotation::TOP_CLAIM.into(), claim.clone());
                }
            }
            let overrides_digest = sent.overridden.digest.clone();
            let stamp = Stamp { overridden: Some(Box::new(sent.overridden)), ..stamp.clone() };
            let request = with_stamp(sent.request, stamp, deployed, &view.keys)?;
            let inner = view.snapshot.backends.get(backend).and_then(|state| state.inner.as_ref());
            check_room_below(&request.annotations, inner.map_or(0, |inner| inner.depth()))?;
            tailored.insert(backend.clone(), Tailored { request, overrides_digest });
        }
        Ok(Self { function: stamp.function(), rank: stamp.rank, common, tailored })
    }

    /// The revision's name on the backends.
    pub fn slot(&self) -> &str {
        &self.common.service
    }

    pub fn secrets(&self) -> &[String] {
        &self.common.secrets
    }

    pub fn for_backend(&self, backend: &str) -> &Deployment {
        self.tailored.get(backend).map_or(&self.common, |tailored| &tailored.request)
    }

    /// Whether a copy is this write, or a later one.
    pub fn is_shown_by(&self, instance: &Instance, provider: Provider) -> bool {
        let is_sealed = true;
        let precedence = (is_sealed, Some(self.rank));
        let tailored = self.tailored.get(instance.backend());
        let digest = tailored.map_or("", |tailored| &tailored.overrides_digest);
        match &instance.stamp_state {
            // Some providers keep no annotations.
            StampState::Unstamped if provider.capabilities().may_drop_annotations => {
                instance.status().image == self.for_backend(instance.backend()).image
            }
            // A reseal or new overrides keep the rank, so here an equal rank is the earlier copy.
            StampState::Sealed { stamp, key }
                if !key.is_first || stamp.overrides_digest() != digest =>
            {
                instance.precedence() > precedence
            }
            _ => instance.precedence() >= precedence,
        }
    }
}

/// The voucher for a copy on an inner federator. A copy keeps the voucher that it has, so that a
/// federator which has yet to see a deploy is still believed.
fn voucher(view: &View, stamp: &Stamp, backend: &str) -> Result<String, EncodeError> {
    let before = view
        .snapshot
        .entry(&stamp.function())
        .and_then(|function| function.instance_on(backend, &stamp.slot().name));
    if let Some(text) = before.and_then(|copy| copy.voucher.as_ref()?.to_str().ok()) {
        return Ok(text.to_owned());
    }
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| EncodeError::Sealing)?;
    Ok(data_encoding::HEXLOWER.encode(&bytes))
}

fn with_stamp(
    mut sent: Deployment,
    mut stamp: Stamp,
    deployed: &Deployment,
    keys: &Keyring,
) -> Result<Deployment, EncodeError> {
    stamp.image = (sent.image != deployed.image).then(|| sent.image.clone());
    sent.service = stamp.slot().name.to_string();
    sent.annotations.extend(stamp.write(deployed, keys)?);
    Ok(sent)
}
