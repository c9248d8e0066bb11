//! Finds messages that their consumer has passed, and that are still in the stream.
//!
//! When a NATS server dies, a consumer can count a message as acknowledged while the stream keeps
//! it. JetStream would never deliver such a stray again, and it would count as waiting for ever.

use bytes::Bytes;

use super::handle::CALLER_PATIENCE;
use super::ledger::{Ledger, State, Tries};
use super::link::{self, Link};
use super::message::{self, QueuedCall};
use super::{Queue, QueueError};

/// Clears a lane of strays. `lane` is the subject of its consumer.
pub async fn clear(
    queue: &Queue,
    link: &Link,
    consumer: &str,
    lane: &str,
) -> Result<(), QueueError> {
    let consumer = link.calls.consumer_info(consumer).await.map_err(QueueError::away)?;
    let passed =
        if consumer.num_ack_pending == 0 { consumer.delivered } else { consumer.ack_floor };
    while let Some(stray) = link::next_message(&link.calls, lane, 1).await?
        && stray.sequence <= passed.stream_sequence
    {
        let Ok((call, body)) =
            message::open::<QueuedCall>(&queue.keys(), &stray.subject, &stray.payload)
        else {
            return Ok(());
        };
        let ledger = Ledger { queue, link, nonce: call.nonce, patience: CALLER_PATIENCE };
        let entry = ledger.read().await?;
        if entry.sequence == 0 && ledger.may_have_forgotten(link::stored_at(&stray)).await? {
            let in_doubt =
                State::Started { tries: Tries::default(), delivery: 0, is_idempotent: false };
            ledger.replace(&entry, in_doubt, Bytes::new()).await?;
        }
        // The copy has the same nonce, so the ledger goes on speaking for it.
        if !matches!(entry.state, Some(State::Done)) {
            let message_id = format!("stray {}", stray.sequence);
            let copy = QueuedCall { call_id: Some(call.id(stray.sequence)), ..call };
            queue.store_as(link, message_id, &copy, &body, CALLER_PATIENCE).await?;
            tracing::info!(function = %copy.function_id(), "a call that JetStream had passed over is queued again");
        }
        link.calls.delete_message(stray.sequence).await.map_err(QueueError::away)?;
    }
    Ok(())
}
