//! A user's deploy: read, admit, pick, write every copy, and look again.

use std::sync::Arc;

use futures_util::future::{join, join_all};

use super::second_look::Look;
use super::{Failures, Parcel, WriteError, Writer, Written};
use crate::backend::{BackendError, Write};
use crate::config::{BackendName, User};
use crate::inventory::{Scope, View};
use crate::model::{Origin, Rank, Stamp, Subject};
use crate::openfaas::Deployment;
use crate::openfaas::refusal::Refusal;
use crate::policy::admit::{self, Admission};
use crate::policy::converge::{self, Mandate};
use crate::policy::pick::Ask;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Create,
    Update,
}

impl Writer {
    /// `subject` and `origin` are as [`Writer::prepare`] gave them.
    pub async fn deploy(
        self: &Arc<Self>,
        user: &User,
        request: Deployment,
        (subject, origin): (Subject, Origin),
        intent: Intent,
    ) -> Result<Written, WriteError> {
        let id = subject.id.clone();
        let turn = self.locks.lock(&id).await;
        let view = self.read(&Scope::of(&id.namespace)).await;
        let (snapshot, config) = (&view.snapshot, view.config());
        let admission = admit::admit(snapshot, user, subject, &request.image)?;
        let known = snapshot.entry(&id);
        match (intent, known.is_some_and(|function| function.exists())) {
            (Intent::Create, true) => return Err(WriteError::Exists(id)),
            (Intent::Update, false) => return Err(WriteError::NotFound(id)),
            _ => {}
        }
        let drift = known.map(|function| {
            converge::survey(config, &snapshot.sites, function, Mandate::default())
        });
        if drift.iter().flatten().any(converge::Drift::invites_writes) {
            self.memory.saw_drift(&id);
        }

        let now = (self.inventory.clock)();
        let generation =
            admit::next_generation(config, known.map(AsRef::as_ref), now, fastrand::u32(..));
        let stamp = Stamp {
            name: id.name.clone(),
            namespace: id.namespace.clone(),
            revision: admission.revision.clone(),
            owner: user.name.clone(),
            backends: Vec::new(),
            rank: Rank { generation, restamps: 0 },
            constraints: admission.subject.constraints.clone(),
            origin,
            request: None,
        };
        let (parcel, lines) = self.place(view.clone(), &admission, stamp, &request).await?;
        if !parcel.is_sealed {
            self.memory.deployed(&view, &id, generation);
        }
        let written = lines.conclude(parcel.is_sealed)?;
        drop(turn);
        if parcel.is_sealed {
            let comes_first = self.memory.may_race(&self.inventory.current(), &id);
            self.look_again(Look { parcel, written: written.backends.clone() }, comes_first)
                .await?;
        }
        Ok(written)
    }

    /// Writes the wanted copies. A backend that turns out full or down passes its turn to the next.
    async fn place(
        &self,
        mut view: View,
        admission: &Admission,
        mut stamp: Stamp,
        request: &Deployment,
    ) -> Result<(Parcel, Failures), WriteError> {
        let reservation = self.reservations.open(&admission.ask(&[]), stamp.slot());
        let (mut lines, mut full) = (Failures::default(), Vec::new());
        let mut holders = admission.holders.clone();
        loop {
            let ask = Ask { holders: &holders, ..admission.ask(&full) };
            let pick = reservation.pick(&self.inventory, view.snapshot.sites.clone(), &ask);
            if let Err(refusal) = admission.check(view.config(), &pick) {
                return Err(if full.is_empty() { refusal.into() } else { lines.into() });
            }
            let tried = lines.backends();
            // Two lists of backends must never share a rank.
            if !tried.is_empty() && pick.wanted != stamp.backends {
                stamp.rank = stamp.rank.restamped();
            }
            stamp.backends = pick.wanted;
            let parcel = Parcel::new(&stamp, request, &view.keys)?;
            let untried = stamp.backends.iter().filter(|name| !tried.contains(name));
            let untried: Vec<BackendName> = untried.cloned().collect();

            let mut may_pass = false;
            for (backend, result) in self.put_all(&view, &untried, &parcel).await {
                let is_new = !holders.contains(&backend);
                match (&result, view.snapshot.sites.get_mut(&backend)) {
                    (Err(error), _) if is_new && error.refusal() == Some(Refusal::Full) => {
                        full.push(backend.clone());
                        may_pass = true;
                    }
                    (Err(error), Some(site)) if is_new && error.was_not_sent() => {
                        may_pass |= site.silence.replace(error.to_string().into()).is_none();
                    }
                    _ => holders.push(backend.clone()),
                }
                lines.add(&backend, result, "deployed");
            }
            if !may_pass {
                lines.retain(|name| stamp.backends.contains(name) || holders.contains(name));
                return Ok((parcel, lines));
            }
        }
    }

    /// All at once, but for updates on faasd, where a failed one destroys the function.
    pub(super) async fn put_all(
        &self,
        view: &View,
        backends: &[BackendName],
        parcel: &Parcel,
    ) -> Vec<(BackendName, Result<(), BackendError>)> {
        let known = view.snapshot.entry(&parcel.function);
        let before = |backend: &str| Some(known?.copy_on(backend, parcel.slot())?.readiness());
        let put = async |backend: &BackendName| {
            (backend.clone(), self.put(view, backend, parcel, Write::Either(before(backend))).await)
        };
        let (fragile, sturdy): (Vec<_>, Vec<_>) = backends
            .iter()
            .partition(|name| view.snapshot.sites.is_faasd(name) && before(name).is_some());
        let one_by_one = async {
            let (mut results, mut has_failed) = (Vec::new(), false);
            for backend in fragile {
                let (backend, result) = match has_failed {
                    true => (backend.clone(), Err(BackendError::Skipped)),
                    false => put(backend).await,
                };
                has_failed |= result.as_ref().is_err_and(|error| !error.was_not_sent());
                results.push((backend, result));
            }
            results
        };
        let at_once: Vec<_> = sturdy.into_iter().map(|backend| put(backend)).collect();
        let (mut results, rest) = join(join_all(at_once), one_by_one).await;
        results.extend(rest);
        results
    }
}
