//! A function's revisions, with their shares and counts.

use jiff::Timestamp;

use super::copies;
use crate::control::Control;
use crate::control::api::{ApiError, Asked, find};
use crate::control::report::{Revision, Revisions};
use crate::model::{self, tag};
use crate::policy::{releases, resolve, steering};

impl Control {
    pub(in crate::control) async fn revisions(
        &self,
        asked: &Asked,
        name: &str,
    ) -> Result<Revisions, ApiError> {
        let id = asked.function(name, "")?.id;
        let view = self.knowing(asked, &id).await;
        let function = find(asked, &view, &id)?.function;
        let is_own = |key| function.revisions.iter().any(|revision| revision.routing.key == key);
        let totals = self.tallies.totals(is_own);
        let release = view.config().releases.get(&function.id);

        let is_seen = |(_, revision): &(usize, &model::Revision)| {
            resolve::is_seen(revision, |backend| asked.sees(backend))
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
                let millis = revision.truth.generation().map(|generation| generation.millis as i64);
                Revision {
                    revision: revision.tag.as_deref().unwrap_or(tag::LATEST).to_owned(),
                    backend_name: revision.truth.name.to_string(),
                    image: revision.truth.status().image,
                    deployed_at: millis.and_then(|millis| Timestamp::from_millisecond(millis).ok()),
                    ready: revision.is_ready(),
                    copies: copies::of(asked, &view, function, revision),
                    aliases: releases::aliases_of(release, function, position),
                    share: releases::share(&function.releases.current, position),
                    canary: steering::canary(&revision.subject.annotations).is_some(),
                    calls: count(0),
                    errors: count(500),
                }
            });
        Ok(Revisions {
            name: function.id.name.to_string(),
            namespace: function.id.namespace.to_string(),
            revisions: entries.collect(),
        })
    }
}
