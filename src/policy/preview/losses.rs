//! What would become of the revisions that are only on a silent backend which the file drops.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Preview;
use super::change::{Change, Effect};
use super::outlook::copy_on;
use crate::config::{BackendName, User};
use crate::model::{
    Evidence, Function, Instance, Revision, SavedFunction, SavedRevision, Stamp, tag,
};
use crate::openfaas::name::listed;
use crate::policy::backup::{self, Foreseen, Redeploy, Restoration, RestoreError};

/// The backends on which a lost revision would be deployed again, or why it cannot be.
pub(super) type Rescue = Result<Vec<BackendName>, String>;

/// The copies that the rescues would make.
pub(super) fn rescued_copies(
    live: &Function,
    rescues: &BTreeMap<Arc<str>, Rescue>,
) -> Vec<Instance> {
    let mut copies = Vec::new();
    for lost in &live.revisions {
        let Some(Ok(backends)) = rescues.get(&lost.newest.name) else { continue };
        let copy = |backend: &BackendName| {
            let stamp = Stamp { backends: backends.clone(), ..Stamp::clone(lost.stamp()?) };
            let request = stamp.deployment()?;
            copy_on(backend, &lost.newest, (stamp, request))
        };
        copies.extend(backends.iter().filter_map(copy));
    }
    copies
}

impl Preview<'_> {
    /// What the reconciler would do for each lost revision of a function, by the revision's slot.
    pub(super) fn rescues(&mut self, function: &Function) -> BTreeMap<Arc<str>, Rescue> {
        let lost =
            backup::lost_with_backends(self.before, &self.after.config, &self.renames, function);
        let Some(saved) = lost else { return BTreeMap::new() };
        self.foresee_restore(&saved).unwrap_or_else(|refusal| {
            let slot = |one: &SavedRevision| tag::slot(&saved.name, one.revision.as_deref()).into();
            saved.revisions.iter().map(|one| (slot(one), Err(refusal.to_string()))).collect()
        })
    }

    fn foresee_restore(
        &mut self,
        saved: &SavedFunction,
    ) -> Result<BTreeMap<Arc<str>, Rescue>, RestoreError> {
        let (admin, after) = (User::anonymous(), Evidence { snapshot: &self.after, ..self.before });
        let restoration = Restoration { admin: &admin, saved, is_named: false };
        let plan = backup::plan(after, restoration, self.now_millis)?;
        let foreseen = plan.foresee(after, &admin, &mut self.usage_after)?;
        let rescue = |(deploy, foreseen): (&Redeploy, Foreseen)| {
            (deploy.slot(), foreseen.map_err(|refusal| refusal.to_string()))
        };
        Ok(plan.deploys.iter().zip(foreseen).map(rescue).collect())
    }

    pub(super) fn changes_of_rescue(&self, lost: &Revision, rescue: &Rescue) -> Vec<Change> {
        let mut changes = Vec::new();
        match rescue {
            Ok(backends) => {
                for backend in backends {
                    let detail =
                        "a copy is created at once, from the dropped backend's last listing";
                    changes.push(Change::new(Effect::Create, detail).on(backend));
                    changes.extend(self.lacking_secrets(lost, backend));
                    changes.extend(self.lacking_values(lost, backend));
                }
                let detail = format!("calls fail until it runs on {}", listed(backends));
                changes.push(Change::new(Effect::Shift, detail));
            }
            Err(why) => {
                let detail =
                    format!("no copy is left to take its calls, and none can be made: {why}");
                changes.push(Change::new(Effect::Shift, detail));
            }
        }
        changes.into_iter().map(|change| change.of(lost)).collect()
    }
}
