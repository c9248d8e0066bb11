//! `release` and `rollback`.

use axum::Json;

use crate::api::Api;
use crate::api::audit::Audit;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::ReleaseBody;
use crate::api::response::{ApiResult, naming};
use crate::config::parse_share;
use crate::inventory::Reading;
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
    /// Answers with the function's revisions, as they now stand.
    pub(in crate::api) async fn release(
        &self,
        context: &RequestContext,
        name: &str,
        request: ReleaseRequest,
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
        let written = self.writer.release(&context.user, &id, &request).await?;
        audit.backends = written.backends;
        audit.revision = written.revision;
        let view = Reading::from(self.inventory.current());
        let mut report = self.revisions_of(context, &view, context.find(&view, &id)?.function);
        report.pending = written.pending.iter().map(ToString::to_string).collect();
        naming(&header::PENDING, &written.pending, Json(report))
    }
}
