//! Finds an OIDC issuer's signing keys, and keeps them current.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Header};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use url::Url;

use super::LoginError;
use crate::backend::{direct_client, read_within};
use crate::config::Oidc;
use crate::source::root_cause;

/// After this long, keys are fetched again, so that a withdrawn key stops working.
pub(super) const FRESH: Duration = Duration::from_secs(5 * 60);
/// How long keys outlive an outage of the issuer.
pub(super) const USABLE: Duration = Duration::from_secs(24 * 60 * 60);
/// The pause between fetches, since anyone can cause a fetch by making up a key ID.
pub(super) const PAUSE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_KEYS: usize = 100;

/// One OIDC issuer, with its signing keys as last fetched. They are fetched when a token needs
/// them, and only one fetch runs at a time.
pub struct Issuer {
    name: String,
    discovery: Url,
    known: Mutex<Known>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Known {
    keys: Vec<Jwk>,
    /// The end of the last fetch that worked.
    fetched: Option<Instant>,
    /// The end of the last fetch, good or bad.
    tried: Option<Instant>,
    paused_until: Option<Instant>,
}

impl Known {
    fn is_younger_than(&self, age: Duration) -> bool {
        self.fetched.is_some_and(|fetched| fetched.elapsed() < age)
    }

    fn is_failing(&self) -> bool {
        self.tried != self.fetched
    }

    fn keys_for(&self, header: &Header) -> Vec<DecodingKey> {
        if !self.is_younger_than(USABLE) {
            return Vec::new();
        }
        let fits = |key: &&Jwk| {
            (header.kid.is_none() || header.kid == key.common.key_id)
                && key.common.key_algorithm.is_none_or(|only| only == header.alg.into())
        };
        let keys = self.keys.iter().filter(fits);
        let keys = keys.filter_map(|key| DecodingKey::from_jwk(key).ok());
        keys.filter(|key| key.family() == header.alg.family()).collect()
    }
}

impl Issuer {
    pub fn new(oidc: &Oidc) -> Self {
        let (name, discovery) = (oidc.issuer.clone(), oidc.discovery.clone());
        Self { name, discovery, known: Mutex::default(), fetching: Arc::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The keys that may have signed a token with this header.
    pub async fn keys_for(
        self: Arc<Self>,
        header: &Header,
    ) -> Result<Vec<DecodingKey>, LoginError> {
        let (keys, is_fresh, is_failing, tried) = {
            let known = self.known.lock();
            (known.keys_for(header), known.is_younger_than(FRESH), known.is_failing(), known.tried)
        };
        if !keys.is_empty() && is_fresh {
            return Ok(keys);
        }
        if !keys.is_empty() && is_failing {
            // An issuer that is down must not make every request wait for the timeout.
            if let Ok(turn) = self.fetching.clone().try_lock_owned() {
                tokio::spawn(self.refresh(turn, tried));
            }
            return Ok(keys);
        }
        let turn = self.fetching.clone().lock_owned().await;
        // A task of its own, so that a caller who hangs up does not end the fetch for the rest.
        let _ = tokio::spawn(self.clone().refresh(turn, tried)).await;
        let known = self.known.lock();
        match known.keys_for(header) {
            keys if keys.is_empty() && known.is_failing() => Err(LoginError::IssuerUnreachable),
            keys => Ok(keys),
        }
    }

    /// Fetches the keys. Does nothing during a pause, or if another fetch has ended since the
    /// caller saw `tried`.
    async fn refresh(self: Arc<Self>, _turn: Turn, tried: Option<Instant>) {
        {
            let known = self.known.lock();
            if known.tried != tried || known.paused_until > Some(Instant::now()) {
                return;
            }
        }
        let outcome = self.fetch().await;
        let now = Instant::now();
        let mut known = self.known.lock();
        let is_first = outcome.is_ok() && known.fetched.is_none();
        known.paused_until = (!is_first).then(|| now + PAUSE);
        known.tried = Some(now);
        match outcome {
            Ok(keys) => {
                known.keys = keys;
                known.fetched = Some(now);
            }
            Err(error) => tracing::warn!(issuer = self.name, %error, "cannot fetch OIDC keys"),
        }
    }

    async fn fetch(&self) -> Result<Vec<Jwk>, FetchError> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<serde_json::Value>,
        }

        let client = direct_client().timeout(TIMEOUT).build()?;
        let Discovery { issuer, jwks_uri } = get(&client, self.discovery.clone()).await?;
        if issuer != self.name {
            return Err(FetchError::OtherIssuer(crate::openfaas::name::quoted(&issuer)));
        }
        let is_safe = |url: &Url| {
            Oidc::may_fetch(url) && (url.scheme() == "https" || self.discovery.scheme() == "http")
        };
        let location = Url::parse(&jwks_uri).ok().filter(is_safe).ok_or(FetchError::Insecure)?;
        let KeySet { keys } = get(&client, location).await?;
        // One by one, so that a key of an unknown kind does not spoil the others.
        let keys = keys.into_iter().filter_map(|key| serde_json::from_value(key).ok());
        Ok(keys.filter(verifies_signatures).take(MAX_KEYS).collect())
    }
}

/// The right to fetch, which one task holds at a time.
type Turn = tokio::sync::OwnedMutexGuard<()>;

fn verifies_signatures(key: &Jwk) -> bool {
    !matches!(key.algorithm, AlgorithmParameters::OctetKey(_))
        && matches!(key.common.public_key_use, None | Some(PublicKeyUse::Signature))
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("{}", root_cause(.0))]
    Request(#[from] reqwest::Error),
    #[error("it answered {0}")]
    Status(http::StatusCode),
    #[error("its answer is larger than {} MiB", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("its answer is not the expected JSON")]
    Malformed,
    #[error("it calls itself {0}, which `oidc.issuer` must equal")]
    OtherIssuer(String),
    #[error("its `jwks_uri` is no https URL")]
    Insecure,
}

async fn get<T: DeserializeOwned>(client: &reqwest::Client, url: Url) -> Result<T, FetchError> {
    let response = client.get(url).send().await?;
    if !response.status().is_success() {
        return Err(FetchError::Status(response.status()));
    }
    let body = read_within(response, MAX_REPLY_BYTES).await?.ok_or(FetchError::TooLarge)?;
    serde_json::from_slice(&body).map_err(|_| FetchError::Malformed)
}
