//! The right logins that one worker has seen.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use http::HeaderValue;
use tokio::time::Instant;

use crate::config::{Config, User};
use crate::model::digest;

const MAX_LOGINS: usize = 1_024;
const MAX_LOGIN_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct LoginCache {
    /// The routing file that they were checked under.
    config: Weak<Config>,
    /// By a digest that no caller can work out, so comparing the text reveals nothing by its time.
    logins: HashMap<u64, CachedLogin>,
}

pub struct CachedLogin {
    pub authorization: Box<[u8]>,
    pub user: Arc<User>,
    pub expires: Instant,
}

impl LoginCache {
    pub fn get(
        &self,
        config: &Arc<Config>,
        authorization: &HeaderValue,
        now: Instant,
    ) -> Option<Arc<User>> {
        let login =
            self.logins.get(&digest(authorization.as_bytes())).filter(|_| self.is_of(config))?;
        (now < login.expires && *login.authorization == *authorization.as_bytes())
            .then(|| login.user.clone())
    }

    pub fn insert(&mut self, config: &Arc<Config>, login: CachedLogin) {
        if !self.is_of(config) || self.logins.len() >= MAX_LOGINS {
            *self = Self { config: Arc::downgrade(config), logins: HashMap::default() };
        }
        if login.authorization.len() <= MAX_LOGIN_BYTES {
            self.logins.insert(digest(&*login.authorization), login);
        }
    }

    fn is_of(&self, config: &Arc<Config>) -> bool {
        self.config.as_ptr() == Arc::as_ptr(config)
    }
}
