//! What one worker has found out about the `Authorization` headers that it has seen.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use http::HeaderValue;
use tokio::time::Instant;

use crate::config::Config;
use crate::model::digest;

const MAX_LOGINS: usize = 1_024;
const MAX_LOGIN_BYTES: usize = 8 << 10;

/// Keeps a verdict `T` for each header, until it expires or the routing file changes.
pub struct LoginCache<T> {
    /// The routing file under which the logins were checked.
    config: Weak<Config>,
    /// Keyed by a digest that no caller can work out, so the time that comparing a header's text
    /// takes reveals nothing.
    logins: HashMap<u64, CachedLogin<T>>,
}

struct CachedLogin<T> {
    authorization: Box<[u8]>,
    verdict: T,
    expires: Instant,
}

impl<T> Default for LoginCache<T> {
    fn default() -> Self {
        Self { config: Weak::new(), logins: HashMap::default() }
    }
}

impl<T: Clone> LoginCache<T> {
    pub fn get(
        &self,
        config: &Arc<Config>,
        authorization: &HeaderValue,
        now: Instant,
    ) -> Option<T> {
        let login = self.logins.get(&digest(authorization.as_bytes()))?;
        let holds = self.is_of(config)
            && now < login.expires
            && *login.authorization == *authorization.as_bytes();
        holds.then(|| login.verdict.clone())
    }

    pub fn insert(
        &mut self,
        config: &Arc<Config>,
        authorization: &HeaderValue,
        verdict: T,
        expires: Instant,
    ) {
        if !self.is_of(config) || self.logins.len() >= MAX_LOGINS {
            *self = Self { config: Arc::downgrade(config), logins: HashMap::default() };
        }
        let authorization = authorization.as_bytes();
        if authorization.len() <= MAX_LOGIN_BYTES {
            let login = CachedLogin { authorization: authorization.into(), verdict, expires };
            self.logins.insert(digest(authorization), login);
        }
    }

    fn is_of(&self, config: &Arc<Config>) -> bool {
        self.config.as_ptr() == Arc::as_ptr(config)
    }
}
