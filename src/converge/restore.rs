//! A restore of one saved function: its marks first, and then each revision as a deploy.

use std::sync::Arc;

use super::prepare::refuse_unknown_routes;
use super::stamped::StampedDeployment;
use super::{WriteError, Writer, Written};
use crate::config::{BackendName, User};
use crate::inventory::{ReadScope, Reading};
use crate::model::{BackendNamespace, Mark};
use crate::openfaas::FunctionId;
use crate::policy::backup::{self, Redeploy, Restoration, RestorePlan, Skip};
use crate::policy::placement::place::usage_of;

/// What came of one function's restore.
pub struct Restored {
    pub has_recorded_releases: bool,
    /// Each revision that was to be deployed. If an essential one fails, the list ends there.
    pub deploys: Vec<Redeployed>,
    pub skipped: Vec<(Option<Arc<str>>, Skip)>,
}

/// What came of one revision's deploy.
pub struct Redeployed {
    pub revision: Option<Arc<str>>,
    pub result: Result<Written, WriteError>,
}

impl Writer {
    /// Restores what is missing of a function, under that function's lock. It is safe to repeat.
    pub async fn restore(
        self: &Arc<Self>,
        restoration: Restoration<'_>,
    ) -> Result<Restored, WriteError> {
        let (admin, id) = (restoration.admin, restoration.saved.id());
        let lock = self.locks.lock(&id).await;
        let known = self.inventory.current().snapshot.entry(&id).cloned();
        let reading = self.read(&ReadScope::function(&id, known.as_deref(), None, false)).await;
        refuse_unknown_routes(reading.config(), &id.namespace)?;
        let plan = backup::plan(reading.evidence(), restoration, self.inventory.now_millis())?;
        // A refusal that can be foreseen comes before the first write.
        let foreseen = plan.foresee(reading.evidence(), admin, &mut usage_of(&reading.snapshot))?;
        let RestorePlan { marks, deploys, skipped } = plan;

        let mut backends: Vec<BackendName> = foreseen.into_iter().flatten().flatten().collect();
        let holders = reading.snapshot.entry(&id).into_iter().flat_map(|live| live.instances());
        backends.extend(holders.map(|copy| copy.backend().clone()));
        self.restore_marks(&reading, admin, &id, &backends, &marks).await?;

        let mut results = Vec::new();
        for deploy in deploys {
            let Some(result) = self.redeploy(admin, &deploy).await.transpose() else { continue };
            let must_stop = deploy.is_essential && result.is_err();
            results.push((deploy.revision().cloned(), result));
            if must_stop {
                break;
            }
        }
        drop(lock);

        let mut deploys = Vec::new();
        for (revision, result) in results {
            let looked = async {
                let (stamped, written) = result?;
                self.second_look(admin, stamped, written.backends.clone(), false).await?;
                Ok(written)
            };
            deploys.push(Redeployed { revision, result: looked.await });
        }
        Ok(Restored { has_recorded_releases: !marks.is_empty(), deploys, skipped })
    }

    /// Stores the marks on `backends` or, if none of those keeps marks, on all that do.
    async fn restore_marks(
        &self,
        reading: &Reading,
        admin: &User,
        id: &FunctionId,
        backends: &[BackendName],
        marks: &[Mark],
    ) -> Result<(), WriteError> {
        if marks.is_empty() {
            return Ok(());
        }
        let names = reading.config().backends.iter().map(|backend| &backend.name);
        let granted = names.filter(|name| admin.has_backend(name));
        let mut stores: Vec<BackendNamespace> =
            granted.filter_map(|name| reading.evidence().mark_store(name, &id.namespace)).collect();
        if stores.iter().any(|at| backends.contains(&at.backend)) {
            stores.retain(|at| backends.contains(&at.backend));
        }
        if stores.is_empty() {
            return Err(WriteError::NoMarkStore(id.clone()));
        }
        let results = self.store_marks(reading, &stores, marks, "its releases are recorded").await;
        if results.successes().is_empty() { Err(results.into()) } else { Ok(()) }
    }

    /// Deploys one revision. `None` if a deploy through another federator has come first.
    async fn redeploy(
        &self,
        admin: &User,
        deploy: &Redeploy,
    ) -> Result<Option<(StampedDeployment, Written)>, WriteError> {
        let id = &deploy.input.id;
        let reading = self.read(&ReadScope::function(id, None, Some(&deploy.slot()), false)).await;
        if reading.snapshot.entry(id).is_some_and(|live| deploy.is_superseded_in(live)) {
            return Ok(None);
        }
        let (admission, stamp) = deploy.admit(reading.evidence(), admin)?;
        let (stamped, results) =
            self.write_copies(reading, &admission, stamp, &deploy.request).await?;
        Ok(Some((stamped, results.allow_outages()?)))
    }
}
