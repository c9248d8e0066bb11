//! The first steps of a deploy, which `explain` takes too: checks, and the namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::{WriteError, Writer};
use crate::config::User;
use crate::inventory::{Scope, View};
use crate::model::{Origin, Site, Subject};
use crate::openfaas::refusal::Refusal;
use crate::openfaas::{Deployment, FunctionId, TextMap};
use crate::policy::{admit, namespace};

const CONCURRENT_READS: usize = 8;

impl Writer {
    /// Leaves in `request` only what backends may see.
    pub async fn prepare(
        &self,
        user: &User,
        request: &mut Deployment,
        given: Option<Arc<str>>,
    ) -> Result<(Subject, Origin), WriteError> {
        let mut view = View::clone(&self.inventory.current());
        let is_given = given.is_some();
        let asked = given.unwrap_or_else(|| namespace::fallback(view.config(), Some(user)));
        if !user.has_namespace(&asked) {
            return Err(WriteError::Forbidden(asked));
        }
        let subject = admit::vet(view.config(), user, asked, request)?;
        request.namespace.clear();

        let needs_labels = namespace::needs_labels(view.config(), &subject);
        if needs_labels || !view.has_tried_all() {
            view = self.read(&Scope::NAMES_ONLY).await;
        }
        let labels = if needs_labels { labels(&view).await } else { BTreeMap::new() };
        let (chosen, origin) =
            namespace::choose(&view.snapshot, user, &subject, is_given, &labels)?;
        if !user.has_namespace(&chosen) {
            return Err(WriteError::Forbidden(chosen));
        }
        Ok((Subject { id: FunctionId::new(chosen, subject.id.name.clone()), ..subject }, origin))
    }
}

/// Each public namespace's labels, merged across the backends that can tell them.
async fn labels(view: &View) -> BTreeMap<Arc<str>, TextMap> {
    let answering = view.snapshot.sites.iter().filter(|site| site.silence.is_none());
    let reads: Vec<_> = answering.map(|site| labels_on(view, site)).collect();
    let mut merged: BTreeMap<Arc<str>, TextMap> = BTreeMap::new();
    for (name, labels) in futures_util::future::join_all(reads).await.into_iter().flatten() {
        merged.entry(name).or_default().extend(labels);
    }
    merged
}

async fn labels_on(view: &View, site: &Site) -> Vec<(Arc<str>, TextMap)> {
    let Ok(client) = view.client(site.name()) else { return Vec::new() };
    let spaces = site.spaces.iter().flatten();
    let names = spaces.filter_map(|(name, space)| Some((name.clone(), space.own_name.clone()?)));
    let read = |(name, own): (Arc<str>, Arc<str>)| {
        let client = client.clone();
        async move { (name, client.namespace(&own).await) }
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
