//! Applies each write to its backend, and checks that it was justified.

use std::ops::Range;

use http::Method;
use serde_json::Value;
use tokio::time::Instant;

use super::cluster::{Namespace, Pod};
use super::operation::{Action, LANDING};
use super::routing_file::{BACKENDS, INTERVAL, MAX_FUNCTIONS, NORTH, WITH_REVISIONS};
use super::world::{CALM, State, deploy_of};
use super::{overrides, rollouts};
use crate::model::{Generation, Mark, outer};
use crate::openfaas::name::is_mark;
use crate::openfaas::{Deployment, annotation};

/// A write that has reached its backend, and on whose behalf it was sent.
pub struct Write<'a> {
    pub federator: usize,
    pub backend: usize,
    pub namespace: &'a str,
    /// `None` for a background write.
    pub operation: Option<usize>,
    pub secret_write: Option<usize>,
    /// Whether an inner federator makes it in the background, to finish what it was told earlier.
    pub is_catching_up: bool,
    /// Whether it goes to an inner federator's other backend, which counts as a part of north.
    pub is_to_spare: bool,
    pub method: &'a Method,
}

impl Write<'_> {
    pub fn apply(&self, state: &mut State, path: &str, body: &[u8]) -> (u16, &'static str) {
        let body: Value = serde_json::from_slice(body).unwrap();
        let field = |key: &str| body[key].as_str().unwrap_or_default().to_owned();
        let name = ["functionName", "service", "serviceName", "name"].map(field).concat();
        let shown = name.trim_start_matches("faas-federated-");
        state.last_write = Instant::now();
        state.has_placed[self.federator] |=
            path == "/system/functions" && self.method != Method::PUT;
        state.tell(format_args!(
            "    {} > {}: {} {path} {shown:.60} in {} {}{}",
            if self.is_catching_up { "inner".to_owned() } else { self.federator.to_string() },
            if self.is_to_spare { "spare" } else { BACKENDS[self.backend] },
            self.method,
            self.namespace,
            field("image") + field("value").trim_start_matches(Mark::VALUE),
            body["replicas"].as_u64().map(|count| count.to_string()).unwrap_or_default(),
        ));
        if self.operation.is_some_and(|index| !state.operations[index].may_use(self.backend)) {
            state.violate("a user writes outside their grant", name.clone());
        }
        let answer = match (path, self.method) {
            ("/system/secrets", _) => (self.write_secret(state, name, field("value")), ""),
            ("/system/functions", &Method::DELETE) => (self.delete(state, &name), ""),
            ("/system/functions", _) => self.deploy(state, &serde_json::from_value(body).unwrap()),
            _ => (self.target(state).scale(&name, body["replicas"].as_u64().unwrap()), ""),
        };
        if answer.0 != 202 {
            state.tell(format_args!("        it answers {}", answer.0));
        }
        answer
    }

    fn target<'s>(&self, state: &'s mut State) -> &'s mut Namespace {
        let cluster =
            if self.is_to_spare { &mut state.spare } else { &mut state.clusters[self.backend] };
        cluster.namespaces.get_mut(self.namespace).unwrap()
    }

    fn write_secret(&self, state: &mut State, name: String, value: String) -> u16 {
        let status = self.target(state).write_secret(self.method, &name, value);
        let is_nested = state.inner_started.is_some() && self.backend == NORTH;
        // What an inner federator does for itself tells the outer ones nothing.
        if self.is_catching_up || is_nested && is_mark(&name) && !outer::is_wrapped(&name) {
            return status;
        } else if !is_mark(&name) && status == 202 {
            state.unmarked.insert((self.backend, name.clone()), self.federator);
            state.secret_landed.insert((self.backend, name.clone()), Instant::now());
        } else if self.method == Method::POST && name.contains(".shop.") {
            rollouts::note_mark(state, &name);
        } else if self.method == Method::POST && name.contains("set") && !is_signed_again(&name) {
            let started = state.federators[self.federator].started;
            state.unmarked.retain(|key @ (backend, secret), federator| {
                (*backend, *federator) != (self.backend, self.federator)
                    || state.secret_landed[key] < started + LANDING
                    || !name.contains(&*Mark::secret_subject(secret))
            });
            if let Some(index) = self.secret_write {
                state.secret_writes[index].is_recorded = true;
            }
        }
        if self.method == Method::POST
            && let Some(index) = self.operation
        {
            state.authors.entry(name).or_insert(index);
        } else if self.method == Method::POST && status == 202 {
            note_expiry(state, &name);
        }
        status
    }

    fn delete(&self, state: &mut State, name: &str) -> u16 {
        let before = self.target(state).pod(name).cloned();
        let status = self.target(state).delete(name);
        if let Some(pod) = before {
            self.note_loss(state, &pod);
            let is_repair = self.operation.is_none() && !self.is_catching_up;
            if is_repair && let Some(kind) = self.check_deletion(state, name, &pod) {
                state.violate(
                    kind,
                    format!("{name} of #{} on {}", pod.deploy, BACKENDS[self.backend]),
                );
            }
        }
        status
    }

    fn deploy(&self, state: &mut State, request: &Deployment) -> (u16, &'static str) {
        overrides::check_values(state, self.backend, request);
        let deploy = deploy_of(&request.image);
        let is_broken =
            matches!(state.operations[deploy].action, Action::Deploy { is_broken: true, .. });
        let can_start = !is_broken || state.is_healed;
        let before = self.target(state).pod(&request.service).cloned();
        let answer = self.target(state).deploy(self.method, request, deploy, can_start);
        if answer.0 != 202 {
            return answer;
        }
        state.operations[deploy].landed.get_or_insert_with(Instant::now);
        if let Some(revision) = state.revisions.get(&request.service) {
            state.operations[deploy].slot = Some(request.service.clone());
            state.operations[deploy].revision = Some(revision.clone());
        }
        if let Some(pod) = &before
            && self.overwrites_a_known_revision(state, pod, deploy)
        {
            state.violate("a change under a rollout is made in place", request.service.clone());
        }
        match before {
            Some(pod) if pod.deploy != deploy => self.note_loss(state, &pod),
            Some(_) => {}
            None if self.method == Method::POST && self.backend == NORTH => {
                self.check_room(state, deploy)
            }
            // It has met a deletion under way, and is lost with that.
            None if self.method == Method::PUT => {
                state.operations[deploy].raced = Some(Instant::now())
            }
            None => {}
        }
        answer
    }

    fn overwrites_a_known_revision(&self, state: &State, pod: &Pod, deploy: usize) -> bool {
        let (earlier, later) = (&state.operations[pod.deploy], &state.operations[deploy]);
        let is_change = matches!(later.action, Action::Deploy { under_tag_of: Some(_), .. });
        is_change
            && self.operation == Some(deploy)
            && later.began_calmly
            && state.rollouts_edited < Some(later.began)
            && earlier.is_before(later)
            && state.has_caught_up(self.federator, pod.written)
            && state.successors(earlier).all(|successor| successor.index == deploy)
            && !state.may_expire(earlier)
            && state.operations.iter().all(|operation| !operation.is_tenants)
    }

    fn note_loss(&self, state: &mut State, pod: &Pod) {
        let now = Instant::now();
        state.departures.insert((pod.deploy, self.backend), now);
        let lost = &mut state.operations[pod.deploy];
        if self.operation.is_none() && now < pod.written + CALM {
            lost.raced = Some(now);
        }
    }

    /// Two federators can both take the last place, and so can one that cannot see.
    fn check_room(&self, state: &mut State, deploy: usize) {
        let now = Instant::now();
        let recent = state.creations.iter().filter(|(at, _)| now < *at + CALM);
        let is_alone = recent.into_iter().all(|(_, federator)| *federator == self.federator);
        state.creations.insert((now, self.federator));
        let namespaces = state.clusters[NORTH].namespaces.values();
        let count: usize = namespaces.map(|namespace| namespace.pods().count()).sum();
        let is_repair = self.operation.is_none()
            && state.operations.iter().all(|operation| operation.raced.is_none());
        // A second look only gives a deploy back the place that it had.
        let is_second_look =
            state.departures.get(&(deploy, NORTH)).is_some_and(|at| at.elapsed() < INTERVAL * 2);
        let could_know = is_alone && state.has_caught_up(self.federator, state.started);
        if state.limits_north && count > MAX_FUNCTIONS && is_repair && !is_second_look && could_know
        {
            state.violate("a repair passes max_functions", format!("north has {count}"));
        }
    }

    /// A copy goes in the background only if it was removed, or another has taken over.
    fn check_deletion(&self, state: &State, name: &str, pod: &Pod) -> Option<&'static str> {
        let deploy = &state.operations[pod.deploy];
        let rightful =
            || state.successors(deploy).filter(|successor| successor.may_use(self.backend));
        // A deletion that was planned for an earlier copy is the second look's to mend.
        let is_race = pod.written + INTERVAL * 2 > Instant::now();
        if is_race
            || rightful().any(|successor| !successor.is_deploy())
            || self.has_just_lost_an_heir(state, pod)
        {
            return None;
        }
        let copies = state.copies(deploy.function);
        let heirs: Vec<_> =
            copies.filter(|copy| !state.operations[copy.2.deploy].is_before(deploy)).collect();
        let has_right = |other: &Pod| {
            other.deploy == pod.deploy || state.operations[other.deploy].may_use(self.backend)
        };
        if !heirs.is_empty()
            && !heirs.iter().any(|copy| has_right(copy.2))
            && rightful().next().is_none()
        {
            return Some("a copy goes for a user who has no right to it");
        }
        let is_move = heirs.iter().any(|(_, slot, _)| *slot == name);
        let has_expired = state.expired.contains(&pod.deploy);
        if !has_expired && !heirs.iter().any(|(_, _, other)| other.has_been_ready()) {
            return Some(if deploy.function == WITH_REVISIONS && !is_move {
                "a revision expires while no later one has been ready"
            } else {
                "a copy goes while no other has been ready"
            });
        }
        let could_be_scaled = |(backend, _, other): &(usize, &String, &Pod)| {
            !state.clusters[*backend].is_faasd && other.scaled == other.created
        };
        let replicas: u64 = heirs.iter().map(|(_, _, other)| other.replicas).sum();
        let has_lost_replicas = deploy.function != WITH_REVISIONS
            && heirs.iter().all(could_be_scaled)
            && replicas < pod.replicas
            && pod.scaled.elapsed() > CALM;
        has_lost_replicas.then_some("a move loses replicas")
    }

    /// Whether a user, or a race, has just taken away what may have justified the deletion.
    fn has_just_lost_an_heir(&self, state: &State, pod: &Pod) -> bool {
        let deploy = &state.operations[pod.deploy];
        state.departures.iter().any(|((index, backend), at)| {
            let gone = &state.operations[*index];
            at.elapsed() < CALM
                && (*index, *backend) != (pod.deploy, self.backend)
                && gone.function == deploy.function
                && !gone.is_before(deploy)
                && (state.successors(gone).next().is_some() || gone.raced.is_some())
        })
    }
}

/// Notes which revision a write is for, if it is a deploy. That is done as the write is sent, since
/// an inner federator puts its own claim in place of the sender's.
pub fn note_revision(state: &mut State, body: &[u8]) {
    let Ok(request) = serde_json::from_slice::<Deployment>(body) else { return };
    let claim = request.annotations.get(annotation::CLAIM);
    let revision = claim.and_then(|claim| claim.split(':').nth(1)).filter(|name| !name.is_empty());
    if let Some(revision) = revision {
        state.revisions.insert(request.service.clone(), revision.to_owned());
    }
}

/// A revision expires with its tombstone. Its copy on a silent backend can go much later.
fn note_expiry(state: &mut State, mark: &str) {
    let copies = || state.copies(WITH_REVISIONS).map(|(_, slot, pod)| (slot, pod));
    let is_tombstone_of = |(slot, pod): &(&String, &Pod)| {
        let subject = format!("{}.{slot}", WITH_REVISIONS.name);
        let is_its_own = |kind: &&str| mark.contains(&format!(".{kind}.{subject}."));
        let is_in_stretch = |stretch: Range<Generation>| stretch.contains(&pod.generation);
        ["v1", "removed"].iter().any(is_its_own) || expired_stretch(mark).is_some_and(is_in_stretch)
    };
    let has_heir = |(slot, pod): &(&String, &Pod)| {
        copies().any(|(name, other)| {
            name != *slot
                && other.has_been_ready()
                && !state.operations[other.deploy].is_before(&state.operations[pod.deploy])
        })
    };
    let expired = copies().filter(is_tombstone_of).filter(has_heir);
    let deploys: Vec<usize> = expired.map(|(_, pod)| pod.deploy).collect();
    state.expired.extend(deploys);
}

/// The deploys that a shared tombstone covers. `None` for any other mark.
fn expired_stretch(mark: &str) -> Option<Range<Generation>> {
    let (_, about) = mark.split_once(&format!(".expired.{}.", WITH_REVISIONS.name))?;
    let mut generations = about.split('.').map_while(Generation::parse);
    Some(generations.next()?..generations.next()?)
}

/// Such a mark says nothing of a value that has landed since its first signing.
fn is_signed_again(mark: &str) -> bool {
    mark.split('.').nth(4).is_some_and(|rank| !rank.ends_with("-0"))
}
