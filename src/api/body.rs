//! Reads a request's body, which the stack has bounded in size and time.

use std::error::Error;

use axum::body::Body;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError};
use tokio::sync::OwnedSemaphorePermit;
use tower_http::timeout::TimeoutError;

use super::error::ApiError;
use crate::auth::SharedPool;
use crate::config::User;

/// Up to this size a body needs no permit, so slow senders cannot keep usual requests out.
pub const SMALL_BODY_BYTES: usize = 16 << 10;

/// A large body comes with its permit, to be held as long as the body is.
pub async fn read(
    mut body: Body,
    large_bodies: &SharedPool,
    user: &User,
) -> Result<(Bytes, Option<OwnedSemaphorePermit>), ApiError> {
    let mut bytes = Vec::new();
    let mut permit = None;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| classify(&error))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > SMALL_BODY_BYTES && permit.is_none() {
            permit = large_bodies.acquire(&user.name).await;
        }
    }
    Ok((bytes.into(), permit))
}

fn classify(error: &(dyn Error + 'static)) -> ApiError {
    let causes = || std::iter::successors(Some(error), |error| (*error).source());
    if causes().any(|cause| cause.is::<LengthLimitError>()) {
        ApiError::TooLarge
    } else if causes().any(|cause| cause.is::<TimeoutError>()) {
        ApiError::TooSlow
    } else {
        ApiError::Invalid("the body is cut short or malformed".to_owned())
    }
}
