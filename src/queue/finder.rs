//! Finds a stream's messages by their subject, including those that JetStream's index has lost.
//!
//! JetStream keeps the first and the last sequence of each subject. Before version 2.10.25, NATS
//! leaves the last one as it is when that message is removed, and may later take it for the first.
//! So if the third of three messages is removed, and then the first, no search by subject finds the
//! second. It is still counted, but its consumer passes over it and no listing has it.
//!
//! A read by sequence uses no index. So a slow sweep reads a stream that has gaps in this way, and
//! notes what a search would miss. Each search then asks both the index and those notes.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{RawMessageError, RawMessageErrorKind, Stream};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::QueueError;

const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// A sweep passes at most 100 messages and about 1 MB a second, so it holds up no delivery.
const PAUSE_FOR_EACH_MESSAGE: Duration = Duration::from_millis(10);
const PAUSE_FOR_EACH_BYTE: Duration = Duration::from_micros(1);
/// A search for this subject takes the next message, whatever the index says.
const ANY_SUBJECT: &str = ">";

/// Gives the filter by which the messages of a subject are searched for, if they ever are.
pub type FilterOf = fn(&str) -> Option<String>;
/// For each filter, the sequences that the index has lost, and that of the newest message.
type Notes = BTreeMap<String, BTreeSet<u64>>;

pub struct Finder {
    stream: Stream<()>,
    filter_of: FilterOf,
    notes: Mutex<Notes>,
}

/// Until one of these changes, the index loses no further message.
#[derive(PartialEq)]
struct IndexState {
    removed_messages: u64,
    /// Each server has an index of its own, and the leader answers the searches.
    leader: Option<String>,
}

impl Finder {
    pub fn new(stream: Stream<()>, filter_of: FilterOf) -> Self {
        Self { stream, filter_of, notes: Mutex::default() }
    }

    /// The first message that matches the filter, and whose sequence is `from` or more.
    pub async fn next(&self, filter: &str, from: u64) -> Result<Option<StreamMessage>, QueueError> {
        let indexed = next_indexed(&self.stream, filter, from).await?;
        let before = indexed.as_ref().map_or(u64::MAX, |message| message.sequence);
        let mut earlier = self.noted(filter);
        earlier.retain(|sequence| (from..before).contains(sequence));
        Ok(self.first_still_stored(filter, earlier).await?.or(indexed))
    }

    /// The newest message that matches the filter.
    pub async fn last(&self, filter: &str) -> Result<Option<StreamMessage>, QueueError> {
        match found(self.stream.get_last_raw_message_by_subject(filter).await)? {
            Some(indexed) => Ok(Some(indexed)),
            None => self.first_still_stored(filter, self.noted(filter).into_iter().rev()).await,
        }
    }

    fn noted(&self, filter: &str) -> BTreeSet<u64> {
        self.notes.lock().get(filter).cloned().unwrap_or_default()
    }

    async fn first_still_stored(
        &self,
        filter: &str,
        sequences: impl IntoIterator<Item = u64>,
    ) -> Result<Option<StreamMessage>, QueueError> {
        for sequence in sequences {
            // In a stream that NATS has lost and made anew, the sequence means another message.
            if let Some(message) = self.read(sequence).await?
                && (self.filter_of)(&message.subject).as_deref() == Some(filter)
            {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    async fn read(&self, sequence: u64) -> Result<Option<StreamMessage>, QueueError> {
        found(self.stream.get_raw_message(sequence).await)
    }

    /// Keeps the notes current, until this future is dropped.
    pub async fn keep_sweeping(&self) -> Infallible {
        let mut swept: Option<IndexState> = None;
        loop {
            // After a failure, the stream is swept again, since its leader may have restarted.
            swept = self.sweep_if_changed(swept).await.ok();
            sleep(SWEEP_INTERVAL).await;
        }
    }

    /// Returns the state of the index that the notes now answer for.
    async fn sweep_if_changed(&self, swept: Option<IndexState>) -> Result<IndexState, QueueError> {
        let info = self.stream.get_info().await.map_err(QueueError::away)?;
        let last_sequence = info.state.last_sequence;
        let state = IndexState {
            removed_messages: last_sequence.saturating_sub(info.state.messages),
            leader: info.cluster.and_then(|cluster| cluster.leader),
        };
        let removed_from_the_start = info.state.first_sequence.saturating_sub(1);
        let has_gaps = state.removed_messages > removed_from_the_start;
        if !has_gaps {
            self.notes.lock().clear();
        } else if swept.as_ref() != Some(&state) {
            self.sweep(last_sequence).await?;
        }
        Ok(state)
    }

    /// Reads each message up to `last_sequence`, and replaces the notes.
    async fn sweep(&self, last_sequence: u64) -> Result<(), QueueError> {
        let mut notes = Notes::new();
        let mut newest: BTreeMap<String, u64> = BTreeMap::new();
        let mut from = 1;
        while let Some(message) = next_indexed(&self.stream, ANY_SUBJECT, from).await?
            && message.sequence <= last_sequence
        {
            from = message.sequence + 1;
            let Some(filter) = (self.filter_of)(&message.subject) else { continue };
            let previous = newest.insert(filter.clone(), message.sequence).unwrap_or(0);
            if self.is_lost(&filter, previous, message.sequence).await? {
                // A long sweep's findings count at once.
                self.notes.lock().entry(filter.clone()).or_default().insert(message.sequence);
                notes.entry(filter).or_default().insert(message.sequence);
            }
            let bytes = u32::try_from(message.payload.len()).unwrap_or(u32::MAX);
            sleep(PAUSE_FOR_EACH_MESSAGE + PAUSE_FOR_EACH_BYTE * bytes).await;
        }
        for (filter, sequence) in newest {
            notes.entry(filter).or_default().insert(sequence);
        }
        *self.notes.lock() = notes;
        Ok(())
    }

    /// Whether a search misses the message at `sequence`, which follows the one at `previous`.
    async fn is_lost(
        &self,
        filter: &str,
        previous: u64,
        sequence: u64,
    ) -> Result<bool, QueueError> {
        let indexed = next_indexed(&self.stream, filter, previous + 1).await?;
        let is_missed = indexed.is_none_or(|message| message.sequence != sequence);
        // A message that has just been acknowledged is missed too.
        Ok(is_missed && self.read(sequence).await?.is_some())
    }
}

/// What JetStream's index takes for the first message on a subject whose sequence is `from` or more.
/// The index is right about subjects whose messages leave in the order that they came in.
pub async fn next_indexed(
    stream: &Stream<()>,
    filter: &str,
    from: u64,
) -> Result<Option<StreamMessage>, QueueError> {
    found(stream.get_first_raw_message_by_subject(filter, from).await)
}

/// Turns the result of reading one message into `None` if there is no such message.
pub fn found(
    result: Result<StreamMessage, RawMessageError>,
) -> Result<Option<StreamMessage>, QueueError> {
    match result {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(QueueError::away(error)),
    }
}
