//! The federator's own answers to a call.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, StatusCode};

use crate::auth::LoginError;
use crate::config::{BackendName, Limits};
use crate::model::Stop;
use crate::openfaas::FunctionId;
use crate::openfaas::answer::NO_QUEUE_IS_UP;
use crate::policy::routing::resolve::Unknown;
use crate::policy::routing::rules::Ambiguous;
use crate::queue::QueueError;

/// Why the federator answers a call itself. The message becomes the answer's body. A `lines` field
/// holds the details, such as each attempt's miss, with a newline before each.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("{0}")]
    BadRequest(&'static str),
    #[error(transparent)]
    Unknown(#[from] Unknown),
    #[error(transparent)]
    Ambiguous(#[from] Ambiguous),
    #[error("the function is private: {0}")]
    Login(#[from] LoginError),
    #[error("the call did not run, since its login may be one of the federator's: {0}")]
    UncheckedLogin(LoginError),
    #[error("the function is private, and you may not use the namespace {0}")]
    Forbidden(Arc<str>),
    #[error(
        "the function's `cors.origins` does not have the page's origin; add that origin to the \
         function's route"
    )]
    ForeignOrigin,
    #[error(
        "{0}. The call did not run. An operator can run `faas-federated status` to see what to \
         mend"
    )]
    Stopped(Stop),
    #[error(
        "function {function} is past its limit on calls, of {limits}. The call did not run; try \
         again later"
    )]
    Limited { function: FunctionId, limits: Arc<Limits>, wait: Duration },
    #[error(
        "function {function} has no copy on the backend {pin} that this call may use. Name another \
         backend, or none"
    )]
    Fenced { function: FunctionId, pin: String },
    #[error("function {function} has no copy on the backend {pin}")]
    NotPinned { function: FunctionId, pin: String },
    #[error(
        "function {name} is not known, but may be on backends that have not been read, or are not \
         answering: {backends}. The call did not run; try again shortly"
    )]
    Unseen { name: String, backends: String },
    #[error("every copy of {function} that is ready is full, so the call did not run{lines}")]
    Full { function: FunctionId, lines: String },
    #[error(
        "no copy of {function} can take the call, so it did not run. For details, run \
         `faas-federated explain {function}`{lines}"
    )]
    Unreachable { function: FunctionId, lines: String },
    #[error(
        "no backend of {function} has a queue for asynchronous calls; call it under /function/ \
         instead, or add `queue` to the routing file"
    )]
    NoQueue { function: FunctionId },
    #[error(
        "{NO_QUEUE_IS_UP} for {function}, so the call was not queued; try again shortly{lines}"
    )]
    QueuesDown { function: FunctionId, lines: String },
    #[error("the request's body is cut short or malformed")]
    BrokenUpload,
    #[error(
        "the request's body stalled for {}; the function may have had a part of it",
        humantime::format_duration(*.0)
    )]
    StalledUpload(Duration),
    #[error("a queued call cannot be cancelled here; ask the backend that took it")]
    Cancellation,
    #[error("an asynchronous call must be a POST")]
    NotPost,
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error("no waiting call has this ID, or you may not cancel it")]
    NotWaiting,
    #[error("the call has been started, so it cannot be cancelled")]
    Started,
    #[error(
        "the call to {function} may have run, and was not answered. Repeat it only if running \
         twice is safe{lines}"
    )]
    Broken { function: FunctionId, lines: String },
    #[error(
        "{function} on {backend} did not answer within {}; the call may have run. Repeat it only \
         if running twice is safe",
        humantime::format_duration(*limit)
    )]
    Deadline { function: FunctionId, backend: BackendName, limit: Duration },
    #[error(
        "the call is in a loop: it has passed {0} federators. Look for a backend's `url` that \
         leads back to an earlier federator"
    )]
    Loop(u8),
}

impl CallError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::BadRequest(_) | Self::Ambiguous(_) | Self::BrokenUpload => {
                StatusCode::BAD_REQUEST
            }
            Self::StalledUpload(_) => StatusCode::REQUEST_TIMEOUT,
            Self::Login(error) | Self::UncheckedLogin(error) => error.status(),
            Self::Forbidden(_) | Self::ForeignOrigin => StatusCode::FORBIDDEN,
            Self::Unknown(Unknown::NoCurrent(_)) | Self::Stopped(_) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Self::Unknown(_) | Self::NotPinned { .. } | Self::Fenced { .. } => {
                StatusCode::NOT_FOUND
            }
            Self::Full { .. } | Self::Limited { .. } => StatusCode::TOO_MANY_REQUESTS,
            Self::NoQueue { .. } | Self::Cancellation => StatusCode::NOT_IMPLEMENTED,
            Self::Broken { .. } => StatusCode::BAD_GATEWAY,
            Self::Unseen { .. } | Self::Unreachable { .. } | Self::QueuesDown { .. } => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Self::Deadline { .. } => StatusCode::GATEWAY_TIMEOUT,
            Self::Loop(_) => StatusCode::LOOP_DETECTED,
            Self::NotPost => StatusCode::METHOD_NOT_ALLOWED,
            Self::NotWaiting => StatusCode::NOT_FOUND,
            Self::Started => StatusCode::CONFLICT,
            Self::Queue(error) => error.status(),
        }
    }

    /// Whether a queued call that is refused so may yet run later. A function or a revision that is
    /// missing may be between a removal and a deploy.
    pub fn is_transient(&self) -> bool {
        matches!(self.status().as_u16(), 404 | 429 | 503) && !matches!(self, Self::Fenced { .. })
    }

    /// Whether the call was not served, through no fault of its caller's.
    pub fn is_callers_loss(&self) -> bool {
        let status = self.status();
        let is_bad_pin = matches!(self, Self::Unknown(Unknown::Pin { .. }));
        status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS || is_bad_pin
    }

    /// The header that tells the caller when to try again, or how to log in.
    pub fn advice(&self) -> Option<(HeaderName, HeaderValue)> {
        match self {
            Self::NotPost => Some((ALLOW, HeaderValue::from_static("POST"))),
            Self::Full { .. } | Self::Queue(QueueError::Full | QueueError::Away(_)) => {
                Some((RETRY_AFTER, 1.into()))
            }
            Self::Limited { wait, .. } => {
                Some((RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).max(1).into()))
            }
            // In a realm of its own, so that a browser never offers this login to `/system/`.
            Self::Login(LoginError::Refused) => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="Functions""#)))
            }
            Self::Login(error) | Self::UncheckedLogin(error) => error.header(),
            _ => None,
        }
    }
}
