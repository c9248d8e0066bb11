//! Takes one message from JetStream a step further.
//!
//! | The ledger says | The step |
//! |---|---|
//! | Nothing, or "waiting" | Once the call is due, write "started" and send it, unless it is too old |
//! | "Started" | Leave it while its federator is alive. Otherwise the attempt may have run. |
//! | Nothing, though it may have forgotten a start | The attempt may have run |
//! | Something unreadable | Leave it to another federator. At `max_age`, the attempt may have run. |
//! | "Ended" | Pass the result on |
//! | "Done" | Acknowledge the message |

use std::time::Duration;

use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;
use http::StatusCode;
use jiff::Timestamp;
use tokio::time::Instant;

use super::attempt::{self, Attempt, FunctionCaller};
use super::ending::{Effort, Opened};
use super::ledger::{Content, Entry, Ledger, Replaced, State, Tries};
use super::link::Link;
use super::message::{Callback, Target, Unreadable};
use super::unreadable::UnreadableMessage;
use super::{Queue, QueueError, presence, strays};
use crate::config::QueueConfig;
use crate::policy::retry::AttemptKind;

/// How long a write is tried while JetStream is away. Giving up leaves a call that ran in doubt.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
/// A message that this federator cannot read comes back after this long, perhaps to another.
const UNREADABLE_WAIT: Duration = Duration::from_secs(5);

/// One delivery of one message.
pub struct Delivery<'a, Caller> {
    pub queue: &'a Queue,
    pub link: &'a Link,
    pub settings: &'a QueueConfig,
    pub caller: &'a Caller,
    pub callback_client: &'a reqwest::Client,
    pub message: &'a Message,
}

/// What a delivery came to.
pub struct Handled {
    /// What JetStream is told. With `None`, it delivers the message again after a while.
    pub reply: Option<AckKind>,
    /// Whether the function, or the callback's server, could not take the call.
    pub was_turned_away: bool,
}

/// JetStream's facts about a message.
struct Arrival {
    sequence: u64,
    /// Whether this is the first time that JetStream delivers the call.
    is_first: bool,
    stored_at: Timestamp,
}

/// One call while a delivery works on it.
struct Work<'a, Caller> {
    delivery: &'a Delivery<'a, Caller>,
    arrival: Arrival,
    opened: Opened,
    ledger: Ledger<'a>,
}

impl Handled {
    const LEFT: Self = Self { reply: None, was_turned_away: false };
    const DONE: Self = Self { reply: Some(AckKind::Ack), was_turned_away: false };

    fn again_after(wait: Duration, was_turned_away: bool) -> Self {
        Self { reply: Some(AckKind::Nak(Some(wait))), was_turned_away }
    }
}

impl<Caller: FunctionCaller> Delivery<'_, Caller> {
    pub async fn handle(&self) -> Result<Handled, QueueError> {
        let info = self.message.info().map_err(QueueError::away)?;
        let is_copy = self.message.headers.as_ref().is_some_and(strays::is_copy);
        let arrival = Arrival {
            sequence: info.stream_sequence,
            is_first: info.delivered == 1 && !is_copy,
            stored_at: Timestamp::from_second(info.published.unix_timestamp()).unwrap_or_default(),
        };
        let (subject, payload) = (&self.message.subject, &self.message.payload);
        let opened = match Opened::read(self.queue, subject, payload, arrival.sequence) {
            Ok(opened) => opened,
            Err(cause) => return self.defer_or_fail_unreadable(&arrival, cause).await,
        };
        let ledger = opened.ledger(self.queue, self.link, PATIENCE);
        Work { delivery: self, arrival, opened, ledger }.advance().await
    }

    async fn defer_or_fail_unreadable(
        &self,
        &Arrival { sequence, stored_at, .. }: &Arrival,
        cause: Unreadable,
    ) -> Result<Handled, QueueError> {
        let (subject, payload) = (&self.message.subject, &self.message.payload);
        let unreadable = UnreadableMessage { subject, payload, sequence, stored_at, cause };
        let has_failed =
            unreadable.fail_unless_for_another(self.queue, self.link, PATIENCE).await?;
        Ok(if has_failed { Handled::DONE } else { Handled::again_after(UNREADABLE_WAIT, false) })
    }
}

impl<Caller: FunctionCaller> Work<'_, Caller> {
    /// The table at the top of this file. After a write that another has beaten, it is asked again.
    async fn advance(&self) -> Result<Handled, QueueError> {
        // Most calls have no entry at their first delivery. If one has, the first write finds out.
        let is_first = self.arrival.is_first;
        let mut entry = if is_first { Entry::default() } else { self.ledger.read().await? };
        loop {
            let step = match entry.content.clone() {
                Content::Known(State::Done) => return Ok(Handled::DONE),
                Content::Known(State::Ended(_)) => {
                    self.opened.pass_on(&self.ledger, entry).await?;
                    return Ok(Handled::DONE);
                }
                Content::Known(State::Started { tries, is_idempotent }) => {
                    if !presence::is_abandoned(&self.ledger, &entry).await? {
                        return Ok(Handled::LEFT);
                    }
                    let cause = "the federator that was sending it has stopped, or lost NATS";
                    self.settle_abandoned(&entry, Start { tries, is_idempotent }, cause).await?
                }
                Content::Known(State::Waiting { tries, cause, due_at }) => {
                    if let Some(wait) = self.wait_until(due_at) {
                        return Ok(Handled::again_after(wait, false));
                    }
                    self.send(&entry, tries, &cause).await?
                }
                Content::Unreadable if !self.time_left().is_zero() => {
                    return Ok(Handled::again_after(UNREADABLE_WAIT, false));
                }
                Content::Absent if is_first || !self.may_be_forgotten().await? => {
                    self.send(&entry, Tries::default(), "it was never sent").await?
                }
                Content::Absent | Content::Unreadable => {
                    let cause = "the record of its earlier attempts is lost";
                    self.settle_abandoned(&entry, self.start(Tries::default()), cause).await?
                }
            };
            match step {
                Step::Handled(handled) => return Ok(handled),
                Step::Continue(last) => entry = last,
            }
        }
    }

    /// What is left of a call's wait. A stray's copy can come before the next attempt is due.
    fn wait_until(&self, due_at: Option<Timestamp>) -> Option<Duration> {
        let wait = Duration::try_from(due_at?.duration_since(Timestamp::now())).ok()?;
        Some(wait.min(self.time_left())).filter(|wait| !wait.is_zero())
    }

    async fn may_be_forgotten(&self) -> Result<bool, QueueError> {
        // The first time is on a federator's clock, and the second on a NATS server's.
        let since = self.opened.call.accepted_at.min(self.arrival.stored_at);
        self.ledger.may_have_forgotten(since).await
    }

    fn start(&self, tries: Tries) -> Start {
        Start {
            tries,
            is_idempotent: self.opened.retry_settings(self.delivery.queue).is_idempotent,
        }
    }

    async fn send(&self, seen: &Entry, tries: Tries, last_cause: &str) -> Result<Step, QueueError> {
        let start = self.start(tries);
        if self.time_left().is_zero() {
            let max_age = humantime::format_duration(self.delivery.settings.streams.max_age);
            let cause =
                format!("it has waited for the queue's `max_age` of {max_age}: {last_cause}");
            let expiry = Attempt::own(AttemptKind::Refused, StatusCode::SERVICE_UNAVAILABLE, cause);
            return self.settle(seen, start, expiry, Duration::ZERO).await;
        }
        let started = State::Started { tries, is_idempotent: start.is_idempotent };
        let started = match self.ledger.replace(seen, started, Bytes::new()).await? {
            Replaced::Won(started) => started,
            Replaced::Lost(last) => return Ok(Step::Continue(last)),
        };
        tokio::select! {
            step = self.attempt(&started, start) => step,
            never = presence::show(&self.ledger) => match never {},
        }
    }

    async fn attempt(&self, started: &Entry, start: Start) -> Result<Step, QueueError> {
        let began = Instant::now();
        let Delivery { caller, callback_client, settings, .. } = self.delivery;
        let Opened { call, body, id, .. } = &self.opened;
        let attempt = match &call.target {
            Target::Callback(Callback::Url(url)) => {
                attempt::post_callback(
                    callback_client,
                    settings,
                    url,
                    (&call.headers).into(),
                    body.clone(),
                )
                .await
            }
            _ => caller.call(call, id, body).await,
        };
        self.settle(started, start, attempt, began.elapsed()).await
    }

    /// Ends an attempt whose federator never said how it went.
    async fn settle_abandoned(
        &self,
        seen: &Entry,
        start: Start,
        cause: &str,
    ) -> Result<Step, QueueError> {
        let cause = format!("it may have run: {cause}");
        let attempt = Attempt::own(AttemptKind::MayHaveRun, StatusCode::BAD_GATEWAY, cause);
        self.settle(seen, start, attempt, Duration::ZERO).await
    }

    /// Writes what follows from an attempt: a wait for the next, or the call's result.
    async fn settle(
        &self,
        seen: &Entry,
        Start { tries: before, is_idempotent: was_idempotent }: Start,
        attempt: Attempt,
        took: Duration,
    ) -> Result<Step, QueueError> {
        // A deploy during the attempt may have changed the function, so both times count.
        let mut retry = self.opened.retry_settings(self.delivery.queue);
        retry.is_idempotent &= was_idempotent;
        let did_not_run = attempt.kind == AttemptKind::DidNotRun;
        let tries = Tries {
            all: before.all.saturating_add(1),
            runs: before.runs.saturating_add(u32::from(!did_not_run)),
        };
        let failure = attempt.failure();
        if !retry.tries_again(attempt.kind, attempt.status.as_u16(), tries.runs) {
            let effort = Effort { took, retries: before.runs, max_retries: retry.max_retries() };
            let (state, body) = self.opened.ended(attempt, failure, &effort);
            let (Replaced::Won(last) | Replaced::Lost(last)) =
                self.ledger.replace(seen, state, body).await?;
            return Ok(Step::Continue(last));
        }
        let cause =
            failure.unwrap_or_else(|| format!("it was answered with {}", attempt.status.as_u16()));
        let wait = retry.wait(before.all, attempt.retry_after()).min(self.time_left());
        let due_at = Timestamp::now().checked_add(wait).ok();
        let waiting = State::Waiting { tries, cause, due_at };
        Ok(match self.ledger.replace(seen, waiting, Bytes::new()).await? {
            Replaced::Won(_) => Step::Handled(Handled::again_after(wait, did_not_run)),
            // Whoever has written in this federator's place also tells JetStream.
            Replaced::Lost(_) => Step::Handled(Handled::LEFT),
        })
    }

    fn time_left(&self) -> Duration {
        self.delivery.settings.streams.time_left(self.opened.call.accepted_at, Timestamp::now())
    }
}

/// How things stood when an attempt began.
#[derive(Clone, Copy)]
struct Start {
    tries: Tries,
    is_idempotent: bool,
}

enum Step {
    Handled(Handled),
    /// The call now has this entry, and the table decides again.
    Continue(Entry),
}
