//! Plans the end of things: removed copies, their tombstones, and revisions that have expired.

use std::sync::Arc;

use super::planner::Planner;
use super::{Drift, DriftKind, Repair, RepairKind};
use crate::config::BackendName;
use crate::model::{Generation, Rank, Revision};
use crate::policy::{FunctionSettings, annotations, revisions};

impl Planner<'_> {
    /// Adds the copies that a tombstone covers, less those that a later deploy will overwrite.
    pub(super) fn removed(&self, drift: &mut Vec<Drift>) {
        for instance in &self.function.removed {
            let overwrites = |repair: &Repair| {
                repair.backend == *instance.backend() && repair.name == instance.name
            };
            if drift.iter().filter_map(|drift| drift.repair.as_ref()).any(overwrites) {
                continue;
            }
            let generation = instance.generation().unwrap_or_default();
            drift.push(Drift {
                revision: instance.stamp().and_then(|stamp| stamp.revision.clone()),
                repair: Some(deletion(
                    RepairKind::Erase,
                    instance.backend(),
                    &instance.name,
                    generation,
                )),
                is_blocked: !self.answers(instance.backend()),
                ..Drift::new(
                    DriftKind::Removing,
                    None,
                    Some(instance.backend()),
                    "its copy was removed, and waits to be deleted",
                )
            });
        }
    }

    pub(super) fn tombstones(&self) -> impl Iterator<Item = Drift> {
        let is_needed = !self.function.removed.is_empty() || !self.all_answer();
        self.function.tombstones.iter().map(move |stored| {
            let (backend, tombstone) = (&stored.location.backend, &stored.tombstone);
            let repair =
                deletion(RepairKind::Forget, backend, &tombstone.secret, tombstone.generation);
            let may_go = !is_needed && self.answers(backend);
            Drift {
                repair: may_go.then_some(repair),
                ..Drift::new(DriftKind::Tombstone, None, Some(backend), "")
            }
        })
    }

    pub(super) fn expired(&self) -> impl Iterator<Item = Drift> {
        let newest = self.function.revisions.first();
        let by_route = || FunctionSettings::of(self.config, &newest?.input).keep_revisions;
        let keep = self.options.keep.or_else(by_route).unwrap_or(usize::MAX).max(1);
        // During an outage some revisions may be unseen, or removed without our knowing.
        let may_expire =
            self.all_answer() && newest.is_some_and(|newest| self.has_authority(newest));
        let beyond = self.function.revisions.iter().enumerate().skip(keep);
        let expired = beyond.filter(|(position, revision)| {
            revision.stamp().is_some() && !self.is_spared(*position, revision)
        });
        expired.map(move |(_, revision)| {
            let repair = deletion(
                RepairKind::Expire,
                revision.newest.backend(),
                &revision.newest.name,
                revision.generation(),
            );
            let detail = format!("it is older than the {keep} revisions to keep");
            Drift {
                repair: may_expire.then_some(repair),
                ..Drift::new(DriftKind::Surplus, Some(revision), None, detail)
            }
        })
    }

    fn is_spared(&self, position: usize, revision: &Revision) -> bool {
        let release = self.config.releases.get(&self.function.id);
        revisions::share(&self.function.table.current, position) > 0.0
            || revisions::is_home(self.function, position)
            || annotations::canary(&revision.input.annotations).is_some()
            || !revisions::aliases_of(release, self.function, position).is_empty()
            || release
                .into_iter()
                .flat_map(revisions::pins)
                .any(|(_, tag)| revision.tag.as_deref() == Some(tag))
    }

    fn all_answer(&self) -> bool {
        self.evidence.silent_in(&self.function.id.namespace).next().is_none()
    }
}

fn deletion(
    kind: RepairKind,
    backend: &BackendName,
    name: &Arc<str>,
    generation: Generation,
) -> Repair {
    let rank = Rank { generation, restamps: 0 };
    Repair { kind, backend: backend.clone(), name: name.clone(), rank, backends: Vec::new() }
}
