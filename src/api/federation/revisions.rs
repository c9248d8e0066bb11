//! A function's revisions, with their shares and counts.

use std::collections::BTreeSet;

use super::copies;
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{RevisionReport, RevisionsReport};
use crate::inventory::Reading;
use crate::model::{self, Function, Generation, Role};
use crate::policy::revisions::{self, progress};
use crate::policy::routing::describe;

impl Api {
    pub(in crate::api) async fn revisions(
        &self,
        context: &RequestContext,
        name: &str,
    ) -> Result<RevisionsReport, ApiError> {
        let id = context.function(name, "")?.id;
        let view = self.knowing(context, &id).await;
        Ok(self.revisions_of(context, &view, context.find(&view, &id)?.function))
    }

    pub(super) fn revisions_of(
        &self,
        context: &RequestContext,
        view: &Reading,
        function: &Function,
    ) -> RevisionsReport {
        let sees_all = function.revisions.iter().all(|revision| context.sees_revision(revision));
        let keys: BTreeSet<u64> = function.slots().map(|slot| slot.routing.key).collect();
        let totals = self.counters.totals(|key| keys.contains(&key));
        let current = function.with_role(Role::Current);
        let release = view.config().release(&function.id);

        let is_seen = |(_, revision): &(usize, &model::Revision)| context.sees_revision(revision);
        let entries =
            function.revisions.iter().enumerate().filter(is_seen).map(|(position, revision)| {
                let counters = totals.revisions.get(&revision.routing.key);
                let tally = counters.map(|counters| counters.calls.tally).unwrap_or_default();
                // The note may name a revision that is hidden from the user.
                let note = if sees_all {
                    progress::why_not_current(view.evidence(), function, position, current)
                } else {
                    None
                };

                RevisionReport {
                    revision: function.exact_name(revision).to_owned(),
                    backend_name: revision.newest.name.to_string(),
                    image: describe::as_deployed(&revision.newest, |_| false).image,
                    deployed_at: revision.newest.generation().and_then(Generation::time),
                    ready: revision.can_serve(),
                    copies: copies::of(context, view, function, revision),
                    aliases: revisions::aliases_of(release, function, position),
                    share: function.table.current.percent_of(position),
                    role: revision.role.into(),
                    canary: revision.role.is_canary(),
                    withdrawn: matches!(revision.role, Role::Withdrawn(_)),
                    note,
                    calls: tally.calls,
                    errors: tally.errors,
                }
            });
        RevisionsReport {
            pinned: release.is_some_and(|release| release.current.is_some()),
            pending: Vec::new(),
            rollback: None,
            progress: self.visible_progress(context, view, function),
            name: function.id.name.to_string(),
            namespace: function.id.namespace.to_string(),
            revisions: entries.collect(),
        }
    }
}
