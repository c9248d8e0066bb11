//! How far each call has come. A call's state is the last entry on its subject.
//!
//! Each write expects the entry that its writer has seen. So of two federators that hold the same
//! call, only one starts it, and only one gives it a result.

use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::finder::found;
use super::link::{AGE_MARGIN, LEDGER_BYTES, LEDGER_MESSAGES, Link, RETRY_PAUSE, Stored};
use super::message::{self, StoredHeaders, Unsealed};
use super::{Queue, QueueError};
use crate::model::KeyId;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A federator is sending the call.
    Started { tries: Tries, is_idempotent: bool },
    /// The last attempt has ended, for this cause, and another is to follow at `due_at`.
    Waiting { tries: Tries, cause: String, due_at: Option<Timestamp> },
    /// The call has its result, which is still to be passed on.
    Ended(CallResult),
    /// Nothing is left to do.
    Done,
}

/// The attempts that have ended.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tries {
    pub all: u32,
    /// Those that ran, or may have.
    pub runs: u32,
}

/// The one result of a call. The answer's body travels beside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallResult {
    pub status: u16,
    /// Why the call has failed for good, if it has.
    pub failure: Option<String>,
    /// The headers of its callback.
    pub headers: StoredHeaders,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// A random number, by which a writer knows its own entry after a write that was not confirmed.
    write: u64,
    state: State,
}

/// What a call's last entry holds.
#[derive(Clone, Default)]
pub enum Content {
    /// The call has never been started, or the ledger has forgotten it.
    #[default]
    Absent,
    /// The entry is damaged, or was written by a later release.
    Unreadable,
    Known(State),
}

/// A call's last entry. The default stands for a call that has none.
#[derive(Clone, Default)]
pub struct Entry {
    /// The entry's place in the ledger, or 0 if there is no entry.
    pub sequence: u64,
    pub content: Content,
    pub body: Bytes,
    write: u64,
}

/// One call's page of the ledger.
pub struct Ledger<'a> {
    pub queue: &'a Queue,
    pub link: &'a Link,
    pub nonce: Uuid,
    /// The key that has sealed the call. It seals the call's entries too, so they need no other.
    pub key: KeyId,
    /// How long a read or a write is tried while JetStream does not answer.
    pub patience: Duration,
}

/// What came of [`Ledger::replace`], with the entry that is now the last.
pub enum Replaced {
    Won(Entry),
    /// Another write came first.
    Lost(Entry),
}

impl Ledger<'_> {
    pub async fn read(&self) -> Result<Entry, QueueError> {
        let subject = self.link.subjects().ledger(self.nonce);
        let deadline = Instant::now() + self.patience;
        let last = loop {
            match found(self.link.ledger.get_last_raw_message_by_subject(&subject).await) {
                Err(_) if Instant::now() < deadline => sleep(RETRY_PAUSE).await,
                result => break result?,
            }
        };
        let Some(last) = last else { return Ok(Entry::default()) };
        let sequence = last.sequence;
        Ok(match message::open(&self.queue.keys(), &subject, &last.payload) {
            Ok(Unsealed { head: Record { write, state }, body, .. }) => {
                Entry { sequence, content: Content::Known(state), body, write }
            }
            Err(_) => Entry { sequence, content: Content::Unreadable, ..Entry::default() },
        })
    }

    /// Writes a state, unless the last entry is no longer the one that was `seen`.
    pub async fn replace(
        &self,
        seen: &Entry,
        state: State,
        body: Bytes,
    ) -> Result<Replaced, QueueError> {
        let subject = self.link.subjects().ledger(self.nonce);
        let record = Record { write: fastrand::u64(1..), state };
        let payload = message::seal((&self.queue.keys(), self.key), &subject, &record, &body);
        let message = PublishMessage::build().payload(payload.ok_or(QueueError::Unsealed)?);
        let mut expected = seen.sequence;
        loop {
            let message = message.clone().expected_last_subject_sequence(expected);
            if let Stored::At(sequence) = self.link.store(&subject, message, self.patience).await? {
                let Record { write, state } = record;
                return Ok(Replaced::Won(Entry {
                    sequence,
                    content: Content::Known(state),
                    body,
                    write,
                }));
            }
            let last = self.read().await?;
            if last.write == record.write {
                return Ok(Replaced::Won(last));
            }
            // During a long call, the ledger may forget the entry that its federator has seen.
            let is_forgotten = last.sequence == 0 && expected != 0;
            if !is_forgotten {
                return Ok(Replaced::Lost(last));
            }
            expected = 0;
        }
    }

    /// Whether the ledger may have dropped an entry made after `since`, for its size or its age.
    pub async fn may_have_forgotten(&self, since: Timestamp) -> Result<bool, QueueError> {
        let ledger = self.link.ledger.get_info().await.map_err(QueueError::away)?.state;
        let has_dropped_any = ledger.first_sequence > 1;
        let has_nothing_older =
            ledger.messages == 0 || ledger.first_timestamp.unix_timestamp() >= since.as_second();
        // Answers are deleted from a full ledger, so it may have shrunk since it was full.
        let may_have_been_full =
            ledger.messages > LEDGER_MESSAGES / 2 || ledger.bytes > LEDGER_BYTES / 2;
        // An earlier routing file may have had a shorter `max_age`.
        let may_have_expired = Timestamp::now().duration_since(since).unsigned_abs() > AGE_MARGIN;
        Ok(has_dropped_any && has_nothing_older && (may_have_been_full || may_have_expired))
    }
}
