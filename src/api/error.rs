//! The control API's refusals, and the status of each.

use axum::response::{IntoResponse, Response};
use http::header::{ALLOW, RETRY_AFTER};
use http::{Method, StatusCode};

use super::limits::MAX_BODY_BYTES;
use crate::auth::LoginError;
use crate::backend::BackendError;
use crate::config::Role;
use crate::converge::{BackendResults, SecretError, WriteError};
use crate::openfaas::FunctionId;
use crate::openfaas::json::JsonError;
use crate::openfaas::name::{listed, quoted};
use crate::openfaas::refusal::Refusal;
use crate::policy::backup::RestoreError;
use crate::policy::converge::removal;
use crate::policy::placement;
use crate::policy::placement::namespace::NamespaceError;
use crate::policy::revisions::release::ReleaseError;
use crate::queue::QueueError;

/// Why a layer or a handler refused a request. It is answered in plain text, since the SDKs would
/// take a JSON error for an answer.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("404 page not found")]
    NoRoute,
    #[error("this route takes {}", listed(.0))]
    Method(Vec<Method>),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(
        "this needs the role {}; log in as a user who has that role, or ask an admin for it",
        .0.name()
    )]
    Role(Role),
    #[error("you may not use the namespace {}", quoted(.0))]
    Namespace(String),
    #[error("a page of another site may not write through the federator")]
    CrossSite,
    #[error(
        "a browser cannot log in here, since a function's page could use that login too. Open \
         /ui/, or use faas-cli"
    )]
    Browser,
    #[error("the body is larger than {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("too many {0} are under way, of which the limit is {1}; try again")]
    Busy(&'static str, usize),
    #[error(
        "the federator has failed at this request; try again, and see its log if that fails too"
    )]
    Internal,
    #[error(
        "this federator is its own backend, which makes a loop; check each backend's `url` in the \
         routing file"
    )]
    Loop,
    #[error(transparent)]
    Json(#[from] JsonError),
    #[error("{0}")]
    Invalid(String),
    #[error("{0} is not found")]
    NotFound(String),
    #[error(
        "a failed call with the ID {0} is not found. Run `faas-federated queue list` to see the \
         failed calls. To cancel a call that still waits, send DELETE to /async-function/CALL-ID"
    )]
    NoFailedCall(String),
    #[error("{0} already exists")]
    Exists(String),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Unsupported(String),
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl From<BackendResults> for ApiError {
    fn from(results: BackendResults) -> Self {
        Self::Write(results.into())
    }
}

impl ApiError {
    pub fn no_function(id: &FunctionId) -> Self {
        Self::NotFound(format!("function {id}"))
    }

    /// The status for an outer federator, which takes any 502 for an outage, and would wait for a
    /// refusal to pass.
    ///
    /// | The backends' results | Status |
    /// |---|---|
    /// | Some backends took a secret | 424 |
    /// | A client would get 502, and every failure is an outage or unconfirmed | 503 |
    /// | A client would get 502, and there is some other failure | 500 |
    pub fn status_for_federator(&self) -> StatusCode {
        let is_partial = |results: &BackendResults| {
            !results.successes().is_empty() || results.errors().any(|(_, error)| error.is_partial())
        };
        match self {
            Self::Secret(SecretError::Backends(results)) if is_partial(results) => {
                StatusCode::FAILED_DEPENDENCY
            }
            Self::Write(WriteError::Backends(results))
            | Self::Secret(SecretError::Backends(results))
                if self.status() == StatusCode::BAD_GATEWAY =>
            {
                let is_away = |error: &BackendError| {
                    error.is_outage() || matches!(error, BackendError::Unconfirmed)
                };
                if results.errors().all(|(_, error)| is_away(error)) {
                    StatusCode::SERVICE_UNAVAILABLE
                } else {
                    StatusCode::INTERNAL_SERVER_ERROR
                }
            }
            _ => self.status(),
        }
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Json(_) | Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Login(error) => error.status(),
            Self::Role(_) | Self::Namespace(_) | Self::CrossSite | Self::Browser => {
                StatusCode::FORBIDDEN
            }
            Self::NoRoute | Self::NotFound(_) | Self::NoFailedCall(_) => StatusCode::NOT_FOUND,
            Self::Method(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Exists(_) => StatusCode::CONFLICT,
            Self::Secret(error) => of_secret(error),
            Self::Queue(error) => error.status(),
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Busy(..) => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unsupported(_) => StatusCode::NOT_IMPLEMENTED,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Loop => StatusCode::LOOP_DETECTED,
            Self::Write(error) => of_write(error),
        }
    }
}

fn of_write(error: &WriteError) -> StatusCode {
    use WriteError::{Refused, Removal};
    use {placement::AdmitError as Deploy, removal::RemovalError as Remove};
    match error {
        WriteError::Forbidden(_)
        | WriteError::Namespace(NamespaceError::NotYours(_))
        | Refused(Deploy::NotYours(_) | Deploy::OwnerReachesFurther(_))
        | WriteError::Restore(RestoreError::Refused(Deploy::NotYours(_)))
        | WriteError::Release(ReleaseError::NotYours(_))
        | Removal(Remove::NotYours(_)) => StatusCode::FORBIDDEN,
        WriteError::NotFound(_) | Removal(Remove::NotFound(_)) => StatusCode::NOT_FOUND,
        WriteError::Exists(_)
        | Refused(Deploy::Clash { .. } | Deploy::Locked(..) | Deploy::PublicElsewhere { .. })
        | Removal(Remove::Elsewhere { .. } | Remove::Locked(..)) => StatusCode::CONFLICT,
        Refused(Deploy::Full { .. }) => StatusCode::INSUFFICIENT_STORAGE,
        WriteError::NoMarkStore(_)
        | WriteError::UnknownRoutes(_)
        | Removal(
            Remove::Silent { .. } | Remove::MayBeAmbiguous { .. } | Remove::Unrecorded { .. },
        ) => StatusCode::SERVICE_UNAVAILABLE,
        Refused(_)
        | Removal(Remove::Inexact(_) | Remove::Ambiguous(_))
        | WriteError::Namespace(_)
        | WriteError::Release(_)
        | WriteError::Restore(_)
        | WriteError::Stamp(_) => StatusCode::BAD_REQUEST,
        WriteError::NotPrivateYet(..) => StatusCode::BAD_GATEWAY,
        WriteError::Backends(results) => of_backends(results),
    }
}

fn of_secret(error: &SecretError) -> StatusCode {
    match error {
        // faas-cli would show a 409 as "already exists", without the reason.
        SecretError::FromFile(_) => StatusCode::BAD_REQUEST,
        SecretError::Unsupported(_) => StatusCode::NOT_IMPLEMENTED,
        SecretError::NotFound(_) => StatusCode::NOT_FOUND,
        SecretError::Exists(_) | SecretError::ExistsOnSome { .. } => StatusCode::CONFLICT,
        SecretError::Backends(results) => of_backends(results),
    }
}

/// A backend's own 401 or 404 never passes, since clients act on those.
fn of_backends(results: &BackendResults) -> StatusCode {
    let all = |holds: &dyn Fn(&BackendError) -> bool| {
        let errors = results.errors().map(|(_, error)| error);
        errors
            .filter(|error| !matches!(error, BackendError::Skipped | BackendError::Withheld))
            .all(holds)
    };
    if results.errors().any(|(_, error)| error.refusal() == Some(Refusal::Loop)) {
        StatusCode::LOOP_DETECTED
    } else if all(&BackendError::blames_request) {
        StatusCode::BAD_REQUEST
    } else if all(&|error| error.refusal() == Some(Refusal::Full)) {
        StatusCode::INSUFFICIENT_STORAGE
    } else if all(&|error| error.refusal() == Some(Refusal::Unsupported)) {
        StatusCode::NOT_IMPLEMENTED
    } else {
        StatusCode::BAD_GATEWAY
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status(), format!("{self}\n")).into_response();
        let extra = match &self {
            Self::Method(allowed) => listed(allowed).parse().ok().map(|value| (ALLOW, value)),
            Self::Login(error) => error.header(),
            Self::Busy(..) => Some((RETRY_AFTER, 1.into())),
            _ => None,
        };
        if let Some((name, value)) = extra {
            response.headers_mut().append(name, value);
        }
        response
    }
}
