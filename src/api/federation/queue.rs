//! What waits in the queue and what has failed there, within the user's grant.

use jiff::{SignedDuration, Timestamp};

use super::drift::MAX_LISTED;
use crate::api::Api;
use crate::api::audit::Audit;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{BacklogReport, Cleared, QueueListing, QueueStatus, QueuedCallReport};
use crate::openfaas::FunctionId;
use crate::openfaas::name::quoted;
use crate::policy::routing::resolve;
use crate::queue::{Backlog, Fate, ListedCall, QueueError};

const LATE_AFTER: SignedDuration = SignedDuration::from_mins(5);
const FAILING_FOR: SignedDuration = SignedDuration::from_hours(1);
/// Each listed call is a read from NATS, so the functions of one listing share this many.
const MOST_CALLS: usize = 200;

impl Api {
    /// `None` if the routing file has no queue.
    pub(super) fn queue_status(&self, context: &RequestContext) -> Option<QueueStatus> {
        context.view.config().queue.as_ref()?;
        Some(match self.visible_backlogs(context) {
            Ok(functions) => {
                let mut servers_away = self.queue.servers_away();
                servers_away.retain(|_| context.user.is_unrestricted());
                QueueStatus { trouble: None, servers_away, functions }
            }
            Err(error) => {
                let trouble = if context.user.is_unrestricted() {
                    error.in_full()
                } else {
                    error.to_string()
                };
                QueueStatus { trouble: Some(trouble), ..QueueStatus::default() }
            }
        })
    }

    /// What is wrong with one function's queued calls, for the status page.
    pub(super) fn queue_concerns(&self, function: &FunctionId) -> Vec<String> {
        let Some(backlog) = self.queue.backlog_of(function) else { return Vec::new() };
        let BacklogReport { is_failing, is_late, .. } = report((function.clone(), backlog));
        let concerns = [
            (is_failing, "a queued call has failed within the last hour"),
            (is_late, "a queued call has waited for over five minutes"),
        ];
        concerns.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()).collect()
    }

    pub(in crate::api) async fn list_queue(
        &self,
        context: &RequestContext,
    ) -> Result<QueueListing, ApiError> {
        let namespace = context
            .parameter("namespace")?
            .map(|given| context.granted_namespace(given))
            .transpose()?;
        let function =
            context.parameter("name")?.map(|name| context.function(name, "")).transpose()?;
        let is_asked_for = |report: &BacklogReport| match &function {
            Some(named) => {
                report.namespace == *named.id.namespace && report.function == *named.id.name
            }
            None => namespace.as_deref().is_none_or(|only| report.namespace == only),
        };
        self.queue.take_census().await?;
        let mut functions = self.visible_backlogs(context)?;
        functions.retain(is_asked_for);
        // A misspelt name must not look like an empty queue. A removed function may still have calls.
        if functions.is_empty() {
            let function = function.as_ref().map(|named| &named.id);
            check_names(context, function, namespace.as_deref())?;
        }

        let most_of_each = (MOST_CALLS / functions.len().max(1)).max(1);
        let mut calls = Vec::new();
        for BacklogReport { namespace, function, .. } in functions.iter().take(MOST_CALLS) {
            let listed = self
                .queue
                .list(&FunctionId::new(namespace.as_str(), function.as_str()), most_of_each)
                .await?;
            calls.extend(listed.into_iter().map(|ListedCall { id, time, has_failed, detail }| {
                QueuedCallReport {
                    id,
                    namespace: namespace.clone(),
                    function: function.clone(),
                    has_failed,
                    time,
                    detail,
                }
            }));
        }
        Ok(QueueListing { functions, calls })
    }

    pub(in crate::api) async fn clear_failed(
        &self,
        context: &RequestContext,
        fate: Fate,
        audit: &mut Audit,
    ) -> Result<Cleared, ApiError> {
        let id = context.parameter("id")?.ok_or(ApiError::Invalid(
            "give the call's `id`, which `faas-federated queue list` shows".to_owned(),
        ))?;
        audit.target(id);
        context.view.config().queue.as_ref().ok_or(QueueError::Off)?;
        let functions =
            self.queue.clear_failed(id, fate, |function| sees(context, function)).await?;
        let first = functions.first().ok_or_else(|| ApiError::NoFailedCall(quoted(id)))?;
        audit.namespace(&first.namespace);
        Ok(Cleared { functions: functions.iter().map(ToString::to_string).collect() })
    }

    fn visible_backlogs(&self, context: &RequestContext) -> Result<Vec<BacklogReport>, QueueError> {
        context.view.config().queue.as_ref().ok_or(QueueError::Off)?;
        let backlogs = self.queue.backlogs()?.into_iter();
        let mut reports: Vec<BacklogReport> =
            backlogs.filter(|(function, _)| sees(context, function)).map(report).collect();
        reports.sort_by_key(|report| (!report.is_failing, !report.is_late));
        reports.truncate(MAX_LISTED);
        Ok(reports)
    }
}

/// Fails if the function or the namespace that a request names does not exist.
fn check_names(
    context: &RequestContext,
    function: Option<&FunctionId>,
    namespace: Option<&str>,
) -> Result<(), ApiError> {
    if let Some(function) = function {
        context.find(&context.view, function)?;
    }
    if let Some(namespace) = namespace
        && context.backends(&context.view.snapshot).all(|backend| backend.lacks(namespace))
    {
        return Err(ApiError::NotFound(format!("namespace {}", quoted(namespace))));
    }
    Ok(())
}

fn sees(context: &RequestContext, function: &FunctionId) -> bool {
    resolve::sees_queued_calls(&context.view.snapshot, &context.user, function)
}

fn report((function, backlog): (FunctionId, Backlog)) -> BacklogReport {
    let age = |time: Timestamp| Timestamp::now().duration_since(time);
    BacklogReport {
        namespace: function.namespace.to_string(),
        function: function.name.to_string(),
        waiting: backlog.waiting,
        waiting_since: backlog.waiting_since,
        failed: backlog.failed,
        last_failure: backlog.last_failure,
        is_late: backlog.waiting_since.is_some_and(|time| age(time) > LATE_AFTER),
        is_failing: backlog.last_failure.is_some_and(|time| age(time) < FAILING_FOR),
    }
}
