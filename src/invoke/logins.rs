//! Callers' logins. The control runtime checks them, and each worker remembers the verdicts.

use std::sync::Arc;

use http::header::{AUTHORIZATION, Entry};
use http::{HeaderMap, HeaderValue};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::call::Call;
use super::{Invoker, Peer};
use crate::auth::{self, ClientAddress, LoginError, Ownership};
use crate::config::{Auth, Config, User};

impl Invoker {
    /// The user whom a call to a private function logs in as.
    pub(super) async fn log_in(
        &self,
        config: &Arc<Config>,
        authorization: Option<&HeaderValue>,
        peer: &Peer,
        now: Instant,
    ) -> Result<Arc<User>, LoginError> {
        // Under `auth: none`, `log_in` would let everyone in.
        if !matches!(config.auth, Auth::Users { .. }) {
            return Err(LoginError::Refused);
        }
        let authorization = authorization.ok_or(LoginError::Refused)?;
        if let Some(user) = self.logins.borrow().get(config, authorization, now) {
            return Ok(user);
        }
        let (logins, settings) = (self.context.logins.clone(), config.clone());
        let headers = HeaderMap::from_iter([(AUTHORIZATION, authorization.clone())]);
        let client = ClientAddress(peer.client.clone());
        let checking = async move { logins.log_in(&settings.auth, &headers, Some(&client)).await };
        let user = self.on_control_runtime(checking).await?;
        let expires = now + auth::remembered_for(authorization);
        self.logins.borrow_mut().insert(config, authorization, user.clone(), expires);
        Ok(user)
    }

    /// Takes the federator's own logins out of a call's headers, so that no function learns one.
    /// Any other `Authorization` stays as it came.
    pub(super) async fn remove_own_logins(
        &self,
        config: &Arc<Config>,
        call: &mut Call<'_>,
        now: Instant,
    ) -> Result<(), LoginError> {
        let Entry::Occupied(entry) = call.headers.entry(AUTHORIZATION) else { return Ok(()) };
        let given: Vec<HeaderValue> = entry.remove_entry_mult().1.collect();
        for authorization in given {
            let is_ours = match auth::ownership(&config.auth, &authorization) {
                Ownership::Ours => true,
                Ownership::Foreign => false,
                Ownership::NeedsHash => self.is_right_password(config, &authorization, now).await?,
            };
            if is_ours {
                call.removed_login = Some(Box::new(authorization));
            } else {
                call.headers.append(AUTHORIZATION, authorization);
            }
        }
        Ok(())
    }

    async fn is_right_password(
        &self,
        config: &Arc<Config>,
        authorization: &HeaderValue,
        now: Instant,
    ) -> Result<bool, LoginError> {
        if let Some(is_right) = self.hashed_logins.borrow().get(config, authorization, now) {
            return Ok(is_right);
        }
        let (logins, settings) = (self.context.logins.clone(), config.clone());
        let given = authorization.clone();
        let checking = async move { logins.is_right_password(&settings.auth, &given).await };
        let is_right = self.on_control_runtime(checking).await?;
        let expires = now + auth::remembered_for(authorization);
        self.hashed_logins.borrow_mut().insert(config, authorization, is_right, expires);
        Ok(is_right)
    }

    /// Runs a check where it delays no other call. A caller who hangs up cancels it.
    async fn on_control_runtime<T: Send + 'static>(
        &self,
        check: impl Future<Output = Result<T, LoginError>> + Send + 'static,
    ) -> Result<T, LoginError> {
        let checking = AbortOnDropHandle::new(self.context.control.spawn(check));
        checking.await.map_err(|_| LoginError::Internal)?
    }
}
