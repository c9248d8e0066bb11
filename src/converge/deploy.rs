//! A user's deploy: read, admit, place, write every copy, and look again.

use std::sync::Arc;

use super::put::StampedDeployment;
use super::second_look::PendingLook;
use super::{BackendResults, WriteError, Writer, Written};
use crate::config::{BackendName, User};
use crate::inventory::{ReadScope, Reading};
use crate::model::{Origin, PlacementInput, Rank, Stamp};
use crate::openfaas::Deployment;
use crate::openfaas::refusal::Refusal;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::placement::admit::{self, Admission};
use crate::policy::placement::place::PlacementRequest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Create,
    Update,
}

impl Writer {
    /// `input` and `origin` are as [`Writer::prepare`] gave them.
    pub async fn deploy(
        self: &Arc<Self>,
        user: &User,
        request: Deployment,
        (input, origin): (PlacementInput, Origin),
        intent: Intent,
    ) -> Result<Written, WriteError> {
        let id = input.id.clone();
        let lock = self.locks.lock(&id).await;
        let view = self.read(&ReadScope::of(&id.namespace)).await;
        let (snapshot, config) = (&view.snapshot, view.config());
        let admission = admit::admit(snapshot, user, input, &request.image)?;
        let known = snapshot.entry(&id);
        match (intent, known.is_some_and(|function| function.exists())) {
            (Intent::Create, true) => return Err(WriteError::Exists(id)),
            (Intent::Update, false) => return Err(WriteError::NotFound(id)),
            _ => {}
        }
        let drift =
            known.map(|function| converge::plan(view.evidence(), function, PlanOptions::default()));
        if drift.iter().flatten().any(converge::Drift::invites_writes) {
            self.recent.saw_drift(&id);
        }

        let now = self.inventory.now_millis();
        let generation =
            admit::next_generation(config, known.map(AsRef::as_ref), now, fastrand::u32(..));
        let stamp = Stamp {
            name: id.name.clone(),
            namespace: id.namespace.clone(),
            revision: admission.revision.clone(),
            owner: user.name.clone(),
            backends: Vec::new(),
            rank: Rank { generation, restamps: 0 },
            constraints: admission.input.constraints.clone(),
            origin,
            request: None,
        };
        let (stamped, results) =
            self.write_copies(view.clone(), &admission, stamp, &request).await?;
        if !stamped.is_sealed {
            self.recent.deployed(&view, &id, generation);
        }
        let written = results.conclude(stamped.is_sealed)?;
        drop(lock);
        if stamped.is_sealed {
            let before_answer = self.recent.may_race(&self.inventory.current(), &id);
            self.second_look(
                PendingLook { stamped, written: written.backends.clone() },
                before_answer,
            )
            .await?;
        }
        Ok(written)
    }

    /// Writes the wanted copies. A backend that turns out full or down passes its turn to the next.
    async fn write_copies(
        &self,
        mut view: Reading,
        admission: &Admission,
        mut stamp: Stamp,
        request: &Deployment,
    ) -> Result<(StampedDeployment, BackendResults), WriteError> {
        let reservation = self.reservations.open(&admission.input, stamp.slot().name);
        let known = view.snapshot.entry(&stamp.function()).cloned();
        let mut results = BackendResults::default();
        let mut full = Vec::new();
        let mut holders = admission.holders.clone();
        loop {
            let placement = PlacementRequest { holders: &holders, ..admission.request(&full) };
            let placed = reservation.place(&self.inventory, view.evidence(), placement);
            if let Err(refusal) = admission.check(view.config(), &placed) {
                return Err(if full.is_empty() { refusal.into() } else { results.into() });
            }
            let tried = results.backends();
            // Two lists of backends must never share a rank.
            if !tried.is_empty() && placed.wanted != stamp.backends {
                stamp.rank = stamp.rank.restamped();
            }
            stamp.backends = placed.wanted;
            let stamped = StampedDeployment::new(&stamp, request, &view.keys)?;
            let untried = stamp.backends.iter().filter(|name| !tried.contains(name));
            let untried: Vec<BackendName> = untried.cloned().collect();

            let mut may_place_again = false;
            for (backend, result) in self.put_all(&view, known.as_deref(), &untried, &stamped).await
            {
                let is_new = !holders.contains(&backend);
                match &result {
                    Err(error) if is_new && error.refusal() == Some(Refusal::Full) => {
                        full.push(backend.clone());
                        may_place_again = true;
                    }
                    Err(error) if is_new && error.was_not_sent() => {
                        may_place_again |= view.evidence().outage(&backend).is_none();
                        view.unanswered.insert(backend.clone(), error.to_string().into());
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
