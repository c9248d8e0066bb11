//! A function's revisions, with their shares and counts.

use super::copies;
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;

use crate::api::report::{RevisionReport, RevisionsReport};
use crate::model::{self, Generation, tag};

use crate::policy::revisions;
use crate::policy::routing::{describe, resolve};

impl Api {
    pub(in crate::api) async fn revisions(
        &self,
        context: &RequestContext,
        name: &str,
    ) -> Result<RevisionsReport, ApiError> {
        let id = context.function(name, "")?.id;
        let view = self.knowing(context, &id).await;
        let function = context.find(&view, &id)?.function;
        let is_own = |key| function.revisions.iter().any(|revision| revision.routing.key == key);
        let totals = self.counters.totals(is_own);
        let release = view.config().releases.get(&function.id);

        let is_seen = |(_, revision): &(usize, &model::Revision)| {
            resolve::is_seen(revision, |backend| context.sees(backend))
        };
        let entries =
            function.revisions.iter().enumerate().filter(is_seen).map(|(position, revision)| {
                let by_status =
                    || totals.revisions.get(&revision.routing.key).into_iter().flatten();
                let count = |from: u16| {
                    by_status()
                        .filter(|(status, _)| *status >= from)
                        .map(|(_, times)| times.count())
                        .sum()
                };

                RevisionReport {
                    revision: revision.tag.as_deref().unwrap_or(tag::LATEST).to_owned(),
                    backend_name: revision.newest.name.to_string(),
                    image: describe::as_deployed(&revision.newest, |_| false).image,
                    deployed_at: revision.newest.generation().and_then(Generation::time),
                    ready: revision.can_serve,
                    copies: copies::of(context, &view, function, revision),
                    aliases: revisions::aliases_of(release, function, position),
                    share: revisions::share(&function.table.current, position),
                    canary: revisions::is_canary(function, position),
                    calls: count(0),
                    errors: count(500),
                }
            });
        Ok(RevisionsReport {
            name: function.id.name.to_string(),
            namespace: function.id.namespace.to_string(),
            revisions: entries.collect(),
        })
    }
}
