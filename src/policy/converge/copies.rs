//! Plans the copies of one revision: which to create, update and delete.

use std::sync::Arc;

use super::planner::Planner;
use super::{Drift, DriftKind, PlanOptions, Repair, RepairKind, fragile};
use crate::config::{BackendName, Copies};
use crate::model::{
    Conflict, Evidence, Instance, InstanceState, InstanceStatus, Rank, Readiness, Revision,
    StampState,
};
use crate::openfaas::name::listed;
use crate::policy::derive;
use crate::policy::placement::fence;
use crate::policy::placement::place::{self, Placed, PlacementRequest};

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
        let missing = planner.wanted.iter().filter(|name| revision.on(name).is_none());
        let state = revision.instances.iter().filter_map(|state| planner.state(state));
        let secrets = revision
            .instances
            .iter()
            .filter(|state| !state.missing_secrets.is_empty())
            .map(|state| {
                let detail = format!("it lacks the secrets: {}", listed(&state.missing_secrets));
                planner.drift(DriftKind::SecretMissing, state.instance.backend(), detail)
            });
        missing.map(|name| planner.missing(name)).chain(state).chain(secrets).collect()
    }
}

impl RevisionPlanner<'_> {
    fn missing(&self, backend: &BackendName) -> Drift {
        let is_here = |instance: &Arc<Instance>| {
            instance.backend() == backend && instance.name == self.revision.newest.name
        };
        let kind = if self.planner.function.removed.iter().any(is_here) {
            RepairKind::Update
        } else {
            RepairKind::Create
        };
        let mut drift = self.catch_up(DriftKind::Pending, kind, backend, "its copy is missing");
        // A stamp that is only remembered may belong to a function that has since been removed.
        drift.is_blocked |=
            !self.current().any(|state| self.planner.answers(state.instance.backend()));
        drift
    }

    fn state(&self, state: &InstanceState) -> Option<Drift> {
        let backend = state.instance.backend();
        let is_wanted = self.wanted.contains(backend);
        let conflict = |why: Conflict| self.drift(DriftKind::Conflict, backend, why.to_string());
        Some(match (state.status, &state.instance.stamp_state) {
            (InstanceStatus::Conflict(why), _) => conflict(why),
            (_, StampState::Unreadable(why)) => conflict(Conflict::Unreadable(*why)),
            _ if derive::is_stamp_misplaced(self.planner.config, &state.instance) => {
                conflict(Conflict::Copied)
            }
            (InstanceStatus::Old, _) if is_wanted => self.catch_up(
                DriftKind::Old,
                RepairKind::Update,
                backend,
                "its copy is of an earlier deploy",
            ),
            (InstanceStatus::Old, _) => self.unwanted(
                DriftKind::Old,
                state,
                "its copy is of an earlier deploy, and no longer wanted",
            ),
            (InstanceStatus::Outside, _) => self.unwanted(
                DriftKind::Outside,
                state,
                "the routing file no longer allows this copy",
            ),
            _ if !is_wanted => {
                self.unwanted(DriftKind::Surplus, state, "there are enough copies without this one")
            }
            (_, StampState::Sealed { with_first_key: false, .. }) => self.catch_up(
                DriftKind::Old,
                RepairKind::Reseal,
                backend,
                "its stamp is sealed with an earlier key",
            ),
            _ => return None,
        })
    }

    fn catch_up(
        &self,
        drift_kind: DriftKind,
        kind: RepairKind,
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
        let repair = match self.intended.contains(backend) {
            true => self.repair(kind, backend, self.rank, self.intended),
            false => self.repair(kind, backend, self.rank.restamped(), &self.wanted),
        };
        let is_risky = kind != RepairKind::Create
            && fragile::must_wait(planner.evidence, self.revision, &self.wanted, backend);
        let detail = if planner.answers(backend) {
            what.to_owned()
        } else {
            format!("{what}, and it is not answering")
        };
        Drift {
            repair: Some(repair),
            is_blocked: is_risky || !planner.answers(backend),
            ..self.drift(drift_kind, backend, detail)
        }
    }

    fn unwanted(&self, drift_kind: DriftKind, state: &InstanceState, what: &str) -> Drift {
        Drift {
            repair: self.deletion(state),
            ..self.drift(drift_kind, state.instance.backend(), what)
        }
    }

    fn deletion(&self, doomed: &InstanceState) -> Option<Repair> {
        let (planner, backend) = (self.planner, doomed.instance.backend());
        let is_sound = |name: &BackendName| {
            let state = self.current().find(|state| state.instance.backend() == name)?;
            (planner.answers(name) && state.instance.readiness() != Readiness::Starting)
                .then_some(state)
        };
        // Make before break: every wanted copy is seen ready first.
        let kept: Vec<&InstanceState> = self.wanted.iter().map(is_sound).collect::<Option<_>>()?;
        let is_sturdy = |state: &InstanceState| {
            !fragile::is_at_risk(planner.evidence.snapshot, state.instance.backend())
        };
        let keeper = kept.iter().max_by_key(|state| (state.instance.rank(), is_sturdy(state)))?;
        if !planner.answers(backend) || !planner.has_authority(self.revision) {
            return None;
        }
        let kept_stamp = keeper.instance.stamp()?;
        let is_old = doomed.status == InstanceStatus::Old;
        let owner_may = fence::grant(planner.config, kept_stamp)
            .is_none_or(|granted| granted.contains(backend));
        if is_old && owner_may && !self.intended.contains(backend) {
            return Some(self.repair(RepairKind::Retire, backend, kept_stamp.rank, &[]));
        }
        let may_prune =
            planner.options.by_hand || planner.config.sync.prune && keeper.instance.is_sealed();
        if !may_prune {
            return None;
        }
        let outranks = Some(kept_stamp.rank) > doomed.instance.rank()
            && !kept_stamp.backends.contains(backend);
        // An unsealed stamp lacks the request that a restamp needs.
        Some(match outranks || !keeper.instance.is_sealed() {
            true => self.repair(RepairKind::Prune, backend, kept_stamp.rank, &[]),
            false => self.repair(
                RepairKind::Restamp,
                keeper.instance.backend(),
                self.rank.restamped(),
                &self.wanted,
            ),
        })
    }

    fn current(&self) -> impl Iterator<Item = &InstanceState> {
        self.revision.instances.iter().filter(|state| {
            matches!(state.status, InstanceStatus::Current | InstanceStatus::Outside)
        })
    }

    fn repair(
        &self,
        kind: RepairKind,
        backend: &BackendName,
        rank: Rank,
        backends: &[BackendName],
    ) -> Repair {
        Repair {
            kind,
            backend: backend.clone(),
            name: self.revision.newest.name.clone(),
            rank,
            backends: backends.to_vec(),
        }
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
