//! Reads a call's body, within the room that all calls share.

use axum::body::Body;
use bytes::BytesMut;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::envelope;
use crate::provider::reply::BODY_TIMEOUT;

/// The largest body whose Base64 could fit into an event.
const MAX_BODY: usize = envelope::MAX_BYTES / 4 * 3;

pub struct Upload<'a> {
    pub body: BytesMut,
    /// One permit for each byte, until the call has ended.
    room: SemaphorePermit<'a>,
}

pub enum UploadError {
    TooLarge,
    NoRoom,
    /// The body broke off, or came too slowly.
    Broken,
}

impl<'a> Upload<'a> {
    /// A body that is refused is still read to its end. A client whose upload is cut off would not
    /// see the refusal, and could not tell that the call did not run.
    pub async fn read(mut body: Body, room: &'a Semaphore) -> Result<Self, UploadError> {
        let no_permits = room.try_acquire_many(0).map_err(|_| UploadError::NoRoom)?;
        let mut upload = Ok(Self { body: BytesMut::new(), room: no_permits });
        let reading = async {
            while let Some(part) = body.frame().await {
                let data = part.map_err(|_| UploadError::Broken)?.into_data().unwrap_or_default();
                upload = upload.and_then(|so_far| so_far.with(&data, room));
            }
            upload
        };
        tokio::time::timeout(BODY_TIMEOUT, reading).await.unwrap_or(Err(UploadError::Broken))
    }

    fn with(mut self, data: &[u8], room: &'a Semaphore) -> Result<Self, UploadError> {
        if self.body.len() + data.len() > MAX_BODY {
            return Err(UploadError::TooLarge);
        }
        self.room.merge(room.try_acquire_many(data.len() as u32).map_err(|_| UploadError::NoRoom)?);
        self.body.extend_from_slice(data);
        Ok(self)
    }
}
