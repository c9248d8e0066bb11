//! Decides which revisions and marks of a saved function a restore writes.
//!
//! For each saved revision, the first row that fits decides:
//!
//! | The federation has | The revision is |
//! |---|---|
//! | The same deploy or a later one in its slot, or a function without a stamp | Left as it is |
//! | A tombstone of its expiry | Left out |
//! | A tombstone of its removal | Deployed only if the function is named |
//! | A later deploy of the function that no key opens | Deployed only if the function is named |
//! | Nothing of the above | Deployed |

use std::sync::Arc;

use super::redeploy::{Redeploy, holds_deploy};
use super::releases;
use super::timeline::Timeline;
use crate::config::{Config, User};
use crate::model::{
    Evidence, Fact, Function, Generation, Mark, RoleName, SavedFunction, SavedRevision, tag,
};
use crate::openfaas::name::{self, quoted};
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
#[derive(Default)]
pub struct RestorePlan {
    pub marks: Vec<Mark>,
    /// In order. The essential ones come first.
    pub deploys: Vec<Redeploy>,
    /// The missing revisions that stay missing.
    pub skipped: Vec<(Option<Arc<str>>, Skip)>,
}

/// Why a missing revision is not restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Skip {
    #[strum(to_string = "it was removed after the backup; name the function to bring it back")]
    Removed,
    #[strum(
        to_string = "no key opens the function's last deploy, which may be later than the backup; name the function to restore over that"
    )]
    Locked,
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
    #[error("its releases cannot be recorded, since the function's name or a slot is no DNS label")]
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
    let live = function.map(|function| Live { config, function, saved, now_millis });

    let mut missing: Vec<&SavedRevision> = Vec::new();
    let mut skipped = Vec::new();
    let mut must_outrank = false;
    for revision in &saved.revisions {
        if live.is_some_and(|live| live.has_or_has_expired(revision)) {
            continue;
        }
        match live.and_then(|live| live.objection_to(revision)) {
            Some(skip) if !is_named => skipped.push((revision.revision.clone(), skip)),
            objection => {
                must_outrank |= objection.is_some();
                missing.push(revision);
            }
        }
    }
    let timeline = live.map_or(Timeline::AsSaved, |live| live.timeline(must_outrank));
    let deploys = deploys(config, saved, &missing, &timeline)?;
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
    config: &'a Config,
    function: &'a Function,
    saved: &'a SavedFunction,
    now_millis: u64,
}

impl<'a> Live<'a> {
    fn has_or_has_expired(self, revision: &'a SavedRevision) -> bool {
        let slot = tag::slot(&self.saved.name, revision.revision.as_deref());
        let is_expiry = |mark: &Mark| matches!(mark.fact, Fact::Expired { .. });
        holds_deploy(self.function, &slot, revision.generation)
            || self.tombstones_of(revision).any(is_expiry)
    }

    fn objection_to(self, revision: &'a SavedRevision) -> Option<Skip> {
        if self.tombstones_of(revision).next().is_some() {
            Some(Skip::Removed)
        } else {
            self.later_unreadable_deploy().map(|_| Skip::Locked)
        }
    }

    /// `must_outrank` says that the restore goes ahead over an objection.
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

    /// The tombstones that cover the revision where it was, or wherever it could go now.
    fn tombstones_of(self, revision: &'a SavedRevision) -> impl Iterator<Item = &'a Mark> {
        let slot = tag::slot(&self.saved.name, revision.revision.as_deref());
        self.function.tombstones().filter(move |mark| {
            let configured = self.config.backends.iter().map(|backend| &backend.name);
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
