//! Lists calls, and finds one by its ID to cancel, retry or drop it.

use std::time::Duration;

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::Stream;
use bytes::Bytes;
use http::StatusCode;
use jiff::Timestamp;
use subtle::ConstantTimeEq;

use super::attempt::Attempt;
use super::ending::{Effort, Opened};
use super::finder::{found, next_indexed};
use super::handle::CALLER_PATIENCE;
use super::ledger::{Content, Ledger, Replaced, State};
use super::link::{self, Link};
use super::message::{self, FailedCall, QueuedCall, Unreadable, Unsealed};
use super::subject::{LaneId, Subjects};
use super::{Queue, QueueError, strays};
use crate::openfaas::FunctionId;
use crate::policy::retry::AttemptKind;

/// Callers may give several calls one ID. This many of them are found.
const MOST_WITH_ONE_ID: usize = 32;
/// The status that a cancelled call's callback is told, as nginx uses it for a caller who has left.
const CANCELLED: u16 = 499;

/// A waiting or failed call, without its headers and body.
pub struct ListedCall {
    pub id: String,
    /// When it was accepted, or when it failed.
    pub time: Timestamp,
    pub has_failed: bool,
    pub detail: String,
}

/// What becomes of a failed call that is taken off the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Retry,
    Drop,
}

/// A call that [`Queue::find_waiting`] has found, and that [`Queue::cancel`] takes.
pub struct WaitingCall {
    opened: Opened,
    sequence: u64,
    is_copy: bool,
}

impl WaitingCall {
    pub fn call(&self) -> &QueuedCall {
        &self.opened.call
    }

    /// Whether a call that has no entry in the ledger may have had one.
    async fn may_have_started(&self, ledger: &Ledger<'_>) -> Result<bool, QueueError> {
        if !ledger.may_have_forgotten(self.call().accepted_at).await? {
            return Ok(false);
        }
        let lane = LaneId { function: self.call().function_id(), is_callbacks: false };
        let consumer = ledger.link.consumer_of(&lane).await?;
        Ok(self.is_copy || self.sequence <= consumer.delivered.stream_sequence)
    }
}

impl Queue {
    /// A function's oldest failed calls, and then its oldest waiting ones: up to `most` of each.
    pub async fn list(
        &self,
        function: &FunctionId,
        most: usize,
    ) -> Result<Vec<ListedCall>, QueueError> {
        let link = self.link().await?;
        let mut listed = Vec::new();
        let lane = |is_callbacks| {
            link.subjects().lane(&LaneId { function: function.clone(), is_callbacks })
        };
        let sources = [
            (&link.failed_finder, link.subjects().failed(function), true),
            (&link.calls_finder, lane(false), false),
            (&link.calls_finder, lane(true), false),
        ];
        for (finder, subject, has_failed) in sources {
            let mut from = 1;
            for _ in 0..most {
                let Some(message) = finder.next(&subject, from).await? else {
                    break;
                };
                from = message.sequence + 1;
                let (id, detail) = if has_failed {
                    self.describe_failed(&message)
                } else {
                    self.describe_waiting(&link, &message).await?
                };
                listed.push(ListedCall { id, time: link::stored_at(&message), has_failed, detail });
            }
        }
        Ok(listed)
    }

    fn describe_failed(&self, message: &StreamMessage) -> (String, String) {
        match message::open::<FailedCall>(&self.keys(), &message.subject, &message.payload) {
            Ok(Unsealed { head: failed, .. }) => (failed.id, failed.cause),
            Err(cause) => (String::new(), cause.to_string()),
        }
    }

    async fn describe_waiting(
        &self,
        link: &Link,
        message: &StreamMessage,
    ) -> Result<(String, String), QueueError> {
        let opened = match self.open(message) {
            Ok(opened) => opened,
            Err(cause) => return Ok((String::new(), cause.to_string())),
        };
        let subject = if opened.call.is_callback() { "its callback" } else { "it" };
        let detail = match opened.ledger(self, link, CALLER_PATIENCE).read().await?.content {
            Content::Absent => format!("{subject} has not been tried yet"),
            Content::Unreadable => "the record of its attempts cannot be read".to_owned(),
            Content::Known(State::Started { .. }) => format!("{subject} is being sent"),
            Content::Known(State::Waiting { tries, cause, .. }) => {
                format!("{subject} waits after attempt {}: {cause}", tries.all)
            }
            Content::Known(State::Ended(_) | State::Done) => format!("{subject} has just ended"),
        };
        Ok((opened.id, detail))
    }

    /// The calls in the calls stream that have this ID.
    pub async fn find_waiting(&self, id: &str) -> Result<Vec<WaitingCall>, QueueError> {
        let link = self.link().await?;
        let mut sequences = noted_sequences(&link.ledger, &link.subjects().waiting_id(id)).await?;
        sequences.extend(QueuedCall::sequence_in(id));
        sequences.dedup();
        let mut waiting = Vec::new();
        for sequence in sequences {
            let Some(message) = found(link.calls.get_raw_message(sequence).await)? else {
                continue;
            };
            if let Ok(opened) = self.open(&message)
                && !opened.call.is_callback()
                && bool::from(opened.id.as_bytes().ct_eq(id.as_bytes()))
            {
                let is_copy = strays::is_copy(&message.headers);
                waiting.push(WaitingCall { opened, sequence, is_copy });
            }
        }
        Ok(waiting)
    }

    /// Returns `false` if the call is running, may be, or has ended.
    pub async fn cancel(&self, waiting: &WaitingCall) -> Result<bool, QueueError> {
        let WaitingCall { opened, sequence, .. } = waiting;
        let link = self.link().await?;
        let ledger = opened.ledger(self, &link, CALLER_PATIENCE);
        let mut entry = ledger.read().await?;
        loop {
            let earlier_runs = match &entry.content {
                Content::Absent if !waiting.may_have_started(&ledger).await? => 0,
                Content::Known(State::Waiting { tries, .. }) => tries.runs,
                _ => return Ok(false),
            };
            let status = StatusCode::from_u16(CANCELLED).unwrap_or(StatusCode::GONE);
            let cancellation =
                Attempt::own(AttemptKind::Refused, status, "the call was cancelled\n");
            let max_retries = opened.retry_settings(self).max_retries();
            let effort = Effort { took: Duration::ZERO, retries: earlier_runs, max_retries };
            let (state, body) = opened.ended(cancellation, None, &effort);
            match ledger.replace(&entry, state, body).await? {
                Replaced::Lost(last) => entry = last,
                Replaced::Won(ended) => {
                    // The call can no longer run. If this fails, its next delivery does the rest.
                    if opened.pass_on(&ledger, ended).await.is_ok() {
                        let _ = link.calls.delete_message(*sequence).await;
                    }
                    return Ok(true);
                }
            }
        }
    }

    /// Takes the failed calls with this ID off the list, and returns their functions. It passes
    /// over the calls of functions that are not `is_allowed`.
    pub async fn clear_failed(
        &self,
        id: &str,
        fate: Fate,
        is_allowed: impl Fn(&FunctionId) -> bool,
    ) -> Result<Vec<FunctionId>, QueueError> {
        let link = self.link().await?;
        let mut cleared = Vec::new();
        for sequence in noted_sequences(&link.failed, &link.subjects().failed_id(id)).await? {
            let Some(message) = found(link.failed.get_raw_message(sequence).await)? else {
                continue;
            };
            let function = Subjects::function_of_failed(&message.subject).filter(&is_allowed);
            let failed =
                message::open::<FailedCall>(&self.keys(), &message.subject, &message.payload);
            let failed = failed.ok().filter(|failed| failed.head.id == id);
            let Some((function, failed)) = function.zip(failed) else { continue };
            if fate == Fate::Retry {
                let Some((call, body)) = self.call_in(failed) else { continue };
                // Two retries of one failure have one nonce, so the call runs once more, and not twice.
                let nonce = QueuedCall::agreed_nonce(&format!("retry of {}", call.nonce));
                let call_id = Some(id.to_owned());
                let again = QueuedCall { nonce, call_id, accepted_at: Timestamp::now(), ..call };
                self.submit(&again, &body).await?;
            }
            link::delete(&link.failed, sequence).await?;
            cleared.push(function);
        }
        Ok(cleared)
    }

    /// The call and the body that an entry of the failed stream holds.
    fn call_in(&self, entry: Unsealed<FailedCall>) -> Option<(QueuedCall, Bytes)> {
        let Unsealed { head: failed, body, .. } = entry;
        if let Some(call) = failed.call {
            return Some((call, body));
        }
        // The key that the call lacked may be back in the key file.
        let unread = message::open(&self.keys(), &failed.unread_subject?, &body).ok()?;
        Some((unread.head, unread.body))
    }

    fn open(&self, message: &StreamMessage) -> Result<Opened, Unreadable> {
        Opened::read(self, &message.subject, &message.payload, message.sequence)
    }
}

/// The sequences that the notes on a subject hold: those of the oldest notes, and of the newest.
async fn noted_sequences(stream: &Stream<()>, subject: &str) -> Result<Vec<u64>, QueueError> {
    let Some(newest) = found(stream.get_last_raw_message_by_subject(subject).await)? else {
        return Ok(Vec::new());
    };
    let mut notes: Vec<StreamMessage> = Vec::new();
    while notes.len() < MOST_WITH_ONE_ID - 1 {
        let from = notes.last().map_or(1, |last| last.sequence + 1);
        let Some(note) = next_indexed(stream, subject, from).await? else { break };
        notes.push(note);
    }
    notes.push(newest);
    let sequence = |note: &StreamMessage| str::from_utf8(&note.payload).ok()?.parse().ok();
    let mut sequences: Vec<u64> = notes.iter().filter_map(sequence).collect();
    sequences.dedup();
    Ok(sequences)
}
