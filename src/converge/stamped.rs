//! A deploy request with its stamp, as each backend is sent it.

use std::collections::BTreeMap;

use crate::config::BackendName;
use crate::inventory::View;
use crate::model::stamp::{EncodeError, check_room_below};
use crate::model::{Claim, Instance, Keyring, Provider, Rank, Stamp, StampState};
use crate::openfaas::{Deployment, FunctionId, annotation};
use crate::policy::placement::nesting;

pub struct StampedDeployment {
    pub function: FunctionId,
    pub rank: Rank,
    /// For the backends that have no values of their own.
    common: Deployment,
    /// For the others, each with the digest of its overrides.
    own: BTreeMap<BackendName, (Deployment, String)>,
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
        let mut own = BTreeMap::new();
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
            let digest = sent.overridden.digest.clone();
            let stamp = Stamp { overridden: Some(Box::new(sent.overridden)), ..stamp.clone() };
            let request = with_stamp(sent.request, stamp, deployed, &view.keys)?;
            let inner = view.snapshot.backends.get(backend).and_then(|own| own.inner.as_ref());
            check_room_below(&request.annotations, inner.map_or(0, |inner| inner.depth()))?;
            own.insert(backend.clone(), (request, digest));
        }
        Ok(Self { function: stamp.function(), rank: stamp.rank, common, own })
    }

    /// Its name on the backends.
    pub fn slot(&self) -> &str {
        &self.common.service
    }

    pub fn secrets(&self) -> &[String] {
        &self.common.secrets
    }

    pub fn for_backend(&self, backend: &str) -> &Deployment {
        self.own.get(backend).map_or(&self.common, |(request, _)| request)
    }

    /// Whether a copy is this write, or a later one.
    pub fn is_shown_by(&self, instance: &Instance, provider: Provider) -> bool {
        let is_sealed = true;
        let precedence = (is_sealed, Some(self.rank));
        let digest = self.own.get(instance.backend()).map_or("", |(_, digest)| digest);
        match &instance.stamp_state {
            // Some providers keep no annotations.
            StampState::Unstamped if provider.capabilities().may_drop_annotations => {
                instance.status().image == self.for_backend(instance.backend()).image
            }
            StampState::Sealed { stamp, key }
                if !key.is_first || stamp.overrides_digest() != digest =>
            {
                instance.precedence() > precedence
            }
            _ => instance.precedence() >= precedence,
        }
    }
}

/// A copy keeps its own, so that a federator which has yet to see a deploy is still believed.
fn voucher(view: &View, stamp: &Stamp, backend: &str) -> Result<String, EncodeError> {
    let before = view
        .snapshot
        .entry(&stamp.function())
        .and_then(|own| own.instance_on(backend, &stamp.slot().name));
    if let Some(text) = before.and_then(|own| own.voucher.as_ref()?.to_str().ok()) {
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
