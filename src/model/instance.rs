//! One function on one backend, as that backend last described it.

use std::sync::{Arc, OnceLock};

use http::HeaderValue;
use http::uri::PathAndQuery;

use super::stamp::{self, DecodeError, StampState};
use super::{Claim, Generation, Keyring, Lag, Rank, Stamp, UsedKey, digest};
use crate::config::{BackendName, Config};
use crate::openfaas::{FunctionId, FunctionStatus, Resources, TextMap, annotation, image};

/// One namespace of one backend.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackendNamespace {
    pub backend: BackendName,
    pub namespace: Arc<str>,
    /// What the backend calls it. `None` if it has no namespaces.
    pub own_namespace: Option<Arc<str>>,
}

impl BackendNamespace {
    /// The same namespace, after its backend has been given this name.
    pub fn on_backend(&self, backend: &BackendName) -> Self {
        Self { backend: backend.clone(), ..self.clone() }
    }
}

/// A copy: one function on one backend, with its stamp opened.
///
/// [`Instance::read`] makes one from each status that a backend gives. It holds only what the
/// backend said, so it may also be a function that no federator deployed, or a forgery. Whether it
/// is trusted and takes calls is decided later: see [`InstanceState`](super::InstanceState).
///
/// Snapshots share instances through an `Arc`. When the status changes, a new instance is made.
#[derive(Clone, Debug)]
pub struct Instance {
    pub location: BackendNamespace,
    /// Its name on the backend.
    pub name: Arc<str>,
    pub stamp_state: StampState,
    /// What it says of itself in the clear. Set only if its stamp is unreadable.
    claim: Option<Box<Claim>>,
    /// Tells whether the stamp's text has changed, so that it need not be opened again.
    pub stamp_digest: u64,
    pub replicas: u64,
    /// How many of the replicas can take calls.
    pub available: u64,
    /// Set where this federator knows better than the counts: see `inventory/readiness.rs`.
    known_readiness: Option<Readiness>,
    /// The backend's count of its calls.
    pub invocations: f64,
    /// Its memory request in bytes, else its limit, else 0.
    pub memory: u64,
    /// The names of the secrets that it uses.
    pub secrets: Vec<String>,
    /// Equal for copies that run the same image.
    pub image_digest: u64,
    /// Whether its image has been changed on the backend since it was stamped.
    pub is_edited: bool,
    /// What an inner federator wants to see before it believes a call's user.
    pub voucher: Option<Box<HeaderValue>>,
    /// Where its backend says that its deploy does not serve yet: on the backend itself, or, for a
    /// federator, on backends below it.
    pub reported_lags: Box<[Lag]>,
    /// Set by the first call that has no path or query of its own.
    pub bare_target: OnceLock<Box<BareTarget>>,
    /// A digest of its time of creation, which tells it from an earlier copy of the same name.
    created: u64,
    /// The status without its stamp. As JSON it takes a sixth of the memory.
    description: Box<str>,
}

/// The target `PREFIX/function/NAME.NAMESPACE` of a copy. Most calls add nothing to it, and so need
/// not build and parse a target of their own.
#[derive(Clone, Debug)]
pub struct BareTarget {
    /// The path of the backend's URL at the time. A copy may outlive an edit of that URL.
    pub prefix: Box<str>,
    pub target: PathAndQuery,
}

/// Whether a copy can take a call now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readiness {
    /// A replica is available.
    Ready,
    /// Scaled to zero, or waking from that.
    Cold,
    /// The copy has replicas, but none is available.
    Starting,
}

impl Instance {
    /// Reads a status. `before` is the same copy as last seen, under the same keys.
    pub fn read(
        location: &BackendNamespace,
        mut status: FunctionStatus,
        keys: &Keyring,
        before: Option<&Self>,
    ) -> Self {
        let (stamp_parts, annotations): (TextMap, TextMap) =
            std::mem::take(&mut status.annotations)
                .into_iter()
                .partition(|(key, _)| annotation::is_stamp(key));
        status.annotations = annotations;
        let name: Arc<str> = status.name.as_str().into();
        let stamp_digest = digest(&stamp_parts);
        let stamp_state = match before.filter(|before| before.stamp_digest == stamp_digest) {
            Some(before) => before.stamp_state.clone(),
            None => {
                let slot = FunctionId::new(location.namespace.clone(), name.clone());
                stamp::read(&stamp_parts, &slot, keys)
            }
        };
        let claim = matches!(stamp_state, StampState::Unreadable(_)).then(|| {
            let stated = stamp_parts.get(annotation::CLAIM);
            let stated = stated.and_then(|text| Claim::parse(text, &name));
            Box::new(stated.unwrap_or_else(|| Claim::guess(&status)))
        });
        let running = image::short(&status.image);
        let sent = stamp_state.stamp().and_then(|stamp| stamp.sent_image());
        let voucher = stamp_parts.get(annotation::VOUCHER).and_then(|text| text.parse().ok());
        let lags = status.annotations.remove(annotation::LAGS).unwrap_or_default();
        let reported_lags = match status.annotations.get(annotation::UPDATE) {
            Some(update) => Box::from([Lag::of_update(&location.backend, update)]),
            None => Lag::read_all(&location.backend, &lags),
        };
        Self {
            voucher: voucher.map(Box::new),
            reported_lags,
            bare_target: OnceLock::new(),
            image_digest: digest(running),
            is_edited: sent
                .is_some_and(|sent| !running.is_empty() && running != image::short(&sent)),
            location: location.clone(),
            name,
            stamp_state,
            claim,
            stamp_digest,
            replicas: status.replicas,
            available: status.available_replicas,
            known_readiness: None,
            invocations: status.invocation_count,
            memory: Resources::reserved_memory(status.requests.as_ref(), status.limits.as_ref()),
            created: digest(&status.created_at),
            description: serde_json::to_string(&status).unwrap_or_default().into(),
            secrets: status.secrets,
        }
    }

    /// Whether its own backend says that its deploy has failed.
    pub fn has_failed_update(&self) -> bool {
        self.reported_lags.iter().any(|lag| lag.has_failed() && lag.backend == **self.backend())
    }

    pub fn backend(&self) -> &BackendName {
        &self.location.backend
    }

    /// The names in its stamp that the routing file lacks, if its backend has been renamed. One of
    /// them is the name that the backend had. Empty if the stamp names the backend.
    pub fn lapsed_names<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = &'a BackendName> {
        let stamp = self.stamp().filter(|stamp| !stamp.backends.contains(self.backend()));
        let names = stamp.into_iter().flat_map(|stamp| &stamp.backends);
        names.filter(|name| config.backend(name).is_none())
    }

    /// The same copy under another backend's name, as after a rename.
    pub fn on_backend(&self, backend: &BackendName) -> Self {
        Self { location: self.location.on_backend(backend), ..self.clone() }
    }

    /// Its public namespace, and its name on the backend.
    pub fn slot(&self) -> FunctionId {
        FunctionId::new(self.location.namespace.clone(), self.name.clone())
    }

    /// The public function that it claims to be a copy of.
    pub fn function(&self) -> FunctionId {
        match (self.stamp(), &self.claim) {
            (Some(stamp), _) => stamp.function(),
            (None, Some(claim)) => self.slot().sibling(claim.name.clone()),
            (None, None) => self.slot(),
        }
    }

    /// The revision that it claims to be. `None` if it was deployed with revisions off.
    pub fn revision(&self) -> Option<&Arc<str>> {
        match self.stamp() {
            Some(stamp) => stamp.revision.as_ref(),
            None => self.claim.as_ref()?.revision.as_ref(),
        }
    }

    /// Why its stamp cannot be read, if it has one that cannot.
    pub fn unreadable_because(&self) -> Option<DecodeError> {
        match self.stamp_state {
            StampState::Unreadable(cause) => Some(cause),
            _ => None,
        }
    }

    pub fn is_unreadable(&self) -> bool {
        self.unreadable_because().is_some()
    }

    /// The deploy that a copy with an unreadable stamp says it is of.
    pub fn claimed_generation(&self) -> Option<Generation> {
        self.claim.as_ref()?.generation
    }

    /// The status that the backend gave, without the stamp. It is parsed anew each time.
    pub fn status(&self) -> FunctionStatus {
        serde_json::from_str(&self.description).unwrap_or_default()
    }

    pub fn stamp(&self) -> Option<&Arc<Stamp>> {
        self.stamp_state.stamp()
    }

    pub fn is_sealed(&self) -> bool {
        matches!(self.stamp_state, StampState::Sealed { .. })
    }

    /// The key that sealed its stamp.
    pub fn key(&self) -> Option<UsedKey> {
        match self.stamp_state {
            StampState::Sealed { key, .. } => Some(key),
            _ => None,
        }
    }

    pub fn needs_old_key(&self) -> bool {
        self.key().is_some_and(|key| !key.is_first)
    }

    pub fn rank(&self) -> Option<Rank> {
        self.stamp().map(|stamp| stamp.rank)
    }

    pub fn generation(&self) -> Option<Generation> {
        self.rank().map(|rank| rank.generation)
    }

    /// Orders the copies of one slot. A sealed copy is above every unsealed copy, whatever their
    /// ranks, because anyone can forge a plain stamp.
    pub fn precedence(&self) -> (bool, Option<Rank>) {
        (self.is_sealed(), self.rank())
    }

    /// Whether this is the same object on the backend as `other`, and no later write of it.
    pub fn is_remnant_of(&self, other: &Self) -> bool {
        self.created == other.created
            && self.stamp().is_some() == other.stamp().is_some()
            && self.precedence() <= other.precedence()
    }

    pub fn readiness(&self) -> Readiness {
        self.known_readiness.unwrap_or(match (self.replicas, self.available) {
            (0, 0) => Readiness::Cold,
            (_, 0) => Readiness::Starting,
            _ => Readiness::Ready,
        })
    }

    /// The same copy, whose readiness is this whatever its counts say.
    pub fn known_to_be(&self, readiness: Readiness) -> Self {
        Self { known_readiness: Some(readiness), ..self.clone() }
    }

    /// Whether its deploy was written over a running copy, whose replicas may be the ready ones.
    pub fn was_updated_in_place(&self) -> bool {
        self.stamp().is_some_and(|stamp| stamp.in_place.contains(self.backend()))
    }

    /// What [`Self::was_updated_in_place`] will say once this copy has been written over.
    pub fn would_be_updated_in_place(&self, is_same_request: bool) -> bool {
        if is_same_request {
            self.was_updated_in_place()
        } else {
            self.readiness() != Readiness::Starting
        }
    }
}
