//! Callers' logins. The control runtime checks them, and each worker remembers the right ones.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::Invoker;
use crate::auth::{self, LoginError};
use crate::config::{Auth, Config, User};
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

struct CachedLogin {
    authorization: Box<[u8]>,
    user: Arc<User>,
    expires: Instant,
}

impl Invoker {
    pub(super) async fn log_in(
        &self,
        config: &Arc<Config>,
        authorization: Option<&HeaderValue>,
        now: Instant,
    ) -> Result<Arc<User>, LoginError> {
        // Under `auth: none` everyone would pass.
        let authorization = authorization
            .filter(|_| matches!(config.auth, Auth::Users { .. }))
            .ok_or(LoginError::Refused)?;
        if let Some(user) = self.logins.borrow().get(config, authorization, now) {
            return Ok(user);
        }
        let (logins, settings) = (self.context.logins.clone(), config.clone());
        let headers = HeaderMap::from_iter([(AUTHORIZATION, authorization.clone())]);
        let checking = self.context.control.spawn(async move {
            let user = logins.authenticate(&settings.auth, &headers).await?;
            Ok((user, auth::remembered_for(&headers[AUTHORIZATION])))
        });
        let (user, time) =
            AbortOnDropHandle::new(checking).await.map_err(|_| LoginError::Internal)??;
        let login = CachedLogin {
            authorization: authorization.as_bytes().into(),
            user: user.clone(),
            expires: now + time,
        };
        self.logins.borrow_mut().insert(config, login);
        Ok(user)
    }
}

impl LoginCache {
    fn get(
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

    fn insert(&mut self, config: &Arc<Config>, login: CachedLogin) {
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
