//! The federation at a glance: backends, the routing file, drift, releases and teams.

use std::sync::Arc;

use super::drift::MAX_LISTED;
use super::explain::is_adoptable;
use super::{attention, backends, traffic};
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::{self, ConfigStatus, Finding, OldKeys, Status};
use crate::config::Team;
use crate::model::Function;
use crate::openfaas::Version;
use crate::policy::converge::KeyUse;
use crate::queue::Queue;

/// The error itself may name other users and backends.
const ERROR_FOR_TENANTS: &str = "it has an error, which an admin can see";

impl Api {
    pub(in crate::api) fn status(&self, context: &RequestContext) -> Status {
        let (view, user) = (&context.view, &*context.user);
        let (config, history) = (view.config(), self.reloads.history());
        let traffic = self.visible_traffic(context);
        let backends = config.backends.iter().filter(|backend| context.sees(&backend.name));
        let backends = backends.filter_map(|backend| view.snapshot.backends.get(&backend.name));

        let drift = self.drift_summary(context);
        let in_full = |error| if user.is_unrestricted() { error } else { ERROR_FOR_TENANTS.into() };
        let mut status = Status {
            version: Version::OURS.release.to_owned(),
            user: user.name.to_string(),
            role: user.role.name().to_owned(),
            is_tenant: !user.is_unrestricted(),
            process: traffic::basis(context),
            calls: traffic.calls,
            time_ms: jiff::Timestamp::now().as_millisecond(),
            locked: context.functions().filter(|function| function.is_locked()).count(),
            old_keys: old_keys(context, &self.queue),
            config: ConfigStatus {
                hash: config.hash.clone(),
                loaded_at: history.loaded_at,
                error: history.error.map(in_full),
                config_map: if user.is_unrestricted() {
                    config.config_map_trouble.clone()
                } else {
                    None
                },
            },
            backends: backends
                .filter_map(|backend| backends::status(context, backend, &traffic))
                .collect(),
            functions: context.functions().count(),
            unadopted: context
                .functions()
                .filter(|function| is_adoptable(context, function))
                .count(),
            drift_total: drift.total,
            unmanaged_drift: drift.unmanaged,
            drift: drift.listed,
            ejected: first_findings(attention::ejected(context)),
            failing: first_findings(
                context.functions().filter_map(|function| self.failing(context, function)),
            ),
            unserved: first_findings(
                context.functions().filter_map(|function| attention::unserved(context, function)),
            ),
            releases: self.releases(context),
            queue: self.queue_status(context),
            teams: config
                .teams
                .iter()
                .filter(|team| user.is_unrestricted() || *team.name() == user.name)
                .map(team_status)
                .collect(),
            problems: Vec::new(),
        };
        status.find_problems();
        status
    }

    fn releases(&self, context: &RequestContext) -> Vec<report::Progress> {
        let mut functions: Vec<&Arc<Function>> =
            context.functions().filter(|function| super::is_noteworthy(function)).collect();
        functions.sort_unstable_by_key(|function| (function.table.trial.is_none(), &function.id));
        let all = functions
            .into_iter()
            .filter_map(|function| self.visible_progress(context, &context.view, function));
        all.take(MAX_LISTED).collect()
    }
}

fn team_status(team: &Team) -> report::TeamStatus {
    report::TeamStatus {
        name: team.name().to_string(),
        source: team.source.to_string(),
        known: team.is_known,
        routes: team.routes().count(),
        refused: team.refusals().collect(),
        trouble: team.trouble.clone(),
    }
}

/// The first [`MAX_LISTED`] of the findings, in the order of their functions.
fn first_findings(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let mut findings = Vec::from_iter(findings);
    findings.sort();
    findings.truncate(MAX_LISTED);
    findings
}

/// `None` unless a rotation is under way.
fn old_keys(context: &RequestContext, queue: &Queue) -> Option<OldKeys> {
    if context.view.config().keys.len() < 2 || !context.user.is_unrestricted() {
        return None;
    }
    let found = KeyUse::of_old_keys(context.view.evidence());
    let first = context.view.config().keys.first();
    let is_needed_by_queue = queue.needs_key(|line| Some(line) != first).unwrap_or(true);
    Some(OldKeys {
        may_go: found.is_unneeded() && !is_needed_by_queue,
        queue: is_needed_by_queue,
        copies: found.copies,
        marks: found.marks,
        unknown: found.unknown.iter().map(ToString::to_string).collect(),
    })
}
