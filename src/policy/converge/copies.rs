//! Plans the copies of one revision: which to create, update and delete.
//!
//! | The backend is | Its copy is | Drift | Repair |
//! |---|---|---|---|
//! | Wanted | Missing | `Pending` | `Create`, or `Update` over a removed copy |
//! | Wanted | Of an earlier deploy | `Old` | `Update` |
//! | Not wanted | Of an earlier deploy | `Old` | `Retire` |
//! | Outside the fence | Of the last deploy | `Outside` | `Restamp` a kept copy, then `Prune` |
//! | Not wanted | Of the last deploy | `Surplus` | The same |
//! | Any | Not to be trusted | `Conflict` | None |
//!
//! Say that a deploy moves a function from east to west. East's copy is then old and not wanted.
//! While west's copy is starting, nothing is repaired. If west's copy is cold, it is woken. Once
//! west's copy is ready, east's copy is retired.

use std::sync::Arc;

use super::planner::Planner;
use super::{Action, CopyWrite, Drift, DriftKind, PlanOptions, Repair, fragile};
use crate::config::{BackendName, Copies};
use crate::model::{
    Conflict, Evidence, Instance, InstanceState, InstanceStatus, Rank, Readiness, Revision,
    StampState,
};
use crate::openfaas::name::listed;
use crate::policy::placement::place::{self, Placed, PlacementRequest};
use crate::policy::placement::{fence, homecoming};
use crate::policy::renames::FormerNames;
use crate::policy::{FunctionSettings, derive};

/// Where a running revision should be.
pub fn wanted(evidence: Evidence<'_>, revision: &Revision, options: PlanOptions<'_>) -> Placed {
    let holders: Vec<BackendName> =
        revision.own_instances().map(|instance| instance.backend().clone()).collect();
    // A full backend passes its turn only where another can take it.
    let full = if revision.fence.copies == Copies::All { &[] } else { options.full };
    let refused: Vec<BackendName> =
        full.iter().filter(|name| !holders.contains(name)).cloned().collect();
    let mut intended = revision.stamped_backends().to_vec();
    if let Some(stamp) = revision.stamp() {
        intended
            .extend(FormerNames::of(evidence.config(), stamp, revision.own_instances()).renamed);
    }
    let request = PlacementRequest {
        input: &revision.input,
        fence: &revision.fence,
        intended: &intended,
        holders: &holders,
        refused: &refused,
        usage: options.usage,
        is_background: true,
    };
    place::place(evidence, &request)
}

/// The backends that are to keep a revision's newest copies. If the routing file leaves the
/// revision no backend, the copies stay where they are.
pub fn staying<'a>(revision: &'a Revision, wanted: &'a [BackendName]) -> Vec<&'a BackendName> {
    if wanted.is_empty() {
        revision.newest_copies().map(|state| state.instance.backend()).collect()
    } else {
        wanted.iter().collect()
    }
}

/// A [`Planner`] at work on one revision.
struct RevisionPlanner<'a> {
    planner: &'a Planner<'a>,
    revision: &'a Revision,
    /// The backends that placement chooses now.
    wanted: Vec<BackendName>,
    /// The backends that the newest stamp names: those that were wanted when it was written.
    intended: &'a [BackendName],
    /// The rank of the newest stamp.
    rank: Rank,
}

impl Planner<'_> {
    /// All the drift of one revision's copies.
    pub(super) fn copies(&self, revision: &Revision) -> Vec<Drift> {
        let planner = RevisionPlanner {
            planner: self,
            revision,
            wanted: wanted(self.evidence, revision, self.options).wanted,
            intended: revision.stamped_backends(),
            rank: revision.newest.rank().unwrap_or_default(),
        };
        let mut drift = Vec::new();
        // Without a stamp to read, nobody is known to have asked for more copies.
        if revision.stamp().is_some() {
            let lacking = planner.wanted.iter().filter(|backend| revision.on(backend).is_none());
            drift.extend(lacking.map(|backend| planner.missing(backend)));
        }
        drift.extend(revision.instances.iter().filter_map(|copy| planner.existing(copy)));
        for copy in revision.instances.iter().filter(|copy| !copy.missing_secrets.is_empty()) {
            let detail = format!("it lacks the secrets: {}", listed(&copy.missing_secrets));
            drift.push(planner.drift(DriftKind::SecretMissing, copy.instance.backend(), detail));
        }
        drift.extend(self.rewrites(revision, &planner.wanted));
        drift.extend(self.images(revision));
        drift
    }
}

impl RevisionPlanner<'_> {
    /// The drift of a wanted backend that has no copy.
    fn missing(&self, backend: &BackendName) -> Drift {
        let slot = &self.revision.newest.name;
        let mut tombstones = self.planner.function.tombstones();
        // A user who could reach only this backend has removed the function from there.
        if tombstones.any(|mark| mark.covers(slot, backend, self.rank.generation)) {
            let detail = "its copy was removed, and returns once the record of that removal has \
                          been cleared";
            return self.drift(DriftKind::Pending, backend, detail);
        }
        let is_here = |instance: &Arc<Instance>| {
            instance.backend() == backend && instance.name == self.revision.newest.name
        };
        let has_removed_copy = self.planner.function.removed.iter().any(is_here);
        let action = if has_removed_copy { Action::Update } else { Action::Create };
        let mut drift = self.catch_up(DriftKind::Pending, action, backend, "its copy is missing");
        let has_source = self.revision.newest_copies().any(|copy| self.may_be_copied(copy));
        if !has_source && drift.repair.is_some() {
            drift.detail += "; it waits for a backend that has a copy to answer";
        }
        let state = self.planner.evidence.snapshot.backends.get(backend);
        let has_unknown_room = state.is_some_and(|state| state.has_unknown_room());
        if !has_source || has_unknown_room {
            drift.is_blocked = true;
        }
        drift
    }

    /// A stamp that is only remembered may belong to a function that has since been removed. But a
    /// holder that the routes no longer name may be lost, so its last listing is enough, provided
    /// that a removal would have been seen.
    fn may_be_copied(&self, copy: &InstanceState) -> bool {
        let (backend, namespace) = (copy.instance.backend(), &self.planner.function.id.namespace);
        let may_be_lost = copy.status == InstanceStatus::Outside;
        self.planner.answers(backend)
            || (may_be_lost && !self.planner.evidence.may_hide_a_removal(backend, namespace))
    }

    /// The drift of a copy that exists. `None` if the copy is wanted as it is.
    fn existing(&self, state: &InstanceState) -> Option<Drift> {
        let backend = state.instance.backend();
        let is_wanted = self.wanted.contains(backend);
        let conflict = |why: Conflict| Drift::conflict(Some(self.revision), backend, why);
        Some(match (state.status, &state.instance.stamp_state) {
            (InstanceStatus::Conflict(why), _) => conflict(why),
            (status, StampState::Unreadable(why)) if status != InstanceStatus::Old => {
                conflict(Conflict::Unreadable(*why))
            }
            _ if derive::is_stamp_misplaced(self.planner.config, &state.instance) => {
                conflict(Conflict::Copied)
            }
            (InstanceStatus::Old, _) if is_wanted => self.catch_up(
                DriftKind::Old,
                Action::Update,
                backend,
                "its copy is of an earlier deploy",
            ),
            (InstanceStatus::Old, _) => self.unwanted(
                DriftKind::Old,
                state,
                "its copy is of an earlier deploy, and no longer wanted",
            ),
            (InstanceStatus::Outside, _) => {
                let route = FunctionSettings::of(self.planner.config, &self.revision.input)
                    .route_against(backend);
                let who = route
                    .map_or("the routing file".to_owned(), |route| format!("route {}", route.name));
                self.unwanted(
                    DriftKind::Outside,
                    state,
                    &format!("{who} no longer allows this copy"),
                )
            }
            _ if !is_wanted => {
                self.unwanted(DriftKind::Surplus, state, "there are enough copies without this one")
            }

            _ => return None,
        })
    }

    /// The drift of a wanted backend that lacks the last deploy. `action` makes the repair that
    /// writes the deploy there, and `what` describes the drift to the user.
    fn catch_up(
        &self,
        drift_kind: DriftKind,
        action: fn(CopyWrite) -> Action,
        backend: &BackendName,
        what: &str,
    ) -> Drift {
        let planner = self.planner;
        if !self.revision.newest.is_sealed() {
            return self.drift(
                drift_kind,
                backend,
                format!("{what}; with no sealed stamp, only a deploy mends that"),
            );
        }
        // A stamp must name its own backend, and two lists of backends must never share a rank.
        let write = if self.intended.contains(backend) {
            CopyWrite { slot: self.slot(), rank: self.rank, backends: self.intended.to_vec() }
        } else {
            self.restamping()
        };
        let repair = action(write).on(backend);
        let detail = planner.noting_silence(what, backend);
        if repair.kind().overwrites()
            && fragile::must_wait(planner.evidence, self.revision, &self.wanted, backend)
        {
            let detail = format!("{detail}; it is updated once the copies that were updated serve");
            return Drift { is_blocked: true, ..self.drift(drift_kind, backend, detail) };
        }
        Drift {
            repair: Some(repair),
            is_blocked: !planner.answers(backend),
            ..self.drift(drift_kind, backend, detail)
        }
    }

    /// The drift of a copy that is to go. Make before break: the `doomed` copy is deleted only
    /// once every copy that stays has been seen ready.
    fn unwanted(&self, drift_kind: DriftKind, doomed: &InstanceState, what: &str) -> Drift {
        let backend = doomed.instance.backend();
        let staying = match doomed.status {
            InstanceStatus::Old => staying(self.revision, &self.wanted),
            _ => self.wanted.iter().collect(),
        };
        let kept: Option<Vec<&InstanceState>> =
            staying.into_iter().map(|name| self.seen_copy_on(name)).collect();
        let Some(kept) = kept else {
            // A backend that is to keep a copy is silent, or does not have the last deploy yet.
            return self.drift(drift_kind, backend, what);
        };
        let deletion = self.deletion(doomed, &kept);
        let Some(unready) = kept.iter().find(|state| state.readiness != Readiness::Ready) else {
            return Drift { repair: deletion, ..self.drift(drift_kind, backend, what) };
        };
        // No move is waiting if the doomed copy takes no calls and would not be deleted anyway.
        if deletion.is_none() && self.revision.duty_of(doomed).is_none() {
            return self.drift(drift_kind, backend, what);
        }

        let new_backend = unready.instance.backend();
        let capabilities = self.planner.evidence.snapshot.backends.capabilities(new_backend);
        let is_cold = unready.instance.replicas == 0;
        let is_dead = is_cold && capabilities.no_replicas_means_dead;
        let why = if is_dead { "is not running; see its logs" } else { "is not ready yet" };
        let detail = format!("{what}; the move waits, since the new copy {why}");
        let mut drift = self.drift(drift_kind, backend, detail);
        if is_cold && !is_dead && self.planner.has_authority(self.revision) {
            let wake = Action::Wake { slot: self.slot(), generation: self.rank.generation };
            drift.repair = Some(wake.on(new_backend));
        }
        drift
    }

    /// A backend's copy of the last deploy. `None` if the backend has none, or is silent.
    fn seen_copy_on(&self, backend: &BackendName) -> Option<&InstanceState> {
        if !self.planner.answers(backend) {
            return None;
        }
        self.revision.newest_copies().find(|copy| copy.instance.backend() == backend)
    }

    /// The next repair towards deleting the `doomed` copy, once the `kept` copies are ready.
    ///
    /// The *keeper* is the kept copy of the highest rank, and its stamp justifies the deletion.
    /// The doomed copy's backend must answer, and the revision must have authority. Then the first
    /// row that fits decides:
    ///
    /// | Case | Repair |
    /// |---|---|
    /// | The doomed copy is old, and the keeper's owner may use its backend | `Retire` |
    /// | Pruning is not allowed | None |
    /// | The keeper's stamp outranks the doomed copy's, and leaves out its backend | `Prune` |
    /// | The keeper cannot be restamped | `Prune` |
    /// | Otherwise | `Restamp` the keeper, so that a later plan can prune |
    fn deletion(&self, doomed: &InstanceState, kept: &[&InstanceState]) -> Option<Repair> {
        let planner = self.planner;
        let backend = doomed.instance.backend();
        let is_sturdy = |state: &InstanceState| {
            !fragile::is_at_risk(planner.evidence.snapshot, state.instance.backend())
        };
        let keeper = kept.iter().max_by_key(|state| (state.instance.rank(), is_sturdy(state)))?;
        if !planner.answers(backend) || !planner.has_authority(self.revision) {
            return None;
        }
        let kept_stamp = keeper.instance.stamp()?;
        let owner_has_backend = fence::grant(planner.config, kept_stamp)
            .is_none_or(|granted| granted.contains(backend));
        if doomed.status == InstanceStatus::Old && owner_has_backend {
            return Some(Action::Retire { slot: self.slot(), kept: kept_stamp.rank }.on(backend));
        }
        let may_prune = planner.options.by_hand
            || homecoming::is_stand_in(self.revision, &doomed.instance)
            || (planner.config.sync.prune && keeper.instance.is_sealed());
        if !may_prune {
            return None;
        }
        let outranks = Some(kept_stamp.rank) > doomed.instance.rank()
            && !kept_stamp.backends.contains(backend);
        // An unsealed stamp lacks the request that a restamp needs.
        let can_restamp = keeper.instance.is_sealed() && !self.wanted.is_empty();
        if outranks || !can_restamp {
            return Some(Action::Prune { slot: self.slot(), kept: kept_stamp.rank }.on(backend));
        }
        Some(Action::Restamp(self.restamping()).on(keeper.instance.backend()))
    }

    /// A write whose stamp names the wanted backends, and outranks the revision's present stamps.
    fn restamping(&self) -> CopyWrite {
        CopyWrite { slot: self.slot(), rank: self.rank.restamped(), backends: self.wanted.clone() }
    }

    fn slot(&self) -> Arc<str> {
        self.revision.newest.name.clone()
    }

    fn drift(
        &self,
        drift_kind: DriftKind,
        backend: &BackendName,
        detail: impl Into<String>,
    ) -> Drift {
        Drift::new(drift_kind, Some(self.revision), Some(backend), detail)
    }
}
