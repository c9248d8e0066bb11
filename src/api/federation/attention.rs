//! What is wrong with a function's calls. `status` and the page's list of functions both use these findings.

use std::time::Duration;

use tokio::time::Instant;

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::{Finding, FindingKind};
use crate::model::{Counts, Function};
use crate::openfaas::FunctionId;
use crate::policy::failing::failing;

impl Api {
    /// Finds the revision that fails the most of its callers, if any is failing.
    pub(super) fn failing(&self, context: &RequestContext, function: &Function) -> Option<Finding> {
        let now = Instant::now().into_std();
        let last_changed = function.last_changed();
        let changed_at = last_changed.map_or(0, |revision| revision.career.last_change.millis);
        // A change that seems to lie in the future, by another federator's clock, hides no error.
        let unchanged_for = self.inventory.now_millis().checked_sub(changed_at);
        let unchanged_for = unchanged_for.map_or(Duration::MAX, Duration::from_millis);
        let mut found = Vec::new();
        for revision in &function.revisions {
            // A withdrawn or replaced revision has been dealt with.
            if revision.role.is_out() || !context.sees_revision(revision) {
                continue;
            }
            let recent = self.counters.recent_calls(revision.routing.key);
            if let Some(counts) = failing(&recent, unchanged_for, now) {
                found.push((counts, revision));
            }
        }
        let (Counts { failed, calls }, revision) =
            found.into_iter().max_by_key(|(counts, _)| counts.failed)?;
        let detail = format!("{failed} of its last {calls} calls failed");
        let finding =
            Finding::new(&function.id, revision.tag.as_deref(), None, FindingKind::Failing, detail);
        let FunctionId { name, namespace } = &function.id;
        let mut next_step = format!(
            "Run {}, and `faas-cli logs {name} --namespace {namespace}`.",
            explain(&finding)
        );
        let is_last_change = last_changed.is_some_and(|last| std::ptr::eq(last, revision));
        if is_last_change && function.revisions.len() > 1 {
            next_step +=
                &format!(" To undo the revision, run `faas-federated rollback {}`.", function.id);
        }
        Some(Finding { next_step: Some(next_step), ..finding })
    }
}

/// A finding if no copy can serve the function.
pub fn unserved(context: &RequestContext, function: &Function) -> Option<Finding> {
    let unserved = context.view.unserved(function, Instant::now())?;
    let detail = unserved.describe(|name| context.sees(name));
    let finding = Finding::new(&function.id, None, None, FindingKind::Unserved, detail);
    Some(Finding { next_step: Some(format!("Run {}.", explain(&finding))), ..finding })
}

/// Every copy whose calls go elsewhere because it keeps failing, in the order of the functions.
pub fn ejected(context: &RequestContext) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (revision, target, cause) in context.view.ejections(Instant::now()) {
        let (id, backend) = (&revision.input.id, target.instance.backend());
        if context.user.has_namespace(&id.namespace) && context.sees(backend) {
            let (tag, kind) = (revision.tag.as_deref(), FindingKind::Ejected);
            let mut finding = Finding::new(id, tag, Some(&**backend), kind, cause.to_string());
            finding.next_step = Some("It gets its calls back once it serves trial calls.".into());
            findings.push(finding);
        }
    }
    findings.sort();
    findings
}

fn explain(Finding { function, namespace, .. }: &Finding) -> String {
    format!("`faas-federated explain {function} --namespace {namespace}`")
}
