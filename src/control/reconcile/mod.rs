//! The reconciler: times the planner's steps, and takes those that still hold on a fresh read.

mod agenda;
mod execute;
mod prune;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

pub use prune::Shears;

use self::agenda::Agenda;
use super::write::Writer;
use crate::inventory::View;
use crate::model::Function;
use crate::openfaas::FunctionId;
use crate::policy::converge::{self, Drift, Kind, Mandate, Step, Verb};
use crate::policy::race::Rule;

const TICKS_PER_INTERVAL: u32 = 3;
/// The rate limit: no more functions than this are taken up in a tick, or wait for their turn.
const FUNCTIONS_PER_TICK: usize = 32;
const FUNCTIONS_AT_ONCE: usize = 8;

pub struct Reconciler {
    writer: Arc<Writer>,
    agenda: Mutex<Agenda>,
    turns: Semaphore,
    /// By verb, and by whether they succeeded.
    writes: Mutex<BTreeMap<(Verb, bool), u64>>,
}

impl Reconciler {
    pub fn start(writer: Arc<Writer>) -> Arc<Self> {
        let (stop, turns) = (writer.stop.clone(), Semaphore::new(FUNCTIONS_AT_ONCE));
        let reconciler =
            Arc::new(Self { writer, agenda: Mutex::default(), turns, writes: Mutex::default() });
        tokio::spawn(stop.run_until_cancelled_owned(reconciler.clone().run()));
        reconciler
    }

    /// How a function differs from what is wanted, with the writes that keep failing.
    pub fn drift(&self, view: &View, function: &Function) -> Vec<Drift> {
        let mut drift = self.survey(view, function, Mandate::default());
        let agenda = self.agenda.lock();
        let failed = drift.iter().filter_map(|drift| {
            let step = drift.step.as_ref()?;
            let cause = agenda.failure(&function.id, step)?;
            let detail = format!("the {} keeps failing: {cause}", step.verb.name());
            Some(Drift { kind: Kind::WriteFailed, detail, step: None, ..drift.clone() })
        });
        drift.extend(failed.collect::<Vec<_>>());
        drift.retain(|drift| drift.kind != Kind::Tombstone);
        drift
    }

    pub fn writes(&self) -> BTreeMap<(Verb, bool), u64> {
        self.writes.lock().clone()
    }

    fn survey(&self, view: &View, function: &Function, mandate: Mandate<'_>) -> Vec<Drift> {
        let own = self.writer.memory.own(&function.id);
        let full = self.agenda.lock().full(&function.id);
        let mandate = Mandate { own: &own, full: &full, ..mandate };
        converge::survey(view.config(), &view.snapshot.sites, function, mandate)
    }

    async fn run(self: Arc<Self>) {
        loop {
            let interval = self.writer.inventory.view.load().config().sync.interval;
            sleep(interval / TICKS_PER_INTERVAL).await;
            for (id, steps, view) in self.tick() {
                let mending = self.clone().mend(id, steps, view);
                tokio::spawn(self.writer.stop.clone().run_until_cancelled_owned(mending));
            }
        }
    }

    /// The steps whose time has come.
    fn tick(&self) -> Vec<(FunctionId, Vec<Step>, Arc<View>)> {
        let (view, now) = (self.writer.inventory.current(), Instant::now());
        let snapshot = &view.snapshot;
        self.writer.memory.forget_the_settled(&view);
        self.agenda.lock().keep_only(|id| snapshot.unsettled.contains(id));
        let mut due = Vec::new();
        for function in snapshot.unsettled.iter().filter_map(|id| snapshot.entry(id)) {
            let (id, drift) = (&function.id, self.survey(&view, function, Mandate::default()));
            // One of our own writes is under way, and what it leaves half done is no drift.
            let is_being_written = self.writer.locks.is_held(id);
            if !is_being_written && drift.iter().any(Drift::invites_writes) {
                self.writer.memory.saw_drift(id);
            }
            let mut agenda = self.agenda.lock();
            let steps = agenda.due(&view, id, drift, now);
            if !steps.is_empty() && !is_being_written && agenda.take_up(id, FUNCTIONS_PER_TICK) {
                due.push((id.clone(), steps, view.clone()));
            }
        }
        due
    }

    async fn mend(self: Arc<Self>, id: FunctionId, due: Vec<Step>, seen: Arc<View>) {
        let _turns = (self.turns.acquire().await, self.writer.locks.lock(&id).await);
        let view = match Rule::WaitAndReread.holds() {
            true => self.writer.inventory.reread(&id).await,
            false => View::clone(&seen),
        };
        if let Some(function) = view.snapshot.entry(&id).filter(|_| view.loaded == seen.loaded) {
            let drift = self.survey(&view, function, Mandate::default());
            let ready = drift.into_iter().filter(|drift| !drift.is_blocked);
            let steps = ready.filter_map(|drift| drift.step).filter(|step| due.contains(step));
            for (step, result) in self.execute(&view, function, steps.collect()).await {
                self.agenda.lock().conclude(&view, &id, &step, result.err());
            }
        }
        self.agenda.lock().put_down(&id);
    }
}
