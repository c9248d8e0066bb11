//! What the copies of a revision run: their overrides, and images that are not as deployed.

use super::planner::Planner;
use super::{Action, CopyWrite, Drift, DriftKind, Repair, fragile};
use crate::config::BackendName;
use crate::model::{InstanceState, InstanceStatus, Readiness, Revision};
use crate::openfaas::image;
use crate::openfaas::name::quoted;
use crate::policy::placement::overrides;

impl Planner<'_> {
    /// One backend at a time, and none while another copy is not ready, so that a bad edit of
    /// `overrides` cannot take every copy down.
    pub(super) fn rewrites(&self, revision: &Revision, wanted: &[BackendName]) -> Vec<Drift> {
        let is_kept = |state: &&InstanceState| {
            state.status == InstanceStatus::Current && wanted.contains(state.instance.backend())
        };
        let is_outdated = |state: &&InstanceState| {
            let both = state.instance.stamp().zip(self.config.backend(state.instance.backend()));
            both.is_some_and(|(stamp, backend)| overrides::are_outdated(stamp, backend))
        };
        let (outdated, rest): (Vec<_>, Vec<_>) =
            revision.instances.iter().filter(is_kept).partition(is_outdated);
        let mut is_turn_free = !rest.iter().any(|state| {
            state.readiness == Readiness::Starting && self.answers(state.instance.backend())
        });
        let mut drift = Vec::new();
        for InstanceState { instance, .. } in outdated {
            let backend = instance.backend();
            let may_go = instance.is_sealed()
                && !instance.is_edited
                && self.answers(backend)
                && !fragile::must_wait(self.evidence, revision, wanted, backend);
            let has_turn = may_go && is_turn_free;
            is_turn_free &= !has_turn;
            let next = match (instance.is_sealed(), may_go && !has_turn) {
                (false, _) => "; with no sealed stamp, only a deploy mends that",
                (true, true) => "; it is rewritten once the other copies are, and are ready",
                (true, false) => "",
            };
            let detail =
                self.noting_silence("its backend's overrides have changed", backend) + next;
            drift.push(Drift {
                repair: has_turn
                    .then(|| Action::Rewrite(CopyWrite::in_place(instance)).on(backend)),
                ..Drift::new(DriftKind::Old, Some(revision), Some(backend), detail)
            });
        }
        drift
    }

    /// These are reported and never repaired, since someone may have meant them.
    pub(super) fn images(&self, revision: &Revision) -> Vec<Drift> {
        let first = &revision.newest;
        let drift = revision.own_instances().filter_map(|instance| {
            let running = || quoted(&instance.status().image);
            let (kind, detail) = if instance.is_edited {
                let sent = quoted(&instance.stamp()?.sent_image()?);
                let detail =
                    format!("it runs {}, though it was sent {sent}; deploy it again", running());
                (DriftKind::Edited, detail)
            } else if first.stamp().is_none()
                && !first.is_unreadable()
                && instance.image_digest != first.image_digest
            {
                let (own, others) = (instance.status().image, first.status().image);
                if self.is_mirror(instance.backend(), &own, &others)
                    || self.is_mirror(first.backend(), &others, &own)
                {
                    return None;
                }
                let there = first.backend();
                (
                    DriftKind::Differs,
                    format!("it runs {}, unlike the copy on {there}; see `adopt`", running()),
                )
            } else {
                return None;
            };
            Some(Drift::new(kind, Some(revision), Some(instance.backend()), detail))
        });
        drift.collect()
    }

    /// A repair that only renews a stamp must not undo someone's edit.
    pub(super) fn spare_the_edited(&self, drift: &mut [Drift]) {
        for drift in drift {
            let undoes_edit = |repair: &mut Repair| {
                let (Action::Reseal(write) | Action::Restamp(write)) = &repair.action else {
                    return false;
                };
                let instance = self.function.instance_on(&repair.backend, &write.slot);
                instance.is_some_and(|instance| instance.is_edited)
            };
            if drift.repair.take_if(undoes_edit).is_some() {
                drift.detail += "; that waits for a deploy, since a copy was edited";
            }
        }
    }

    /// Whether a backend's `overrides` would make `own` of `other`.
    fn is_mirror(&self, backend: &str, own: &str, other: &str) -> bool {
        let mirrored = self
            .config
            .backend(backend)
            .and_then(|backend| overrides::image(&backend.overrides, other));
        mirrored.is_some_and(|mirrored| image::short(&mirrored) == image::short(own))
    }
}
