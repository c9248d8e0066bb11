//! The marks that a restore stores, so that each revision has the role that it had.

use super::redeploy::Redeploy;
use super::timeline::Timeline;
use crate::config::User;
use crate::model::{
    Fact, Function, Generation, Mark, ReleaseStep, Role, SavedFunction, SavedRelease,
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
    let parked = |deploy: &Redeploy| SavedRelease {
        slot: deploy.slot(),
        step: ReleaseStep::Replaced,
        generation: deploy.generation(),
    };
    let releases: Vec<SavedRelease> = if deploys.iter().any(|deploy| deploy.is_parked) {
        deploys.iter().map(parked).collect()
    } else {
        let of_live_current = live.and_then(|live| keep_live_current(saved, live, timeline));
        let of_live_current = if deploys.is_empty() { None } else { of_live_current };
        saved.releases.iter().filter_map(again).chain(of_live_current).collect()
    };
    let known = || live.iter().flat_map(|live| &live.marks).map(|known| &known.mark);

    let mut marks = Vec::new();
    for SavedRelease { slot, step, generation } in releases {
        let mark = Mark::new(Fact::release(saved.id(), slot, step), generation);
        // A limited user's mark names that user's backends, and says the same.
        let says_as_much = |other: &Mark| {
            let other = Mark { backends: None, ..other.clone() };
            other == mark || other.replaces(&mark)
        };
        if known().any(says_as_much) {
            continue;
        }
        marks.extend(mark.within(admin.backends.as_ref()));
    }
    marks
}

/// The generation under which a saved release is stored. `None` if it is not stored.
///
/// | The release's revision | The release is stored |
/// |---|---|
/// | Is about to be deployed | In step with that deploy |
/// | Runs | As it was saved, unless the revision has been deployed again since |
/// | Is gone, or has no sealed stamp | If it made the revision current, and there are deploys for it to hold back |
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
    let running = live.and_then(|live| live.revision_in(&release.slot));
    match running.filter(|running| running.newest.is_sealed()) {
        Some(running) => (release.generation >= running.generation()).then_some(release.generation),
        None => (release.step == ReleaseStep::Current && !deploys.is_empty()).then_some(moved),
    }
}

/// A release that keeps the restored revisions from displacing the one that is current now. `None`
/// unless that one was deployed or released after the backup.
fn keep_live_current(
    saved: &SavedFunction,
    live: &Function,
    timeline: &Timeline,
) -> Option<SavedRelease> {
    let live_current = live.with_role(Role::Current).filter(|one| one.newest.is_sealed())?;
    let last_change = live_current.career.last_change;
    let is_later = last_change.millis > timeline.of(saved.generations().max()?).millis;
    is_later.then(|| SavedRelease {
        slot: live_current.newest.name.clone(),
        step: ReleaseStep::Current,
        generation: last_change,
    })
}
