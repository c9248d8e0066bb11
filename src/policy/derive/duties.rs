//! Which copies take calls. One outside the fence bridges a move, and never serves after it.

use std::cmp::Reverse;

use crate::config::BackendName;
use crate::model::{
    Duty, Evidence, Fact, Function, InstanceState, InstanceStatus, KnownMark, Mark, Readiness,
    Revision, Snapshot,
};
use crate::policy::marks;

pub struct Duties<'a> {
    evidence: Evidence<'a>,
    before: &'a Snapshot,
    /// Whether a completed move would show among the function's marks.
    trusts_marks: bool,
}

impl<'a> Duties<'a> {
    pub fn new(evidence: Evidence<'a>, before: &'a Snapshot, function: &Function) -> Self {
        let has_leavers = function.revisions.iter().any(|own| leavers(own).next().is_some());
        Self {
            evidence,
            before,
            trusts_marks: has_leavers && marks::are_complete(evidence, function),
        }
    }

    /// Also adds the mark of each move that has just completed.
    pub fn assign(&self, function: &mut Function) {
        let Function { revisions, marks, .. } = function;
        for revision in revisions {
            revision.has_arrived = self.has_arrived(revision);
            marks.extend(self.completed_move(revision, marks));
            for (order, (index, duty)) in (0..=u16::MAX).zip(self.on_duty(revision, marks)) {
                revision.instances[index].duty = duty;
                revision.instances[index].order = order;
            }
            revision.can_serve = !self.has_vanished(revision)
                && revision.targets().any(|target| self.is_alive(target));
        }
    }

    /// Only a copy that has been seen ready replaces another, even one that turns up later.
    fn has_arrived(&self, revision: &Revision) -> bool {
        let is_proven =
            |state: &InstanceState| state.readiness == Readiness::Ready && self.is_current(state);
        let had_arrived = self.earlier(revision).is_some_and(|earlier| {
            earlier.has_arrived
                && earlier.generation() == revision.generation()
                && earlier.fence.backends == revision.fence.backends
        });
        had_arrived || primaries(revision).any(is_proven)
    }

    fn completed_move(&self, revision: &Revision, marks: &[KnownMark]) -> Vec<KnownMark> {
        if !revision.has_arrived || leavers(revision).all(|own| has_left(own, marks)) {
            return Vec::new();
        }
        let slot = Some(revision.newest.name.clone());
        let mark = Mark::new(
            Fact::Moved { function: revision.input.id.clone(), slot },
            revision.generation(),
        );
        // A backend that cannot be seen may hold a further copy.
        let intended = revision.stamp().into_iter().flat_map(|stamp| &stamp.backends);
        let unseen = intended.filter(|name| {
            !revision.fence.backends.contains(name)
                && self.evidence.is_silent(name, &revision.input.id.namespace)
        });
        let left = leavers(revision).map(|state| state.instance.backend());
        let parts = mark.limited_to(left.chain(unseen));
        let new = parts.into_iter().filter(|mark| marks.iter().all(|known| known.mark != *mark));
        new.map(|mark| KnownMark { mark, stored: Vec::new(), was_stored: false }).collect()
    }

    /// Positions in `revision.instances`, the preferred copy first.
    fn on_duty(&self, revision: &Revision, marks: &[KnownMark]) -> Vec<(usize, Duty)> {
        let is_readable = |(_, state): &(usize, &InstanceState)| !state.instance.is_unreadable();
        let all = || revision.instances.iter().enumerate().filter(is_readable);
        let with_status = |status| all().filter(move |(_, state)| state.status == status);
        let bridges =
            |state: &InstanceState| !has_left(state, marks) && self.may_bridge(revision, state);

        let mut serving: Vec<(usize, &InstanceState)> =
            with_status(InstanceStatus::Current).collect();
        serving.sort_by_key(|(_, state)| position_in_fence(revision, state.instance.backend()));
        let primary_count = serving.len();
        serving.extend(with_status(InstanceStatus::Outside).filter(|(_, state)| bridges(state)));

        // Old code gives way to a newer copy that is only asleep, unless that is a move's first.
        let any_ready = serving.iter().any(|(_, state)| state.readiness == Readiness::Ready);
        let any_alive = serving.iter().any(|(_, state)| self.is_alive(state));
        let is_needed = |state: &InstanceState| match is_inside(revision, state) {
            true => !any_alive,
            false => !any_ready && bridges(state),
        };
        let mut old: Vec<_> =
            with_status(InstanceStatus::Old).filter(|(_, own)| is_needed(own)).collect();
        old.sort_by_key(|(_, state)| Reverse(state.instance.generation()));
        serving.extend(old);

        let duty = |order: usize| if order < primary_count { Duty::Primary } else { Duty::Standby };
        serving.iter().enumerate().map(|(order, (index, _))| (*index, duty(order))).collect()
    }

    /// Whether it is certain that calls have not left this copy yet. In doubt, the fence holds.
    fn may_bridge(&self, revision: &Revision, state: &InstanceState) -> bool {
        let namespace = &revision.input.id.namespace;
        let backend = state.instance.backend();
        // The deploy's writer could not have marked the move of a copy that it did not see.
        let was_unseen = state.status == InstanceStatus::Old
            && revision.stamp().is_some_and(|stamp| stamp.unseen.contains(backend));
        let has_nowhere_to_go = || {
            let mut fence = revision.fence.backends.iter();
            primaries(revision).next().is_none()
                && fence.all(|name| !self.evidence.is_silent(name, namespace))
        };
        let would_be_marked = self.trusts_marks && revision.newest.is_sealed();
        !was_unseen && (would_be_marked || self.was_serving(revision, state) || has_nowhere_to_go())
    }

    /// What was believed before the new copy's backend had been read proves nothing.
    fn was_serving(&self, revision: &Revision, state: &InstanceState) -> bool {
        let id = &revision.input.id;
        let was_unread = |primary: &InstanceState| {
            Evidence::of(self.before)
                .functions(primary.instance.backend(), &id.namespace)
                .is_unread()
        };
        let earlier = self.earlier(revision).and_then(|own| own.on(state.instance.backend()));
        earlier.is_some_and(|own| own.duty != Duty::Idle) && !primaries(revision).any(was_unread)
    }

    fn earlier(&self, revision: &Revision) -> Option<&'a Revision> {
        self.before.entry(&revision.input.id)?.revision_in(&revision.newest.name)
    }

    /// No replicas mean asleep, but on faasd they mean dead.
    fn is_alive(&self, state: &InstanceState) -> bool {
        match state.readiness {
            Readiness::Ready => true,
            Readiness::Cold => {
                !self
                    .evidence
                    .snapshot
                    .backends
                    .capabilities(state.instance.backend())
                    .no_replicas_means_dead
            }
            Readiness::Starting => false,
        }
    }

    /// It is only remembered, and is gone from where it can be seen: it was probably removed.
    fn has_vanished(&self, revision: &Revision) -> bool {
        let namespace = &revision.input.id.namespace;
        let is_gone_from = |name: &BackendName| {
            revision.on(name).is_none()
                && self.evidence.config().backend(name).is_some()
                && !self.evidence.is_silent(name, namespace)
        };
        revision.stamp().is_some_and(|stamp| stamp.backends.iter().any(is_gone_from))
            && !revision.instances.iter().any(|state| self.is_current(state))
    }

    fn is_current(&self, state: &InstanceState) -> bool {
        let at = &state.instance.location;
        !self.evidence.is_away(&at.backend, &at.namespace)
    }
}

fn primaries(revision: &Revision) -> impl Iterator<Item = &InstanceState> {
    revision.instances.iter().filter(|state| state.status == InstanceStatus::Current)
}

/// Its own copies outside the fence.
fn leavers(revision: &Revision) -> impl Iterator<Item = &InstanceState> {
    revision.instances.iter().filter(|state| marks::is_leaver(revision, state))
}

fn has_left(state: &InstanceState, marks: &[KnownMark]) -> bool {
    marks.iter().any(|known| marks::is_move_of(&known.mark, &state.instance))
}

fn is_inside(revision: &Revision, state: &InstanceState) -> bool {
    position_in_fence(revision, state.instance.backend()).is_some()
}

fn position_in_fence(revision: &Revision, backend: &BackendName) -> Option<usize> {
    revision.fence.backends.iter().position(|name| name == backend)
}
