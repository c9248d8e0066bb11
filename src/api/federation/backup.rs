//! `export` and `restore`.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;

use crate::api::Api;
use crate::api::audit::Audit;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::reads::refuse_unserved;
use crate::api::report::{Finding, FindingKind, LackingSecret, RestoreBody, RestoreReport};
use crate::api::response::ApiResult;
use crate::config::BackendName;
use crate::converge::{Redeployed, Restored, WriteError, Written};
use crate::inventory::ReadScope;
use crate::model::Evidence;
use crate::openfaas::FunctionId;
use crate::openfaas::name::listed;
use crate::policy::backup::{self, Redeploy, Restoration, Skip};
use crate::policy::converge::DriftKind;
use crate::policy::placement::overrides;
use crate::policy::placement::place::{UsageTable, usage_of};
use crate::policy::secrets;

impl Api {
    pub(in crate::api) async fn export(
        &self,
        context: &RequestContext,
        audit: &mut Audit,
    ) -> ApiResult {
        context.refuse_narrowing()?;
        let only = context.given_namespace(&[])?;
        audit.namespace(only.as_deref().unwrap_or_default());
        let _permit = self.limits.exports.acquire(&context.user.name).await;
        let reading = self.writer.read(&ReadScope::All).await;
        if let Some(namespace) = &only {
            refuse_unserved(context, &reading, namespace)?;
        }
        let (user, lost) = (context.user.clone(), self.reconciler.lost_functions());
        // A large federation takes seconds, which the other requests must not wait for.
        let writing = tokio::task::spawn_blocking(move || {
            let is_wanted = |namespace: &str| only.as_deref().is_none_or(|only| only == namespace);
            backup::export(reading.evidence(), &user, is_wanted, lost, Timestamp::now()).write()
        });
        let Ok(Ok(text)) = writing.await else { return Err(ApiError::Internal) };
        Ok(([(CONTENT_TYPE, "application/json")], text).into_response())
    }

    pub(in crate::api) async fn plan_restore(
        &self,
        context: &RequestContext,
    ) -> Result<RestoreReport, ApiError> {
        let RestoreBody { functions, named } = restore_body(context)?;
        let reading = self.writer.read(&ReadScope::All).await;
        let mut report = RestoreReport::default();
        let (mut usage, now_millis) = (usage_of(&reading.snapshot), self.inventory.now_millis());
        for saved in &functions {
            let restoration = Restoration { admin: &context.user, saved, is_named: named };
            match foresee(reading.evidence(), restoration, &mut usage, now_millis) {
                Ok(foreseen) => report.extend(foreseen),
                Err(error) => {
                    let (kind, cause) = (FindingKind::Refuse, error.to_string());
                    report.findings.push(Finding::new(&saved.id(), None, None, kind, cause));
                }
            }
        }
        let namespaces: BTreeSet<&Arc<str>> = functions.iter().map(|one| &one.namespace).collect();
        let granted = namespaces.into_iter().filter(|name| context.user.has_namespace(name));
        let silent = granted.flat_map(|namespace| reading.evidence().silent_in(namespace));
        report.silent = silent.filter(|name| context.sees(name)).map(ToString::to_string).collect();
        Ok(report)
    }

    /// Answers 200 even if some revisions have failed, since others may have been deployed.
    pub(in crate::api) async fn restore(
        &self,
        context: &RequestContext,
        audit: &mut Audit,
    ) -> Result<RestoreReport, ApiError> {
        let RestoreBody { functions, named } = restore_body(context)?;
        let [saved] = &functions[..] else {
            return Err(ApiError::Invalid("a request restores exactly one function".to_owned()));
        };
        audit.target(&saved.name);
        audit.namespace(&saved.namespace);
        context.granted_namespace(&saved.namespace)?;
        let _permit = self.limits.writes.acquire(&context.user.name).await;
        let restoration = Restoration { admin: &context.user, saved, is_named: named };
        let Restored { has_recorded_releases, deploys, skipped } =
            self.writer.restore(restoration).await?;

        let id = saved.id();
        let mut findings = findings_besides_deploys(&id, has_recorded_releases, skipped);
        let mut revisions: Vec<Arc<str>> = Vec::new();
        for Redeployed { revision, result } in deploys {
            let (kind, detail) = match result {
                Ok(written) => {
                    revisions.extend(revision.clone());
                    audit.backends.extend(written.backends.iter().cloned());
                    findings.extend(pending_copies(&id, revision.as_deref(), &written));
                    (
                        FindingKind::Restore,
                        format!("it is deployed on {}", listed(&written.backends)),
                    )
                }
                Err(error) => (FindingKind::Refuse, error.to_string()),
            };
            findings.push(Finding::new(&id, revision.as_deref(), None, kind, detail));
        }
        audit.backends.sort();
        audit.backends.dedup();
        audit.revision = (!revisions.is_empty()).then(|| revisions.join(",").into());
        Ok(RestoreReport { findings, ..RestoreReport::default() })
    }
}

/// The parser's own message is left out, since it may quote an environment's value.
fn restore_body(context: &RequestContext) -> Result<RestoreBody, ApiError> {
    context.refuse_narrowing()?;
    serde_json::from_slice(&context.body).map_err(|_| {
        ApiError::Invalid("the body must be JSON with `functions`, as a backup has them".to_owned())
    })
}

/// What the restore of one function would do.
fn foresee(
    evidence: Evidence<'_>,
    restoration: Restoration<'_>,
    usage: &mut UsageTable,
    now_millis: u64,
) -> Result<RestoreReport, WriteError> {
    let (admin, id) = (restoration.admin, restoration.saved.id());
    if !admin.has_namespace(&id.namespace) {
        return Err(WriteError::Forbidden(id.namespace));
    }
    let plan = backup::plan(evidence, restoration, now_millis)?;
    let all_foreseen = plan.foresee(evidence, admin, usage)?;

    let findings = findings_besides_deploys(&id, !plan.marks.is_empty(), plan.skipped);
    let mut report = RestoreReport { findings, ..RestoreReport::default() };
    for (deploy, foreseen) in plan.deploys.iter().zip(all_foreseen) {
        let (kind, detail) = match foreseen {
            Ok(backends) => {
                report.secrets_to_set.extend(lacking_secrets(evidence, deploy, &backends));
                (FindingKind::Restore, would_deploy_on(evidence, deploy, &backends))
            }
            Err(error) => (FindingKind::Refuse, error.to_string()),
        };
        let revision = deploy.revision().map(AsRef::as_ref);
        report.findings.push(Finding::new(&id, revision, None, kind, detail));
    }
    Ok(report)
}

fn findings_besides_deploys(
    id: &FunctionId,
    records_releases: bool,
    skipped: Vec<(Option<Arc<str>>, Skip)>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if records_releases {
        let detail = "it gets its releases and rollbacks back".to_owned();
        findings.push(Finding::new(id, None, None, FindingKind::Record, detail));
    }
    for (revision, skip) in skipped {
        let (revision, detail) = (revision.as_deref(), skip.to_string());
        findings.push(Finding::new(id, revision, None, FindingKind::Skip, detail));
    }
    findings
}

fn would_deploy_on(evidence: Evidence<'_>, deploy: &Redeploy, backends: &[BackendName]) -> String {
    let mut detail = format!("it gets a copy on {}", listed(backends));
    if deploy.is_parked {
        detail += ", and only the calls that name it until you release it";
    }
    for backend in backends.iter().filter_map(|name| evidence.config().backend(name)) {
        let keys = overrides::only_elsewhere(&deploy.request, backend);
        if !keys.is_empty() {
            let (name, keys) = (&backend.name, listed(keys));
            detail += &format!("; {name} has no value of its own, as others have, of: {keys}");
        }
    }
    detail
}

fn pending_copies(id: &FunctionId, revision: Option<&str>, written: &Written) -> Vec<Finding> {
    let finding = |backend: &BackendName| {
        let detail = "the backend is away, and gets its copy on its return".to_owned();
        Finding::new(id, revision, Some(backend), FindingKind::Drift(DriftKind::Pending), detail)
    };
    written.pending.iter().map(finding).collect()
}

fn lacking_secrets(
    evidence: Evidence<'_>,
    deploy: &Redeploy,
    backends: &[BackendName],
) -> Vec<LackingSecret> {
    let namespace = &deploy.input.id.namespace;
    let mut lacking = Vec::new();
    for backend in backends {
        for name in secrets::unlisted(evidence, backend, namespace, &deploy.request.secrets) {
            let (namespace, backend) = (namespace.to_string(), backend.to_string());
            lacking.push(LackingSecret { namespace, name: name.clone(), backend });
        }
    }
    lacking
}
