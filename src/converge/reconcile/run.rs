//! The reconciler's loop.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::sleep;

use super::Reconciler;
use super::secrets::KnownSecret;
use crate::backend::Deadline;
use crate::converge::Writer;
use crate::model::Evidence;
use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, Horizons, PlanOptions, Repair};

const TICKS_PER_INTERVAL: u32 = 3;
/// The rate limit: this many functions are begun in a tick, or wait for their turn. A namespace
/// with no repair under way may add one more, up to twice this many in all.
const FUNCTIONS_PER_TICK: usize = 32;

/// The repairs of one function, or one secret, whose time has come.
struct Due {
    key: FunctionId,
    secret: Option<KnownSecret>,
    repairs: Vec<Repair>,
}

impl Reconciler {
    pub fn start(writer: Arc<Writer>) -> Arc<Self> {
        let tasks = writer.tasks.clone();
        let reconciler = Arc::new(Self::new(writer));
        tasks.spawn(reconciler.clone().run());
        reconciler
    }

    async fn run(self: Arc<Self>) {
        let mut locked = 0;
        let mut last_view = self.writer.inventory.current();
        loop {
            locked = self.log_locks(locked);
            let sync = self.writer.inventory.current().config().sync;
            // If this passes during the sleep, the process was suspended and has watched nothing.
            let must_wake_by = Deadline::after(sync.settling_time() / 2);
            let last_view_expiry = Deadline::after(sync.longest_blindness());
            sleep(sync.interval / TICKS_PER_INTERVAL).await;
            if must_wake_by.has_passed() {
                self.queue.lock().restart();
            }
            let view = self.writer.inventory.current();
            if !last_view_expiry.has_passed() {
                self.note_losses(&last_view, &view);
            }
            last_view = view;
            for saved in self.due_restores(FUNCTIONS_PER_TICK) {
                self.writer.tasks.spawn(self.clone().restore_lost(saved));
            }
            for due in self.tick() {
                let reconciling = self.clone().reconcile(due);
                self.writer.tasks.spawn(reconciling);
            }
        }
    }

    /// Logs how many functions are locked, unless that is `logged` already. Returns the number.
    fn log_locks(&self, logged: usize) -> usize {
        let view = self.writer.inventory.current();
        let unsettled = view.snapshot.unsettled.iter().filter_map(|id| view.snapshot.entry(id));
        let functions = unsettled.filter(|function| function.is_locked()).count();
        if functions > logged {
            tracing::error!(
                functions,
                "functions are locked, since their stamps do not open. The key is wrong, another \
                 federator has a different key, or the stamps were altered"
            );
        } else if functions == 0 && logged > 0 {
            tracing::info!("no function is locked any more");
        }
        functions
    }

    fn tick(&self) -> Vec<Due> {
        let view = self.writer.inventory.current();
        let snapshot = &view.snapshot;
        self.writer.recent.forget_the_settled(&view);
        *self.horizons.lock() = Horizons::of(snapshot, self.writer.inventory.now_millis());
        let secrets = self.plan_secrets(&view);
        let secret_keys: BTreeSet<FunctionId> =
            secrets.iter().map(|(secret, _)| secret.key()).collect();
        self.queue
            .lock()
            .keep_only(|id| snapshot.unsettled.contains(id) || secret_keys.contains(id));

        // Secrets come first, since a new copy may need one.
        let secrets =
            secrets.into_iter().map(|(secret, drift)| (secret.key(), Some(secret), drift));
        let unsettled = snapshot.unsettled.iter().filter_map(|id| snapshot.entry(id));
        let functions = unsettled.map(|function| {
            let drift = self.plan(Evidence::of(snapshot), function, PlanOptions::default());
            (function.id.clone(), None, drift)
        });
        let mut due = Vec::new();
        for (key, secret, drift) in secrets.chain(functions) {
            // One of our own writes is under way, and what it leaves half done is no drift.
            let is_being_written = self.writer.locks.is_held(&key);
            if !is_being_written && drift.iter().any(Drift::invites_writes) {
                self.writer.recent.saw_drift(&key);
            }
            let mut queue = self.queue.lock();
            let repairs = queue.due(&view, &key, drift, &*self.writer.safeguards);
            if !repairs.is_empty() && !is_being_written && queue.begin(&key, FUNCTIONS_PER_TICK) {
                due.push(Due { key, secret, repairs });
            }
        }
        due
    }

    async fn reconcile(self: Arc<Self>, Due { key, secret, repairs }: Due) {
        let _permit = self.permits.acquire(&key.namespace).await;
        let _lock = self.writer.locks.lock(&key).await;
        match secret {
            Some(secret) => self.reconcile_secret(&secret, repairs).await,
            None => self.reconcile_function(&key, repairs).await,
        }
        self.queue.lock().end(&key);
    }

    async fn reconcile_function(&self, id: &FunctionId, due: Vec<Repair>) {
        let (reading, Some(function)) = self.writer.reread(id, None).await else { return };
        let fresh = self.plan(reading.evidence(), &function, PlanOptions::default());
        let repairs = self.confirmed(due, fresh);
        for (repair, result) in self.execute(&reading, &function, repairs).await {
            self.queue.lock().record(&reading, id, &repair, result.err());
        }
    }
}
