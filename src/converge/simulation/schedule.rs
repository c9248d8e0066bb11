//! One schedule: a stretch of trouble, then healing, then the verdict.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::federator::Federator;
use super::operation::Action;
use super::random::{chance, up_to};
use super::routing_file::{INTERVAL, KeyFile, Name, SETTLE, WITH_REVISIONS};
use super::run::Run;
use super::theme::Theme;
use super::variant::Variant;
use super::world::{State, Violation};
use super::{nested, rollouts, verdict};
use crate::config::User;
use crate::converge::Effort;
use crate::model::{Evidence, Trial};
use crate::policy::revisions::release::ReleaseRequest;

const MOST_EVENTS: usize = 24;
/// Longer than a federator waits to repair, or to try a repair again.
const QUIET: Duration = Duration::from_secs(12);
/// A federator believes its own write over the listings for 15 s, and only then plans anew.
const QUIET_WHILE_UNSETTLED: Duration = Duration::from_secs(21);
const LONGEST_HEALING: Duration = Duration::from_secs(200);

/// What one schedule came to: its first violation, if any, and a line for each event.
pub struct Story {
    pub violation: Option<Violation>,
    pub lines: Vec<String>,
}

pub async fn run(variant: Variant, theme: Theme) -> Story {
    let mut run = Run::begin(variant, theme);
    if let Some(start_api) = variant.nesting {
        nested::start(&run.world, start_api);
    }
    for function in run.functions.clone() {
        run.deploy(function);
    }
    let events = match theme {
        Theme::Duel(duel) => {
            run.duel(duel).await;
            0
        }
        _ => fastrand::usize(4..=MOST_EVENTS),
    };
    for _ in 0..events {
        match fastrand::u8(..8) {
            0..2 => run.pass(up_to(INTERVAL), false).await,
            2..4 => run.pass(up_to(SETTLE * 2), false).await,
            4 => run.pass(up_to(SETTLE * 5), false).await,
            _ => run.pass(SETTLE * 2, true).await,
        }
        run.state(State::note_trouble);
        match variant.nesting {
            Some(start_api) if chance(0.2) => run.inner_trouble(start_api),
            _ => run.trouble(),
        }
        run.state(State::note_trouble);
    }
    run.heal().await;
    for federator in &run.federators {
        federator.kill();
    }
    nested::stop(&run.world);
    run.state(|state| Story {
        violation: state.violation.take(),
        lines: std::mem::take(&mut state.story),
    })
}

impl Run {
    async fn heal(&mut self) {
        self.resume(0);
        self.resume(1);
        self.state(|state| {
            state.note_trouble();
            state.tell("all is well");
            state.is_healed = true;
            state.inner_links = Default::default();
            for cluster in &mut state.clusters {
                cluster.links = Default::default();
                cluster.fault = None;
                for namespace in cluster.namespaces.values_mut() {
                    namespace.heal();
                }
            }
        });
        self.load_both();
        if self.rotates {
            while matches!(self.latest.keys, KeyFile::Old | KeyFile::OldThenNew) {
                self.rotate();
                self.load_both();
            }
        }
        self.come_to_rest().await;
        if self.world.theme == Theme::Rollouts {
            self.roll_back_twice().await;
            self.come_to_rest().await;
        }
        if !self.rotates {
            return;
        }
        self.rotate();
        self.load_both();
        if self.latest.keys != KeyFile::New {
            self.state(|state| state.violate("the old key is never free to go", String::new()));
        }
        // Whatever only the old key opens would outlive this.
        self.pass(INTERVAL * 2, false).await;
        for function in self.functions.clone() {
            self.operate(function, Action::Remove { only: None }, false);
        }
        self.come_to_rest().await;
    }

    async fn come_to_rest(&mut self) {
        self.await_quiet().await;
        if self.save_an_outdated_file_again() {
            self.await_quiet().await;
        }
        for function in &self.functions {
            self.tell_drift(*function);
            self.state(|state| verdict::check(state, *function, &self.latest));
        }
        self.judge_regions();
        self.judge_rollouts();
    }

    async fn await_quiet(&mut self) {
        let began = Instant::now();
        let is_at_rest = |run: &Self, state: &State| {
            let is_idle = state.operations.iter().all(|operation| operation.ended.is_some());
            let is_quiet = state.last_write.max(began).elapsed() > run.quiet(state);
            state.violation.is_some() || (is_idle && is_quiet)
        };
        while !self.state(|state| is_at_rest(self, state)) {
            sleep(INTERVAL).await;
            self.step();
            if began.elapsed() > LONGEST_HEALING {
                self.state(|state| state.violate("the writes never stop", String::new()));
            }
        }
    }

    fn quiet(&self, state: &State) -> Duration {
        let is_settled = |federator: &Federator| {
            federator.writer.inventory.current().snapshot.unsettled.is_empty()
        };
        // Both federators may believe a write that a racing deploy has since undone.
        let has_two_deploys_in_a_slot = |function: &Name| {
            state.copies(*function).any(|(_, slot, pod)| {
                let mut others = state.copies(*function);
                others.any(|(_, name, other)| name == slot && other.deploy != pod.deploy)
            })
        };
        let may_write = !self.federators.iter().all(is_settled)
            || self.functions.iter().any(has_two_deploys_in_a_slot);
        if may_write { QUIET_WHILE_UNSETTLED } else { QUIET }
    }

    /// For the story of a schedule that fails.
    fn tell_drift(&self, name: Name) {
        for federator in &self.federators {
            let view = federator.writer.inventory.current();
            let Some(function) = view.snapshot.entry(&name.id()) else { continue };
            for drift in federator.reconciler.drift(Evidence::of(&view.snapshot), function) {
                self.state(|state| {
                    state.tell(format_args!(
                        "{} reports {:?}: {}",
                        federator.index, drift.backend, drift.detail
                    ))
                });
            }
        }
    }

    /// A rollback that is repeated changes nothing.
    async fn roll_back_twice(&mut self) {
        let (admin, id) = (User::anonymous(), WITH_REVISIONS.id());
        self.state(|state| state.releases.insert(None, Instant::now()));
        let mut changes = Vec::new();
        for federator in &self.federators {
            let rollback =
                federator.writer.release(&admin, &id, &ReleaseRequest::Rollback, Effort::Write);
            changes.push(rollback.await.is_ok_and(|released| released.changes_anything));
        }
        if changes == [true, true] {
            self.state(|state| state.violate("a second rollback goes further back", String::new()));
        }
    }

    /// Both federators end with one verdict. Only a bad canary beside a bad revision may lack one.
    fn judge_rollouts(&self) {
        let views =
            self.federators.each_ref().map(|federator| federator.writer.inventory.current());
        let [Some(first), Some(second)] = views
            .each_ref()
            .map(|view| view.snapshot.function(WITH_REVISIONS.namespace, WITH_REVISIONS.name))
        else {
            return;
        };
        let verdicts = [first, second].map(|function| rollouts::verdict(function));
        let is_decidable = |trial: &Trial| {
            let is_bad =
                |side: usize| rollouts::is_bad(rollouts::deploy_in(&first.revisions[side]));
            let is_compared = first.table.current.percent_of(trial.current) > 0.0;
            trial.chance.is_some()
                && (!is_bad(trial.canary) || is_compared && !is_bad(trial.current))
        };
        self.state(|state| {
            if self.world.theme == Theme::Rollouts && verdicts[0] != verdicts[1] {
                state.violate("the federators' verdicts differ", format!("{verdicts:?}"));
            } else if first.table.trial.as_deref().is_some_and(is_decidable) {
                state.violate("a rollout has no verdict", format!("{verdicts:?}"));
            }
        });
    }
}
