//! Finds messages that their consumer has passed, and that are still in the stream.
//!
//! When a NATS server dies, a consumer can count a message as acknowledged while the stream keeps
//! it. A consumer also passes over a message that JetStream's index has lost, as `finder` explains.
//! JetStream would never deliver such a stray, and it would count as waiting for ever.
//!
//! Each message up to the consumer's acknowledgement floor is a stray. But one call that keeps
//! retrying holds that floor down, and so can a message that no longer exists. So a message above the
//! floor counts as a stray if its delivery is overdue, although JetStream has nothing to deliver. A
//! wrong guess does no harm, since the ledger speaks for both a message and its copy.

use async_nats::jetstream::message::StreamMessage;
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};

use super::ending::Opened;
use super::handle::CALLER_PATIENCE;
use super::ledger::{Content, Entry, Ledger, State, Tries};
use super::link::{self, Link};
use super::message::QueuedCall;
use super::subject::LaneId;
use super::unread::UnreadMessage;
use super::{Queue, QueueError, presence};

/// A delivery is overdue after this long. JetStream's own wait for an acknowledgement is shorter.
const GRACE: SignedDuration = SignedDuration::from_secs(10);
/// One search looks at this many messages above the floor, and the next search goes on from there.
const MOST_ABOVE_THE_FLOOR: usize = 100;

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
        link: &Link,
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
            replace_if_stray(queue, link, &message, Place::Acknowledged).await?;
        }

        // While no federator's pull is waiting, a late message may only be waiting for its turn.
        if !has_pending || consumer.num_waiting == 0 {
            return Ok(());
        }
        for _ in 0..MOST_ABOVE_THE_FLOOR {
            let from = self.resume_at.max(floor + 1);
            let Some(message) = next_between(from, delivered).await? else {
                self.resume_at = 0;
                break;
            };
            self.resume_at = message.sequence + 1;
            replace_if_stray(queue, link, &message, Place::AboveTheFloor).await?;
        }
        Ok(())
    }
}

async fn replace_if_stray(
    queue: &Queue,
    link: &Link,
    message: &StreamMessage,
    place: Place,
) -> Result<(), QueueError> {
    let StreamMessage { subject, payload, sequence, .. } = message;
    let stored_at = link::stored_at(message);
    let is_replaced = match Opened::read(queue, subject, payload, *sequence) {
        Ok(opened) => {
            let ledger = opened.ledger(queue, link, CALLER_PATIENCE);
            let entry = ledger.read().await?;
            let is_stray =
                place == Place::Acknowledged || is_overdue(&ledger, &entry, stored_at).await?;
            if is_stray {
                queue_again(&ledger, &entry, opened, *sequence).await?;
            }
            is_stray
        }
        // Only a federator that can read a call can give its copy the same ID.
        Err(cause) => {
            let unread = UnreadMessage { subject, payload, sequence: *sequence, stored_at, cause };
            unread.fail_unless_for_another(queue, link, CALLER_PATIENCE).await?
        }
    };
    if is_replaced {
        link::delete(&link.calls, *sequence).await?;
    }
    Ok(())
}

/// Whether a delivery should have taken the call past its last `entry` by now.
async fn is_overdue(
    ledger: &Ledger<'_>,
    entry: &Entry,
    stored_at: Timestamp,
) -> Result<bool, QueueError> {
    let is_long_past = |time: Timestamp| Timestamp::now().duration_since(time) > GRACE;
    if !is_long_past(stored_at) {
        return Ok(false);
    }
    Ok(match &entry.content {
        Content::Absent | Content::Known(State::Ended(_) | State::Done) => true,
        Content::Known(State::Waiting { due_at, .. }) => due_at.is_some_and(is_long_past),
        Content::Known(State::Started { .. }) => presence::is_abandoned(ledger, entry).await?,
        Content::Unreadable => false,
    })
}

/// The copy has the stray's nonce, so the ledger goes on speaking for it.
async fn queue_again(
    ledger: &Ledger<'_>,
    entry: &Entry,
    stray: Opened,
    sequence: u64,
) -> Result<(), QueueError> {
    match entry.content {
        Content::Known(State::Done) => return Ok(()),
        // The copy will come as a first delivery, for which nobody would ask this.
        Content::Absent if ledger.may_have_forgotten(stray.call.accepted_at).await? => {
            let in_doubt = State::Started { tries: Tries::default(), is_idempotent: false };
            ledger.replace(entry, in_doubt, Bytes::new()).await?;
        }
        _ => {}
    }
    let copy = QueuedCall { call_id: Some(stray.id), ..stray.call };
    let message_id = format!("stray {sequence}");
    ledger.queue.store_as(ledger.link, message_id, &copy, &stray.body, CALLER_PATIENCE).await?;
    tracing::info!(function = %copy.function_id(), "a call that JetStream had passed over is queued again");
    Ok(())
}
