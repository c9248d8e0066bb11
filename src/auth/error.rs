//! Why a login is not accepted.

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, StatusCode};

/// Why a login is not accepted. Only `Refused` says that the credentials are wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    #[error("invalid credentials")]
    Refused,
    /// A queue is full. Holds what waits in that queue, and the queue's limit.
    #[error("too many {0} are waiting, of which the limit is {1}; try again")]
    Busy(&'static str, usize),
    #[error("the federator has failed to check the password; try again")]
    Internal,
    #[error(
        "the token cannot be checked, since its issuer's keys cannot be fetched; try again later"
    )]
    IssuerUnreachable,
}

impl LoginError {
    pub fn status(self) -> StatusCode {
        match self {
            Self::Refused => StatusCode::UNAUTHORIZED,
            Self::Busy(..) => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::IssuerUnreachable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn header(self) -> Option<(HeaderName, HeaderValue)> {
        match self {
            Self::Refused => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="Restricted""#)))
            }
            Self::Busy(..) => Some((RETRY_AFTER, 1.into())),
            Self::Internal | Self::IssuerUnreachable => None,
        }
    }
}
