//! What would become of the revisions that are only on a silent backend which the file drops.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Preview;
use super::change::{Change, Effect};
use crate::config::{BackendName, User};
use crate::model::{Function, Revision};
use crate::openfaas::name::listed;
use crate::policy::backup::{self, Restoration};

/// The backends on which a lost revision would be deployed again, or why it cannot be.
pub(super) type Rescue = Result<Vec<BackendName>, String>;

impl Preview<'_> {
    /// What the reconciler would do for each lost revision of a function, by the revision's slot.
    pub(super) fn rescues(&self, function: &Function) -> BTreeMap<Arc<str>, Rescue> {
        let lost =
            backup::lost_with_backends(self.before, &self.after.config, &self.renames, function);
        let Some(saved) = lost else { return BTreeMap::new() };
        let admin = User::anonymous();
        let restoration = Restoration { admin: &admin, saved: &saved, is_named: false };
        let plan = backup::plan(self.after(), restoration, self.now_millis).unwrap_or_default();

        let mut rescues = BTreeMap::new();
        let mut blocker: Option<String> = None;
        for deploy in plan.deploys {
            let foreseen = || deploy.foresee(self.after(), &admin).map_err(|why| why.to_string());
            let rescue = blocker.clone().map_or_else(foreseen, Err);
            if deploy.is_essential {
                blocker = rescue.clone().err();
            }
            rescues.insert(deploy.slot(), rescue);
        }
        rescues
    }

    pub(super) fn rescue(&self, lost: &Revision, rescue: &Rescue) -> Vec<Change> {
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
