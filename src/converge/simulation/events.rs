//! What users, operators and faults do to a run.

use tokio::time::Instant;

use super::federator::Federator;
use super::operation::{Action, Ending, Operation};
use super::random::{chance, some_of, up_to};
use super::routing_file::{BACKENDS, KeyFile, Name, Route, SETTLE, WITH_REVISIONS};
use super::run::Run;
use super::theme::Theme;
use super::world::{CALM, Experience, Link, ListingFault};
use crate::config::{OnDeadline, User};
use crate::converge::Effort;
use crate::model::tag;
use crate::policy::revisions::release::ReleaseRequest;

impl Run {
    pub fn trouble(&mut self) {
        if self.world.theme == Theme::Regions && chance(0.45) {
            return self.regional_trouble();
        }
        if self.world.theme == Theme::Rollouts && chance(0.35) {
            return match fastrand::u8(..10) {
                0..5 => self.deploy(WITH_REVISIONS),
                5..8 => self.release(),
                _ => self.edit_rollouts(),
            };
        }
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

    pub fn deploy(&mut self, function: Name) {
        let is_first =
            self.state(|state| state.operations.iter().all(|earlier| earlier.function != function));
        let is_tenants = self.has_tenant && chance(if is_first { 0.2 } else { 0.6 });
        let named = (!is_tenants && chance(0.4)).then(|| some_of(&self.latest.route.backends));
        let is_canary =
            function == WITH_REVISIONS && chance(0.25) && self.world.theme != Theme::Rollouts;
        let rolls_out = self.federators.iter().all(|federator| federator.file.rollouts.is_some());
        let under_tag_of = if rolls_out { self.maybe_some_revision(0.4) } else { None };
        self.operate(
            function,
            Action::Deploy { named, is_canary, is_broken: chance(self.breakage), under_tag_of },
            is_tenants,
        );
    }

    fn remove(&mut self, function: Name) {
        let only = match self.some_revision() {
            Some(deploy) if function == WITH_REVISIONS && chance(0.7) => Some(deploy),
            _ => None,
        };
        self.operate(function, Action::Remove { only }, self.has_tenant && chance(0.4));
    }

    /// Turns rollouts off, or on with some `on_deadline`.
    fn edit_rollouts(&mut self) {
        use OnDeadline::{Hold, Promote, Withdraw};
        self.latest.rollouts =
            fastrand::choice([None, None, Some(Hold), Some(Promote), Some(Withdraw)]).flatten();
        self.state(|state| state.rollouts_edited = Some(Instant::now()));
        self.load_both();
    }

    /// A user releases a revision, or rolls back.
    fn release(&self) {
        let which = fastrand::usize(..2);
        let released = self.maybe_some_revision(0.4);
        if self.is_suspended(which) {
            return;
        }
        let request = match released {
            Some(deploy) => ReleaseRequest::Release {
                tag: self
                    .state(|state| state.operations[deploy].revision.clone())
                    .unwrap_or_default(),
                share: None,
            },
            None => ReleaseRequest::Rollback,
        };
        self.state(|state| {
            state.tell(format_args!("{which} takes {request:?}"));
            state.releases.insert(released, Instant::now());
            // A release goes by name, and so may reach any deploy of that tag.
            let tag_of = |deploy: &Operation| {
                Some(tag::without_suffix(deploy.revision.as_ref()?).to_owned())
            };
            let released_tag = released.and_then(|deploy| tag_of(&state.operations[deploy]));
            for deploy in state
                .operations
                .iter()
                .filter(|deploy| released.is_some() && tag_of(deploy) == released_tag)
            {
                state.releases.insert(Some(deploy.index), Instant::now());
            }
        });
        let writer = self.federators[which].writer.clone();
        self.federators[which].tasks.spawn(async move {
            drop(
                writer
                    .release(&User::anonymous(), &WITH_REVISIONS.id(), &request, Effort::Write)
                    .await,
            );
        });
    }

    /// Draws a revision, and then, only if there is one, whether to keep it.
    fn maybe_some_revision(&self, probability: f32) -> Option<usize> {
        let deploy = self.some_revision()?;
        chance(probability).then_some(deploy)
    }

    fn some_revision(&self) -> Option<usize> {
        self.state(|state| {
            let deploys: Vec<usize> =
                state.copies(WITH_REVISIONS).map(|copy| copy.2.deploy).collect();
            fastrand::choice(deploys)
        })
    }

    pub fn operate(&mut self, function: Name, action: Action, is_tenants: bool) {
        let awake: Vec<usize> = (0..2).filter(|which| !self.is_suspended(*which)).collect();
        let Some(federator) = fastrand::choice(awake) else { return };
        let operation = self.state(|state| {
            let index = state.operations.len();
            let user = if is_tenants { "tenant" } else { "admin" };
            state.tell(format_args!(
                "{federator} takes #{index} of {user}: {} {action:?}",
                function.id()
            ));
            let removed = match action {
                Action::Remove { only: Some(only) } => Some(&state.operations[only]),
                _ => None,
            };
            let operation = Operation {
                revision: removed.and_then(|deploy| deploy.revision.clone()),
                slot: removed.and_then(|deploy| deploy.slot.clone()),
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

    pub fn cut(&self, backend: usize, which: usize) {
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
                if cluster.last_short.is_some_and(|at| at.elapsed() < CALM * 2) {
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

    pub fn crash(&mut self, which: usize) {
        self.federators[which].kill();
        self.state(|state| {
            state.tell(format_args!("{which} crashes"));
            state.federators[which] = Experience::new();
            for operation in state.operations.iter_mut().filter(|taken| taken.federator == which) {
                operation.ended.get_or_insert((Instant::now(), Ending::Unknown));
            }
        });
        let mut file = self.federators[which].file.clone();
        file.team = file.team.map(|_| chance(0.4));
        self.federators[which] = Federator::start(&self.world, which, file);
    }

    pub fn toggle_suspension(&self, which: usize) {
        if self.is_suspended(which) {
            return self.resume(which);
        }
        self.federators[which].suspend();
        self.state(|state| {
            state.tell(format_args!("{which} is suspended"));
            state.federators[which].is_suspended = true;
        });
    }

    pub fn resume(&self, which: usize) {
        if self.is_suspended(which) {
            self.federators[which].resume();
            self.state(|state| {
                state.note_trouble();
                state.tell(format_args!("{which} goes on"));
                state.federators[which].is_suspended = false;
            });
        }
    }

    /// Restarts a function's pods on one backend, or on all.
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

    /// Scales one copy up, as an autoscaler does.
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

    pub fn edit_file(&mut self, function: Name, which: usize) {
        if function == WITH_REVISIONS && chance(0.4) && self.world.theme != Theme::Rollouts {
            self.latest.pin = self.maybe_some_revision(0.8);
        } else {
            self.latest.route = Route::any(self.latest.route.limits_north);
            self.caller.forget_moves();
        }
        self.load(which);
        if chance(0.6) {
            self.load(1 - which);
        }
    }

    pub fn load_both(&mut self) {
        self.load(0);
        self.load(1);
    }

    /// Gives one federator the latest routing file, unless that federator is suspended.
    pub fn load(&mut self, which: usize) {
        if self.federators[which].file == self.latest || self.is_suspended(which) {
            return;
        }
        self.state(|state| state.tell(format_args!("{which} loads {:?}", self.latest)));
        let federator = &mut self.federators[which];
        if federator.file.route != self.latest.route {
            self.caller.forget_moves();
        }
        if federator.file.keys != self.latest.keys {
            self.keys_loaded = Instant::now();
        }
        federator.file = self.latest.clone();
        federator.writer.inventory.reload(self.latest.config()).unwrap();
    }

    /// Takes the next step of a rotation, if the documented procedure allows it.
    pub fn rotate(&mut self) {
        if self.federators.iter().all(|federator| federator.file.keys == self.latest.keys) {
            let may_go = || {
                let is_settled = self.state(|state| {
                    (0..2).all(|which| state.has_caught_up(which, state.last_write))
                });
                is_settled
                    && self.keys_loaded.elapsed() > SETTLE
                    && self.federators[0].old_key_may_go()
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
}
