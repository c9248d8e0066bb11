//! The marks that a restore stores, so that each revision has the role that it had.

use super::redeploy::Redeploy;
use super::timeline::Timeline;
use crate::config::User;
use crate::model::{
    Fact, Function, Generation, Mark, ReleaseStep, Revision, Role, RoleName, SavedFunction,
    SavedRelease, tag,
};

/// The marks that `live` lacks, given that `deploys` are about to be written.
pub fn marks(
    admin: &User,
    saved: &SavedFunction,
    live: Option<&Function>,
    deploys: &[Redeploy],
    timeline: &Timeline,
) -> Vec<Mark> {
    let again = |release: &SavedRelease| {
        let generation = generation_of(release, live, deploys, timeline)?;
        Some(SavedRelease { generation, ..release.clone() })
    };
    let anchor = live.and_then(|live| anchor(saved, live, deploys, timeline));
    let known = || live.iter().flat_map(|live| &live.marks).map(|known| &known.mark);

    let mut marks = Vec::new();
    for SavedRelease { slot, step, generation } in
        saved.releases.iter().filter_map(again).chain(anchor)
    {
        let mark = Mark::new(Fact::release(saved.id(), slot, step), generation);
        // A limited user's mark names that user's backends, and says the same.
        let says_as_much = |other: &Mark| {
            let other = Mark { backends: None, ..other.clone() };
            other == mark || other.replaces(&mark)
        };
        match &admin.backends {
            _ if known().any(says_as_much) => {}
            Some(granted) => marks.extend(mark.limited_to(granted)),
            None => marks.push(mark),
        }
    }
    marks
}

/// The generation under which a saved release is stored. `None` if it is not stored.
///
/// | The release's revision | The release is stored |
/// |---|---|
/// | Is about to be deployed | In step with that deploy |
/// | Runs | As it was saved, unless the revision has been deployed again since |
/// | Is gone | If it made the revision current, and there are deploys for it to hold back |
fn generation_of(
    release: &SavedRelease,
    live: Option<&Function>,
    deploys: &[Redeploy],
    timeline: &Timeline,
) -> Option<Generation> {
    let moved = timeline.of(release.generation);
    if deploys.iter().any(|deploy| deploy.slot() == release.slot) {
        return Some(moved);
    }
    match live.and_then(|live| live.revision_in(&release.slot)) {
        Some(running) => (release.generation >= running.generation()).then_some(release.generation),
        None => (release.step == ReleaseStep::Current && !deploys.is_empty()).then_some(moved),
    }
}

/// A release of the revision that is current now, if the restored revisions must not displace it.
///
/// They must not if it was deployed or released after the backup. Nor must they displace it only
/// because they come back under later generations.
fn anchor(
    saved: &SavedFunction,
    live: &Function,
    deploys: &[Redeploy],
    timeline: &Timeline,
) -> Option<SavedRelease> {
    let current = live.with_role(Role::Current).filter(|current| current.newest.is_sealed())?;
    if deploys.is_empty() || is_restored(saved, current, timeline) {
        return None;
    }
    let last_saved = saved.generations().max()?;
    let is_later = current.career.last_change.millis > last_saved.millis;
    let is_moved = matches!(timeline, Timeline::After { .. });
    let saved_current = saved.revisions.iter().find(|one| one.role == RoleName::Current);
    let brings_current_back = saved_current.is_some_and(|current| {
        deploys.iter().any(|deploy| deploy.revision() == current.revision.as_ref())
    });
    (is_later || (is_moved && !brings_current_back)).then(|| SavedRelease {
        slot: current.newest.name.clone(),
        step: ReleaseStep::Current,
        generation: current.career.last_change.max(timeline.of(last_saved).next()),
    })
}

/// Whether the revision is as an earlier run of this restore has left it.
fn is_restored(saved: &SavedFunction, revision: &Revision, timeline: &Timeline) -> bool {
    let is_unchanged = saved.generations().any(|at| timeline.of(at) == revision.career.last_change);
    let mut slots =
        saved.revisions.iter().map(|one| tag::slot(&saved.name, one.revision.as_deref()));
    is_unchanged && slots.any(|slot| *slot == *revision.newest.name)
}
