//! Takes one message from JetStream a step further.
//!
//! | The ledger says | The step |
//! |---|---|
//! | Nothing, or "waiting" | Write "started" and send the call, unless the call is too old |
//! | "Started", one delivery ago | Leave it. Its federator may be alive, and have missed a heartbeat. |
//! | "Started", two deliveries ago | Its federator has died, so the attempt may have run |
//! | "Ended" | Pass the result on |
//! | "Done" | Acknowledge the message |

use std::time::Duration;

use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;
use http::StatusCode;
use jiff::Timestamp;
use tokio::time::Instant;

use super::attempt::{self, Attempt, FunctionCaller};
use super::ending::{Effort, Failure, Opened};
use super::ledger::{Entry, Ledger, Replaced, State, Tries};
use super::link::Link;
use super::message::{self, Callback, FailedCall, Target, Unreadable};
use super::subject::{CallSubject, key_names};
use super::{Queue, QueueError};
use crate::config::QueueConfig;
use crate::openfaas::header;
use crate::openfaas::path::CallPath;
use crate::policy::retry::{AttemptKind, RetrySettings};
use crate::policy::routing::resolve;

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
    /// 1 for the message's first delivery.
    delivery: u64,
    stored_at: Timestamp,
}

/// One call while a delivery works on it.
struct Work<'a, Caller> {
    delivery: &'a Delivery<'a, Caller>,
    arrival: Arrival,
    opened: Opened,
    ledger: Ledger<'a>,
    retry: RetrySettings,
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
        let arrival = Arrival {
            sequence: info.stream_sequence,
            delivery: info.delivered.unsigned_abs(),
            stored_at: Timestamp::from_second(info.published.unix_timestamp()).unwrap_or_default(),
        };
        let opened =
            match message::open(&self.queue.keys(), &self.message.subject, &self.message.payload) {
                Ok((call, body)) => {
                    Opened { id: message::QueuedCall::id(&call, arrival.sequence), call, body }
                }
                Err(cause) => return self.set_aside(&arrival, cause).await,
            };
        let ledger = Ledger {
            queue: self.queue,
            link: self.link,
            nonce: opened.call.nonce,
            patience: PATIENCE,
        };
        let retry = self.retry_settings(&opened);
        Work { delivery: self, arrival, opened, ledger, retry }.advance().await
    }

    /// A message that another federator may be able to read waits for that one, until `max_age`.
    async fn set_aside(&self, arrival: &Arrival, cause: Unreadable) -> Result<Handled, QueueError> {
        let Some(subject) = CallSubject::parse(&self.message.subject) else {
            return Ok(Handled::LEFT);
        };
        let is_for_another = cause == Unreadable::LaterVersion
            || !key_names(&self.queue.keys()).contains(&subject.key);
        if is_for_another && !self.time_left(arrival.stored_at).is_zero() {
            return Ok(Handled::again_after(UNREADABLE_WAIT, false));
        }
        let id = format!("unreadable-{}", arrival.sequence);
        let failed =
            FailedCall { id: id.clone(), status: 500, cause: cause.to_string(), call: None };
        let failure = Failure { function: subject.lane.function, key: id, failed };
        failure.store(self.queue, self.link, &[], PATIENCE).await?;
        Ok(Handled::DONE)
    }

    /// How much longer a call that was accepted at that time may wait.
    fn time_left(&self, accepted_at: Timestamp) -> Duration {
        let age =
            Duration::try_from(Timestamp::now().duration_since(accepted_at)).unwrap_or_default();
        self.settings.streams.max_age.saturating_sub(age)
    }

    fn retry_settings(&self, Opened { call, .. }: &Opened) -> RetrySettings {
        let Some(target) = call.path() else { return RetrySettings::of_url_callback() };
        let (path, _) = target.split_once('?').unwrap_or((target, ""));
        let view = self.queue.inventory.current();
        let found =
            CallPath::parse(path).and_then(|path| resolve::locate(&view.snapshot, &path).ok());
        let Some(found) = found else { return RetrySettings::default() };
        let headers = http::HeaderMap::from(&call.headers);
        let chosen = match &call.target {
            Target::Function { admitted, .. } => {
                let pinned = headers.get(&header::REVISION).and_then(|value| value.to_str().ok());
                pinned.or(admitted.revision.as_deref())
            }
            Target::Callback(_) => None,
        };
        RetrySettings::of(found.function, found.revision.or(chosen))
    }
}

impl<Caller: FunctionCaller> Work<'_, Caller> {
    /// The table at the top of this file. After a write that another has beaten, it is asked again.
    async fn advance(&self) -> Result<Handled, QueueError> {
        // Most calls have no entry at their first delivery. If one has, the first write finds out.
        let is_first = self.arrival.delivery == 1;
        let mut entry = if is_first { Entry::default() } else { self.ledger.read().await? };
        loop {
            let step = match entry.state.clone() {
                Some(State::Done) => return Ok(Handled::DONE),
                Some(State::Ended(_)) => {
                    self.opened.pass_on(&self.ledger, entry).await?;
                    return Ok(Handled::DONE);
                }
                Some(State::Started { delivery, .. }) if self.arrival.delivery < delivery + 2 => {
                    return Ok(Handled::LEFT);
                }
                Some(State::Started { tries, is_idempotent, .. }) => {
                    self.take_over(
                        &entry,
                        tries,
                        is_idempotent,
                        "the federator that was sending it has stopped",
                    )
                    .await?
                }
                Some(State::Waiting { tries, cause }) => self.send(&entry, tries, &cause).await?,
                // The entry is sealed with a key that this federator lacks.
                None if entry.sequence > 0 && !self.time_left().is_zero() => {
                    return Ok(Handled::again_after(UNREADABLE_WAIT, false));
                }
                None if entry.sequence > 0
                    || (!is_first
                        && self.ledger.may_have_forgotten(self.arrival.stored_at).await?) =>
                {
                    let cause = "the record of its earlier attempts is lost";
                    self.take_over(&entry, Tries::default(), self.retry.is_idempotent, cause)
                        .await?
                }
                None => self.send(&entry, Tries::default(), "its turn never came").await?,
            };
            match step {
                Step::Handled(handled) => return Ok(handled),
                Step::Continue(last) => entry = last,
            }
        }
    }

    async fn send(&self, seen: &Entry, tries: Tries, last_cause: &str) -> Result<Step, QueueError> {
        if self.time_left().is_zero() {
            let max_age = humantime::format_duration(self.delivery.settings.streams.max_age);
            let cause =
                format!("it has waited for the queue's `max_age` of {max_age}: {last_cause}");
            let expiry = Attempt::own(AttemptKind::Refused, StatusCode::SERVICE_UNAVAILABLE, cause);
            return self.settle(seen, tries, expiry, Duration::ZERO).await;
        }
        let (delivery, is_idempotent) = (self.arrival.delivery, self.retry.is_idempotent);
        let started = State::Started { tries, delivery, is_idempotent };
        let started = match self.ledger.replace(seen, started, Bytes::new()).await? {
            Replaced::Won(started) => started,
            Replaced::Lost(last) => return Ok(Step::Continue(last)),
        };
        let began = Instant::now();
        let Delivery { caller, callback_client, settings, .. } = self.delivery;
        let Opened { call, body, id } = &self.opened;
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
        self.settle(&started, tries, attempt, began.elapsed()).await
    }

    /// Ends an attempt whose federator never said how it went.
    async fn take_over(
        &self,
        seen: &Entry,
        tries: Tries,
        was_idempotent: bool,
        cause: &str,
    ) -> Result<Step, QueueError> {
        // The function may have been deployed as idempotent only since the attempt began.
        let kind = if was_idempotent { AttemptKind::MayHaveRun } else { AttemptKind::Refused };
        let attempt =
            Attempt::own(kind, StatusCode::BAD_GATEWAY, format!("it may have run: {cause}"));
        self.settle(seen, tries, attempt, Duration::ZERO).await
    }

    /// Writes what follows from an attempt: a wait for the next, or the call's result.
    async fn settle(
        &self,
        seen: &Entry,
        before: Tries,
        attempt: Attempt,
        took: Duration,
    ) -> Result<Step, QueueError> {
        let did_not_run = attempt.kind == AttemptKind::DidNotRun;
        let tries = Tries {
            all: before.all.saturating_add(1),
            runs: before.runs.saturating_add(u32::from(!did_not_run)),
        };
        let failure = attempt.failure();
        if !self.retry.tries_again(attempt.kind, attempt.status.as_u16(), tries.runs) {
            let effort = Effort {
                took,
                retries: before.runs,
                max_retries: self.retry.attempts.saturating_sub(1),
            };
            let (state, body) = self.opened.ended(attempt, failure, &effort);
            let (Replaced::Won(last) | Replaced::Lost(last)) =
                self.ledger.replace(seen, state, body).await?;
            return Ok(Step::Continue(last));
        }
        let cause =
            failure.unwrap_or_else(|| format!("it was answered with {}", attempt.status.as_u16()));
        let wait = self.retry.wait(before.all, attempt.retry_after()).min(self.time_left());
        Ok(match self.ledger.replace(seen, State::Waiting { tries, cause }, Bytes::new()).await? {
            Replaced::Won(_) => Step::Handled(Handled::again_after(wait, did_not_run)),
            // Whoever has written in this federator's place also tells JetStream.
            Replaced::Lost(_) => Step::Handled(Handled::LEFT),
        })
    }

    fn time_left(&self) -> Duration {
        self.delivery.time_left(self.opened.call.accepted_at)
    }
}

enum Step {
    Handled(Handled),
    /// The call now has this entry, and the table decides again.
    Continue(Entry),
}
