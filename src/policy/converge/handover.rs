//! Gives the copies that take over a function's calls the replicas that those calls had.
//!
//! Both rules are applied once, by the write that moves the calls. Applying them all the time would
//! undo what users and autoscalers do afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::{BackendName, Share, WHOLE_SHARE};
use crate::model::{Function, Instance, Revision, Role, Snapshot};
use crate::policy::placement::{overrides, scale};
use crate::policy::revisions;

/// A copy, and the count of replicas to give it.
pub type Scaling = (Arc<Instance>, u64);

/// The copies to scale up before the copies that are not `wanted` go.
///
/// A copy that has been scaled since it was made is left to whoever did that.
pub fn for_move(snapshot: &Snapshot, revision: &Revision, wanted: &[BackendName]) -> Vec<Scaling> {
    let staying = super::copies::staying(revision, wanted);
    let stays = |copy: &Instance| staying.contains(&copy.backend());
    let leaving = revision.own_instances().filter(|copy| !stays(copy));
    let leaving_replicas: Vec<u64> = leaving.map(|copy| copy.replicas).collect();
    if leaving_replicas.iter().all(|replicas| *replicas <= 1) {
        return Vec::new();
    }

    let newest = revision.newest_copies().map(|state| &state.instance);
    let kept: Vec<&Arc<Instance>> = newest.filter(|copy| stays(copy)).collect();
    if kept.iter().any(|copy| copy.replicas > fewest(snapshot, copy)) {
        return Vec::new();
    }
    let total = leaving_replicas.into_iter().fold(0, u64::saturating_add);
    raised_to(snapshot, &kept, spread(snapshot, &kept, total))
}

/// The copies to scale after a deploy, release or verdict has changed the function's roles.
///
/// Each revision whose share has risen gets that share of the replicas that the current revision
/// had. The previous revision keeps its own for a rollback, and a withdrawn one its own for the
/// calls under way. Both give them up at the next change.
pub fn for_release(snapshot: &Snapshot, before: &Function, after: &Function) -> Vec<Scaling> {
    let Some(source) = before.with_role(Role::Current) else { return Vec::new() };
    let has_gained = |revision: &&Revision| {
        let earlier_share =
            || before.revision_in(&revision.newest.name).map(|was| was.role.share());
        revision.role.share() > 0
            && revision.newest.name != source.newest.name
            && revision.role.share() > earlier_share().unwrap_or(0)
    };
    let gainers = after.revisions.iter().filter(has_gained);
    let mut scalings: Vec<Scaling> =
        gainers.flat_map(|gainer| share_of(snapshot, source, gainer)).collect();

    for copy in retired(snapshot, before, after).into_iter().flat_map(copies) {
        if copy.replicas > fewest(snapshot, copy) {
            scalings.push((copy.clone(), fewest(snapshot, copy)));
        }
    }
    scalings
}

/// Backend by backend if `source` is wherever `gainer` is, and else from `source`'s total.
fn share_of(snapshot: &Snapshot, source: &Revision, gainer: &Revision) -> Vec<Scaling> {
    let (from, to) = (copies(source), copies(gainer));
    let share: Share = gainer.role.share();
    let part = |replicas: u64| replicas.saturating_mul(share.into()).div_ceil(WHOLE_SHARE.into());
    if from.iter().all(|copy| copy.replicas <= 1) {
        return Vec::new();
    }
    let part_there = |copy: &&Arc<Instance>| {
        let twin = from.iter().find(|twin| twin.backend() == copy.backend())?;
        Some(part(twin.replicas))
    };
    let by_backend: Option<Vec<u64>> = to.iter().map(part_there).collect();
    let total = from.iter().map(|copy| copy.replicas).fold(0, u64::saturating_add);
    let counts = if from.len() == to.len() { by_backend } else { None };
    raised_to(snapshot, &to, counts.unwrap_or_else(|| spread(snapshot, &to, part(total))))
}

/// The revisions that were previous, withdrawn or replaced, and that nothing uses any more.
fn retired<'a>(snapshot: &Snapshot, before: &Function, after: &'a Function) -> Vec<&'a Revision> {
    let had_no_calls =
        |revision: &&Revision| revision.role == Role::Previous || revision.role.is_out();
    let slots: BTreeSet<&str> = before
        .revisions
        .iter()
        .filter(had_no_calls)
        .map(|revision| &*revision.newest.name)
        .collect();
    let in_use = revisions::in_use(&snapshot.config, after);
    let unused = after.revisions.iter().zip(in_use).filter(|(_, is_in_use)| !is_in_use);
    unused
        .map(|(revision, _)| revision)
        .filter(|revision| slots.contains(&*revision.newest.name))
        .collect()
}

fn copies(revision: &Revision) -> Vec<&Arc<Instance>> {
    revision.targets().map(|target| &target.instance).collect()
}

fn spread(snapshot: &Snapshot, copies: &[&Arc<Instance>], total: u64) -> Vec<u64> {
    let is_single =
        |copy: &&Arc<Instance>| snapshot.backends.capabilities(copy.backend()).runs_one_replica;
    scale::spread(total, &copies.iter().map(is_single).collect::<Vec<bool>>())
}

/// Pairs `copies` with `counts`, and keeps those that the count would scale up.
fn raised_to(snapshot: &Snapshot, copies: &[&Arc<Instance>], counts: Vec<u64>) -> Vec<Scaling> {
    let scaling = |(copy, count): (&&Arc<Instance>, u64)| {
        // The count is only a backend's word, and must not let that backend swamp the others.
        let count = count.min(scale::most(&overrides::labels_of(&snapshot.config, copy)));
        (count > fewest(snapshot, copy).max(copy.replicas)).then(|| (Arc::clone(copy), count))
    };
    copies.iter().zip(counts).filter_map(scaling).collect()
}

/// The replicas that a copy starts with.
fn fewest(snapshot: &Snapshot, copy: &Instance) -> u64 {
    scale::on_waking(&overrides::labels_of(&snapshot.config, copy))
}
