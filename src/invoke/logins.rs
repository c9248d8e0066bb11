//! Callers' logins. The control runtime checks them, and each worker remembers the right ones.

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::Invoker;
use super::login_cache::CachedLogin;
use crate::auth::{self, LoginError};
use crate::config::{Auth, Config, User};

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
