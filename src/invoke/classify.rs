//! Reads enough of an error's body to tell whether the function ran.

use std::time::Duration;

use http::Response;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use tokio::time::timeout;

use super::ResponseBody;
use crate::model::Instance;
use crate::openfaas::answer::{self, EVIDENCE_BYTES, Verdict};

/// The platform sends an error's text with its head. A body that takes longer is a function's.
const BODY_TIMEOUT: Duration = Duration::from_millis(500);

/// Judges an answer by the start of its body. What is read stays in the body for the caller.
pub async fn classify(
    call: answer::AnsweredCall<'_>,
    instance: &Instance,
    response: &mut Response<ResponseBody>,
) -> Verdict {
    let mut text = Vec::new();
    let reading = async {
        while text.len() < EVIDENCE_BYTES
            && let Some(Ok(frame)) = response.body_mut().read_ahead().await
        {
            text.extend(frame.data_ref().into_iter().flatten().take(EVIDENCE_BYTES));
        }
    };
    let has_come = timeout(BODY_TIMEOUT, reading).await.is_ok();
    let verdict = answer::read(call, response.status(), response.headers(), &text);
    if has_come && verdict == Verdict::MayHaveRun {
        use_public_name(instance, &text, response);
    }
    verdict
}

/// A provider's error names the copy as the backend knows it. This puts the public name there.
fn use_public_name(instance: &Instance, text: &[u8], response: &mut Response<ResponseBody>) {
    let (function, location) = (instance.function(), &instance.location);
    let is_renamed = function.name != instance.name
        || location.own_namespace.as_ref().is_some_and(|name| *name != location.namespace);
    if is_renamed && text.starts_with(answer::CANNOT_REACH.as_bytes()) {
        response.headers_mut().remove(CONTENT_LENGTH);
        response.headers_mut().remove(TRANSFER_ENCODING);
        *response.body_mut() = ResponseBody::text(format!("{}{function}.\n", answer::CANNOT_REACH));
    }
}
