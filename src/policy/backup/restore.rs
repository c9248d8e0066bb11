//! Decides which revisions and marks of a saved function a restore writes.
//!
//! For each saved revision, the first row that fits decides:
//!
//! | The federation has | The revision is |
//! |---|---|
//! | A function without a stamp in its slot | Skipped |
//! | The same deploy or a later one in its slot | Left as it is, and reported if its holders are away |
//! | A tombstone of its expiry | Left out |
//! | A tombstone of its removal | Deployed only if the function is named |
//! | A later deploy of the function that no key opens | Deployed only if the function is named |
//! | Nothing of the above | Deployed |
//!
//! A revision that comes back over its tombstone counts as the last deployed. If the function has
//! other revisions running, it is therefore *parked*: it gets only the calls that name it.

use std::sync::Arc;

use super::redeploy::{Redeploy, holds_deploy};
use super::releases;
use super::timeline::Timeline;
use crate::config::{BackendName, Config, User};
use crate::model::{
    Evidence, Fact, Function, Generation, InstanceState, Mark, Revision, RoleName, SavedFunction,
    SavedRevision, StampState, tag,
};
use crate::openfaas::name::{self, quoted};
use crate::policy::placement::place::UsageTable;
use crate::policy::placement::{AdmitError, admit};
use crate::policy::{routes, unreadable};

/// What an admin asks to have restored.
#[derive(Clone, Copy)]
pub struct Restoration<'a> {
    pub admin: &'a User,
    pub saved: &'a SavedFunction,
    /// Whether the admin has named this function, and so wants it back even after a removal.
    pub is_named: bool,
}

/// What is to be written. The marks go first, so that no withdrawn revision ever takes a call.
pub struct RestorePlan {
    pub marks: Vec<Mark>,
    /// In order. The essential ones come first.
    pub deploys: Vec<Redeploy>,
    /// The missing revisions that stay missing.
    pub skipped: Vec<(Option<Arc<str>>, Skip)>,
}

/// Why a revision is not restored, though it takes no calls as the backup has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Skip {
    #[strum(to_string = "it was removed after the backup; name the function to bring it back")]
    Removed,
    #[strum(to_string = "no key opens the function's last deploy, which may be later than the \
                         backup; name the function to restore over that")]
    Locked,
    #[strum(to_string = "a function that no federator deployed has its name; remove that first")]
    Unmanaged,
    #[strum(to_string = "it is only on backends that are not answering; take those out of its \
                         route to have it elsewhere")]
    Away,
    #[strum(
        to_string = "its return would end the rollout that is under way; restore it after that"
    )]
    Rollout,
}

/// What [`RestorePlan::foresee`] expects of one deploy: its backends, or why it is refused.
pub type Foreseen = Result<Vec<BackendName>, AdmitError>;

/// A row of the table at the top of this file.
enum Verdict {
    NeedsNothing,
    /// A restore that names the function goes ahead over a removal or a lock.
    Skipped(Skip),
    Missing,
}

impl RestorePlan {
    /// What would come of each deploy, in order. It is an error if an essential one would be
    /// refused, since nothing is written then. The new copies are counted in `usage`.
    pub fn foresee(
        &self,
        evidence: Evidence<'_>,
        admin: &User,
        usage: &mut UsageTable,
    ) -> Result<Vec<Foreseen>, AdmitError> {
        let foresee = |deploy: &Redeploy| match deploy.foresee(evidence, admin, usage) {
            Err(refusal) if deploy.is_essential => Err(refusal),
            foreseen => Ok(foreseen),
        };
        self.deploys.iter().map(foresee).collect()
    }
}

/// Why nothing of a function can be restored. The text is shown to the admin.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error(transparent)]
    Refused(#[from] AdmitError),
    #[error("{0} is no name of a function and its namespace")]
    Name(String),
    #[error("its deploys or releases are dated in the future; check this federator's clock")]
    Future,
    #[error(
        "its releases cannot be recorded, since the name of the function or of a revision is no \
         DNS label"
    )]
    Release,
}

/// The table at the top of this file.
pub fn plan(
    evidence: Evidence<'_>,
    restoration: Restoration<'_>,
    now_millis: u64,
) -> Result<RestorePlan, RestoreError> {
    let Restoration { admin, saved, is_named } = restoration;
    let (config, id) = (evidence.config(), saved.id());
    check_form(saved, now_millis)?;
    admit::check_access(evidence.snapshot, admin, &id)?;
    let function: Option<&Function> = evidence.snapshot.entry(&id).map(AsRef::as_ref);
    let live = function.map(|function| Live { evidence, function, saved, now_millis });

    let mut missing: Vec<&SavedRevision> = Vec::new();
    let mut skipped = Vec::new();
    let mut must_outrank = false;
    for revision in &saved.revisions {
        match live.map_or(Verdict::Missing, |live| live.verdict(revision)) {
            Verdict::NeedsNothing => {}
            Verdict::Missing => missing.push(revision),
            Verdict::Skipped(Skip::Removed | Skip::Locked) if is_named => {
                must_outrank = true;
                missing.push(revision);
            }
            Verdict::Skipped(skip) => skipped.push((revision.revision.clone(), skip)),
        }
    }
    let timeline = live.map_or(Timeline::AsSaved, |live| live.timeline(must_outrank));
    let is_parked = must_outrank && live.is_some_and(|live| live.runs_others(&timeline));
    if is_parked && function.is_some_and(|function| function.table.trial.is_some()) {
        skipped
            .extend(missing.drain(..).map(|revision| (revision.revision.clone(), Skip::Rollout)));
    }
    let mut deploys = deploys(config, saved, &missing, &timeline)?;
    if is_parked {
        for deploy in &mut deploys {
            deploy.is_parked = true;
            deploy.is_essential = false;
        }
    }
    let marks = releases::marks(admin, saved, function, &deploys, &timeline);
    if marks.iter().any(|mark| mark.unsigned_name().is_none()) {
        return Err(RestoreError::Release);
    }
    Ok(RestorePlan { marks, deploys, skipped })
}

/// Anyone can write a backup, and these names reach headers, labels and paths.
fn check_form(saved: &SavedFunction, now_millis: u64) -> Result<(), RestoreError> {
    if !name::is_routable(&saved.name) || !name::is_part(&saved.namespace) {
        return Err(RestoreError::Name(quoted(&saved.id().to_string())));
    }
    if saved.generations().any(|generation| !admit::is_plausible(generation, now_millis)) {
        return Err(RestoreError::Future);
    }
    if !saved.releases.iter().all(|release| name::is_label(&release.slot)) {
        return Err(RestoreError::Release);
    }
    Ok(())
}

/// The current revision is essential, since an earlier one would take its calls. So is a revision
/// that alone makes the function private, and that one goes first.
fn deploys(
    config: &Config,
    saved: &SavedFunction,
    missing: &[&SavedRevision],
    timeline: &Timeline,
) -> Result<Vec<Redeploy>, AdmitError> {
    let mut deploys = Vec::new();
    for revision in missing {
        let mut deploy = Redeploy::new(&saved.id(), revision, timeline.of(revision.generation))?;
        deploy.is_essential = revision.role == RoleName::Current;
        deploys.push(deploy);
    }
    deploys.sort_by_key(|deploy| !deploy.is_essential);
    let is_private = |deploy: &Redeploy| routes::calls(config, &[&deploy.input]).is_private;
    if let Some(first_private) = deploys.iter().position(is_private) {
        deploys[first_private].is_essential = true;
        deploys[..=first_private].rotate_right(1);
    }
    Ok(deploys)
}

/// What the federation has now under a saved function's name.
#[derive(Clone, Copy)]
struct Live<'a> {
    evidence: Evidence<'a>,
    function: &'a Function,
    saved: &'a SavedFunction,
    now_millis: u64,
}

impl<'a> Live<'a> {
    fn verdict(self, revision: &'a SavedRevision) -> Verdict {
        let slot = tag::slot(&self.saved.name, revision.revision.as_deref());
        let occupant = self.function.revision_in(&slot);
        let is_unstamped =
            |live: &Revision| matches!(live.newest.stamp_state, StampState::Unstamped);
        let is_away = |copy: &InstanceState| {
            self.evidence.is_away(copy.instance.backend(), &self.saved.namespace)
        };
        let is_expiry = |mark: &Mark| matches!(mark.fact, Fact::Expired { .. });
        if occupant.is_some_and(is_unstamped) {
            Verdict::Skipped(Skip::Unmanaged)
        } else if holds_deploy(self.function, &slot, revision.generation) {
            let is_out_of_reach = occupant.is_some_and(|live| live.newest_copies().all(is_away));
            if is_out_of_reach { Verdict::Skipped(Skip::Away) } else { Verdict::NeedsNothing }
        } else if self.tombstones_of(revision).any(is_expiry) {
            Verdict::NeedsNothing
        } else if self.tombstones_of(revision).next().is_some() {
            Verdict::Skipped(Skip::Removed)
        } else if self.later_unreadable_deploy().is_some() {
            Verdict::Skipped(Skip::Locked)
        } else {
            Verdict::Missing
        }
    }

    /// `must_outrank` says that the restore goes ahead over a removal or a lock.
    fn timeline(self, must_outrank: bool) -> Timeline {
        if must_outrank {
            // Those of the revisions that are back already count too, so that each run agrees.
            let tombstones = self.saved.revisions.iter().flat_map(|one| self.tombstones_of(one));
            let obstacles = tombstones.map(|mark| mark.generation);
            let barrier = obstacles.chain(self.later_unreadable_deploy()).max();
            Timeline::after(barrier.unwrap_or_default(), self.saved)
        } else if unreadable::copies(self.function).next().is_some() {
            Timeline::JustAbove
        } else {
            Timeline::AsSaved
        }
    }

    /// Whether the function has a revision that no earlier run of this restore has deployed.
    fn runs_others(self, timeline: &Timeline) -> bool {
        let is_restored = |live: &Revision| {
            self.saved.revisions.iter().any(|one| timeline.of(one.generation) == live.generation())
        };
        self.function.revisions.iter().any(|live| live.newest.is_sealed() && !is_restored(live))
    }

    /// The tombstones that cover the revision where it was, or wherever it could go now.
    fn tombstones_of(self, revision: &'a SavedRevision) -> impl Iterator<Item = &'a Mark> {
        let slot = tag::slot(&self.saved.name, revision.revision.as_deref());
        self.function.tombstones().filter(move |mark| {
            let configured = self.evidence.config().backends.iter().map(|backend| &backend.name);
            let mut backends = revision.backends.iter().chain(configured);
            backends.any(|backend| mark.covers(&slot, backend, revision.generation))
        })
    }

    /// The generation of a deploy that locks the function, and that may be later than the backup.
    fn later_unreadable_deploy(self) -> Option<Generation> {
        unreadable::lock_cause(self.function)?;
        let last_saved = self.saved.revisions.iter().map(|revision| revision.generation).max()?;
        // A copy that claims no generation may be of any.
        let claims = unreadable::copies(self.function)
            .map(|copy| copy.claimed_generation().unwrap_or(last_saved.next()));
        let is_later = |claimed: &Generation| {
            *claimed > last_saved && admit::is_plausible(*claimed, self.now_millis)
        };
        claims.filter(is_later).max()
    }
}
