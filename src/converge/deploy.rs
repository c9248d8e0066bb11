//! A user's deploy: read, admit, place, write every copy, and look again.

use std::sync::Arc;

use super::stamped::StampedDeployment;
use super::{BackendResults, WriteError, Writer, Written};
use crate::backend::BackendError;
use crate::config::{BackendName, User};
use crate::inventory::{ReadScope, Reading};
use crate::model::{Evidence, Function, Origin, PlacementInput, Rank, Stamp, tag};
use crate::openfaas::Deployment;
use crate::openfaas::refusal::Refusal;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::placement::admit::{self, Admission};
use crate::policy::placement::naming::{self, DeployRequest, Naming};
use crate::policy::placement::place::{self, PlacementRequest};
use crate::policy::placement::{homecoming, refusers};
use crate::policy::routing::absence;

/// Whether a deploy asks for a new function or changes one that exists. The API takes this from the
/// request's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Create,
    Update,
}

impl Writer {
    /// Deploys a function, under that function's lock. `input` and `origin` are as
    /// [`Writer::prepare`] gave them.
    pub async fn deploy(
        self: &Arc<Self>,
        user: &User,
        request: Deployment,
        (input, origin): (PlacementInput, Origin),
        intent: Intent,
    ) -> Result<Written, WriteError> {
        let id = input.id.clone();
        let lock = self.locks.lock(&id).await;
        let reading = self.read(&self.scope_of(user, &input, &request)).await;
        let snapshot = &reading.snapshot;
        let deploy = DeployRequest { user, request: &request, keys: &reading.keys };
        let admission = admit::admit(reading.evidence(), input, deploy)?;
        let known = snapshot.entry(&id);
        let exists = known.is_some_and(|function| function.exists());
        let may_be_on_silent_backend = || {
            absence::possible_holders(reading.evidence(), &id.namespace, &id.name, None)
                .iter()
                .any(|name| user.has_backend(name))
        };
        match intent {
            Intent::Create if exists => return Err(WriteError::Exists(id)),
            // If a silent backend may hold the function, the update goes ahead as a create would.
            Intent::Update if !exists && !may_be_on_silent_backend() => {
                return Err(WriteError::NotFound(id));
            }
            Intent::Create | Intent::Update => {}
        }
        let drift = known
            .map(|function| converge::plan(reading.evidence(), function, PlanOptions::default()));
        if drift.iter().flatten().any(converge::Drift::invites_writes) {
            self.recent.saw_drift(&id);
        }

        let now = self.inventory.now_millis();
        let generation = admit::next_generation(known.map(AsRef::as_ref), now, fastrand::u32(..));
        let Naming { revision, trial, resumes } = &admission.naming;
        let stamp = Stamp {
            rank: resumes.map_or(Rank { generation, restamps: 0 }, Rank::restamped),
            revision: revision.clone(),
            trial: *trial,
            in_place: admission.in_place.clone(),
            recovers: admission.recovers,
            inherits: admission.inherits.clone(),
            constraints: admission.input.constraints.clone(),
            origin,
            outer: admission.input.outer.clone(),
            grant: user.backends.clone(),
            unseen: reading.evidence().silent_in(&id.namespace).cloned().collect(),
            returns_to: homecoming::possible_homes(reading.evidence(), user, &id),
            ..Stamp::new(&id, user.name.clone(), generation)
        };
        let (stamped, results) =
            self.write_copies(reading.clone(), &admission, stamp, &request).await?;
        let results = refuse_if_a_public_holder_is_away(&reading, &admission, results)?;
        let written = Written { revision: revision.clone(), ..results.allow_outages()? };
        if let Some(before) = known {
            self.hand_over_release(&reading, before, Some(user)).await;
        }
        self.hand_over_early(&reading, &id, stamped.slot(), Some(user)).await;
        drop(lock);
        let may_race = self.recent.may_race(&self.inventory.current(), &id);
        let before_answer = self.safeguards.looks_before_answer(may_race);
        self.second_look(user, stamped, written.backends.clone(), before_answer).await?;
        Ok(written)
    }

    /// Writes to the backends that are likely to refuse, one at a time, and then to the rest. It
    /// stops at the first refusal, so that a refused deploy changes as little as it can.
    async fn put_refusers_first(
        &self,
        reading: &Reading,
        known: Option<&Function>,
        mut backends: Vec<BackendName>,
        stamped: &StampedDeployment,
    ) -> Vec<(BackendName, Result<(), BackendError>)> {
        let secrets = stamped.secrets();
        let order_matters = !secrets.is_empty() && backends.len() > 1;
        let is_asked =
            |name: &str| order_matters && backends.iter().any(|backend| **backend == *name);
        let limit = (reading.config().timeouts.list, "timeouts.list");
        let stores = reading.read_secrets(&stamped.function.namespace, is_asked, limit).await;
        let mut results = Vec::new();
        for first in refusers::likely(secrets, &stores, known) {
            backends.retain(|backend| *backend != first);
            results.extend(self.put_all(reading, known, &[first], stamped).await);
            let is_refusal =
                |error: &BackendError| !error.is_outage() && error.refusal() != Some(Refusal::Full);
            if results.iter().any(|(_, result)| result.as_ref().is_err_and(is_refusal)) {
                results.extend(
                    backends.into_iter().map(|backend| (backend, Err(BackendError::Withheld))),
                );
                return results;
            }
        }
        results.extend(self.put_all(reading, known, &backends, stamped).await);
        results
    }

    /// A deploy reads the function's own name, and the slot that it is about to write.
    fn scope_of(&self, user: &User, input: &PlacementInput, request: &Deployment) -> ReadScope {
        let view = self.inventory.current();
        let evidence = Evidence::of(&view.snapshot);
        let deploy = DeployRequest { user, request, keys: &view.keys };
        let naming = naming::name(evidence, input, deploy).unwrap_or_default();
        let slot = tag::slot(&input.id.name, naming.revision.as_deref());
        let scope = ReadScope::function(&input.id, None, Some(&slot), false);
        let Ok(expected) = admit::admit(evidence, input.clone(), deploy) else { return scope };
        let copies = view.snapshot.entry(&input.id).into_iter().flat_map(|known| known.instances());
        let mut involved = expected.fence.backends;
        involved.extend(copies.map(|copy| copy.backend().clone()));
        scope.involving(view.config(), &involved)
    }

    /// Writes the wanted copies. A backend that turns out full or down passes its turn to the next.
    ///
    /// | A backend that | Is taken as | Is the function placed again? |
    /// |---|---|---|
    /// | Has no copy, and is full | Full | Yes |
    /// | Has no copy, and could not be reached | Silent | Yes, unless it was silent already |
    /// | Gives any other result | A holder | No |
    pub(super) async fn write_copies(
        &self,
        mut reading: Reading,
        admission: &Admission,
        mut stamp: Stamp,
        request: &Deployment,
    ) -> Result<(StampedDeployment, BackendResults), WriteError> {
        let reservation = self.reservations.open(&admission.input, stamp.slot().name);
        let known = reading.snapshot.entry(&stamp.function()).cloned();
        let mut results = BackendResults::default();
        let mut full = Vec::new();
        let mut holders = admission.holders.clone();
        loop {
            let placed = reservation.place(&self.inventory, &admission.fence, |usage| {
                let request = PlacementRequest {
                    holders: &holders,
                    usage: Some(usage),
                    ..admission.request(&full)
                };
                place::place(reading.evidence(), &request)
            });
            if let Err(refusal) = admission.check(reading.config(), &placed) {
                return Err(if full.is_empty() { refusal.into() } else { results.into() });
            }
            let tried = results.backends();
            // Two lists of backends must never share a rank.
            if !tried.is_empty() && placed.wanted != stamp.backends {
                stamp.rank = stamp.rank.restamped();
            }
            stamp.backends = placed.wanted;
            stamp.returns_to.retain(|backend| !stamp.backends.contains(backend));
            let stamped = StampedDeployment::new(&reading, &stamp, request, &stamp.backends)?;
            let untried = stamp.backends.iter().filter(|name| !tried.contains(name));
            let untried: Vec<BackendName> = untried.cloned().collect();

            let mut may_place_again = false;
            let answers =
                self.put_refusers_first(&reading, known.as_deref(), untried, &stamped).await;
            for (backend, result) in answers {
                let is_new = !holders.contains(&backend);
                match &result {
                    Err(error) if is_new && error.refusal() == Some(Refusal::Full) => {
                        full.push(backend.clone());
                        may_place_again = true;
                    }
                    Err(error)
                        if is_new
                            && error.was_not_sent()
                            && !matches!(error, BackendError::Withheld) =>
                    {
                        may_place_again |=
                            !reading.evidence().is_silent(&backend, &stamp.namespace);
                        reading.unanswered.insert(backend.clone(), error.to_string().into());
                    }
                    _ => holders.push(backend.clone()),
                }
                results.add(&backend, result, "deployed");
            }
            if !may_place_again {
                results.retain(|name| stamp.backends.contains(name) || holders.contains(name));
                return Ok((stamped, results));
            }
        }
    }
}

/// A deploy that makes a function private must reach each backend with a public copy now.
fn refuse_if_a_public_holder_is_away(
    reading: &Reading,
    admission: &Admission,
    mut results: BackendResults,
) -> Result<BackendResults, WriteError> {
    let id = &admission.input.id;
    let mut is_any_away = false;
    for holder in &admission.public_holders {
        // An inner federator takes a deploy while some of its own backends are away.
        if let Some(cause) = reading.evidence().functions(holder, &id.namespace).doubt() {
            results.failed(holder, reading.silence(holder, cause));
        }
        is_any_away |= results.errors().any(|(name, error)| name == holder && error.is_outage());
    }
    if is_any_away { Err(WriteError::NotPrivateYet(id.clone(), results)) } else { Ok(results) }
}
