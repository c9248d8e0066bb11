//! `/function/`: turns a call into one `Invoke`, and what came of that into an answer.
//!
//! The provider's own answers are those of faas-netes and the watchdog, word for word. A federator
//! goes by them to know whether it may try another copy.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use http::header::UPGRADE;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::aws::InvokeOutcome;
use super::envelope::{self, Binary, Headers, Reply};
use super::records::Live;
use super::state::Replica;
use super::upload::{Upload, UploadError};
use crate::openfaas::answer::{CANNOT_REACH, CONCURRENCY_LIMIT, NO_ENDPOINTS, TOO_LARGE};
use crate::openfaas::{FunctionId, header};
use crate::provider::reply::{HttpError, plain};
use crate::provider::{Call, addressed_function, call_path};

/// A call to a function that is not known reads the table, unless the table was read this recently.
const MISS_MAX_AGE: Duration = Duration::from_millis(100);
/// How long such a call waits for the table.
const MISS_TIMEOUT: Duration = Duration::from_millis(500);

/// Why a call has no answer of its function's.
enum Unanswered {
    NotDeployed,
    /// The call did not run. The text is for the provider's log.
    Unavailable(String),
    Full,
    TooLarge,
    WebSocket,
    /// The text is for the provider's log.
    MayHaveRun(String),
    BrokenUpload,
}

impl From<UploadError> for Unanswered {
    fn from(error: UploadError) -> Self {
        match error {
            UploadError::TooLarge => Self::TooLarge,
            UploadError::NoRoom => Self::Full,
            UploadError::Broken => Self::BrokenUpload,
        }
    }
}

/// Takes every request that no `/system/` route matched.
pub async fn handle(
    State(replica): State<Arc<Replica>>,
    request: Request,
) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let path = call_path(&head)?;
    // Lambda's own queue retries and doubles calls, so the provider offers none.
    if path.is_async {
        return Err(HttpError::no_route());
    }
    let id = addressed_function(path.name);
    let outcome = async {
        if head.headers.get(UPGRADE).is_some_and(header::names_websocket) {
            return Err(Unanswered::WebSocket);
        }
        let upload = Upload::read(body, &replica.body_room).await?;
        let call = Call::new(&head, path, upload.body.freeze());
        let live = live_version(&replica, &id).await?;
        answer_of(replica.send(&id, &live, Some(enveloped(call))).await)
    };
    Ok(outcome.await.unwrap_or_else(|unanswered| {
        if let Unanswered::Unavailable(cause) | Unanswered::MayHaveRun(cause) = &unanswered
            && replica.log_rate.check().is_ok()
        {
            tracing::warn!(function = %id, cause, "a call was not answered");
        }
        unanswered.into_answer(path.name)
    }))
}

async fn live_version(replica: &Replica, id: &FunctionId) -> Result<Live, Unanswered> {
    let find = || {
        replica.records.peek(|all| {
            let record = all.catalogue.functions.get(id).ok_or(Unanswered::NotDeployed)?;
            let starting = || Unanswered::Unavailable("no version has started yet".to_owned());
            record.live.clone().ok_or_else(starting)
        })
    };
    if let Ok(live) = find() {
        return Ok(live);
    }
    // Another replica may just have deployed the function.
    match tokio::time::timeout(MISS_TIMEOUT, replica.records.refresh(MISS_MAX_AGE)).await {
        Ok(Ok(())) => find(),
        Ok(Err(error)) => Err(Unanswered::Unavailable(error.to_string())),
        Err(_) => Err(Unanswered::Unavailable("the table is slow to answer".to_owned())),
    }
}

fn enveloped(Call { method, path, query, headers, body }: Call) -> envelope::Request {
    let mut target = if path.is_empty() { "/".to_owned() } else { path };
    if let Some(query) = query {
        target.extend(["?", &query]);
    }
    envelope::Request {
        method: method.to_string(),
        target,
        headers: Headers::from(&headers),
        body: Binary(body),
    }
}

fn answer_of(invocation: InvokeOutcome) -> Result<Response, Unanswered> {
    let malformed = || Unanswered::MayHaveRun("the shim's reply is malformed".to_owned());
    match invocation {
        InvokeOutcome::Replied(Reply::Answer { status, headers, body }) => {
            let mut response = Response::new(Body::from(body.0));
            let status =
                StatusCode::from_u16(status).ok().filter(|status| !status.is_informational());
            *response.status_mut() = status.ok_or_else(malformed)?;
            *response.headers_mut() = HeaderMap::try_from(headers).map_err(|_| malformed())?;
            Ok(response)
        }
        InvokeOutcome::Replied(Reply::Ready) => Err(malformed()),
        InvokeOutcome::Replied(Reply::NotSent { cause }) => Err(Unanswered::Unavailable(cause)),
        InvokeOutcome::Refused(error) => Err(Unanswered::Unavailable(error.to_string())),
        InvokeOutcome::LacksSecret(name) => {
            Err(Unanswered::Unavailable(format!("its secret {name} has been deleted")))
        }
        InvokeOutcome::Replied(Reply::Lost { cause }) | InvokeOutcome::Crashed(cause) => {
            Err(Unanswered::MayHaveRun(cause))
        }
        InvokeOutcome::Unanswered(error) => Err(Unanswered::MayHaveRun(error.to_string())),
        InvokeOutcome::Throttled => Err(Unanswered::Full),
        InvokeOutcome::TooLarge => Err(Unanswered::TooLarge),
    }
}

impl Unanswered {
    /// `name` is the function as the call's path names it.
    fn into_answer(self, name: &str) -> Response {
        let marker = if matches!(self, Self::Full) { "faas-middleware" } else { "proxy" };
        let (status, text) = match self {
            Self::BrokenUpload => {
                (StatusCode::BAD_REQUEST, "The body broke off, or came too slowly.\n".into())
            }
            Self::NotDeployed | Self::Unavailable(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, format!("{NO_ENDPOINTS}{name}.\n"))
            }
            Self::Full => (StatusCode::TOO_MANY_REQUESTS, format!("{CONCURRENCY_LIMIT}.\n")),
            Self::TooLarge => (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!(
                    "{TOO_LARGE}{name}.\nLambda takes about 4.7 MB of body, headers and secrets.\n"
                ),
            ),
            Self::WebSocket => {
                (StatusCode::NOT_IMPLEMENTED, "Lambda carries no WebSocket.\n".into())
            }
            Self::MayHaveRun(_) => {
                (StatusCode::INTERNAL_SERVER_ERROR, format!("{CANNOT_REACH}{name}.\n"))
            }
        };
        let mut response = plain(status, text).map(Body::from);
        response.headers_mut().insert(&header::INTERNAL, HeaderValue::from_static(marker));
        response
    }
}
