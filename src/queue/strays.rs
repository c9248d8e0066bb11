//! Finds messages that their consumer has passed, and that are still in the stream.
//!
//! When a NATS server dies, a consumer can count a message as acknowledged while the stream keeps
//! it. A consumer also passes over a message that JetStream's index has lost, as `finder` explains.
//! JetStream would never deliver such a stray, and it would count as waiting for ever.

use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use bytes::Bytes;

use super::ending::Opened;
use super::handle::CALLER_PATIENCE;
use super::ledger::{Content, State, Tries};
use super::link::Link;
use super::message::QueuedCall;
use super::subject::LaneId;
use super::{Queue, QueueError};

/// Puts each of a lane's strays at the lane's end.
pub async fn clear(queue: &Queue, link: &Link, lane: &LaneId) -> Result<(), QueueError> {
    let consumer = link.consumer_of(lane).await?;
    let passed =
        if consumer.num_ack_pending == 0 { consumer.delivered } else { consumer.ack_floor };
    let subject = link.subjects().lane(lane);
    while let Some(stray) = link.calls_finder.next(&subject, 1).await?
        && stray.sequence <= passed.stream_sequence
    {
        queue_again(queue, link, &stray).await?;
        link.calls.delete_message(stray.sequence).await.map_err(QueueError::away)?;
    }
    Ok(())
}

/// The copy has the stray's nonce, so the ledger goes on speaking for it.
async fn queue_again(queue: &Queue, link: &Link, stray: &StreamMessage) -> Result<(), QueueError> {
    let message_id = format!("stray {}", stray.sequence);
    let Ok(opened) = Opened::read(queue, &stray.subject, &stray.payload, stray.sequence) else {
        let copy = PublishMessage::build().payload(stray.payload.clone()).message_id(message_id);
        return link.store(&stray.subject, copy, CALLER_PATIENCE).await.map(drop);
    };
    let ledger = opened.ledger(queue, link, CALLER_PATIENCE);
    let entry = ledger.read().await?;
    match entry.content {
        Content::Known(State::Done) => return Ok(()),
        // The copy will come as a first delivery, for which nobody would ask this.
        Content::Absent if ledger.may_have_forgotten(opened.call.accepted_at).await? => {
            let in_doubt = State::Started { tries: Tries::default(), is_idempotent: false };
            ledger.replace(&entry, in_doubt, Bytes::new()).await?;
        }
        _ => {}
    }
    let copy = QueuedCall { call_id: Some(opened.id), ..opened.call };
    queue.store_as(link, message_id, &copy, &opened.body, CALLER_PATIENCE).await?;
    tracing::info!(function = %copy.function_id(), "a call that JetStream had passed over is queued again");
    Ok(())
}
