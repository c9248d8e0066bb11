//! Each secret's state on each backend.

use std::collections::BTreeSet;

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{SecretCopy, SecretReport, SecretState};
use crate::inventory::View;
use crate::model::{Mark, SecretStore};
use crate::openfaas::FunctionId;
use crate::policy::secrets::{Standing, Versions};

impl Api {
    /// Reads one namespace's secrets from the backends. With `namespace=*`, it reports on all the
    /// user's namespaces as they were last seen.
    pub(in crate::api) async fn secret_reports(
        &self,
        context: &RequestContext,
    ) -> Result<Vec<SecretReport>, ApiError> {
        let view = &context.view;
        if context.parameter("namespace")? == Some("*") {
            let namespaces =
                view.snapshot.namespaces.iter().filter(|name| context.user.has_namespace(name));
            let reports = namespaces.map(|name| {
                self.reports(context, view, name, &view.evidence().secret_stores(name))
            });
            return Ok(reports.flatten().collect());
        }
        let namespace = context.namespace(&[])?;
        let (view, mut stores) = self.secret_stores(context, &namespace).await?;
        // A write that only a hidden backend took still makes the user's copies old.
        let known = view.evidence().secret_stores(&namespace).into_iter();
        stores.extend(known.filter(|store| !context.sees(&store.at.backend)));
        Ok(self.reports(context, &view, &namespace, &stores))
    }

    fn reports(
        &self,
        context: &RequestContext,
        view: &View,
        namespace: &str,
        stores: &[SecretStore],
    ) -> Vec<SecretReport> {
        let is_seen = |store: &SecretStore| context.sees(&store.at.backend);
        let listed =
            stores.iter().filter(|store| is_seen(store)).flat_map(|store| &store.names.listed);
        let files = &view.config().secrets;
        let of_files = files.keys().filter(|id| *id.namespace == *namespace).map(|id| &*id.name);
        let names: BTreeSet<&str> = listed.map(String::as_str).chain(of_files).collect();
        let report = |name: &str| {
            let id = FunctionId::new(namespace, name);
            let subject = Mark::secret_subject(name);
            let versions = Versions { subject: &subject, name: Some(name), stores, supplied: &[] };
            let standings = stores.iter().zip(self.reconciler.secret_standings(view, &id, stores));
            let copies = standings.filter(|(store, _)| is_seen(store)).map(|(store, standing)| {
                let taken = versions.taken(store).map(|stored| &stored.mark);
                let has_own_file = files
                    .get(&id)
                    .is_some_and(|file| file.own_values.contains_key(&store.at.backend));
                let is_own = taken
                    .and_then(|mark| mark.backends.as_ref())
                    .is_some_and(|only| only.len() == 1);
                let state = match standing {
                    Standing::Old => SecretState::Old,
                    Standing::Unfinished => SecretState::Unfinished,
                    Standing::Lingering => SecretState::Removing,
                    _ if !store.knowledge.is_current() => SecretState::Unreachable,
                    _ if !versions.is_listed(store) => SecretState::Unlisted,
                    Standing::Current if is_own || has_own_file => SecretState::Own,
                    Standing::Current => SecretState::Current,
                    Standing::Unknown | Standing::Unversioned | Standing::Removed => {
                        SecretState::Present
                    }
                };
                SecretCopy {
                    backend: store.at.backend.to_string(),
                    state,
                    written_at: taken.and_then(|mark| mark.generation.time()),
                }
            });
            SecretReport {
                name: name.to_owned(),
                namespace: namespace.to_owned(),
                from_file: files.contains_key(&id),
                copies: copies.collect(),
            }
        };
        names.into_iter().map(report).collect()
    }
}
