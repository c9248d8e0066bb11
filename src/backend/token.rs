//! Exchanges an OIDC token for a backend's own, which expires (RFC 8693).

use std::time::Duration;

use http::Method;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::BackendError;
use super::transport::{ControlRequest, Transport, read};
use crate::config::Secret;

const MAX_REPLY_BYTES: usize = 64 << 10;
/// A token is replaced this long before it expires.
const MARGIN: Duration = Duration::from_secs(10);
const LONGEST_LIFE: Duration = Duration::from_secs(3_600);

/// Locked during an exchange, so that requests share one.
#[derive(Default)]
pub struct AccessToken(Mutex<Option<Exchanged>>);

struct Exchanged {
    id_token: Secret,
    access_token: Secret,
    renewal: Instant,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    expires_in: Option<u64>,
}

impl AccessToken {
    /// `refused` is one that the backend has just turned down.
    pub async fn get(
        &self,
        transport: &dyn Transport,
        id_token: &Secret,
        refused: Option<&Secret>,
        connect_timeout: Duration,
    ) -> Result<Secret, BackendError> {
        let mut known = self.0.lock().await;
        if let Some(last) = &*known
            && last.id_token == *id_token
            && Instant::now() < last.renewal
            && Some(&last.access_token) != refused
        {
            return Ok(last.access_token.clone());
        }
        let grant = exchange(transport, id_token, connect_timeout).await?;
        let life = grant.expires_in.map_or(LONGEST_LIFE, Duration::from_secs).min(LONGEST_LIFE);
        let access_token = Secret::new(&grant.access_token);
        *known = Some(Exchanged {
            id_token: id_token.clone(),
            access_token: access_token.clone(),
            renewal: Instant::now() + life.saturating_sub(MARGIN).max(life / 2),
        });
        Ok(access_token)
    }
}

/// No error quotes the answer, which may hold either token.
async fn exchange(
    transport: &dyn Transport,
    id_token: &Secret,
    connect_timeout: Duration,
) -> Result<Grant, BackendError> {
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
        .append_pair("subject_token_type", "urn:ietf:params:oauth:token-type:id_token")
        .append_pair("subject_token", id_token.expose())
        .finish();
    let request = ControlRequest {
        method: Method::POST,
        path: "/oauth/token".to_owned(),
        body: Some(form.into()),
        content_type: "application/x-www-form-urlencoded",
        credentials: None,
        connect_timeout,
    };
    // Whatever goes wrong here, the request that needed the token has not been sent.
    let unsent = |error: BackendError| match error {
        BackendError::Connect(_) => error,
        other => BackendError::Connect(other.to_string()),
    };
    let reply = transport.send(request).await.map_err(unsent)?;
    let body = read(reply.body, MAX_REPLY_BYTES).await.map_err(unsent)?;
    match reply.status {
        200 => serde_json::from_slice(&body).map_err(BackendError::invalid_json),
        status @ 500.. => Err(BackendError::Connect(format!("its /oauth/token answered {status}"))),
        status => Err(BackendError::Exchange(status)),
    }
}
