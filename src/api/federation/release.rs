//! `release` and `rollback`.

use axum::Json;

use crate::api::Api;
use crate::api::audit::Audit;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{ReleaseBody, RollbackReport};
use crate::api::response::{ApiResult, naming};
use crate::config::parse_share;
use crate::converge::{Effort, Released};
use crate::inventory::Reading;
use crate::model::Role;
use crate::openfaas::header;
use crate::policy::revisions::release::ReleaseRequest;

pub fn release_request(context: &RequestContext) -> Result<ReleaseRequest, ApiError> {
    let invalid = |cause: &str| ApiError::Invalid(cause.to_owned());
    let ReleaseBody { revision, share } = serde_json::from_slice(&context.body)
        .map_err(|_| invalid("the body must be JSON with a `revision`, and may have a `share`"))?;
    let parse = |share: f64| {
        parse_share(&share.to_string())
            .ok_or_else(|| invalid("`share` must be a percentage from 0 to 100"))
    };
    Ok(ReleaseRequest::Release { tag: revision, share: share.map(parse).transpose()? })
}

impl Api {
    /// Answers with the function's revisions, as they now stand or, in a dry run, would.
    pub(in crate::api) async fn release(
        &self,
        context: &RequestContext,
        name: &str,
        request: ReleaseRequest,
        effort: Effort,
        audit: &mut Audit,
    ) -> ApiResult {
        audit.target(name);
        context.refuse_narrowing()?;
        let id = context.function(name, "")?.id;
        audit.namespace(&id.namespace);
        let view = self.knowing(context, &id).await;
        let found = context.find(&view, &id)?;
        if found.revision.is_some() {
            let function = &found.function.id.name;
            return Err(ApiError::Invalid(format!(
                "{} is a revision; name its function, {function}",
                id.name
            )));
        }
        let _permit = self.limits.writes.acquire(&context.user.name).await;
        let Released { written, changes_anything, function } =
            self.writer.release(&context.user, &id, &request, effort).await?;
        audit.backends = written.backends;
        audit.revision.clone_from(&written.revision);

        let function = function.ok_or_else(|| ApiError::no_function(&id))?;
        let view = Reading::from(self.inventory.current());
        let mut report = self.revisions_of(context, &view, &function);
        if matches!(request, ReleaseRequest::Rollback) {
            let name_of =
                |role: Role| Some(function.exact_name(function.with_role(role)?).to_owned());
            report.rollback = Some(RollbackReport {
                undone: written.revision.as_deref().unwrap_or_default().to_owned(),
                changed: changes_anything,
                current: name_of(Role::Current),
                previous: name_of(Role::Previous),
            });
        }
        report.pending = written.pending.iter().map(ToString::to_string).collect();
        naming(&header::PENDING, &written.pending, Json(report))
    }
}
