//! Finds out who sent a request: by Basic login, or by a bearer token from the OIDC issuer.
//!
//! - [`Logins`] is the way in. It takes a request's headers, and gives a user or an `error`.
//! - `hashes` checks a password against a `password_hash`.
//! - `token` checks a bearer token, with the keys that `issuer` fetches.
//! - `recognise` tells the federator's own logins from those that are meant for a function.
//! - `failures` logs the logins that fail.
//! - `session` seals and opens the status page's sessions.
//! - `shares` keeps one user from taking all of a bounded pool.

mod error;
mod failures;
mod hashes;
mod issuer;
mod recognise;
pub mod session;
mod shares;
#[cfg(test)]
mod tests;
mod token;

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

pub use self::error::LoginError;
pub use self::failures::ClientAddress;
use self::failures::FailureLog;
use self::hashes::Hashes;
pub use self::hashes::{HashError, hash_password};
pub use self::recognise::{Ownership, ownership};
pub use self::shares::SharedPool;
use self::token::Tokens;
use crate::config::{Auth, Password, User, Users};
use crate::openfaas::Credentials;

/// Longer than a hash takes, so that the time of a refusal does not tell which users exist.
const REFUSAL_TIME: Duration = Duration::from_millis(100);

/// How many refusals may wait out [`REFUSAL_TIME`] at once. A right login never waits.
const MAX_WAITING_REFUSALS: usize = 1024;

/// Checks passwords and tokens, for both the API and calls.
///
/// It outlives reloads, so each check is given the routing file's current settings. What it
/// remembers is tied to the hash or the issuer that it came from.
pub struct Logins {
    hashes: Hashes,
    tokens: Tokens,
    refusals: Semaphore,
    pub failures: FailureLog,
}

impl Logins {
    pub fn new() -> Self {
        let refusals = Semaphore::new(MAX_WAITING_REFUSALS);
        Self {
            hashes: Hashes::default(),
            tokens: Tokens::default(),
            refusals,
            failures: FailureLog::default(),
        }
    }

    /// The user whom a request's `Authorization` header logs in. Under `auth: none`, every request
    /// is the anonymous user's.
    pub async fn log_in(
        &self,
        auth: &Auth,
        headers: &HeaderMap,
        client: Option<&ClientAddress>,
    ) -> Result<Arc<User>, LoginError> {
        let result = self.authenticate(auth, headers).await;
        // Many clients send a login only once they have been asked for one.
        if let (Err(LoginError::Refused), Some(given)) = (&result, headers.get(AUTHORIZATION)) {
            let claimed = match Credentials::parse(given) {
                Some(Credentials::Basic { user, .. }) => Some(user),
                _ => None,
            };
            self.failures.note(auth, claimed.as_deref(), client);
        }
        result
    }

    async fn authenticate(
        &self,
        auth: &Auth,
        headers: &HeaderMap,
    ) -> Result<Arc<User>, LoginError> {
        let Auth::Users { users, oidc } = auth else { return Ok(Arc::new(User::anonymous())) };
        match (headers.get(AUTHORIZATION).and_then(Credentials::parse), oidc) {
            (Some(Credentials::Basic { user, password }), _) => {
                self.log_in_by_password(users, &user, &password).await
            }
            (Some(Credentials::Bearer(token)), Some(oidc)) => {
                self.tokens.holder(oidc, users, token).await
            }
            _ => Err(LoginError::Refused),
        }
    }

    pub fn hashes_computed(&self) -> u64 {
        self.hashes.computed()
    }

    /// If any user has a `password_hash`, a refusal takes at least [`REFUSAL_TIME`].
    pub async fn log_in_by_password(
        &self,
        users: &Users,
        name: &str,
        password: &[u8],
    ) -> Result<Arc<User>, LoginError> {
        let started = Instant::now();
        if let Some(user) = self.check_password(users, name, password).await? {
            return Ok(user);
        }
        if users.values().any(|user| matches!(user.password, Some(Password::Hash(_)))) {
            let busy = LoginError::Busy("wrong logins", MAX_WAITING_REFUSALS);
            let _permit = self.refusals.try_acquire().map_err(|_| busy)?;
            sleep_until(started + REFUSAL_TIME).await;
        }
        Err(LoginError::Refused)
    }

    /// The user, if this is that user's password.
    async fn check_password(
        &self,
        users: &Users,
        name: &str,
        password: &[u8],
    ) -> Result<Option<Arc<User>>, LoginError> {
        let user = users.get(name);
        let is_right = match user.map(|user| (user, &user.password)) {
            Some((_, Some(Password::Plain(right)))) => same(password, right.expose().as_bytes()),
            Some((user, Some(Password::Hash(hash)))) => {
                self.hashes.check(users, &user.name, hash, password).await?
            }
            _ => {
                // The same work as for a user who exists.
                std::hint::black_box(same(password, name.as_bytes()));
                false
            }
        };
        Ok(if is_right { user.cloned() } else { None })
    }
}

/// Whether a header holds a password, which a browser may have added without being asked.
pub fn is_basic(authorization: &HeaderValue) -> bool {
    matches!(Credentials::parse(authorization), Some(Credentials::Basic { .. }))
}

/// The `sub` of the bearer token that has logged a request in. It does not check the token again.
pub fn token_subject(auth: &Auth, headers: &HeaderMap) -> Option<String> {
    match (auth, Credentials::parse(headers.get(AUTHORIZATION)?)?) {
        (Auth::Users { .. }, Credentials::Bearer(token)) => token::subject(token),
        _ => None,
    }
}

/// How long the verdict on a login holds, under the same routing file.
pub fn remembered_for(authorization: &HeaderValue) -> Duration {
    const LONGEST: Duration = Duration::from_secs(60);
    let credentials = authorization.to_str().ok().and_then(|text| text.split_whitespace().nth(1));
    credentials.and_then(token::time_left).map_or(LONGEST, |left| left.min(LONGEST))
}

/// Compares digests, so that the time does not depend on the lengths being equal.
fn same(given: &[u8], right: &[u8]) -> bool {
    digest(&SHA256, given).as_ref().ct_eq(digest(&SHA256, right).as_ref()).into()
}
