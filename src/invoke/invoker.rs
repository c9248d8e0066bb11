//! What one worker keeps for its calls.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use arc_swap::{ArcSwap, Cache};
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::Activator;
use super::budget::{RepeatBudget, ReplayMemory};
use super::limits::Limiter;
use super::login_cache::LoginCache;
use super::picker_health::PickerHealth;
use super::replay::ReplayReader;
use crate::auth::Logins;
use crate::backend::{Backend, Pool, Warmer};
use crate::config::User;
use crate::inventory::{Inventory, View};
use crate::telemetry::{Counters, Shard, Traces, Trials};

/// How many backends one worker keeps a connection ready to.
const MAX_WARM: usize = 32;

type WarmPool = Rc<Warmer<ReplayReader>>;

/// What all workers have in common.
pub struct InvokeContext {
    pub inventory: Arc<Inventory>,
    pub counters: Arc<Counters>,
    pub trials: Arc<Trials>,
    pub activator: Arc<Activator>,
    pub logins: Arc<Logins>,
    /// Where logins are checked.
    pub control: Handle,
    pub limiter: Limiter,
    pub pickers: PickerHealth,
    /// Labels of the backends to prefer.
    pub near: Vec<(String, String)>,
    pub traces: Option<Traces>,
    pub logs_access: bool,
    /// Whether a gateway stands in front.
    pub is_provider: bool,
    pub workers: usize,
}

pub struct Invoker {
    pub(super) context: Arc<InvokeContext>,
    latest: RefCell<Cache<Arc<ArcSwap<View>>, Arc<View>>>,
    current: RefCell<Rc<WorkerView>>,
    pub(super) shard: Arc<Shard>,
    pub(super) random: RefCell<fastrand::Rng>,
    pub(super) repeats: RepeatBudget,
    /// The right logins to private functions.
    pub(super) logins: RefCell<LoginCache<Arc<User>>>,
    /// For calls to public functions: whether a login has the password behind a `password_hash`.
    pub(super) hashed_logins: RefCell<LoginCache<bool>>,
    pub(super) replay_memory: Rc<ReplayMemory>,
    /// WebSockets, which outlive the requests that opened them.
    pub tunnels: TaskTracker,
}

/// A view, with this worker's pool for each of its backends.
pub struct WorkerView {
    pub(super) view: Arc<View>,
    pub(super) pools: Rc<[WarmPool]>,
}

impl Invoker {
    pub fn new(context: Arc<InvokeContext>) -> Self {
        let view = context.inventory.current();
        Self {
            latest: RefCell::new(Cache::new(context.inventory.published())),
            current: RefCell::new(Rc::new(WorkerView { pools: pools_for(&view, &[]), view })),
            shard: context.counters.new_shard(),
            random: RefCell::default(),
            repeats: RepeatBudget::default(),
            logins: RefCell::default(),
            hashed_logins: RefCell::default(),
            replay_memory: Rc::new(ReplayMemory::share_of(context.workers)),
            tunnels: TaskTracker::new(),
            context,
        }
    }

    /// Closes the connections that have been idle too long, or whose backend has gone.
    pub fn sweep(&self, now: Instant) {
        self.current().pools.iter().for_each(|own| own.pool.sweep(now));
        self.repeats.sweep(now);
    }

    /// Of too many backends, it favours those that calls have wanted last, and then the file's order.
    pub fn keep_warm(&self, now: Instant) {
        let current = self.current();
        let may_get_calls = |own: &&WarmPool| {
            let state = current.view.snapshot.backends.get(&own.pool.backend.name);
            state.is_some_and(|state| state.usage.functions > 0 || !state.was_tried_whole())
                && !own.pool.backend.health.is_down()
        };
        let mut pools: Vec<&WarmPool> = current.pools.iter().collect();
        pools.sort_by_key(|own| Reverse(own.wanted_at.get()));
        pools.into_iter().filter(may_get_calls).take(MAX_WARM).for_each(|own| own.tend(now));
    }

    pub(super) fn current(&self) -> Rc<WorkerView> {
        let (mut latest, mut current) = (self.latest.borrow_mut(), self.current.borrow_mut());
        let view = latest.load();
        if !Arc::ptr_eq(view, &current.view) {
            let pools = match Arc::ptr_eq(&view.backends, &current.view.backends) {
                true => current.pools.clone(),
                false => pools_for(view, &current.pools),
            };
            *current = Rc::new(WorkerView { view: view.clone(), pools });
        }
        current.clone()
    }
}

/// A backend that a reload has left alone keeps its pool.
fn pools_for(view: &View, before: &[WarmPool]) -> Rc<[WarmPool]> {
    let pool = |backend: &Arc<Backend>| {
        let kept = before.iter().find(|own| Arc::ptr_eq(&own.pool.backend, backend));
        kept.cloned().unwrap_or_else(|| Rc::new(Warmer::new(Pool::new(backend.clone()))))
    };
    view.backends.iter().map(pool).collect()
}
