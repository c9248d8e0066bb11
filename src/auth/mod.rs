//! Finds out who sent a request: by Basic login, or by a bearer token from the OIDC issuer.

mod error;
mod hashes;
mod issuer;
pub mod session;
mod shares;
#[cfg(test)]
mod tests;
mod token;

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use data_encoding::BASE64;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

pub use self::error::LoginError;
use self::hashes::Hashes;
pub use self::hashes::{HashError, hash_password};
pub use self::shares::SharedPool;
use self::token::Tokens;
use crate::config::{Auth, Password, User, Users};

/// Longer than a hash takes, so that the time of a refusal does not tell which users exist.
const REFUSAL_TIME: Duration = Duration::from_millis(100);

/// How many refusals wait out that time at once. A right login never waits.
const MAX_WAITING_REFUSALS: usize = 1024;

/// Outlives reloads: what it remembers is tied to the hash or the issuer that it came from.
pub struct Logins {
    hashes: Hashes,
    tokens: Tokens,
    refusals: Semaphore,
}

impl Logins {
    pub fn new() -> Self {
        let refusals = Semaphore::new(MAX_WAITING_REFUSALS);
        Self { hashes: Hashes::default(), tokens: Tokens::default(), refusals }
    }

    pub async fn authenticate(
        &self,
        auth: &Auth,
        headers: &HeaderMap,
    ) -> Result<Arc<User>, LoginError> {
        let Auth::Users { users, oidc } = auth else { return Ok(Arc::new(User::anonymous())) };
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        match (header.and_then(|text| text.trim().split_once(' ')), oidc) {
            (Some((scheme, login)), _) if scheme.eq_ignore_ascii_case("basic") => {
                self.basic(users, login.trim()).await
            }
            (Some((scheme, token)), Some(oidc)) if scheme.eq_ignore_ascii_case("bearer") => {
                self.tokens.holder(oidc, users, token.trim()).await
            }
            _ => Err(LoginError::Refused),
        }
    }

    pub fn hashes_computed(&self) -> u64 {
        self.hashes.computed()
    }

    async fn basic(&self, users: &Users, login: &str) -> Result<Arc<User>, LoginError> {
        let started = Instant::now();
        let login = BASE64.decode(login.as_bytes()).map_err(|_| LoginError::Refused)?;
        let mut parts = login.splitn(2, |byte| *byte == b':');
        let (name, password) = parts.next().zip(parts.next()).ok_or(LoginError::Refused)?;
        let user = str::from_utf8(name).ok().and_then(|name| users.get(name));
        let is_right = match user.map(|user| (user, &user.password)) {
            Some((_, Some(Password::Plain(right)))) => same(password, right.expose().as_bytes()),
            Some((user, Some(Password::Hash(hash)))) => {
                self.hashes.check(users, &user.name, hash, password).await?
            }
            _ => {
                // The same work as for a user who exists.
                std::hint::black_box(same(password, name));
                false
            }
        };
        if let Some(user) = user.filter(|_| is_right) {
            return Ok(user.clone());
        }
        if users.values().any(|user| matches!(user.password, Some(Password::Hash(_)))) {
            let busy = LoginError::Busy("wrong logins", MAX_WAITING_REFUSALS);
            let _permit = self.refusals.try_acquire().map_err(|_| busy)?;
            sleep_until(started + REFUSAL_TIME).await;
        }
        Err(LoginError::Refused)
    }
}

/// How long a login that has just been accepted may go unchecked, under the same routing file.
pub fn remembered_for(authorization: &HeaderValue) -> Duration {
    const LONGEST: Duration = Duration::from_secs(60);
    let credentials = authorization.to_str().ok().and_then(|text| text.split_whitespace().nth(1));
    credentials.and_then(token::time_left).map_or(LONGEST, |left| left.min(LONGEST))
}

/// Compares digests, so that the time does not depend on the lengths being equal.
fn same(given: &[u8], right: &[u8]) -> bool {
    digest(&SHA256, given).as_ref().ct_eq(digest(&SHA256, right).as_ref()).into()
}
