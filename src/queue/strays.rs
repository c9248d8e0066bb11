//! Finds messages that their consumer has passed, and that are still in the stream.
//!
//! When a NATS server dies, a consumer can count a message as acknowledged while the stream keeps
//! it. A consumer also passes over a message that JetStream's index has lost, as `finder` explains.
//! JetStream would never deliver such a stray, and it would count as waiting for ever.
//!
//! Each message up to the consumer's acknowledgement floor is a stray. But one call that keeps
//! retrying holds that floor down, and so can a message that no longer exists. So a message above the
//! floor counts as a stray if its delivery is overdue while a federator is waiting for messages.
//! That guess can be wrong. The call still runs once, since a message and its copy share their
//! entries in the ledger.

use std::sync::Arc;

use async_nats::HeaderMap;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::message::StreamMessage;
use jiff::{SignedDuration, Timestamp};

use super::ending::Opened;
use super::handle::CALLER_PATIENCE;
use super::ledger::{Content, Entry, Ledger, State};
use super::link::{self, Link};
use super::message::QueuedCall;
use super::subject::LaneId;
use super::unreadable::UnreadableMessage;
use super::{Queue, QueueError, presence};

/// A delivery is overdue after this long. JetStream's own wait for an acknowledgement is shorter.
const GRACE: SignedDuration = SignedDuration::from_secs(10);
/// One search looks at this many messages above the floor, and the next search goes on from there.
const MESSAGES_PER_SEARCH: usize = 100;
/// A copy's message ID is this text, followed by the stray's sequence.
const COPY_PREFIX: &str = "stray ";

/// The search for one lane's strays.
#[derive(Default)]
pub struct StraySearch {
    /// The sequence at which the next search above the floor starts.
    resume_at: u64,
}

/// Where a message lies, as its consumer sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Acknowledged,
    AboveTheFloor,
}

impl StraySearch {
    /// Puts the strays that it finds at the lane's end.
    pub async fn run(
        &mut self,
        queue: &Queue,
        link: &Arc<Link>,
        lane: &LaneId,
    ) -> Result<(), QueueError> {
        let consumer = link.consumer_of(lane).await?;
        let delivered = consumer.delivered.stream_sequence;
        let has_pending = consumer.num_ack_pending > 0;
        let floor = if has_pending { consumer.ack_floor.stream_sequence } else { delivered };
        let subject = link.subjects().lane(lane);
        let next_between = async |first: u64, last: u64| {
            let next = link.calls_finder.next(&subject, first).await;
            next.map(|next| next.filter(|message| message.sequence <= last))
        };

        let mut from = 1;
        while let Some(message) = next_between(from, floor).await? {
            from = message.sequence + 1;
            clear_if_stray(queue, link, &message, Place::Acknowledged).await?;
        }

        // If every federator is busy, a late message may just be waiting for its turn.
        if !has_pending || consumer.num_waiting == 0 {
            return Ok(());
        }
        for _ in 0..MESSAGES_PER_SEARCH {
            let from = self.resume_at.max(floor + 1);
            let Some(message) = next_between(from, delivered).await? else {
                self.resume_at = 0;
                break;
            };
            self.resume_at = message.sequence + 1;
            clear_if_stray(queue, link, &message, Place::AboveTheFloor).await?;
        }
        Ok(())
    }
}

async fn clear_if_stray(
    queue: &Queue,
    link: &Arc<Link>,
    message: &StreamMessage,
    place: Place,
) -> Result<(), QueueError> {
    let StreamMessage { subject, payload, sequence, .. } = message;
    let stored_at = link::stored_at(message);
    let should_delete = match Opened::read(queue, subject, payload, *sequence) {
        // The message is too young for its delivery to be overdue.
        Ok(_) if place == Place::AboveTheFloor && !is_long_past(stored_at) => false,
        Ok(opened) => {
            let ledger = opened.ledger(queue, link, CALLER_PATIENCE);
            let entry = ledger.read().await?;
            let is_stray =
                place == Place::Acknowledged || is_overdue(&opened, &ledger, &entry).await?;
            if is_stray {
                finish_or_copy(opened, &ledger, entry, *sequence).await?;
            }
            is_stray
        }
        // Only a federator that can read a call can give its copy the same ID.
        Err(cause) => {
            let unreadable =
                UnreadableMessage { subject, payload, sequence: *sequence, stored_at, cause };
            unreadable.fail_unless_for_another(queue, link, CALLER_PATIENCE).await?
        }
    };
    // Over an earlier link, the sequence may have meant another message.
    if should_delete && queue.is_current(link) {
        link::delete(&link.calls, *sequence).await?;
    }
    Ok(())
}

fn is_long_past(time: Timestamp) -> bool {
    Timestamp::now().duration_since(time) > GRACE
}

/// Whether the call should have moved on from its last `entry` by now.
async fn is_overdue(
    opened: &Opened,
    ledger: &Ledger<'_>,
    entry: &Entry,
) -> Result<bool, QueueError> {
    Ok(match &entry.content {
        Content::Absent if !ledger.may_have_forgotten(opened.call.accepted_at).await? => true,
        Content::Absent | Content::Known(State::Started { .. }) => {
            presence::is_abandoned(ledger, entry).await?
        }
        Content::Known(State::Waiting { due_at, .. }) => due_at.is_some_and(is_long_past),
        Content::Known(State::Ended(_) | State::Done) => true,
        Content::Unreadable => false,
    })
}

/// Passes on the result of a call that has ended. Any other call gets a copy at its lane's end.
async fn finish_or_copy(
    stray: Opened,
    ledger: &Ledger<'_>,
    entry: Entry,
    sequence: u64,
) -> Result<(), QueueError> {
    if matches!(entry.content, Content::Known(State::Ended(_) | State::Done)) {
        return stray.pass_on(ledger, entry).await;
    }
    let copy = QueuedCall { call_id: Some(stray.id), ..stray.call };
    let message_id = format!("{COPY_PREFIX}{sequence}");
    ledger.queue.store_as(ledger.link, message_id, &copy, &stray.body, CALLER_PATIENCE).await?;
    tracing::info!(function = %copy.function_id(), "a call that JetStream had passed over is queued again");
    Ok(())
}

/// Whether the message with these headers is a stray's copy, whose call may have been sent before.
pub fn is_copy(headers: &HeaderMap) -> bool {
    headers.get(NATS_MESSAGE_ID).is_some_and(|id| id.as_str().starts_with(COPY_PREFIX))
}
