//! What becomes of a message that this federator cannot read.

use std::time::Duration;

use jiff::Timestamp;

use super::ending::Failure;
use super::handle::MAX_MESSAGE_BYTES;
use super::link::Link;
use super::message::{FailedCall, Unreadable};
use super::subject::{CallSubject, key_names};
use super::{Queue, QueueError};

/// A message of the calls stream, and why it cannot be read.
pub struct UnreadableMessage<'a> {
    pub subject: &'a str,
    pub payload: &'a [u8],
    pub sequence: u64,
    pub stored_at: Timestamp,
    pub cause: Unreadable,
}

impl UnreadableMessage<'_> {
    /// Puts the message into the failed stream, and returns `true`. But a message that another
    /// federator may be able to read waits for that federator, until `max_age`.
    pub async fn fail_unless_for_another(
        &self,
        queue: &Queue,
        link: &Link,
        patience: Duration,
    ) -> Result<bool, QueueError> {
        let Some(subject) = CallSubject::parse(self.subject) else { return Ok(false) };
        let is_for_another = self.cause == Unreadable::LaterVersion
            || !key_names(&queue.keys()).contains(&subject.key);
        let time_left = link.settings.time_left(self.stored_at, Timestamp::now());
        if is_for_another && !time_left.is_zero() {
            return Ok(false);
        }
        let id = format!("unreadable-{}", self.sequence);
        let failed = FailedCall {
            id: id.clone(),
            status: 500,
            cause: self.cause.to_string(),
            call: None,
            unread_subject: Some(self.subject.to_owned()),
        };
        let failure = Failure { function: subject.lane.function, key: id, failed };
        // No federator has written a larger message, and one would not fit.
        let kept: &[u8] = if self.payload.len() <= MAX_MESSAGE_BYTES { self.payload } else { &[] };
        failure.store(queue, link, kept, patience).await?;
        Ok(true)
    }
}
