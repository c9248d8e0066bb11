//! Why a login is not accepted.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    #[error("invalid credentials")]
    Refused,
    #[error("too many {0} are waiting, of which the limit is {1}; try again")]
    Busy(&'static str, usize),
    #[error("the federator has failed to check the password")]
    Internal,
    #[error("the token cannot be checked, since its issuer's keys cannot be fetched")]
    IssuerUnreachable,
}
