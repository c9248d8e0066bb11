//! Plans the copies of one revision: which to create, update and delete.

use std::sync::Arc;

use super::planner::Planner;
use super::{Action, CopyWrite, Drift, DriftKind, PlanOptions, Repair, fragile};
use crate::config::{BackendName, Copies};
use crate::model::{
    Conflict, Duty, Evidence, Instance, InstanceState, InstanceStatus, Rank, Readiness, Revision,
    StampState,
};
use crate::openfaas::name::listed;
use crate::policy::placement::place::{self, Placed, PlacementRequest};
use crate::policy::placement::{fence, homecoming};
use crate::policy::{FunctionSettings, derive};

/// Where a running revision should be.
pub fn wanted(evidence: Evidence<'_>, revision: &Revision, options: PlanOptions<'_>) -> Placed {
    let holders: Vec<BackendName> =
        revision.own_instances().map(|instance| instance.backend().clone()).collect();
    // A full backend passes its turn only where another can take it.
    let refused = if revision.fence.copies == Copies::All { &[] } else { options.full };
    let refused: Vec<BackendName> =
        refused.iter().filter(|name| !holders.contains(name)).cloned().collect();
    let request = PlacementRequest {
        input: &revision.input,
        fence: &revision.fence,
        intended: revision.stamp().map_or(&[], |stamp| &stamp.backends),
        holders: &holders,
        refused: &refused,
        usage: options.usage,
        is_background: true,
    };
    place::place(evidence, &request)
}

/// Where its newest copies are to be. If the file leaves it no backend, they stay where they are.
pub fn staying<'a>(revision: &'a Revision, wanted: &'a [BackendName]) -> Vec<&'a BackendName> {
    match wanted.is_empty() {
        true => revision.newest_copies().map(|state| state.instance.backend()).collect(),
        false => wanted.iter().collect(),
    }
}

struct RevisionPlanner<'a> {
    planner: &'a Planner<'a>,
    revision: &'a Revision,
    wanted: Vec<BackendName>,
    intended: &'a [BackendName],
    rank: Rank,
}

impl Planner<'_> {
    pub(super) fn copies(&self, revision: &Revision) -> Vec<Drift> {
        let planner = RevisionPlanner {
            planner: self,
            revision,
            wanted: wanted(self.evidence, revision, self.options).wanted,
            intended: revision.stamp().map_or(&[], |stamp| &stamp.backends),
            rank: revision.newest.rank().unwrap_or_default(),
        };
        // Without a stamp to read, nobody is known to have asked for more copies.
        let is_managed = revision.stamp().is_some();
        let missing =
            planner.wanted.iter().filter(|name| is_managed && revision.on(name).is_none());
        let state = revision.instances.iter().filter_map(|state| planner.state(state));
        let secrets = revision
            .instances
            .iter()
            .filter(|state| !state.missing_secrets.is_empty())
            .map(|state| {
                let detail = format!("it lacks the secrets: {}", listed(&state.missing_secrets));
                planner.drift(DriftKind::SecretMissing, state.instance.backend(), detail)
            });
        let mut drift: Vec<Drift> =
            missing.map(|name| planner.missing(name)).chain(state).chain(secrets).collect();
        drift.extend(self.rewrites(revision, &planner.wanted));
        drift.extend(self.images(revision));
        drift
    }
}

impl RevisionPlanner<'_> {
    fn missing(&self, backend: &BackendName) -> Drift {
        let slot = &self.revision.newest.name;
        let mut tombstones = self.planner.function.tombstones();
        // A user who could reach only this backend has removed it from there.
        if tombstones.any(|mark| mark.covers(slot, backend, self.rank.generation)) {
            let detail = "its copy was removed, and returns once that tombstone has been cleared";
            return self.drift(DriftKind::Pending, backend, detail);
        }
        let is_here = |instance: &Arc<Instance>| {
            instance.backend() == backend && instance.name == self.revision.newest.name
        };
        let has_removed_copy = self.planner.function.removed.iter().any(is_here);
        let action = if has_removed_copy { Action::Update } else { Action::Create };
        let mut drift = self.catch_up(DriftKind::Pending, action, backend, "its copy is missing");
        // A stamp that is only remembered may belong to a function that has since been removed.
        drift.is_blocked |= !self
            .revision
            .newest_copies()
            .any(|state| self.planner.answers(state.instance.backend()));
        let state = self.planner.evidence.snapshot.backends.get(backend);
        drift.is_blocked |= state.is_some_and(|state| state.has_unknown_room());
        drift
    }

    fn state(&self, state: &InstanceState) -> Option<Drift> {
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
        let is_risky = repair.kind().overwrites()
            && fragile::must_wait(planner.evidence, self.revision, &self.wanted, backend);
        let detail = planner.noting_silence(what, backend);
        Drift {
            repair: Some(repair),
            is_blocked: is_risky || !planner.answers(backend),
            ..self.drift(drift_kind, backend, detail)
        }
    }

    /// Make before break: it goes only once every copy that stays has been seen ready.
    fn unwanted(&self, drift_kind: DriftKind, doomed: &InstanceState, what: &str) -> Drift {
        let backend = doomed.instance.backend();
        let staying = match doomed.status {
            InstanceStatus::Old => staying(self.revision, &self.wanted),
            _ => self.wanted.iter().collect(),
        };
        let copy_on = |name: &BackendName| {
            self.revision
                .newest_copies()
                .find(|own| own.instance.backend() == name)
                .filter(|_| self.planner.answers(name))
        };
        let kept: Option<Vec<&InstanceState>> = staying.into_iter().map(copy_on).collect();
        let Some(kept) = kept else { return self.drift(drift_kind, backend, what) };
        let deletion = self.deletion(doomed, &kept);
        let Some(unready) = kept.iter().find(|state| state.readiness != Readiness::Ready) else {
            return Drift { repair: deletion, ..self.drift(drift_kind, backend, what) };
        };
        if deletion.is_none() && doomed.duty == Duty::Idle {
            return self.drift(drift_kind, backend, what);
        }

        let new = &unready.instance;
        let is_cold = unready.readiness == Readiness::Cold;
        let is_dead = is_cold
            && self
                .planner
                .evidence
                .snapshot
                .backends
                .capabilities(new.backend())
                .no_replicas_means_dead;
        let why = if is_dead { "is not running; see its logs" } else { "is not ready yet" };
        let wakes = is_cold && !is_dead && self.planner.has_authority(self.revision);
        Drift {
            repair: wakes.then(|| {
                Action::Wake { slot: self.slot(), generation: self.rank.generation }
                    .on(new.backend())
            }),
            ..self.drift(
                drift_kind,
                backend,
                format!("{what}; the move waits, since the new copy {why}"),
            )
        }
    }

    /// The next repair towards deleting a copy, once those that are `kept` are ready.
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
        let owner_may = fence::grant(planner.config, kept_stamp)
            .is_none_or(|granted| granted.contains(backend));
        if doomed.status == InstanceStatus::Old && owner_may {
            return Some(Action::Retire { slot: self.slot(), kept: kept_stamp.rank }.on(backend));
        }
        let may_prune = planner.options.by_hand
            || homecoming::is_stand_in(self.revision, &doomed.instance)
            || planner.config.sync.prune && keeper.instance.is_sealed();
        if !may_prune {
            return None;
        }
        let outranks = Some(kept_stamp.rank) > doomed.instance.rank()
            && !kept_stamp.backends.contains(backend);
        // An unsealed stamp lacks the request that a restamp needs.
        if outranks || !keeper.instance.is_sealed() || self.wanted.is_empty() {
            return Some(Action::Prune { slot: self.slot(), kept: kept_stamp.rank }.on(backend));
        }
        Some(Action::Restamp(self.restamping()).on(keeper.instance.backend()))
    }

    /// A write whose stamp names the wanted backends, and so outranks the revision's present stamps.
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
