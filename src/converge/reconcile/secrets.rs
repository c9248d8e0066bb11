//! Brings each backend's secrets up to their latest versions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::Reconciler;
use crate::converge::error::RepairError;
use crate::converge::secret_values::{Remembered, Source};
use crate::converge::secrets::key_of;
use crate::inventory::{Reading, View};
use crate::model::{Evidence, Mark, SecretStore};
use crate::openfaas::FunctionId;
use crate::policy::converge::secrets::{SecretPlanner, Supply};
use crate::policy::converge::{Action, Drift, DriftKind, Repair};
use crate::policy::secrets::{Standing, Versions};

/// A secret that has versions, or whose value this federator has.
#[derive(Clone)]
pub struct KnownSecret {
    pub namespace: Arc<str>,
    pub subject: Arc<str>,
    /// `None` if no backend lists it.
    pub name: Option<Arc<str>>,
}

/// A secret's drift, under its name.
pub type SecretFinding = (FunctionId, Drift);

impl KnownSecret {
    pub fn key(&self) -> FunctionId {
        key_of(&self.namespace, &self.subject)
    }

    /// The secret's namespace and name. The subject stands in for a name that is not known.
    fn id(&self) -> FunctionId {
        FunctionId::new(self.namespace.clone(), self.name.clone().unwrap_or(self.subject.clone()))
    }
}

impl Reconciler {
    pub fn secret_drift(&self, view: &View) -> Vec<SecretFinding> {
        let all = self.plan_secrets(view).into_iter();
        all.flat_map(|(secret, drift)| {
            let drift = self.with_failures(&secret.key(), drift);
            drift.into_iter().map(move |drift| (secret.id(), drift))
        })
        .collect()
    }

    /// Each backend's standing, as fresh `stores` show it.
    pub fn secret_standings(
        &self,
        view: &View,
        id: &FunctionId,
        stores: &[SecretStore],
    ) -> Vec<Standing> {
        let subject = Mark::secret_subject(&id.name);
        let secret =
            KnownSecret { namespace: id.namespace.clone(), subject, name: Some(id.name.clone()) };
        let known = self.writer.secret_values.get(id);
        let planner = self.secret_planner(view, &secret, stores, known.as_ref());
        let supplied = planner.supplied_marks();
        stores
            .iter()
            .map(|store| Versions { supplied: &supplied, ..planner.versions }.standing(store))
            .collect()
    }

    /// The secrets that have drift, as the snapshot shows them.
    pub(super) fn plan_secrets(&self, view: &View) -> Vec<(KnownSecret, Vec<Drift>)> {
        let values = &self.writer.secret_values;
        values.follow(&view.config().secrets, self.writer.inventory.now_millis());
        let mut remembered: BTreeMap<Arc<str>, Vec<Arc<str>>> = BTreeMap::new();
        for id in values.ids() {
            remembered.entry(id.namespace).or_default().push(id.name);
        }
        let namespaces = view.snapshot.backends.iter().flat_map(|backend| &backend.namespaces);
        for (namespace, state) in namespaces {
            if !state.secret_marks.is_empty() {
                remembered.entry(namespace.clone()).or_default();
            }
        }
        let mut plans = Vec::new();
        for (namespace, names) in remembered {
            let stores = Evidence::of(&view.snapshot).secret_stores(&namespace);
            for secret in known_secrets(&namespace, &stores, &names) {
                let drift = self.plan_secret(view, &secret, &stores);
                if !drift.is_empty() {
                    plans.push((secret, drift));
                }
            }
        }
        plans
    }

    /// Returns one secret's drift. It also updates what is remembered of the secret, and forgets a
    /// user's value that no backend has needed for the settling time.
    fn plan_secret(&self, view: &View, secret: &KnownSecret, stores: &[SecretStore]) -> Vec<Drift> {
        let (values, id) = (&self.writer.secret_values, secret.id());
        let known = values.get(&id);
        let planner = self.secret_planner(view, secret, stores, known.as_ref());
        let drift = planner.plan();
        let may_be_lacking = stores.iter().any(|store| !store.knowledge.is_current())
            || drift
                .iter()
                .any(|drift| drift.kind == DriftKind::SecretOld && drift.repair.is_some());
        let mut is_spent = false;
        values.edit(&id, |known| match &mut known.source {
            Source::File(file, history) => *history = planner.learn(file, *history),
            Source::Taken { write, needed_at, .. } => {
                for stored in planner.versions.stored() {
                    let generation = stored.mark.generation;
                    if write.marks.iter().any(|written| written.generation == generation) {
                        write.was_recorded = true;
                    }
                    if write.marks.iter().any(|written| written.generation <= generation) {
                        write.caught_up.insert(stored.location.backend.clone());
                    }
                }
                if may_be_lacking && write.was_recorded {
                    *needed_at = Instant::now();
                }
                is_spent = needed_at.elapsed() > view.config().sync.settling_time();
            }
        });
        if is_spent {
            values.forget(&id);
        }
        drift
    }

    /// Makes those of `due` that a fresh read still calls for.
    pub(super) async fn reconcile_secret(&self, secret: &KnownSecret, due: Vec<Repair>) {
        let (reading, stores) = self.writer.reread_secrets(&secret.namespace).await;
        let repairs = self.confirmed(due, self.plan_secret(&reading, secret, &stores));
        let makings: Vec<_> = repairs
            .iter()
            .map(|repair| self.mend_secret(&reading, secret, &stores, repair))
            .collect();
        let results = join_all(makings).await;
        for (repair, result) in repairs.iter().zip(results) {
            self.note_write(&secret.id(), repair, &result);
            self.queue.lock().record(&reading, &secret.key(), repair, result.err());
        }
    }

    async fn mend_secret(
        &self,
        reading: &Reading,
        secret: &KnownSecret,
        stores: &[SecretStore],
        repair: &Repair,
    ) -> Result<(), RepairError> {
        let (writer, id, backend) = (&self.writer, secret.id(), &repair.backend);
        let store = stores
            .iter()
            .find(|store| store.at.backend == *backend)
            .ok_or(RepairError::Baseless)?;
        let (client, at) = (reading.client(backend)?, &store.at);
        let value = || {
            let known = writer.secret_values.get(&id).ok_or(RepairError::Baseless)?;
            Ok::<_, RepairError>(known.source.value_for(&id.name, backend))
        };
        let mark = match &repair.action {
            Action::DropMark { secret: name } | Action::Forget { secret: name } => {
                let mut all = store.marks.get(&secret.subject).into_iter().flatten();
                let found = all.find(|mark| mark.secret == *name);
                let stored = found.ok_or(RepairError::Baseless)?;
                return Ok(writer.delete_mark(reading, stored).await?);
            }
            Action::ResignMark(mark) => return Ok(writer.write_mark(reading, at, mark).await?),
            Action::PutSecret(mark) => {
                client.put_secret(at, &*value()?, store.names.listed.contains(&*id.name)).await?;
                mark
            }
            Action::CreateSecret(mark) => {
                let was_created = client.create_secret(at, &*value()?).await?;
                if !was_created {
                    writer.secret_values.edit(&id, |known| {
                        known.unlisted.insert(backend.clone());
                    });
                    return Ok(());
                }
                mark
            }
            Action::DeleteSecret(mark) => {
                if secret.name.is_some() {
                    client.delete_secret(at, &id.name).await?;
                }
                mark
            }
            // The other actions are about a function, and no plan of a secret has them.
            _ => return Err(RepairError::Baseless),
        };
        writer.inventory.refresh(at);
        // A mark that is there already would not show that this write has crossed another,
        // so the new mark gets a higher serial.
        let same = store
            .marks_of(&secret.subject)
            .iter()
            .filter(|stored| stored.mark.generation == mark.generation);
        let highest = same.filter_map(|stored| stored.mark.serial()).max().unwrap_or(0);
        let serial = highest.saturating_add(fastrand::u16(1..64));
        Ok(writer.record_version(reading, store, &[mark.clone().with_serial(serial)]).await?)
    }

    fn secret_planner<'a>(
        &self,
        view: &'a View,
        secret: &'a KnownSecret,
        stores: &'a [SecretStore],
        known: Option<&'a Remembered>,
    ) -> SecretPlanner<'a> {
        static NONE: BTreeSet<Arc<str>> = BTreeSet::new();
        SecretPlanner {
            namespace: &secret.namespace,
            versions: Versions {
                subject: &secret.subject,
                name: secret.name.as_deref(),
                stores,
                supplied: &[],
            },
            supply: known.map_or(Supply::Nothing, |known| known.source.supply()),
            keys: &view.keys,
            unlisted: known.map_or(&NONE, |known| &known.unlisted),
            horizon_millis: self.horizons.lock().in_namespace(&secret.namespace),
        }
    }
}

/// A mark has only a digest of its secret's name, so names come from listings and from memory.
fn known_secrets(
    namespace: &Arc<str>,
    stores: &[SecretStore],
    remembered: &[Arc<str>],
) -> Vec<KnownSecret> {
    let marked = stores.iter().flat_map(|store| store.marks.keys());
    let mut names: BTreeMap<Arc<str>, Option<Arc<str>>> =
        marked.map(|subject| (subject.clone(), None)).collect();
    let listed: BTreeSet<&String> = stores.iter().flat_map(|store| &store.names.listed).collect();
    for name in listed {
        if let Some(known) = names.get_mut(&Mark::secret_subject(name)) {
            *known = Some(name.as_str().into());
        }
    }
    names.extend(remembered.iter().map(|name| (Mark::secret_subject(name), Some(name.clone()))));
    let secret = |(subject, name)| KnownSecret { namespace: namespace.clone(), subject, name };
    names.into_iter().map(secret).collect()
}
