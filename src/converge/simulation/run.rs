//! The world and its two federators, and how time passes under calls.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::calls::Caller;
use super::federator::Federator;
use super::random::chance;
use super::routing_file::{FUNCTIONS, File, KeyFile, NORTH, Name, Route, WITH_REVISIONS};
use super::theme::Theme;
use super::variant::Variant;
use super::world::{ListingFault, State, World};

const CALL_EVERY: Duration = Duration::from_millis(250);
/// A stated limit: a listing of functions is not short for as long as `sync.settle`.
const LONGEST_SHORT_LISTING: Duration = Duration::from_millis(1_500);

/// One schedule in progress. `latest` is the newest routing file, which a federator may not have
/// loaded yet.
pub struct Run {
    pub world: Arc<World>,
    pub federators: [Federator; 2],
    pub caller: Caller,
    pub latest: File,
    pub functions: Vec<Name>,
    pub has_tenant: bool,
    pub rotates: bool,
    /// When a federator last loaded other keys.
    pub keys_loaded: Instant,
    /// The probability that a deploy's pods do not start until all is healed.
    pub breakage: f32,
}

impl Run {
    /// Each schedule uses only some features, so that its events meet each other.
    pub fn begin(variant: Variant, theme: Theme) -> Self {
        let mut functions = FUNCTIONS.to_vec();
        fastrand::shuffle(&mut functions);
        functions.truncate(if chance(0.7) { 1 } else { fastrand::usize(2..=FUNCTIONS.len()) });
        if theme == Theme::Rollouts {
            functions = vec![WITH_REVISIONS];
        }
        let limits_north = functions.len() > 1 && chance(0.5);
        let route = Route::any(limits_north);
        let file = File {
            route,
            keys: KeyFile::Old,
            pin: None,
            region: 0,
            secret_saved: None,
            rollouts: (theme == Theme::Rollouts).then(Default::default),
            team: (theme == Theme::Teams).then_some(true),
        };
        let world = World::new(variant, theme, &functions);
        {
            let state = &mut *world.state.lock();
            state.limits_north = limits_north;
            let is_faasd = chance(0.25);
            state.clusters[NORTH].is_faasd = is_faasd;
            state.tell(format_args!("{file:?}, with faasd on north: {is_faasd}"));
        }
        Self {
            federators: [0, 1].map(|index| Federator::start(&world, index, file.clone())),
            world,
            caller: Caller::default(),
            latest: file,
            functions,
            has_tenant: chance(0.3),
            breakage: if chance(0.3) { 0.6 } else { 0.05 },
            rotates: chance(0.2),
            keys_loaded: Instant::now(),
        }
    }

    pub fn state<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        act(&mut self.world.state.lock())
    }

    pub fn is_suspended(&self, which: usize) -> bool {
        self.state(|state| state.federators[which].is_suspended)
    }

    /// Lets time pass under calls, or only until the next write sets off.
    pub async fn pass(&mut self, time: Duration, until_write: bool) {
        let end = Instant::now() + time;
        let mut has_write = false;
        while !has_write && Instant::now() < end {
            let step = CALL_EVERY.min(end - Instant::now());
            if until_write {
                has_write = timeout(step, self.world.writing.notified()).await.is_ok();
            } else {
                sleep(step).await;
            }
            self.step();
        }
    }

    pub fn step(&mut self) {
        let state = &mut *self.world.state.lock();
        state.note_trouble();
        for cluster in &mut state.clusters {
            let has_ended =
                cluster.last_short.is_some_and(|at| at.elapsed() > LONGEST_SHORT_LISTING);
            if has_ended && cluster.fault == Some(ListingFault::ShortFunctions) {
                cluster.fault = None;
            }
        }
        // A stated limit: a federator that has an earlier routing file moves copies by that one.
        let has_placed = std::mem::take(&mut state.has_placed);
        let is_behind = |federator: &Federator| federator.file.route != self.latest.route;
        if self
            .federators
            .iter()
            .any(|federator| has_placed[federator.index] && is_behind(federator))
        {
            self.caller.forget_moves();
        }
        for federator in &self.federators {
            if !state.federators[federator.index].is_suspended {
                for function in &self.functions {
                    self.caller.call(state, federator, *function, &self.latest, self.world.theme);
                }
            }
        }
    }
}
