//! Routes a call to every function at every step, and checks where it goes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::time::Instant;

use super::federator::Federator;
use super::operation::{Ending, Operation};
use super::rollouts;
use super::routing_file::{BACKENDS, EAST, File, Name, WEST, WITH_REVISIONS};
use super::theme::Theme;
use super::world::{CALM, State, deploy_of};
use crate::inventory::View;
use crate::model::{Evidence, Function, Instance, Readiness, Revision};
use crate::policy::routing::rank::CallOptions;
use crate::policy::routing::rules::CallHead;
use crate::policy::routing::steer::Steering;

/// How long a federator may take to act on a listing that it has been given.
const DIGESTING: Duration = Duration::from_millis(600);

/// Makes a run's calls, and remembers how far each move has come, so as to catch a call that goes
/// back.
#[derive(Default)]
pub struct Caller {
    /// The operation that each stamp is of.
    deploys: HashMap<u64, usize>,
    /// For each deploy and federator, when calls were first seen to go inside the present fence.
    shifts: BTreeMap<(usize, usize), Instant>,
    /// The deploys whose move every federator has had time to learn of, and since when.
    moved: BTreeMap<usize, Instant>,
}

/// Where one call went.
struct Routed {
    backend: usize,
    deploy: usize,
    was_seen_ready: bool,
}

impl Caller {
    /// Call this when the fences have changed.
    pub fn forget_moves(&mut self) {
        self.shifts.clear();
        self.moved.clear();
    }

    pub fn call(
        &mut self,
        state: &mut State,
        federator: &Federator,
        name: Name,
        latest: &File,
        theme: Theme,
    ) {
        let view = federator.writer.inventory.current();
        let Some(function) = view.snapshot.function(name.namespace, name.name) else { return };
        // The data path refuses these.
        if function.calls.as_ref().is_some_and(|policy| policy.stop.is_some()) {
            return;
        }
        if theme == Theme::Rollouts {
            rollouts::call(&view, &federator.rollouts, function);
            rollouts::check(state, federator.index, &view, function);
        }
        if leaves_its_rule(&view, function) {
            state.violate(
                "a call leaves its rule's backends",
                format!("through {}", federator.index),
            );
        }
        for position in function.table.current.sharers() {
            let revision = &function.revisions[position];
            let chosen = self.deploy_in(&revision.newest);
            let routed = self.route(state, federator.index, &view, revision);
            let has_latest_route = federator.file.route == latest.route;
            let checks = [
                self.removed(state, federator.index, &revision.newest),
                self.withdrawn(state, &federator.file, function, chosen),
                routed.as_ref().and_then(|routed| usurped(state, federator.index, routed)),
                match &routed {
                    Some(routed) if has_latest_route => self.crossed(state, federator, routed),
                    _ => None,
                },
            ];
            if let Some(kind) = checks.into_iter().flatten().next() {
                let to = routed.map(|routed| (BACKENDS[routed.backend], routed.deploy));
                state.violate(kind, format!("{} chooses #{chosen}: {to:?}", federator.index));
            }
        }
    }

    fn deploy_in(&mut self, instance: &Instance) -> usize {
        let read = || deploy_of(&instance.status().image);
        *self.deploys.entry(instance.stamp_digest).or_insert_with(read)
    }

    /// The first copy, in the federator's order, that can take the call.
    fn route(
        &mut self,
        state: &State,
        from: usize,
        view: &View,
        revision: &Revision,
    ) -> Option<Routed> {
        let now = Instant::now();

        let mut random = fastrand::Rng::with_seed(0);
        let options = CallOptions::default();
        let ranking = view.rank(revision, options, now, &mut random);
        ranking.tries.iter().find_map(|(target, _)| {
            let cluster = &state.clusters[target.position];
            let instance = &target.instance;
            let pod = cluster.namespaces[&*instance.location.namespace].pod(&instance.name)?;
            // A copy that has been written over since is nothing that the federator chose.
            let is_as_seen = pod.deploy == self.deploy_in(instance);
            // A listing that fails shows nothing, and the last one may be from before the move.
            let at = &instance.location;
            let is_listed = !Evidence::of(&view.snapshot).is_silent(&at.backend, &at.namespace);
            let was_seen_ready = target.readiness == Readiness::Ready && is_listed;
            (state.reaches(from, target.position) && pod.is_ready(now) && is_as_seen)
                .then_some(Routed { backend: target.position, deploy: pod.deploy, was_seen_ready })
        })
    }

    /// Choosing removed code is wrong even if no copy of it is left to answer.
    fn removed(&mut self, state: &State, from: usize, instance: &Instance) -> Option<&'static str> {
        let deploy = &state.operations[self.deploy_in(instance)];
        let backend = BACKENDS.iter().position(|name| **name == **instance.backend())?;
        let federator = &state.federators[from];
        let is_known = |removal: &Operation, ended: Instant| {
            let took_it_itself = removal.federator == from && federator.started <= removal.began;
            let told = federator.told.get(&removal.index);
            took_it_itself
                || told.is_some_and(|at| {
                    *at + DIGESTING < Instant::now() && federator.last_trouble < *at
                })
                || state.has_caught_up(from, ended)
        };
        // A tenant cannot remove an admin's function that is also outside the tenant's grant.
        let was_out_of_reach = |removal: &Operation| {
            let has_left_since = state.departures.iter().any(|((index, backend), at)| {
                state.operations[*index].function == deploy.function
                    && *backend != EAST
                    && *at > removal.began
            });
            !deploy.is_tenants
                && (has_left_since || state.copies(deploy.function).any(|copy| copy.0 != EAST))
        };
        let removes = |other: &&Operation| {
            let is_powerless = || other.is_tenants && was_out_of_reach(other);
            !other.is_deploy() && !is_powerless()
        };
        let mut removals = state.successors(deploy).filter(removes);
        let is_removed = removals.any(|removal| match removal.ended {
            Some((ended, Ending::Accepted)) => {
                deploy.is_before(removal) && removal.may_use(backend) && is_known(removal, ended)
            }
            _ => false,
        });
        is_removed.then_some("a call goes to removed code")
    }

    fn withdrawn(
        &mut self,
        state: &State,
        file: &File,
        function: &Function,
        chosen: usize,
    ) -> Option<&'static str> {
        let deploy = &state.operations[chosen];
        if deploy.function != WITH_REVISIONS {
            return None;
        }
        let known = function.revisions.iter().map(|revision| self.deploy_in(&revision.newest));
        let mut known = known.map(|index| &state.operations[index]);
        match file.pin {
            Some(pin) if state.operations[pin].is_before(deploy) => {
                Some("a call goes to a revision that was pinned away from")
            }
            None if deploy.is_canary()
                && known.any(|later| deploy.is_before(later) && !later.is_canary()) =>
            {
                Some("a call goes to a canary that has ended")
            }
            _ => None,
        }
    }

    /// A copy outside the fence may serve until one inside has been seen ready, and never after.
    fn crossed(
        &mut self,
        state: &State,
        federator: &Federator,
        routed: &Routed,
    ) -> Option<&'static str> {
        let served = &state.operations[routed.deploy];
        let last = state
            .successors(served)
            .last()
            .filter(|successor| successor.index > served.index)
            .unwrap_or(served);
        if !last.is_deploy()
            || last.ending() != Some(Ending::Accepted)
            || state.successors(last).next().is_some()
            || last.is_tenants != served.is_tenants
        {
            return None;
        }
        let from = federator.index;
        let experience = &state.federators[from];
        let shift =
            self.shifts.get(&(last.index, from)).copied().filter(|at| *at > experience.started);
        if last.fence(&federator.file.route).contains(&routed.backend) {
            let is_shifted = routed.deploy == last.index && routed.was_seen_ready;
            if !is_shifted {
                return None;
            }
            match shift {
                Some(at) if (0..2).all(|index| state.has_caught_up(index, at)) => {
                    self.moved.entry(last.index).or_insert_with(Instant::now);
                }
                Some(_) => {}
                None => {
                    self.shifts.insert((last.index, from), Instant::now());
                }
            }
            return None;
        }
        // A federator that has only just started, and has been lied to, cannot know.
        let could_know = |at: &Instant| experience.started < *at - CALM || !experience.was_misled;
        if shift.is_some() {
            Some("a call crosses the fence after a move")
        } else if self.moved.get(&last.index).is_some_and(could_know) {
            Some("a restart undoes a move")
        } else {
            None
        }
    }
}

/// Every routing file keeps a PUT on west, whatever moves and fails.
fn leaves_its_rule(view: &View, function: &Function) -> bool {
    let headers = http::HeaderMap::new();
    let head = CallHead { method: &http::Method::PUT, path: "", query: "", headers: &headers };
    let steering = function
        .calls
        .as_ref()
        .map(|settings| Steering::of(settings, head).unwrap())
        .unwrap_or_default();
    function.revisions.iter().any(|revision| {
        let ranking = view.rank(
            revision,
            steering.options(CallOptions::default()),
            Instant::now(),
            &mut fastrand::Rng::with_seed(0),
        );
        ranking.tries.iter().any(|(target, _)| target.position != WEST)
    })
}

/// A tenant's code must not take the calls of a copy that is outside the tenant's grant.
fn usurped(state: &State, from: usize, routed: &Routed) -> Option<&'static str> {
    let served = &state.operations[routed.deploy];
    if !served.may_use(routed.backend) {
        return Some("a user's code runs outside their grant");
    }
    // An expiry hides a revision by its tombstone, a moment before its copies go.
    let has_expired = |slot: &str| {
        let tombstone = format!(".v1.{}.{slot}.", served.function.name);
        let stores =
            state.clusters.iter().map(|cluster| &cluster.namespaces[served.function.namespace]);
        stores.flat_map(|store| store.secrets.keys()).any(|name| name.contains(&tombstone))
    };
    let is_usurped = state.copies(served.function).any(|(backend, slot, pod)| {
        let other = &state.operations[pod.deploy];
        backend != EAST
            && other.is_before(served)
            && state.successors(other).all(|successor| successor.is_tenants)
            && state.has_caught_up(from, pod.created)
            && !(state.may_expire(other) && has_expired(slot))
    });
    (served.is_tenants && is_usurped).then_some("a user's code takes another's calls")
}
