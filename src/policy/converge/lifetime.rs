//! Plans the end of things: removed copies, and revisions that have expired.

use std::collections::BTreeSet;

use super::planner::Planner;
use super::{Action, Drift, DriftKind};
use crate::model::{Readiness, Revision};
use crate::policy::placement::privacy;
use crate::policy::{FunctionSettings, revisions};

impl Planner<'_> {
    /// Adds the copies that a tombstone covers, less those that a later deploy will overwrite.
    pub(super) fn removed(&self, drift: &mut Vec<Drift>) {
        for instance in &self.function.removed {
            let backend = instance.backend();
            let mut repairs = drift.iter().filter_map(|drift| drift.repair.as_ref());
            if repairs.any(|repair| repair.is_of(instance)) {
                continue;
            }
            let generation = instance.generation().unwrap_or_default();
            let detail = "its copy was removed, and waits to be deleted";
            drift.push(Drift {
                revision: instance.stamp().and_then(|stamp| stamp.revision.clone()),
                repair: Some(Action::Erase { slot: instance.name.clone(), generation }.on(backend)),
                is_blocked: !self.answers(backend),
                ..Drift::new(DriftKind::Removing, None, Some(backend), detail)
            });
        }
    }

    /// The stamped revisions beyond `keep_revisions` that are not in use.
    ///
    /// Such a revision is removed only when every holder of every revision answers, and it has an
    /// *heir*: a later revision is ready, and so is a current revision.
    pub(super) fn expired(&self) -> Vec<Drift> {
        let all = &self.function.revisions;
        let Some(newest) = all.first() else { return Vec::new() };
        let by_route = || FunctionSettings::of(self.config, &newest.input).keep_revisions;
        let keep = self.options.keep.or_else(by_route).unwrap_or(usize::MAX).max(1);
        if all.len() <= keep {
            return Vec::new();
        }
        let in_use = revisions::in_use(self.config, self.function);
        // While a holder is silent, a later revision may have been removed without our knowing.
        let may_expire =
            self.has_authority(newest) && all.iter().all(|revision| self.holders_answer(revision));
        let calls_are_served =
            self.function.table.current.iter().any(|(position, _)| all[*position].is_ready());
        let first_ready = all
            .iter()
            .position(|revision| self.has_authority(revision) && is_itself_ready(revision));

        let first_limited = all.iter().position(is_limited);

        // The revisions are in order, the newest first, so a lower position is a later revision.
        let beyond = all.iter().enumerate().skip(keep);
        let expired =
            beyond.filter(|(position, revision)| revision.stamp().is_some() && !in_use[*position]);
        let slots: BTreeSet<&str> = expired.clone().map(|(_, gone)| &*gone.newest.name).collect();
        let expires = |revision: &Revision| slots.contains(&*revision.newest.name);
        let turns_public = privacy::turns_public_without(self.config, self.function, expires);
        let drift = expired.map(|(position, revision)| {
            let has_heir = calls_are_served && first_ready.is_some_and(|ready| ready < position);
            let mut detail = format!("it is older than the {keep} revisions to keep");
            if may_expire && !has_heir {
                detail += ", and stays until a later one is ready";
            }
            if turns_public {
                detail += "; no revision that stays is private, so the function turns public";
            }
            // A write reaches no further than its author, so a limited user's revisions push out
            // no copy that has not been seen.
            let is_pushed_by_limited = first_limited.is_some_and(|limited| limited < position);
            let holders = revision.own_instances().map(|instance| instance.backend().clone());
            let expiry = Action::Expire {
                slot: revision.newest.name.clone(),
                generation: revision.generation(),
                only_on: is_pushed_by_limited.then(|| holders.collect()),
            };
            let repair = expiry.on(revision.newest.backend());
            Drift {
                repair: (may_expire && has_heir).then_some(repair),
                ..Drift::new(DriftKind::Surplus, Some(revision), None, detail)
            }
        });
        drift.collect()
    }

    /// Whether every backend that holds the revision, or that its stamp names, answers.
    fn holders_answer(&self, revision: &Revision) -> bool {
        let intended = revision.stamped_backends();
        let holders = revision.own_instances().map(|instance| instance.backend());
        holders.chain(intended).all(|backend| self.answers(backend))
    }
}

/// Whether the revision's owner could use only some backends.
fn is_limited(revision: &Revision) -> bool {
    revision.stamp().is_some_and(|stamp| stamp.grant.is_some())
}

/// Whether a copy of the revision's last deploy is ready. An old copy that serves while the new
/// one starts does not count.
fn is_itself_ready(revision: &Revision) -> bool {
    revision.targets().any(|target| {
        target.readiness == Readiness::Ready
            && target.instance.generation() == revision.newest.generation()
    })
}
