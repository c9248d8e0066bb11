//! Checks a bearer token, and finds the user that its claims stand for.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::{AlgorithmFamily, Validation};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::LoginError;
use super::issuer::Issuer;
use crate::config::Users;
use crate::config::{Oidc, User};

type Claims = Map<String, Value>;

const CLOCK_SKEW_SECONDS: u64 = 30;

/// Checks bearer tokens. It keeps one [`Issuer`], and replaces that when the routing file names
/// another.
#[derive(Default)]
pub struct Tokens {
    issuer: Mutex<Option<Arc<Issuer>>>,
}

impl Tokens {
    /// The user whom a valid token stands for.
    pub async fn holder(
        &self,
        oidc: &Oidc,
        users: &Users,
        token: &str,
    ) -> Result<Arc<User>, LoginError> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| LoginError::Refused)?;
        // With HMAC, anyone could sign with the public key.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(LoginError::Refused);
        }
        let keys = self.issuer(oidc).keys_for(&header).await?;

        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_issuer(&[&oidc.issuer]);
        rules.set_audience(&[&oidc.audience]);
        rules.validate_nbf = true;
        rules.leeway = CLOCK_SKEW_SECONDS;
        let verified = keys.iter().find_map(|key| {
            jsonwebtoken::decode::<Claims>(token, key, &rules)
                .inspect_err(|error| tracing::debug!(%error, "a bearer token is not valid"))
                .ok()
        });
        verified.and_then(|token| user(oidc, users, &token.claims)).ok_or(LoginError::Refused)
    }

    fn issuer(&self, oidc: &Oidc) -> Arc<Issuer> {
        let mut known = self.issuer.lock();
        known.take_if(|issuer| issuer.name() != oidc.issuer);
        known.get_or_insert_with(|| Arc::new(Issuer::new(oidc))).clone()
    }
}

/// Whether a token names the federator's issuer and audience. Its signature is not checked.
pub fn is_meant_for(oidc: &Oidc, token: &str) -> bool {
    let Ok(token) = jsonwebtoken::dangerous::insecure_decode::<Claims>(token) else { return false };
    values_of(&token.claims, "iss").contains(&oidc.issuer.as_str())
        && values_of(&token.claims, "aud").contains(&oidc.audience.as_str())
}

/// A claim's one string, or each string of its list.
fn values_of<'a>(claims: &'a Claims, name: &str) -> Vec<&'a str> {
    match claims.get(name) {
        Some(Value::Array(values)) => values.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(value)) => vec![value],
        _ => Vec::new(),
    }
}

/// A token's `sub`, cut to the length that OpenID Connect allows. The token is not verified.
pub fn subject(token: &str) -> Option<String> {
    const LONGEST: usize = 255;
    let claims: Claims = jsonwebtoken::dangerous::insecure_decode(token).ok()?.claims;
    Some(claims.get("sub")?.as_str()?.chars().take(LONGEST).collect())
}

/// How long until a token expires, or `None` if the text is no token. The token is not verified.
pub fn time_left(token: &str) -> Option<Duration> {
    let claims: Claims = jsonwebtoken::dangerous::insecure_decode(token).ok()?.claims;
    let expiry = claims.get("exp").and_then(Value::as_f64).unwrap_or(0.0) as u64;
    Some(Duration::from_secs(expiry.saturating_sub(jsonwebtoken::get_current_timestamp())))
}

fn user(oidc: &Oidc, users: &Users, claims: &Claims) -> Option<Arc<User>> {
    // Some issuers let people type any address. Some send this claim as text.
    let is_unverified = |verified: &Value| *verified != true && *verified != "true";
    if oidc.claim == "email" && claims.get("email_verified").is_some_and(is_unverified) {
        return None;
    }
    let values = values_of(claims, &oidc.claim);
    if oidc.users.is_empty() {
        // Whoever can choose a name at the issuer must not get past a user's password.
        let mut named = values.into_iter().filter_map(|name| users.get(name));
        return named.find(|user| user.password.is_none()).cloned();
    }
    let (_, name) = oidc.users.iter().find(|(value, _)| values.contains(&value.as_str()))?;
    users.get(name).cloned()
}
