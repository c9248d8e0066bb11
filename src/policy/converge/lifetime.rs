//! Plans the end of things: removed copies, their tombstones, and revisions that have expired.

use std::sync::Arc;

use super::{Drift, Kind, Step, Survey, Verb};
use crate::config::BackendName;
use crate::model::{Generation, Rank, Revision};
use crate::policy::race::Rule;
use crate::policy::{releases, routes, steering};

impl Survey<'_> {
    /// Adds the copies that a tombstone covers, less those that a later deploy will overwrite.
    pub(super) fn removed(&self, drift: &mut Vec<Drift>) {
        for copy in &self.function.removed {
            let overwrites =
                |step: &Step| step.backend == *copy.backend() && step.name == copy.name;
            if drift.iter().filter_map(|drift| drift.step.as_ref()).any(overwrites) {
                continue;
            }
            let generation = copy.generation().unwrap_or_default();
            drift.push(Drift {
                revision: copy.stamp().and_then(|stamp| stamp.revision.clone()),
                step: Some(deletion(Verb::Erase, copy.backend(), &copy.name, generation)),
                is_blocked: !self.answers(copy.backend()),
                ..Drift::new(
                    Kind::Removing,
                    None,
                    Some(copy.backend()),
                    "its copy was removed, and waits to be deleted",
                )
            });
        }
    }

    pub(super) fn tombstones(&self) -> impl Iterator<Item = Drift> {
        let is_needed = !self.function.removed.is_empty() || !self.all_answer();
        self.function.graves.iter().map(move |grave| {
            let (backend, tombstone) = (&grave.location.backend, &grave.tombstone);
            let step = deletion(Verb::Forget, backend, &tombstone.secret, tombstone.generation);
            let may_go = !is_needed && self.answers(backend);
            Drift {
                step: may_go.then_some(step),
                ..Drift::new(Kind::Tombstone, None, Some(backend), "")
            }
        })
    }

    pub(super) fn expired(&self) -> impl Iterator<Item = Drift> {
        let newest = self.function.revisions.first();
        let by_route = || routes::revisions(self.config, &newest?.subject)?.1.keep;
        let keep = self.mandate.keep.or_else(by_route).unwrap_or(usize::MAX).max(1);
        // During an outage some revisions may be unseen, or removed without our knowing.
        let may_expire =
            self.all_answer() && newest.is_some_and(|newest| self.has_authority(newest));
        let beyond = self.function.revisions.iter().enumerate().skip(keep);
        let expired = beyond.filter(|(position, revision)| {
            revision.stamp().is_some() && !self.is_spared(*position, revision)
        });
        expired.map(move |(_, revision)| {
            let step = deletion(
                Verb::Expire,
                revision.truth.backend(),
                &revision.truth.name,
                revision.generation(),
            );
            let detail = format!("it is older than the {keep} revisions to keep");
            Drift {
                step: may_expire.then_some(step),
                ..Drift::new(Kind::Surplus, Some(revision), None, detail)
            }
        })
    }

    fn is_spared(&self, position: usize, revision: &Revision) -> bool {
        let release = self.config.releases.get(&self.function.id);
        releases::share(&self.function.releases.current, position) > 0.0
            || releases::is_home(self.function, position)
            || steering::canary(&revision.subject.annotations).is_some()
            || !releases::aliases_of(release, self.function, position).is_empty()
            || release
                .into_iter()
                .flat_map(releases::pins)
                .any(|(_, tag)| revision.tag.as_deref() == Some(tag))
    }

    fn all_answer(&self) -> bool {
        self.sites.silent_in(&self.function.id.namespace).next().is_none()
            || !Rule::SilentMayHold.holds()
    }
}

fn deletion(verb: Verb, backend: &BackendName, name: &Arc<str>, generation: Generation) -> Step {
    let rank = Rank { generation, restamps: 0 };
    Step { verb, backend: backend.clone(), name: name.clone(), rank, backends: Vec::new() }
}
