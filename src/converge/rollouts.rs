//! Judges each rollout that is under way, and records the verdicts as marks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::Writer;
use super::release::mark_stores;
use crate::config::{BackendName, Share};
use crate::inventory::{Reading, View};
use crate::model::{
    Counts, Evidence, Fact, Function, Generation, Mark, ReleaseStep, Revision, Role, Trial,
};
use crate::openfaas::FunctionId;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::revisions::judge::{Case, Ruling, judge};
use crate::policy::revisions::progress;
use crate::policy::revisions::tally::Sides;
use crate::telemetry::Trials;

const LONGEST_TICK: Duration = Duration::from_secs(1);

/// The background task that advances, promotes or withdraws each canary. There is one for each
/// federator, and it judges by the calls that this federator has counted.
pub struct Rollouts {
    writer: Arc<Writer>,
    pub trials: Arc<Trials>,
    /// By trial: the step at which its canary has a share of this federator's calls, and since
    /// when.
    steps: Mutex<BTreeMap<u64, (Share, Instant)>>,
    /// How often this federator has reached each verdict.
    verdicts: Mutex<BTreeMap<&'static str, u64>>,
    /// For each function whose last deploy is on trial, or was withdrawn from its trial.
    last_looks: Mutex<BTreeMap<FunctionId, Look>>,
}

/// A rollout as this federator saw it at one time. No mark records the step or the time of a
/// withdrawal, so the last look is all that can be shown of those.
#[derive(Clone)]
pub struct Look {
    /// The canary's deploy.
    deploy: Generation,
    pub time: Timestamp,
    /// The name of the revision that the canary was compared with.
    pub against: String,
    pub trial: Trial,
    pub counts: Sides<Counts>,
}

impl Look {
    pub fn new(function: &Function, trial: &Trial, counts: Sides<Counts>) -> Self {
        Self {
            deploy: function.revisions[trial.canary].generation(),
            time: Timestamp::now(),
            against: function.exact_name(&function.revisions[trial.current]).to_owned(),
            trial: trial.clone(),
            counts,
        }
    }
}

/// How a rollout stands on this federator.
pub struct Assessment {
    pub ruling: Ruling,
    pub is_overdue: bool,
    /// The calls at the rollout's present step.
    pub counts: Sides<Counts>,
}

impl Rollouts {
    pub const VERDICTS: [&str; 3] = ["advanced", "promoted", "withdrawn"];

    pub fn start(writer: Arc<Writer>) -> Arc<Self> {
        let rollouts = Arc::new(Self {
            writer,
            trials: Arc::default(),
            steps: Mutex::default(),
            verdicts: Mutex::default(),
            last_looks: Mutex::default(),
        });
        rollouts.writer.tasks.spawn(rollouts.clone().run());
        rollouts
    }

    pub fn verdicts(&self, verdict: &str) -> u64 {
        self.verdicts.lock().get(verdict).copied().unwrap_or(0)
    }

    /// How the rollout of a withdrawn revision stood at its end.
    pub fn last_look(&self, function: &FunctionId, canary: &Revision) -> Option<Look> {
        let looks = self.last_looks.lock();
        looks.get(function).filter(|look| look.deploy == canary.generation()).cloned()
    }

    pub fn assess(&self, view: &View, function: &Function, trial: &Trial) -> Assessment {
        let evidence = Evidence::of(&view.snapshot);
        let answers = |name: &BackendName| {
            view.backend(name).is_some_and(|backend| !backend.health.is_down())
                && !evidence.is_away(name, &function.id.namespace)
        };
        let obstacle = progress::obstacle(evidence, function, trial, answers);
        let canary = &function.revisions[trial.canary];
        let mut wanted = converge::wanted(evidence, canary, PlanOptions::default()).wanted;
        wanted.retain(answers);
        let runs_everywhere = progress::lag_of_canary(evidence, canary, &wanted).is_none();
        let deployed = canary.generation().millis;
        let age =
            Duration::from_millis(self.writer.inventory.now_millis().saturating_sub(deployed));
        let since = self
            .steps
            .lock()
            .get(&trial.key)
            .filter(|(step, _)| *step == trial.step)
            .map(|(_, since)| *since);
        let at_step = since.map(|since| since.elapsed()).unwrap_or_default();
        self.trials.look(trial.key, |tally| Assessment {
            ruling: judge(Case {
                rollout: &trial.rollout,
                step: trial.step,
                tally,
                age,
                at_step,
                obstacle,
                runs_everywhere,
            }),
            is_overdue: age > trial.rollout.deadline,
            counts: tally.counts(Some(trial.step)),
        })
    }

    /// A canary that fails a call is judged at once, and the others by the clock.
    async fn run(self: Arc<Self>) {
        let mut next_tick = Instant::now();
        loop {
            tokio::select! {
                biased;
                () = sleep_until(next_tick) => {
                    let view = self.writer.inventory.current();
                    next_tick = Instant::now() + LONGEST_TICK.min(view.config().sync.interval / 2);
                    self.tick(&view);
                }
                failed = self.trials.failures() => {
                    let view = self.writer.inventory.current();
                    for function in failed.iter().filter_map(|id| view.snapshot.entry(id)) {
                        self.rule(&view, function);
                    }
                }
            }
        }
    }

    fn tick(&self, view: &Arc<View>) {
        let mut running = BTreeSet::new();
        for function in view.snapshot.unsettled.iter().filter_map(|id| view.snapshot.entry(id)) {
            let Some(trial) = &function.table.trial else { continue };
            running.insert(trial.key);
            let is_timed =
                self.steps.lock().get(&trial.key).is_some_and(|(step, _)| *step == trial.step);
            if trial.chance.is_some() && !is_timed {
                self.steps.lock().insert(trial.key, (trial.step, Instant::now()));
            }
            self.rule(view, function);
        }
        self.steps.lock().retain(|key, _| running.contains(key));
        self.trials.retain(|key| running.contains(&key));
        self.last_looks.lock().retain(|id, _| {
            let last_deploy =
                view.snapshot.entry(id).and_then(|function| function.revisions.first());
            last_deploy
                .is_some_and(|last| matches!(last.role, Role::OnTrial(_) | Role::Withdrawn(_)))
        });
    }

    /// Judges one function's rollout, and acts on any verdict.
    fn rule(&self, view: &Arc<View>, function: &Arc<Function>) {
        if view.config().unknown_team_in(&function.id.namespace).is_some() {
            // The team's routes are unknown, and with them the rollout's settings.
            return;
        }
        let Some(trial) = &function.table.trial else { return };
        let Assessment { ruling, counts, .. } = self.assess(view, function, trial);
        self.last_looks.lock().insert(function.id.clone(), Look::new(function, trial, counts));
        let (step, verdict, detail) = match ruling {
            Ruling::Hold(_) => return,
            Ruling::Advance(step) => (
                ReleaseStep::Share(step),
                "advanced",
                format!("to {}%", crate::config::percent(step)),
            ),
            Ruling::Promote => {
                let Counts { failed, calls } = counts.canary;
                let detail = format!("{} calls succeeded at its last step", calls - failed);
                (ReleaseStep::Current, "promoted", detail)
            }
            Ruling::Withdraw(why) => (ReleaseStep::Withdrawn(why), "withdrawn", why.to_string()),
        };
        let canary = &function.revisions[trial.canary];
        // With the deploy's own generation, all of one rollout's verdicts rank against each other.
        let mark_of = |step: ReleaseStep| {
            let fact = Fact::release(function.id.clone(), canary.newest.name.clone(), step);
            Mark::new(fact, canary.generation())
        };
        let mut mark = mark_of(step);
        if let (ReleaseStep::Withdrawn(why), None) = (step, mark.unsigned_name()) {
            // The function's name leaves no room for the counts.
            mark = mark_of(ReleaseStep::Withdrawn(why.without_counts()));
        }
        *self.verdicts.lock().entry(verdict).or_default() += 1;
        tracing::info!(
            function = function.id.to_string(),
            revision = canary.name(),
            detail,
            "a canary is {verdict}"
        );
        self.writer.inventory.decided(mark.clone());

        // The reconciler would store the mark too, but a tick later.
        let reading = Reading::from(view.clone());
        let stores = mark_stores(&reading, function);
        let (writer, before) = (self.writer.clone(), function.clone());
        self.writer.tasks.spawn(async move {
            let marks = [mark];
            let storing = writer.store_marks(&reading, &stores, &marks, verdict);
            drop(join(storing, writer.hand_over_release(&reading, &before, None)).await);
        });
    }
}
