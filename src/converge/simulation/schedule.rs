//! One schedule: a stretch of trouble, then healing, then the verdict.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::calls::Caller;
use super::federator::Federator;
use super::operation::{Action, Ending, Operation};
use super::random::{chance, some_of, up_to};
use super::routing_file::{
    BACKENDS, FUNCTIONS, File, INTERVAL, KeyFile, NORTH, Name, Route, SETTLE, WITH_REVISIONS,
};
use super::verdict;
use super::without::Without;
use super::world::{CALM, Experience, Link, ListingFault, State, Violation, World};

const MOST_EVENTS: usize = 24;
const CALL_EVERY: Duration = Duration::from_millis(250);
/// Longer than a federator waits to repair, or to try a repair again.
const QUIET: Duration = Duration::from_secs(12);
const LONGEST_HEALING: Duration = Duration::from_secs(200);
/// A stated limit: a listing of functions is not short for as long as `sync.settle`.
const LONGEST_SHORT_LISTING: Duration = Duration::from_millis(1_500);

pub struct Story {
    pub violation: Option<Violation>,
    pub lines: Vec<String>,
}

struct Run {
    world: Arc<World>,
    federators: [Federator; 2],
    caller: Caller,
    latest: File,
    functions: Vec<Name>,
    has_tenant: bool,
    rotates: bool,
    /// How many of its deploys never start.
    breakage: f32,
}

pub async fn run(without: Without) -> Story {
    let mut run = Run::begin(without);
    for function in run.functions.clone() {
        run.deploy(function);
    }
    for _ in 0..fastrand::usize(4..=MOST_EVENTS) {
        match fastrand::u8(..8) {
            0..2 => run.pass(up_to(INTERVAL), false).await,
            2..4 => run.pass(up_to(SETTLE * 2), false).await,
            4 => run.pass(up_to(SETTLE * 5), false).await,
            _ => run.pass(SETTLE * 2, true).await,
        }
        run.state(State::note_trouble);
        run.trouble();
        run.state(State::note_trouble);
    }
    run.heal().await;
    run.federators.iter().for_each(Federator::kill);
    run.state(|state| Story {
        violation: state.violation.take(),
        lines: std::mem::take(&mut state.story),
    })
}

impl Run {
    /// Each schedule uses only some features, so that its events meet each other.
    fn begin(without: Without) -> Self {
        let mut functions = FUNCTIONS.to_vec();
        fastrand::shuffle(&mut functions);
        functions.truncate(if chance(0.7) { 1 } else { fastrand::usize(2..=FUNCTIONS.len()) });
        let has_key = chance(0.88);
        let limits_north = functions.len() > 1 && chance(0.5);
        let keys = if has_key { KeyFile::Old } else { KeyFile::None };
        let file = File { route: Route::any(has_key, limits_north), keys, pin: None };
        let world = World::new(without, &functions);
        {
            let state = &mut *world.state.lock();
            state.has_key = has_key;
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
            rotates: has_key && chance(0.2),
        }
    }

    fn state<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        act(&mut self.world.state.lock())
    }

    fn is_suspended(&self, which: usize) -> bool {
        self.state(|state| state.federators[which].is_suspended)
    }

    /// Lets time pass under calls, or only until the next write sets off.
    async fn pass(&mut self, time: Duration, until_write: bool) {
        let end = Instant::now() + time;
        let mut has_write = false;
        while !has_write && Instant::now() < end {
            let step = CALL_EVERY.min(end - Instant::now());
            match until_write {
                true => has_write = timeout(step, self.world.writing.notified()).await.is_ok(),
                false => sleep(step).await,
            }
            self.step();
        }
    }

    fn step(&mut self) {
        let state = &mut *self.world.state.lock();
        state.note_trouble();
        for cluster in &mut state.clusters {
            let has_ended =
                cluster.last_short.is_some_and(|at| at.elapsed() > LONGEST_SHORT_LISTING);
            cluster.fault.take_if(|fault| *fault == ListingFault::ShortFunctions && has_ended);
        }
        // A stated limit: a federator that has an earlier routing file moves copies by that one.
        let has_placed = std::mem::take(&mut state.has_placed);
        let is_behind = |own: &Federator| own.file.route != self.latest.route;
        if self.federators.iter().any(|own| has_placed[own.index] && is_behind(own)) {
            self.caller.forget_moves();
        }
        for federator in &self.federators {
            if !state.federators[federator.index].is_suspended {
                for function in &self.functions {
                    self.caller.call(state, federator, *function, &self.latest);
                }
            }
        }
    }

    fn trouble(&mut self) {
        let which = fastrand::usize(..2);
        let backend = fastrand::usize(..BACKENDS.len());
        let function = fastrand::choice(&self.functions).copied().unwrap();
        match fastrand::u8(..36) {
            0..8 => self.deploy(function),
            8..11 => self.remove(function),
            11..14 => self.cut(backend, which),
            14 => {
                self.cut(backend, which);
                self.crash(which);
            }
            15..18 => self.spoil_listings(backend),
            18..23 => self.mend_a_backend(),
            23..26 => self.crash(which),
            26..28 => self.toggle_suspension(which),
            28..30 => self.restart_pods(function, backend),
            30 => self.scale(function),
            31..35 => self.edit_file(function, which),
            _ => self.load(which),
        }
        if self.rotates && chance(0.3) {
            self.rotate();
        }
        if chance(0.2) {
            self.resume(which);
        }
    }

    fn deploy(&mut self, function: Name) {
        let is_first =
            self.state(|state| state.operations.iter().all(|own| own.function != function));
        let is_tenants = self.has_tenant && chance(if is_first { 0.2 } else { 0.6 });
        let named = (!is_tenants && chance(0.4)).then(|| some_of(&self.latest.route.backends));
        let is_canary = function == WITH_REVISIONS && chance(0.25);
        self.operate(
            function,
            Action::Deploy { named, is_canary, is_broken: chance(self.breakage) },
            is_tenants,
        );
    }

    fn remove(&mut self, function: Name) {
        let only = self.some_revision().filter(|_| function == WITH_REVISIONS && chance(0.7));
        self.operate(function, Action::Remove { only }, self.has_tenant && chance(0.4));
    }

    fn some_revision(&self) -> Option<usize> {
        self.state(|state| {
            let deploys: Vec<usize> =
                state.copies(WITH_REVISIONS).map(|copy| copy.2.deploy).collect();
            fastrand::choice(deploys)
        })
    }

    fn operate(&mut self, function: Name, action: Action, is_tenants: bool) {
        let awake: Vec<usize> = (0..2).filter(|which| !self.is_suspended(*which)).collect();
        let Some(federator) = fastrand::choice(awake) else { return };
        let operation = self.state(|state| {
            let index = state.operations.len();
            let user = if is_tenants { "tenant" } else { "admin" };
            state.tell(format_args!(
                "{federator} takes #{index} of {user}: {} {action:?}",
                function.id()
            ));
            let operation = Operation {
                index,
                function,
                action,
                is_tenants,
                federator,
                began: Instant::now(),
                ended: None,
                began_calmly: state.has_caught_up(federator, state.started),
                raced: None,
                landed: None,
            };
            state.operations.push(operation.clone());
            operation
        });
        self.federators[federator].take(&self.world, operation);
    }

    fn cut(&self, backend: usize, which: usize) {
        let link = if fastrand::bool() { Link::Refusing } else { Link::Cut };
        // Often only one federator loses it.
        let links =
            [0, 1].map(|index| if index == which || chance(0.65) { link } else { Link::Up });
        self.state(|state| {
            state.tell(format_args!("{} is {links:?}", BACKENDS[backend]));
            state.clusters[backend].links = links;
        });
    }

    fn spoil_listings(&self, backend: usize) {
        use ListingFault::{
            EmptySecrets, FailingFunctions, FailingSecrets, ShortFunctions, ShortNamespaces, Slow,
        };
        let all =
            [ShortNamespaces, ShortFunctions, FailingFunctions, EmptySecrets, FailingSecrets, Slow];
        let fault = fastrand::choice(all).unwrap();
        self.state(|state| {
            let cluster = &mut state.clusters[backend];
            if fault == ShortFunctions {
                // Without a key, a removal of what a listing leaves out cannot be made up for.
                if !state.has_key || cluster.last_short.is_some_and(|at| at.elapsed() < CALM * 2) {
                    return;
                }
                cluster.last_short = Some(Instant::now());
            }
            cluster.fault = Some(fault);
            state.tell(format_args!("{} lists {fault:?}", BACKENDS[backend]));
        });
    }

    fn mend_a_backend(&self) {
        self.state(|state| {
            let is_broken = |backend: &usize| {
                let cluster = &state.clusters[*backend];
                cluster.links != [Link::Up; 2] || cluster.fault.is_some()
            };
            let broken: Vec<usize> = (0..BACKENDS.len()).filter(is_broken).collect();
            if let Some(backend) = fastrand::choice(broken) {
                state.tell(format_args!("{} is mended", BACKENDS[backend]));
                state.clusters[backend].links = Default::default();
                state.clusters[backend].fault = None;
            }
        });
    }

    fn crash(&mut self, which: usize) {
        self.federators[which].kill();
        self.state(|state| {
            state.tell(format_args!("{which} crashes"));
            state.federators[which] = Experience::new();
            for operation in state.operations.iter_mut().filter(|own| own.federator == which) {
                operation.ended.get_or_insert((Instant::now(), Ending::Unknown));
            }
        });
        let file = self.federators[which].file.clone();
        self.federators[which] = Federator::start(&self.world, which, file);
    }

    fn toggle_suspension(&self, which: usize) {
        if self.is_suspended(which) {
            return self.resume(which);
        }
        self.federators[which].suspend();
        self.state(|state| {
            state.tell(format_args!("{which} is suspended"));
            state.federators[which].is_suspended = true;
        });
    }

    fn resume(&self, which: usize) {
        if self.is_suspended(which) {
            self.federators[which].resume();
            self.state(|state| {
                state.note_trouble();
                state.tell(format_args!("{which} goes on"));
                state.federators[which].is_suspended = false;
            });
        }
    }

    /// On one backend, or on all.
    fn restart_pods(&self, function: Name, backend: usize) {
        let is_everywhere = chance(0.3);
        let ready_at = Instant::now() + up_to(SETTLE * 5);
        self.state(|state| {
            let copies = state.copies(function).filter(|copy| is_everywhere || copy.0 == backend);
            let running = copies.filter(|(_, _, pod)| pod.ready_at.is_some());
            let running: Vec<_> =
                running.map(|(backend, name, _)| (backend, name.clone())).collect();
            for (backend, name) in running {
                state.tell(format_args!("{name} restarts on {}", BACKENDS[backend]));
                let namespace = state.clusters[backend].namespaces.get_mut(function.namespace);
                namespace.unwrap().edit(&name, |pod| pod.restart(Some(ready_at)));
            }
        });
    }

    /// As an autoscaler does.
    fn scale(&self, function: Name) {
        self.state(|state| {
            let copies = state.copies(function).filter(|copy| !state.clusters[copy.0].is_faasd);
            let copies: Vec<_> = copies.map(|(backend, name, _)| (backend, name.clone())).collect();
            if let Some((backend, name)) = fastrand::choice(copies) {
                state.tell(format_args!("{name} scales up on {}", BACKENDS[backend]));
                let namespace = state.clusters[backend].namespaces.get_mut(function.namespace);
                namespace.unwrap().scale(&name, 5);
            }
        });
    }

    fn edit_file(&mut self, function: Name, which: usize) {
        if function == WITH_REVISIONS && chance(0.4) {
            self.latest.pin = self.some_revision().filter(|_| chance(0.8));
        } else {
            self.latest.route =
                Route::any(self.latest.keys != KeyFile::None, self.latest.route.limits_north);
            self.caller.forget_moves();
        }
        self.load(which);
        if chance(0.6) {
            self.load(1 - which);
        }
    }

    fn load(&mut self, which: usize) {
        if self.federators[which].file == self.latest || self.is_suspended(which) {
            return;
        }
        self.state(|state| state.tell(format_args!("{which} loads {:?}", self.latest)));
        let federator = &mut self.federators[which];
        if federator.file.route != self.latest.route {
            self.caller.forget_moves();
        }
        federator.file = self.latest.clone();
        federator.writer.inventory.reload(self.latest.config()).unwrap();
    }

    /// Takes the next step of a rotation, if the documented procedure allows it.
    fn rotate(&mut self) {
        if self.federators.iter().all(|federator| federator.file.keys == self.latest.keys) {
            let may_go = || {
                let is_settled = self.state(|state| {
                    (0..2).all(|which| state.has_caught_up(which, state.last_write))
                });
                is_settled && self.federators[0].old_key_may_go()
            };
            self.latest.keys = match self.latest.keys {
                KeyFile::Old => KeyFile::OldThenNew,
                KeyFile::OldThenNew => KeyFile::NewThenOld,
                KeyFile::NewThenOld if may_go() => KeyFile::New,
                same => same,
            };
        }
        self.load(fastrand::usize(..2));
    }

    async fn heal(&mut self) {
        (0..2).for_each(|which| self.resume(which));
        self.state(|state| {
            state.note_trouble();
            state.tell("all is well");
            state.is_healed = true;
            for cluster in &mut state.clusters {
                cluster.links = Default::default();
                cluster.fault = None;
                cluster.namespaces.values_mut().for_each(|namespace| namespace.heal());
            }
        });
        (0..2).for_each(|which| self.load(which));
        if self.rotates {
            while matches!(self.latest.keys, KeyFile::Old | KeyFile::OldThenNew) {
                self.rotate();
                (0..2).for_each(|which| self.load(which));
            }
        }
        self.come_to_rest().await;
        if !self.rotates {
            return;
        }
        self.rotate();
        (0..2).for_each(|which| self.load(which));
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
        let began = Instant::now();
        let is_at_rest = |state: &mut State| {
            let is_idle = state.operations.iter().all(|operation| operation.ended.is_some());
            state.violation.is_some() || is_idle && state.last_write.max(began).elapsed() > QUIET
        };
        while !self.state(is_at_rest) {
            sleep(INTERVAL).await;
            self.step();
            if began.elapsed() > LONGEST_HEALING {
                self.state(|state| state.violate("the writes never stop", String::new()));
            }
        }
        for function in &self.functions {
            self.state(|state| verdict::check(state, *function, &self.latest));
        }
    }
}
