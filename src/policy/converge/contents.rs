//! What the copies of a revision run: their overrides, and images that are not as deployed.

use super::planner::Planner;
use super::{Action, CopyWrite, Drift, DriftKind, Repair, fragile};
use crate::config::BackendName;
use crate::model::{Instance, InstanceState, InstanceStatus, Readiness, Revision};
use crate::openfaas::image;
use crate::openfaas::name::quoted;
use crate::policy::placement::overrides;
use crate::policy::renames;

impl Planner<'_> {
    /// The copies whose backend's `overrides` have changed since they were written, and those whose
    /// request gives a renamed backend's former name.
    ///
    /// Only one copy is rewritten at a time, and none while an up-to-date copy is starting, so
    /// that a bad edit of `overrides` cannot take every copy down.
    pub(super) fn rewrites(&self, revision: &Revision, wanted: &[BackendName]) -> Vec<Drift> {
        let is_kept = |state: &&InstanceState| {
            state.status == InstanceStatus::Current && wanted.contains(state.instance.backend())
        };
        let update_of = |state: &InstanceState| self.update_of(revision, &state.instance);
        let kept = revision.instances.iter().filter(is_kept);
        let (outdated, up_to_date): (Vec<_>, Vec<_>) =
            kept.partition(|state| update_of(state).is_some());
        let updates =
            outdated.into_iter().filter_map(|state| Some((&state.instance, update_of(state)?)));
        let mut is_turn_free = !up_to_date.iter().any(|state| {
            state.readiness == Readiness::Starting && self.answers(state.instance.backend())
        });
        let mut drift = Vec::new();
        for (instance, (action, cause)) in updates {
            let backend = instance.backend();
            let may_rewrite = instance.is_sealed()
                && !instance.is_edited
                && self.answers(backend)
                && !fragile::must_wait(self.evidence, revision, wanted, backend);
            let mut detail = self.noting_silence(cause, backend);
            let mut repair = None;
            if !instance.is_sealed() {
                detail += "; with no sealed stamp, only a deploy mends that";
            } else if may_rewrite && is_turn_free {
                repair = Some(action.on(backend));
                is_turn_free = false;
            } else if may_rewrite {
                detail += "; it is rewritten once the other copies are, and are ready";
            }
            drift.push(Drift {
                repair,
                ..Drift::new(DriftKind::Old, Some(revision), Some(backend), detail)
            });
        }
        drift
    }

    /// The write that brings a copy of the last deploy up to date, and its cause.
    fn update_of(&self, revision: &Revision, copy: &Instance) -> Option<(Action, &'static str)> {
        if let Some(backends) = renames::backends_to_record(self.config, revision, copy) {
            let rank = revision.newest.rank()?.restamped();
            let write = CopyWrite { slot: copy.name.clone(), rank, backends };
            return Some((Action::Restamp(write), "its request gives a backend's former name"));
        }
        let rewrite = || Action::Rewrite(CopyWrite::in_place(copy));
        overrides::are_outdated(copy.stamp()?, self.config.backend(copy.backend())?)
            .then(|| (rewrite(), "its backend's overrides have changed"))
    }

    /// The copies that run an unexpected image. They are reported and never repaired, since
    /// someone may have meant the difference.
    pub(super) fn images(&self, revision: &Revision) -> Vec<Drift> {
        revision.own_instances().filter_map(|copy| self.image_drift(revision, copy)).collect()
    }

    fn image_drift(&self, revision: &Revision, copy: &Instance) -> Option<Drift> {
        let drift = |kind, detail| Drift::new(kind, Some(revision), Some(copy.backend()), detail);
        if copy.is_edited {
            let sent = quoted(&copy.stamp()?.sent_image()?);
            let running = quoted(&copy.status().image);
            let detail = format!("it runs {running}, though it was sent {sent}; deploy it again");
            return Some(drift(DriftKind::Edited, detail));
        }

        // Without a stamp to say what was deployed, copies can only be compared with each other.
        let newest = &revision.newest;
        let is_unstamped = newest.stamp().is_none() && !newest.is_unreadable();
        if !is_unstamped || copy.image_digest == newest.image_digest {
            return None;
        }
        let (image, newest_image) = (copy.status().image, newest.status().image);
        if self.is_mirror(copy.backend(), &image, &newest_image)
            || self.is_mirror(newest.backend(), &newest_image, &image)
        {
            return None;
        }
        let (running, there) = (quoted(&image), newest.backend());
        let detail = format!("it runs {running}, unlike the copy on {there}; see `adopt`");
        Some(drift(DriftKind::Differs, detail))
    }

    /// Takes away the repairs that would undo someone's edit of a copy only to renew its stamp.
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

    /// Whether a backend's `overrides` would turn the image `original` into `running`.
    fn is_mirror(&self, backend: &str, running: &str, original: &str) -> bool {
        let mirrored = self
            .config
            .backend(backend)
            .and_then(|backend| overrides::image(&backend.overrides, original));
        mirrored.is_some_and(|mirrored| image::short(&mirrored) == image::short(running))
    }
}
