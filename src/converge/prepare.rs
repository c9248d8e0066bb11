//! The first steps of a deploy, which `explain` takes too: checks, and the namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::{WriteError, Writer};
use crate::config::{Config, User};
use crate::inventory::{ReadScope, Reading};
use crate::model::{BackendState, Origin, PlacementInput};
use crate::openfaas::refusal::Refusal;
use crate::openfaas::{Deployment, FunctionId, TextMap};
use crate::policy::placement::{check_origins, namespace, nesting, vet};

const CONCURRENT_READS: usize = 8;

impl Writer {
    /// Checks a deploy and chooses its namespace. It leaves in `request` only what backends may
    /// see.
    ///
    /// `given` is the namespace that the request names. `outer` is the stamp that came with the
    /// request from an outer federator.
    pub async fn prepare(
        &self,
        user: &User,
        request: &mut Deployment,
        given: Option<Arc<str>>,
        outer: Option<Arc<TextMap>>,
    ) -> Result<(PlacementInput, Origin), WriteError> {
        let mut reading = Reading::from(self.inventory.current());
        let is_given = given.is_some();
        let named = given.unwrap_or_else(|| namespace::fallback(reading.config(), Some(user)));
        if !user.has_namespace(&named) {
            return Err(WriteError::Forbidden(named));
        }
        refuse_unknown_routes(reading.config(), &named)?;
        let input = vet(reading.config(), user, named, request)?.sent_by(outer);
        request.namespace.clear();

        let needs_labels = namespace::needs_labels(reading.config(), &input);
        if needs_labels || !reading.has_tried_all() {
            reading = self.read(&ReadScope::Layout).await;
        }
        nesting::check(&reading.snapshot, user, request)?;
        let labels = if needs_labels { labels(&reading).await } else { BTreeMap::new() };
        let (chosen, origin) =
            namespace::choose(&reading.snapshot, user, &input, is_given, &labels)?;
        if !user.has_namespace(&chosen) {
            return Err(WriteError::Forbidden(chosen));
        }
        refuse_unknown_routes(reading.config(), &chosen)?;
        let input = PlacementInput { id: FunctionId::new(chosen, input.id.name.clone()), ..input };
        check_origins(reading.config(), &input)?;
        Ok((input, origin))
    }
}

pub(super) fn refuse_unknown_routes(config: &Config, namespace: &str) -> Result<(), WriteError> {
    match config.unknown_team_in(namespace) {
        Some(team) => Err(WriteError::UnknownRoutes(team.clone())),
        None => Ok(()),
    }
}

/// Each public namespace's labels, merged across the backends that can tell them.
async fn labels(reading: &Reading) -> BTreeMap<Arc<str>, TextMap> {
    let answering = reading
        .snapshot
        .backends
        .iter()
        .filter(|backend| reading.evidence().layout(backend.name()).is_current());
    let reads: Vec<_> = answering.map(|backend| labels_on(reading, backend)).collect();
    let mut merged: BTreeMap<Arc<str>, TextMap> = BTreeMap::new();
    for (name, labels) in futures_util::future::join_all(reads).await.into_iter().flatten() {
        merged.entry(name).or_default().extend(labels);
    }
    merged
}

async fn labels_on(reading: &Reading, backend: &BackendState) -> Vec<(Arc<str>, TextMap)> {
    let Ok(client) = reading.client(backend.name()) else { return Vec::new() };
    let namespaces = backend.namespaces.iter();
    let names =
        namespaces.filter_map(|(name, state)| Some((name.clone(), state.own_name.clone()?)));
    let read = |(public_name, name_on_backend): (Arc<str>, Arc<str>)| {
        let client = client.clone();
        async move { (public_name, client.namespace(&name_on_backend).await) }
    };
    let reads: Vec<_> = names.map(read).collect();
    let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
    let mut found = Vec::new();
    while let Some((name, result)) = reads.next().await {
        match result {
            Ok(namespace) => found.push((name, namespace.labels)),
            Err(error) if error.is_outage() || error.refusal() == Some(Refusal::Unsupported) => {
                break;
            }
            Err(_) => {}
        }
    }
    found
}
