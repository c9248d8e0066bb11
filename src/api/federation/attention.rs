//! What is wrong with a function's calls. `status` and the page's list of functions both use these findings.

use tokio::time::Instant;

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::{Finding, FindingKind};
use crate::model::{Counts, Function};
use crate::openfaas::FunctionId;
use crate::policy::failing::failing;
use crate::policy::routing::resolve;

impl Api {
    /// Finds the revision that fails the most of its callers, if any is failing.
    pub(super) fn failing(&self, context: &RequestContext, function: &Function) -> Option<Finding> {
        let now = Instant::now().into_std();
        let mut found = Vec::new();
        for revision in &function.revisions {
            // A withdrawn or replaced revision has been dealt with.
            if revision.role.is_out() || !resolve::is_seen(revision, |name| context.sees(name)) {
                continue;
            }
            if let Some(counts) = failing(&self.counters.recent_calls(revision.routing.key), now) {
                found.push((counts, revision));
            }
        }
        let (Counts { failed, calls }, revision) =
            found.into_iter().max_by_key(|(counts, _)| counts.failed)?;
        let detail = format!("{failed} of its last {calls} calls failed");
        let finding =
            Finding::new(&function.id, revision.tag.as_deref(), None, FindingKind::Failing, detail);
        let FunctionId { name, namespace } = &function.id;
        let next_step = format!(
            "Run {}, and `faas-cli logs {name} --namespace {namespace}`.",
            explain(&finding)
        );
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
