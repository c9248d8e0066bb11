//! Tells the federator's own logins from those that a caller sends for a function.

use http::HeaderValue;

use super::{LoginError, Logins, same, token};
use crate::config::{Auth, Password};
use crate::openfaas::Credentials;

/// Whose login an `Authorization` header is, as far as [`ownership`] can tell without waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// A user's right password, or a token of the federator's issuer and audience.
    Ours,
    /// Anything else, which is taken to be meant for the function.
    Foreign,
    /// The header names a user who has a `password_hash`. [`Logins::is_right_password`] settles it.
    NeedsHash,
}

pub fn ownership(auth: &Auth, authorization: &HeaderValue) -> Ownership {
    let Auth::Users { users, oidc } = auth else { return Ownership::Foreign };
    let is_ours = match Credentials::parse(authorization) {
        Some(Credentials::Basic { user, password }) => {
            match users.get(user.as_str()).and_then(|user| user.password.as_ref()) {
                Some(Password::Plain(right)) => same(&password, right.expose().as_bytes()),
                Some(Password::Hash(_)) => return Ownership::NeedsHash,
                None => false,
            }
        }
        Some(Credentials::Bearer(token)) => {
            oidc.as_ref().is_some_and(|oidc| token::is_meant_for(oidc, token))
        }
        None => false,
    };
    if is_ours { Ownership::Ours } else { Ownership::Foreign }
}

impl Logins {
    /// Whether a Basic login has its user's password. Unlike [`Self::log_in_by_password`], this
    /// does not delay its answer to a wrong password.
    pub async fn is_right_password(
        &self,
        auth: &Auth,
        authorization: &HeaderValue,
    ) -> Result<bool, LoginError> {
        match (auth, Credentials::parse(authorization)) {
            (Auth::Users { users, .. }, Some(Credentials::Basic { user, password })) => {
                Ok(self.check_password(users, &user, &password).await?.is_some())
            }
            _ => Ok(false),
        }
    }
}
