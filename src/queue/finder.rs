//! Finds a stream's messages by their subject, including those that JetStream's index has lost.
//!
//! JetStream keeps the first and the last sequence of each subject. Before version 2.10.26, NATS
//! does not always update them when messages are removed out of order. If the first and the third
//! of three messages are removed, a search by subject can then miss the second. That message is
//! still counted, but its consumer passes over it, and no listing has it.
//!
//! A search for `>` bypasses the index. When a stream has gaps, a slow sweep walks it in that way,
//! and remembers the sequences that a search could miss. Each search also tries those sequences.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{RawMessageError, RawMessageErrorKind, Stream};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::QueueError;

const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// A sweep passes at most 100 messages or 500 kB a second. It reads each message twice.
const PAUSE_FOR_EACH_MESSAGE: Duration = Duration::from_millis(10);
const PAUSE_FOR_EACH_BYTE: Duration = Duration::from_micros(2);

/// Maps a subject to the filter that searches use for it, or to `None` if nothing searches for it.
pub type FilterOf = fn(&str) -> Option<String>;
/// For each filter, the sequences of its oldest message, its newest, and those that the index has lost.
type KnownSequences = BTreeMap<String, BTreeSet<u64>>;

pub struct Finder {
    stream: Stream<()>,
    filter_of: FilterOf,
    known: Mutex<KnownSequences>,
}

/// A new sweep is needed only when one of these changes.
#[derive(PartialEq)]
struct IndexState {
    removed_messages: u64,
    /// Each server has an index of its own, and the leader answers the searches.
    leader: Option<String>,
}

/// How far one sweep has come.
#[derive(Default)]
struct Sweep {
    /// The sequence of the last message that the sweep has passed.
    position: u64,
    /// The sequence of the last message of each filter that the sweep has passed.
    newest: BTreeMap<String, u64>,
    known: KnownSequences,
}

impl Finder {
    pub fn new(stream: Stream<()>, filter_of: FilterOf) -> Self {
        Self { stream, filter_of, known: Mutex::default() }
    }

    /// The first message that matches the filter, and whose sequence is `from` or more.
    pub async fn next(&self, filter: &str, from: u64) -> Result<Option<StreamMessage>, QueueError> {
        let indexed = next_indexed(&self.stream, filter, from).await?;
        let before = indexed.as_ref().map_or(u64::MAX, |message| message.sequence);
        let mut earlier = self.known_of(filter);
        earlier.retain(|sequence| (from..before).contains(sequence));
        Ok(self.first_still_stored(filter, earlier).await?.or(indexed))
    }

    /// The newest message that matches the filter. Before version 2.12.5, NATS finds none after
    /// the one that was newest has been removed.
    pub async fn last(&self, filter: &str) -> Result<Option<StreamMessage>, QueueError> {
        match found(self.stream.get_last_raw_message_by_subject(filter).await)? {
            Some(indexed) => Ok(Some(indexed)),
            None => self.first_still_stored(filter, self.known_of(filter).into_iter().rev()).await,
        }
    }

    fn known_of(&self, filter: &str) -> BTreeSet<u64> {
        self.known.lock().get(filter).cloned().unwrap_or_default()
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

    /// Keeps the known sequences current, until this future is dropped.
    pub async fn keep_sweeping(&self) -> Infallible {
        let mut swept: Option<IndexState> = None;
        loop {
            // After a failure, the stream is swept again, since its leader may have restarted.
            swept = self.sweep_if_changed(swept).await.ok();
            sleep(SWEEP_INTERVAL).await;
        }
    }

    /// Sweeps if the state of the index differs from `swept`, and returns the current state.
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
            self.known.lock().clear();
        } else if swept.as_ref() != Some(&state) {
            self.sweep(last_sequence).await;
        }
        Ok(state)
    }

    /// Walks the stream up to `last_sequence`, and replaces the known sequences.
    async fn sweep(&self, last_sequence: u64) {
        let mut sweep = Sweep::default();
        while sweep.position < last_sequence {
            // A long sweep waits out a failure, since starting again might never reach the end.
            let pause = self.pass_one_message(&mut sweep).await.unwrap_or(SWEEP_INTERVAL);
            sleep(pause).await;
        }
        for (filter, sequence) in sweep.newest {
            sweep.known.entry(filter).or_default().insert(sequence);
        }
        *self.known.lock() = sweep.known;
    }

    /// Takes the sweep past its next message, and returns how long the sweep must then pause.
    async fn pass_one_message(&self, sweep: &mut Sweep) -> Result<Duration, QueueError> {
        let next_stored = self.stream.get_first_raw_message_by_subject(">", sweep.position + 1);
        let Some(StreamMessage { subject, sequence, payload, .. }) = found(next_stored.await)?
        else {
            sweep.position = u64::MAX;
            return Ok(Duration::ZERO);
        };
        if let Some(filter) = (self.filter_of)(&subject) {
            let is_worth_knowing = match sweep.newest.get(&filter) {
                Some(previous) => self.is_lost(&filter, *previous, sequence).await?,
                None => true,
            };
            if is_worth_knowing {
                sweep.known.entry(filter.clone()).or_default().insert(sequence);
                // Searches use the sequence at once, since the rest of the sweep may take long.
                self.known.lock().entry(filter.clone()).or_default().insert(sequence);
            }
            sweep.newest.insert(filter, sequence);
        }
        sweep.position = sequence;
        let bytes = u32::try_from(payload.len()).unwrap_or(u32::MAX);
        Ok(PAUSE_FOR_EACH_MESSAGE + PAUSE_FOR_EACH_BYTE * bytes)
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
        // The search also misses a message that has been removed since the sweep read it.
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
