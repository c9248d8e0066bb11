//! The data path. Each worker has an [`Invoker`] of its own, so calls share almost nothing.

mod attempt;
mod budget;
mod call;
mod evidence;
mod failover;
mod failure;
mod headers;
mod learn;
mod misses;
mod record;
mod relay;
mod upload;
mod wake;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use arc_swap::{ArcSwap, Cache};
use http::{Request, Response};
use hyper::body::Incoming;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

pub use headers::Peer;
pub use relay::Relay;
pub use wake::Waker;

use self::budget::{RepeatBudget, ReplayMemory};
use self::call::Call;
use self::record::Record;
use self::upload::Upload;
use crate::backend::{Backend, Pool};
use crate::inventory::{Inventory, View};
use crate::openfaas::header;
use crate::telemetry::{Shard, Tallies, Traces};

/// What all workers have in common.
pub struct Shared {
    pub inventory: Arc<Inventory>,
    pub tallies: Arc<Tallies>,
    pub waker: Arc<Waker>,
    /// Labels of the backends to prefer.
    pub near: Vec<(String, String)>,
    pub traces: Option<Traces>,
    pub logs_access: bool,
    pub workers: usize,
}

pub struct Invoker {
    shared: Arc<Shared>,
    latest: RefCell<Cache<Arc<ArcSwap<View>>, Arc<View>>>,
    local: RefCell<Rc<Local>>,
    shard: Arc<Shard>,
    random: RefCell<fastrand::Rng>,
    repeats: RepeatBudget,
    replay_memory: Rc<ReplayMemory>,
    /// WebSockets, which outlive the requests that opened them.
    pub tunnels: TaskTracker,
}

/// A view, with this worker's pool for each of its backends.
pub struct Local {
    view: Arc<View>,
    pools: Rc<[Rc<Pool<Upload>>]>,
}

/// An invocation that has been told from the other requests.
pub struct Routed {
    local: Rc<Local>,
    /// Its path under `domains`, if its host is one.
    mapped_path: Option<String>,
}

impl Invoker {
    pub fn new(shared: Arc<Shared>) -> Self {
        let view = shared.inventory.current();
        Self {
            latest: RefCell::new(Cache::new(shared.inventory.view.clone())),
            local: RefCell::new(Rc::new(Local { pools: pools_for(&view, &[]), view })),
            shard: shared.tallies.new_shard(),
            random: RefCell::default(),
            repeats: RepeatBudget::default(),
            replay_memory: Rc::new(ReplayMemory::share_of(shared.workers)),
            tunnels: TaskTracker::new(),
            shared,
        }
    }

    /// `None` if the request is no invocation.
    pub fn route<B>(&self, request: &Request<B>) -> Option<Routed> {
        let local = self.local();
        let mapped_path = call::mapped_path(local.view.config(), request);
        let is_call = mapped_path.is_some() || call::is_invocation(request.uri().path());
        is_call.then_some(Routed { local, mapped_path })
    }

    pub async fn invoke(
        &self,
        Routed { local, mapped_path }: Routed,
        request: Request<Incoming>,
        peer: &Peer,
    ) -> Response<Relay> {
        let (mut head, body) = request.into_parts();
        let call_id = headers::call_id(&mut head.headers, &mut self.random.borrow_mut());
        let path = mapped_path.as_deref().unwrap_or(head.uri.path());
        let mut record = Record::begin(self, &head.method, path, &mut head.headers, peer);
        let (headers, extensions) = (std::mem::take(&mut head.headers), &mut head.extensions);
        let upgrade = extensions.remove();
        let answer = match Call::new(self, &head, path, headers, upgrade, body, peer) {
            Ok(mut call) => self.forward(local, &mut call, &mut record).await,
            Err(failure) => Err(failure),
        };
        let mut response = answer.unwrap_or_else(|failure| {
            self.shard.refusal(failure.status().as_u16());
            failure.into_response()
        });
        response.headers_mut().insert(&header::CALL_ID, call_id);
        record.end(response.status());
        response
    }

    /// Closes the connections that have been idle too long, or whose backend has gone.
    pub fn sweep(&self, now: Instant) {
        self.local().pools.iter().for_each(|pool| pool.sweep(now));
    }

    fn local(&self) -> Rc<Local> {
        let (mut latest, mut local) = (self.latest.borrow_mut(), self.local.borrow_mut());
        let view = latest.load();
        if !Arc::ptr_eq(view, &local.view) {
            let pools = match Arc::ptr_eq(&view.backends, &local.view.backends) {
                true => local.pools.clone(),
                false => pools_for(view, &local.pools),
            };
            *local = Rc::new(Local { view: view.clone(), pools });
        }
        local.clone()
    }
}

/// A backend that a reload has left alone keeps its pool.
fn pools_for(view: &View, before: &[Rc<Pool<Upload>>]) -> Rc<[Rc<Pool<Upload>>]> {
    let pool = |backend: &Arc<Backend>| {
        let kept = before.iter().find(|pool| Arc::ptr_eq(&pool.backend, backend));
        kept.cloned().unwrap_or_else(|| Rc::new(Pool::new(backend.clone())))
    };
    view.backends.iter().map(pool).collect()
}
