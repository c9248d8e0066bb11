//! Bounds on the control requests that are under way, and on their bodies.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::ApiError;

pub const MAX_BODY_BYTES: usize = 4 << 20;
/// Up to this size a body needs no place, so slow senders cannot keep usual requests out.
const SMALL_BODY_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Capacity {
    pub requests: Arc<Semaphore>,
    pub log_streams: Arc<Semaphore>,
    /// Deploys and removals. Further ones wait, among `requests`.
    pub writes: Semaphore,
    large_bodies: Semaphore,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            requests: Arc::new(Semaphore::new(4096)),
            log_streams: Arc::new(Semaphore::new(128)),
            writes: Semaphore::new(128),
            large_bodies: Semaphore::new(64),
        }
    }
}

impl Capacity {
    /// A large body comes with its place, to be held as long as the body is.
    pub async fn read(
        &self,
        mut body: Incoming,
    ) -> Result<(Bytes, Option<SemaphorePermit<'_>>), ApiError> {
        let broken = |_| ApiError::Invalid("the body is cut short or malformed".to_owned());
        let reading = async {
            let (mut bytes, mut place) = (Vec::new(), None);
            loop {
                if body.size_hint().lower().saturating_add(bytes.len() as u64)
                    > MAX_BODY_BYTES as u64
                {
                    return Err(ApiError::TooLarge);
                } else if bytes.len() > SMALL_BODY_BYTES && place.is_none() {
                    place = self.large_bodies.acquire().await.ok();
                }
                let Some(frame) = body.frame().await else { return Ok((bytes.into(), place)) };
                bytes.extend_from_slice(&frame.map_err(broken)?.into_data().unwrap_or_default());
            }
        };
        timeout(BODY_TIMEOUT, reading).await.unwrap_or(Err(ApiError::TooSlow))
    }
}
