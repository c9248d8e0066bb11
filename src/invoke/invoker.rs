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
use super::timers::Timers;
use crate::auth::Logins;
use crate::backend::{Backend, Pool, Warmer};
use crate::config::User;
use crate::inventory::{Inventory, View};
use crate::queue::Queue;
use crate::telemetry::{Counters, Shard, Traces, Trials};

/// How many backends one worker keeps a connection ready to.
const MAX_WARM: usize = 32;

type WarmPool = Rc<Warmer<ReplayReader>>;

/// What all workers' invokers have in common. The server makes one when it starts.
pub struct InvokeContext {
    pub inventory: Arc<Inventory>,
    pub counters: Arc<Counters>,
    pub trials: Arc<Trials>,
    pub activator: Arc<Activator>,
    pub logins: Arc<Logins>,
    pub queue: Arc<Queue>,
    /// The control runtime, where logins are checked.
    pub control: Handle,
    pub limiter: Limiter,
    pub pickers: PickerHealth,
    /// Labels of the backends to prefer.
    pub near: Vec<(String, String)>,
    pub traces: Option<Traces>,
    pub logs_access: bool,
    /// Whether a gateway stands in front of this federator.
    pub is_provider: bool,
    pub workers: usize,
}

/// Serves the calls of one worker. Each worker makes one, which never leaves that worker's thread,
/// so its state needs only `Rc` and `RefCell`. No borrow of a `RefCell` may last across an await.
pub struct Invoker {
    pub(super) context: Arc<InvokeContext>,
    /// The inventory's newest view.
    latest: RefCell<Cache<Arc<ArcSwap<View>>, Arc<View>>>,
    /// The view that this worker's pools were last matched to.
    current: RefCell<Rc<WorkerView>>,
    pub(super) shard: Arc<Shard>,
    pub(super) random: RefCell<fastrand::Rng>,
    pub(super) repeats: RepeatBudget,
    pub(super) timers: Timers,
    /// The right logins to private functions.
    pub(super) logins: RefCell<LoginCache<Arc<User>>>,
    /// For calls to public functions: whether a login has the password behind a `password_hash`.
    pub(super) hashed_logins: RefCell<LoginCache<bool>>,
    pub(super) replay_memory: Rc<ReplayMemory>,
    /// WebSockets, which outlive the requests that opened them.
    pub tunnels: TaskTracker,
}

/// A view, with this worker's pool for each of its backends. `pools` has the same order as the
/// view's backends, so a copy's position finds its pool.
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
            timers: Timers::default(),
            logins: RefCell::default(),
            hashed_logins: RefCell::default(),
            replay_memory: Rc::new(ReplayMemory::share_of(context.workers)),
            tunnels: TaskTracker::new(),
            context,
        }
    }

    /// Closes the connections that have been idle too long, or whose backend has gone.
    pub fn sweep(&self, now: Instant) {
        for warmer in self.current().pools.iter() {
            warmer.pool.sweep(now);
        }
        self.repeats.sweep(now);
    }

    /// Keeps a connection ready to each backend that may get calls. If there are more than
    /// [`MAX_WARM`], the backends that calls have wanted last come first, then the routing file's
    /// order.
    pub fn keep_warm(&self, now: Instant) {
        let current = self.current();
        let may_get_calls = |warmer: &&WarmPool| {
            let state = current.view.snapshot.backends.get(&warmer.pool.backend.name);
            state.is_some_and(|state| state.usage.functions > 0 || !state.was_tried_whole())
                && !warmer.pool.backend.health.is_down()
        };
        let mut pools: Vec<&WarmPool> = current.pools.iter().collect();
        pools.sort_by_key(|warmer| Reverse(warmer.wanted_at.get()));
        for warmer in pools.into_iter().filter(may_get_calls).take(MAX_WARM) {
            warmer.tend(now);
        }
    }

    /// The newest view, with a pool for each of its backends.
    pub(super) fn current(&self) -> Rc<WorkerView> {
        let (mut latest, mut current) = (self.latest.borrow_mut(), self.current.borrow_mut());
        let view = latest.load();
        if !Arc::ptr_eq(view, &current.view) {
            let pools = if Arc::ptr_eq(&view.backends, &current.view.backends) {
                current.pools.clone()
            } else {
                pools_for(view, &current.pools)
            };
            *current = Rc::new(WorkerView { view: view.clone(), pools });
        }
        current.clone()
    }
}

/// A backend that a reload has left alone keeps its pool.
fn pools_for(view: &View, before: &[WarmPool]) -> Rc<[WarmPool]> {
    let pool = |backend: &Arc<Backend>| {
        let kept = before.iter().find(|warmer| Arc::ptr_eq(&warmer.pool.backend, backend));
        kept.cloned().unwrap_or_else(|| Rc::new(Warmer::new(Pool::new(backend.clone()))))
    };
    view.backends.iter().map(pool).collect()
}
