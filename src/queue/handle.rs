//! The queue as every thread sees it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::QueueError;
use super::census::{Backlog, Census};
use super::link::{Link, Stored};
use super::message::{self, QueuedCall};
use super::subject::{CallSubject, key_names};
use crate::config::{Config, QueueStreams, Secret};
use crate::inventory::Inventory;
use crate::model::Keyring;
use crate::openfaas::FunctionId;

/// How long a caller waits for the first connection after a start or a reload.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
/// How long a caller waits while JetStream does not answer, as during the choice of a new leader.
pub const CALLER_PATIENCE: Duration = Duration::from_secs(3);
/// NATS takes 1 MiB by default. A call must also fit into the failed stream, with its cause.
pub const MAX_MESSAGE_BYTES: usize = 1_000_000;

/// A federator has one, with or without `queue` in its routing file. The keeper keeps it current.
pub struct Queue {
    pub(super) inventory: Arc<Inventory>,
    pub(super) state: watch::Sender<LinkState>,
    /// The last census, with the calls that this federator has added since.
    pub(super) census: Mutex<Census>,
    /// Tells the keeper of a lane that the census did not have.
    pub(super) has_new_lane: Notify,
}

/// The link, or why there is none, under the settings that the keeper has last tried.
pub(super) struct LinkState {
    pub settings: Option<QueueStreams>,
    pub link: Result<Arc<Link>, QueueError>,
}

impl LinkState {
    pub fn untried() -> Self {
        Self { settings: None, link: Err(QueueError::away("it has not been reached yet")) }
    }
}

impl Queue {
    pub fn new(inventory: Arc<Inventory>) -> Arc<Self> {
        Arc::new(Self {
            inventory,
            state: watch::Sender::new(LinkState::untried()),
            census: Mutex::default(),
            has_new_lane: Notify::new(),
        })
    }

    /// Stores a call within its sender's share of the queue, and returns the call's ID.
    pub async fn submit(&self, call: &QueuedCall, body: &[u8]) -> Result<String, QueueError> {
        let link = self.link().await?;
        let subject = CallSubject::of(call, body.len(), &self.keys());
        if !self.census.lock().has_room_for(&subject, link.settings.max_bytes) {
            return Err(QueueError::Full);
        }
        let sequence = self.store(&link, call, body, CALLER_PATIENCE).await?;
        Ok(call.id(sequence))
    }

    /// Stores a call or a callback whatever its sender holds already, and returns its sequence.
    pub(super) async fn store(
        &self,
        link: &Link,
        call: &QueuedCall,
        body: &[u8],
        patience: Duration,
    ) -> Result<u64, QueueError> {
        self.store_as(link, call.nonce.to_string(), call, body, patience).await
    }

    /// JetStream keeps only the first of the messages that have one `message_id`.
    pub(super) async fn store_as(
        &self,
        link: &Link,
        message_id: String,
        call: &QueuedCall,
        body: &[u8],
        patience: Duration,
    ) -> Result<u64, QueueError> {
        let keys = self.keys();
        let subject = CallSubject::of(call, body.len(), &keys);
        let subject_text = link.subjects().call(&subject);
        let payload = message::seal((&keys, keys.first().id), &subject_text, call, body)
            .ok_or(QueueError::Unsealed)?;
        if payload.len() > MAX_MESSAGE_BYTES {
            return Err(QueueError::TooLarge);
        }
        // It is counted first, so that calls which arrive together see each other.
        let is_new_lane = {
            let mut census = self.census.lock();
            let is_new_lane = !census.lanes.contains_key(&subject.lane);
            census.add(&subject, 1);
            is_new_lane
        };
        if is_new_lane {
            self.has_new_lane.notify_one();
        }
        let message = PublishMessage::build().payload(payload).message_id(message_id);
        let Stored::At(sequence) = link.store(&subject_text, message, patience).await? else {
            return Err(QueueError::Unconfirmed);
        };
        if !call.is_callback()
            && let Some(id) = call.call_id.as_ref()
        {
            // Without this note the call cannot be cancelled, but it is stored all the same.
            let note = PublishMessage::build().payload(sequence.to_string().into());
            let _ = link.store(&link.subjects().waiting_id(id), note, Duration::ZERO).await;
        }
        Ok(sequence)
    }

    /// Each function's part of the queue, or why that is not known.
    pub fn backlogs(&self) -> Result<BTreeMap<FunctionId, Backlog>, QueueError> {
        self.current_link()?;
        Ok(self.census.lock().functions.clone())
    }

    /// As last seen. `None` if the function had no waiting or failed call.
    pub fn backlog_of(&self, function: &FunctionId) -> Option<Backlog> {
        self.census.lock().functions.get(function).cloned()
    }

    /// Whether a waiting call is sealed with a line of the key file that matches the predicate.
    pub fn needs_key(&self, is_asked_about: impl Fn(&Secret) -> bool) -> Result<bool, QueueError> {
        let view = self.inventory.current();
        let lines = view.config().keys.iter().zip(key_names(&view.keys));
        let names: Vec<String> =
            lines.filter(|(line, _)| is_asked_about(line)).map(|(_, name)| name).collect();
        if names.is_empty() || view.config().queue.is_none() {
            return Ok(false);
        }
        self.current_link()?;
        let census = self.census.lock();
        Ok(names.iter().any(|name| census.keys.contains(name)))
    }

    /// Why the routing file `next` must not be put in force, if a waiting call stands against it.
    pub fn objection_to(&self, next: &Config) -> Option<String> {
        let cause = match self.needs_key(|line| !next.keys.contains(line)) {
            Ok(false) => return None,
            Ok(true) => "waiting calls still need",
            Err(_) => "waiting calls may need, since the queue cannot be read now",
        };
        Some(format!(
            "the key file has lost a key that {cause}. Put that key back, as its last line"
        ))
    }

    pub(super) fn keys(&self) -> Arc<Keyring> {
        self.inventory.current().keys.clone()
    }

    /// Waits briefly if the keeper has yet to try the routing file's settings.
    pub(super) async fn link(&self) -> Result<Arc<Link>, QueueError> {
        let view = self.inventory.current();
        let wanted = &view.config().queue.as_ref().ok_or(QueueError::Off)?.streams;
        let mut states = self.state.subscribe();
        let tried = states.wait_for(|state| state.settings.as_ref() == Some(wanted));
        match timeout(CONNECT_PATIENCE, tried).await {
            Ok(Ok(state)) => state.link.clone(),
            _ => LinkState::untried().link,
        }
    }

    pub(super) fn current_link(&self) -> Result<Arc<Link>, QueueError> {
        self.state.borrow().link.clone()
    }

    pub(super) fn is_current(&self, link: &Arc<Link>) -> bool {
        self.current_link().is_ok_and(|current| Arc::ptr_eq(&current, link))
    }

    /// The NATS servers that should keep the calls, and were not answering at the last census.
    pub fn servers_away(&self) -> Vec<String> {
        self.census.lock().servers_away.clone()
    }

    /// Counts the streams now. The keeper does so each second.
    pub async fn take_census(&self) -> Result<(), QueueError> {
        self.take_census_over(&*self.link().await?).await
    }

    pub(super) async fn take_census_over(&self, link: &Link) -> Result<(), QueueError> {
        let before = self.census.lock().functions.clone();
        let census = Census::take(link, &before).await?;
        *self.census.lock() = census;
        self.has_new_lane.notify_one();
        Ok(())
    }
}
