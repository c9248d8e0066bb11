//! How far each call has come. A call's state is the last entry on its subject.
//!
//! Each write expects the entry that its writer has seen. So of two federators that hold the same
//! call, only one starts it, and only one gives it a result.

use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::link::{self, LEDGER_BYTES, LEDGER_MESSAGES, Link, Stored};
use super::message::{self, StoredHeaders};
use super::{Queue, QueueError};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A federator is sending the call. `delivery` is JetStream's count of the message's deliveries.
    Started { tries: Tries, delivery: u64, is_idempotent: bool },
    /// The last attempt has ended, for this cause, and another is to follow.
    Waiting { tries: Tries, cause: String },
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

/// A call's last entry. The default stands for a call that has none.
#[derive(Clone, Default)]
pub struct Entry {
    /// The entry's place in the ledger, or 0 if there is no entry.
    pub sequence: u64,
    /// `None` if there is no entry, or if it cannot be read.
    pub state: Option<State>,
    pub body: Bytes,
    write: u64,
}

/// One call's page of the ledger.
pub struct Ledger<'a> {
    pub queue: &'a Queue,
    pub link: &'a Link,
    pub nonce: Uuid,
    /// How long a write is tried while JetStream does not answer.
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
        let last = link::found(self.link.ledger.get_last_raw_message_by_subject(&subject).await)?;
        let Some(last) = last else { return Ok(Entry::default()) };
        let sequence = last.sequence;
        Ok(match message::open(&self.queue.keys(), &subject, &last.payload) {
            Ok((Record { write, state }, body)) => {
                Entry { sequence, state: Some(state), body, write }
            }
            Err(_) => Entry { sequence, ..Entry::default() },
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
        let payload = message::seal(&self.queue.keys(), &subject, &record, &body);
        let message = PublishMessage::build().payload(payload.ok_or(QueueError::Unsealed)?);
        let mut expected = seen.sequence;
        loop {
            let message = message.clone().expected_last_subject_sequence(expected);
            if let Stored::At(sequence) = self.link.store(&subject, message, self.patience).await? {
                let Record { write, state } = record;
                return Ok(Replaced::Won(Entry { sequence, state: Some(state), body, write }));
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

    /// Whether the ledger is so full that it may have dropped an entry made after `since`.
    pub async fn may_have_forgotten(&self, since: Timestamp) -> Result<bool, QueueError> {
        let state = self.link.ledger.get_info().await.map_err(QueueError::away)?.state;
        let has_been_full = state.messages > LEDGER_MESSAGES / 2 || state.bytes > LEDGER_BYTES / 2;
        Ok(has_been_full && state.first_timestamp.unix_timestamp() >= since.as_second())
    }
}
