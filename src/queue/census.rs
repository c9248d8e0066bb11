//! What the streams hold, counted once a second, and who may add to that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::QueueError;
use super::link::{self, Link, Survey};
use super::subject::{CallSubject, LaneId, Subjects};
use crate::openfaas::FunctionId;

/// Reading a time costs a whole message. So a census reads only this many functions' times, and
/// keeps each for a while.
const TIMES_READ_AT_ONCE: usize = 16;
const TIMES_KEPT_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Census {
    pub functions: BTreeMap<FunctionId, Backlog>,
    /// The bytes in each lane that has messages.
    pub lanes: BTreeMap<LaneId, u64>,
    /// The names of the keys that waiting messages are sealed with.
    pub keys: BTreeSet<String>,
    /// When the calls stream was made. Another time means that NATS has lost the stream.
    pub stream_created: Timestamp,
    pub servers_away: Vec<String>,
    bytes: u64,
    bytes_by_namespace: BTreeMap<String, u64>,
    bytes_by_sender: BTreeMap<String, u64>,
}

/// One function's part of the queue.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// The calls that wait or run, and the callbacks that wait.
    pub waiting: u64,
    pub waiting_since: Option<Timestamp>,
    /// The calls and callbacks in the failed stream.
    pub failed: u64,
    pub last_failure: Option<Timestamp>,
    times_read: Option<Instant>,
}

impl Census {
    /// Counts the streams. The times come from `before`, where they are recent.
    pub async fn take(
        link: &Link,
        before: &BTreeMap<FunctionId, Backlog>,
    ) -> Result<Self, QueueError> {
        let Survey { created, servers_away, counts } = link::survey(&link.calls, ">").await?;
        let mut census = Self { stream_created: created, servers_away, ..Self::default() };
        for (subject, count) in counts {
            if let Some(subject) = CallSubject::parse(&subject) {
                census.add(&subject, count as u64);
            }
        }
        for (subject, count) in
            link::survey(&link.failed, &link.subjects().all_failed()).await?.counts
        {
            if let Some(function) = Subjects::function_of_failed(&subject) {
                census.functions.entry(function).or_default().failed = count as u64;
            }
        }
        for (function, backlog) in &mut census.functions {
            if let Some(earlier) = before.get(function) {
                backlog.keep_times_of(earlier);
            }
        }
        let mut outdated: Vec<(&FunctionId, &mut Backlog)> =
            census.functions.iter_mut().filter(|(_, backlog)| backlog.needs_times()).collect();
        outdated.sort_by_key(|(_, backlog)| backlog.times_read);
        for (function, backlog) in outdated.into_iter().take(TIMES_READ_AT_ONCE) {
            backlog.read_times(link, function).await?;
        }
        Ok(census)
    }

    pub fn add(&mut self, subject: &CallSubject, count: u64) {
        let bytes = subject.bytes * count;
        let function = &subject.lane.function;
        self.bytes += bytes;
        *self.bytes_by_namespace.entry(function.namespace.to_string()).or_default() += bytes;
        *self.bytes_by_sender.entry(subject.sender.clone()).or_default() += bytes;
        *self.lanes.entry(subject.lane.clone()).or_default() += bytes;
        self.functions.entry(function.clone()).or_default().waiting += count;
        self.keys.insert(subject.key.clone());
    }

    /// Whether one more call may wait. A sender may hold half of what is still free, and a namespace
    /// twice what is free. So a sender stops at a third of the queue, a namespace at two thirds, and
    /// room is always left for the next.
    pub fn has_room_for(&self, subject: &CallSubject, max_bytes: u64) -> bool {
        let free = max_bytes.saturating_sub(self.bytes);
        let of_sender = self.bytes_by_sender.get(&subject.sender).copied().unwrap_or(0);
        let of_namespace = self.bytes_by_namespace.get(&*subject.lane.function.namespace);
        of_sender < free / 2 && of_namespace.copied().unwrap_or(0) / 2 < free
    }

    /// Whether a function's callbacks hold a sender's share. A result cannot be refused, so the
    /// function's calls then wait, or small calls with large answers would fill the queue.
    pub fn has_callback_backlog(&self, function: &FunctionId, max_bytes: u64) -> bool {
        let lane = LaneId { function: function.clone(), is_callbacks: true };
        let free = max_bytes.saturating_sub(self.bytes);
        self.lanes.get(&lane).is_some_and(|bytes| *bytes >= free / 2)
    }
}

impl Backlog {
    fn keep_times_of(&mut self, earlier: &Self) {
        if self.waiting > 0 {
            self.waiting_since = earlier.waiting_since;
        }
        if self.failed > 0 {
            self.last_failure = earlier.last_failure;
        }
        self.times_read = earlier.times_read;
    }

    fn needs_times(&self) -> bool {
        (self.waiting > 0 && self.waiting_since.is_none())
            || (self.failed > 0 && self.last_failure.is_none())
            || self.times_read.is_none_or(|read| read.elapsed() >= TIMES_KEPT_FOR)
    }

    async fn read_times(&mut self, link: &Link, function: &FunctionId) -> Result<(), QueueError> {
        if self.waiting > 0 {
            let mut oldest = Vec::new();
            for is_callbacks in [false, true] {
                let lane =
                    link.subjects().lane(&LaneId { function: function.clone(), is_callbacks });
                oldest.extend(link.calls_finder.next(&lane, 1).await?);
            }
            self.waiting_since = oldest.iter().map(link::stored_at).min();
        }
        if self.failed > 0 {
            let subject = link.subjects().failed(function);
            let newest = link.failed_finder.last(&subject).await?;
            // The old time is kept, since after a drop the search can find nothing until the next sweep.
            self.last_failure = newest.as_ref().map(link::stored_at).or(self.last_failure);
        }
        self.times_read = Some(Instant::now());
        Ok(())
    }
}
