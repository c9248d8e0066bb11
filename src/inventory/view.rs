//! What workers and handlers read: a snapshot, with the live state that goes with it.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use tokio::time::Instant;

use crate::backend::{Backend, BackendError, Client, Deadline, Lane};
use crate::config::{BackendName, Config, Strategy};
use crate::model::TrafficSplit;
use crate::model::{
    BackendNamespace, Evidence, Failure, Function, InstanceState, Keyring, Revision, Snapshot,
};
use crate::policy::routing::narrow::{self, Confines};
use crate::policy::routing::rank::{self, CallOptions, Condition, Ranking};
use crate::policy::routing::reach::Reach;
use crate::policy::routing::service::{self, Hindrance, Unserved};

/// A snapshot, with the backends' clients and the keys that belong to the same routing file.
///
/// The store publishes a new view for each change. The snapshot in a view stays as it is, but each
/// [`Backend`] is live: its health goes on changing.
#[derive(Clone)]
pub struct View {
    pub snapshot: Snapshot,
    /// In the order of the routing file.
    pub backends: Arc<[Arc<Backend>]>,
    pub(super) by_name: Arc<BTreeMap<BackendName, Arc<Backend>>>,
    pub keys: Arc<Keyring>,
}

/// A view as one request found it.
#[derive(Clone)]
pub struct Reading {
    pub view: Arc<View>,
    /// The backends that did not answer this request, and why.
    pub unanswered: BTreeMap<BackendName, Arc<str>>,
    /// When it becomes too old for a write to be sent on the strength of it.
    pub deadline: Option<Deadline>,
}

impl View {
    pub fn config(&self) -> &Config {
        &self.snapshot.config
    }

    pub fn backend(&self, name: &str) -> Option<&Arc<Backend>> {
        self.by_name.get(name)
    }

    /// The part of a URL's split that can take this call now. `None` if that is all of it.
    pub fn narrowed(
        &self,
        function: &Function,
        split: &TrafficSplit,
        confines: Confines<'_>,
    ) -> Option<TrafficSplit> {
        let is_up = |copy: &InstanceState| {
            self.backends.get(copy.position).is_some_and(|backend| !backend.health.is_down())
        };
        narrow::narrowed(function, split, confines, is_up)
    }

    /// The order in which a call would try a revision's copies now.
    pub fn rank<'a>(
        &self,
        revision: &'a Revision,
        options: CallOptions<'_>,
        now: Instant,
        random: &mut fastrand::Rng,
    ) -> Ranking<'a> {
        let condition =
            |target: &InstanceState| self.condition(revision, target, options.needs_queue, now);
        rank::rank_targets(&self.snapshot, revision, options, condition, random)
    }

    fn condition(
        &self,
        revision: &Revision,
        target: &InstanceState,
        is_async: bool,
        now: Instant,
    ) -> Condition {
        let Some(backend) = self.backends.get(target.position) else { return Condition::default() };
        let lane = Lane::of(revision.routing.health_key, is_async);
        let needs_speed = revision.routing.strategy == Strategy::Fastest;
        let probe_interval = self.config().sync.probe_interval();
        let mut condition = backend.health.condition(lane, needs_speed, now, probe_interval);
        // A working queue would only hand the call to the failing copy.
        if is_async && self.failure(revision, target, now).is_some() {
            condition.is_failing = true;
        }
        condition
    }

    /// How a copy keeps failing, if it does.
    pub fn failure(
        &self,
        revision: &Revision,
        target: &InstanceState,
        now: Instant,
    ) -> Option<Failure> {
        let health = &self.backends.get(target.position)?.health;
        health.ejection(revision.routing.health_key, now, self.config().sync.probe_interval())
    }

    /// Why no copy can serve the calls that name no revision. `None` if some copy can.
    pub fn unserved<'a>(&self, function: &'a Function, now: Instant) -> Option<Unserved<'a>> {
        let ill_health = |revision: &Revision, target: &InstanceState| {
            if self.backends.get(target.position)?.health.is_down() {
                return Some(Hindrance::BackendDown);
            }
            self.failure(revision, target, now).map(Hindrance::Failing)
        };
        service::unserved(&self.snapshot, function, ill_health)
    }

    /// Why a copy is ejected. A copy counts as ejected only while another copy of its revision is
    /// not, so a revision's only copy never does.
    pub fn ejection(
        &self,
        revision: &Revision,
        target: &InstanceState,
        now: Instant,
    ) -> Option<Failure> {
        let cause = |target: &InstanceState| self.failure(revision, target, now);
        let failure = cause(target)?;
        let has_alternative = revision.targets().any(|other| cause(other).is_none());
        has_alternative.then_some(failure)
    }

    /// Every ejected copy, in no order.
    pub fn ejections(&self, now: Instant) -> Vec<(&Revision, &InstanceState, Failure)> {
        if !self.backends.iter().any(|backend| backend.health.has_troubled_lanes()) {
            return Vec::new();
        }
        let mut ejections = Vec::new();
        for revision in self.snapshot.functions().flat_map(|function| &function.revisions) {
            for target in revision.targets() {
                if let Some(cause) = self.ejection(revision, target, now) {
                    ejections.push((revision, target, cause));
                }
            }
        }
        ejections
    }

    /// Whether every backend has been read once, whatever it answered.
    pub fn has_tried_all(&self) -> bool {
        self.snapshot.backends.iter().all(|backend| backend.was_tried_whole())
    }
}

impl Reading {
    pub fn evidence(&self) -> Evidence<'_> {
        Evidence { snapshot: &self.snapshot, unanswered: &self.unanswered }
    }

    pub fn client(&self, backend: &str) -> Result<Client, BackendError> {
        let backend = self.backend(backend).ok_or(BackendError::Dropped)?;
        Ok(backend.client().until(self.deadline))
    }

    pub fn reach(&self, backend: &str, namespace: &str) -> Reach {
        let is_down = self.backend(backend).is_none_or(|backend| backend.health.is_down());
        Reach::of(self.evidence(), backend, namespace, is_down)
    }

    /// Where a backend keeps a namespace, if it can be asked about it now.
    pub fn locate(
        &self,
        backend: &str,
        namespace: &Arc<str>,
    ) -> Result<BackendNamespace, BackendError> {
        let state = self.snapshot.backends.get(backend).ok_or(BackendError::Dropped)?;
        match self.evidence().functions(backend, namespace).doubt() {
            Some(cause) if self.evidence().is_away(backend, namespace) => {
                Err(self.silence(backend, cause))
            }
            _ => state.location(namespace).ok_or(BackendError::NoNamespace(namespace.clone())),
        }
    }

    /// The error for a backend that cannot be asked. A loop is no outage that will pass.
    pub fn silence(&self, backend: &str, cause: &Arc<str>) -> BackendError {
        if self.snapshot.backends.get(backend).is_some_and(|state| state.is_loop) {
            BackendError::Loop(cause.clone())
        } else {
            BackendError::Silent(cause.clone())
        }
    }
}

/// For a request that makes no read of its own.
impl From<Arc<View>> for Reading {
    fn from(view: Arc<View>) -> Self {
        Self { view, unanswered: BTreeMap::new(), deadline: None }
    }
}

impl Deref for Reading {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}
