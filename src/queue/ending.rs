//! A call's one result: the entry that decides it, the callback, and the note of a failure.
//!
//! The result goes into the ledger first. Whoever finds it there can then pass it on, and doing so
//! twice does no harm, since both messages have IDs that follow from the call's.

use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;

use super::attempt::Attempt;
use super::ledger::{CallResult, Content, Entry, Ledger, Replaced, State};
use super::link::{Link, Stored};
use super::message::{self, FailedCall, QueuedCall, StoredHeaders, Target, Unreadable, Unsealed};
use super::{Queue, QueueError};
use crate::model::KeyId;
use crate::openfaas::{FunctionId, header};
use crate::policy::retry::RetrySettings;
use crate::policy::routing::resolve;

const AGENT: &str = concat!("faas-federated/", env!("CARGO_PKG_VERSION"));
/// With its body, a callback must fit into a message.
const MAX_HEADER_BYTES: usize = 48_000;

/// A call that has been read from the calls stream.
pub struct Opened {
    pub call: QueuedCall,
    pub body: Bytes,
    pub id: String,
    key: KeyId,
}

/// What a callback is told of a call's attempts, as OpenFaaS's queue-worker tells it.
pub struct Effort {
    pub took: Duration,
    pub retries: u32,
    pub max_retries: u32,
}

impl Opened {
    /// Opens the message that has this `sequence` in the calls stream.
    pub fn read(
        queue: &Queue,
        subject: &str,
        payload: &[u8],
        sequence: u64,
    ) -> Result<Self, Unreadable> {
        let Unsealed { head: call, body, key } =
            message::open::<QueuedCall>(&queue.keys(), subject, payload)?;
        Ok(Self { id: call.id(sequence), call, body, key })
    }

    pub fn ledger<'a>(&self, queue: &'a Queue, link: &'a Link, patience: Duration) -> Ledger<'a> {
        Ledger { queue, link, nonce: self.call.nonce, key: self.key, patience }
    }

    /// The settings that the call's function has now.
    pub fn retry_settings(&self, queue: &Queue) -> RetrySettings {
        let call = &self.call;
        let Some(target) = call.path() else { return RetrySettings::of_url_callback() };
        let view = queue.inventory.current();
        let Some(found) = resolve::locate_target(&view.snapshot, target) else {
            return RetrySettings::default();
        };
        let headers = HeaderMap::from(&call.headers);
        let pinned = headers.get(&header::REVISION).and_then(|value| value.to_str().ok());
        let ruled = match &call.target {
            Target::Function { admitted, .. } => admitted.revision.as_deref(),
            Target::Callback(_) => None,
        };
        RetrySettings::of(found.function, found.revision.or(pinned.map(str::trim)), ruled)
    }

    /// The state that ends the call after its `last` attempt, and the body that goes with it.
    /// `failure` says why the call has failed for good, if it has.
    pub fn ended(&self, last: Attempt, failure: Option<String>, effort: &Effort) -> (State, Bytes) {
        let status = last.status.as_u16();
        if self.call.callback().is_some() {
            let body = last.body.clone().unwrap_or_default();
            let headers = StoredHeaders::from(&self.callback_headers(last, effort));
            (State::Ended(CallResult { status, failure, headers }), body)
        } else if failure.is_some() {
            (
                State::Ended(CallResult { status, failure, headers: StoredHeaders::default() }),
                Bytes::new(),
            )
        } else {
            (State::Done, Bytes::new())
        }
    }

    fn callback_headers(&self, last: Attempt, effort: &Effort) -> HeaderMap {
        let Attempt { status, mut headers, body, .. } = last;
        let header_bytes: usize =
            headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 8).sum();
        let are_headers_kept = header_bytes <= MAX_HEADER_BYTES;
        if !are_headers_kept {
            headers.clear();
        }
        for name in [CONTENT_LENGTH, HOST, TRANSFER_ENCODING] {
            headers.remove(name);
        }
        headers
            .entry(CONTENT_TYPE)
            .or_insert(HeaderValue::from_static("text/plain; charset=utf-8"));
        let mut set = |name: &HeaderName, value: &str| {
            if let Ok(value) = value.parse() {
                headers.insert(name, value);
            }
        };
        if body.is_none() || !are_headers_kept {
            set(&header::TRUNCATED, "true");
        }
        set(&header::CALL_ID, &self.id);
        set(&header::DURATION, &format!("{:.6}", effort.took.as_secs_f64()));
        set(&header::FUNCTION_STATUS, status.as_str());
        set(&header::FUNCTION_NAME, &self.call.function_id().to_string());
        set(&header::RETRY, &effort.retries.to_string());
        set(&header::RETRY_MAX, &effort.max_retries.to_string());
        set(&USER_AGENT, AGENT);
        headers
    }

    /// Passes on the result that `entry` holds, if it holds one, and marks the call as done.
    pub async fn pass_on(&self, ledger: &Ledger<'_>, entry: Entry) -> Result<(), QueueError> {
        let Content::Known(State::Ended(result)) = &entry.content else { return Ok(()) };
        let Ledger { queue, link, patience, .. } = *ledger;
        if let Some(callback) = self.call.callback() {
            let callback = QueuedCall {
                nonce: QueuedCall::agreed_nonce(&format!("callback of {}", self.call.nonce)),
                call_id: Some(self.id.clone()),
                accepted_at: Timestamp::now(),
                target: Target::Callback(callback.clone()),
                headers: result.headers.clone(),
                ..self.call.clone()
            };
            queue.store(link, &callback, &entry.body, patience).await?;
        }
        if let Some(cause) = &result.failure {
            let failed = FailedCall {
                id: self.id.clone(),
                status: result.status,
                cause: if self.call.is_callback() {
                    format!("its callback failed: {cause}")
                } else {
                    cause.clone()
                },
                call: Some(self.call.clone()),
                unread_subject: None,
            };
            let failure = Failure {
                function: self.call.function_id(),
                key: self.call.nonce.to_string(),
                failed,
            };
            failure.store(queue, link, &self.body, patience).await?;
        }
        if let Replaced::Won(_) = ledger.replace(&entry, State::Done, Bytes::new()).await?
            && !entry.body.is_empty()
        {
            // Answers would crowd other calls' entries out of the ledger. A call's newest entry must
            // never be deleted, since JetStream's index could then lose the others.
            let _ = link.ledger.delete_message(entry.sequence).await;
        }
        Ok(())
    }
}

/// A call on its way into the failed stream.
pub struct Failure {
    pub function: FunctionId,
    /// The same for each federator that reports this failure.
    pub key: String,
    pub failed: FailedCall,
}

impl Failure {
    pub async fn store(
        &self,
        queue: &Queue,
        link: &Link,
        body: &[u8],
        patience: Duration,
    ) -> Result<(), QueueError> {
        let Self { function, key, failed } = self;
        let subject = link.subjects().failed(function);
        let keys = queue.keys();
        let payload = message::seal((&keys, keys.first().id), &subject, failed, body)
            .ok_or(QueueError::Unsealed)?;
        let entry = PublishMessage::build().payload(payload).message_id(key);
        if let Stored::At(sequence) = link.store(&subject, entry, patience).await? {
            let note = PublishMessage::build().payload(sequence.to_string().into());
            link.store(
                &link.subjects().failed_id(&failed.id),
                note.message_id(format!("id of {key}")),
                patience,
            )
            .await?;
        }
        tracing::warn!(%function, call_id = failed.id, cause = failed.cause, "a queued call has failed for good");
        Ok(())
    }
}
