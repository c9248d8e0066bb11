//! Why a login is not accepted.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    #[error("invalid credentials")]
    Refused,
    #[error("too many logins are waiting to be checked; try again")]
    Busy,
    #[error("the token cannot be checked, since its issuer's keys cannot be fetched")]
    IssuerUnreachable,
}
