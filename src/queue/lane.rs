//! Pulls one lane's messages, and gives each a task and a slot.
//!
//! A lane pulls only what it can start at once. So a federator's memory does not grow with the
//! backlog, and no message sits here while another federator could deliver it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::attempt::FunctionCaller;
use super::delivery::{Delivery, Handled};
use super::link::{AGE_MARGIN, Link};
use super::strays::StraySearch;
use super::subject::LaneId;
use super::{Queue, QueueError};
use crate::config::QueueConfig;

/// JetStream delivers a message again if it has heard nothing of it for this long.
const ACK_WAIT: Duration = Duration::from_secs(6);
const HEARTBEAT: Duration = Duration::from_secs(2);
/// How many of a lane's calls may run, or wait for their next attempt. The others wait behind them.
const MAX_UNACKNOWLEDGED: i64 = 10_000;
const PULL_EXPIRY: Duration = Duration::from_secs(2);
/// A lane that has been empty for this long stops pulling, until a census finds a message in it.
const IDLE_TIME: Duration = Duration::from_secs(30);
/// The pause between the calls of a lane whose function takes none.
const TURNED_AWAY_PAUSE: Duration = Duration::from_millis(50);
const STRAY_CHECK_INTERVAL: Duration = Duration::from_secs(10);
const TROUBLE_PAUSE: Duration = Duration::from_millis(250);

/// What all lanes of a federator share. It never leaves the queue's thread.
pub struct Courier<Caller> {
    pub queue: Arc<Queue>,
    pub caller: Caller,
    pub callback_client: reqwest::Client,
    /// Cancelled at shutdown. No further call starts.
    pub closing: CancellationToken,
    pub deliveries: TaskTracker,
    /// How many of the `max_inflight` slots are taken.
    pub running: Cell<usize>,
    pub slot_freed: Notify,
}

pub struct Lane<Caller> {
    courier: Rc<Courier<Caller>>,
    id: LaneId,
    /// The messages that have been pulled and not yet handled, and those of them that have a slot.
    held: Cell<usize>,
    running: Cell<usize>,
    /// How many messages the lane may hold. It halves when the function turns a call away, and grows
    /// with each call that the function takes.
    window: Cell<usize>,
    was_turned_away: Cell<bool>,
}

impl<Caller: FunctionCaller> Lane<Caller> {
    pub fn new(courier: Rc<Courier<Caller>>, id: LaneId) -> Rc<Self> {
        Rc::new(Self {
            courier,
            id,
            held: Cell::new(0),
            running: Cell::new(0),
            window: Cell::new(usize::MAX),
            was_turned_away: Cell::new(false),
        })
    }

    /// Returns once the lane has been empty for a while.
    pub async fn run(self: Rc<Self>) {
        let pulling = async {
            self.pull_until_idle().await;
            while self.has_messages() {
                self.pull_until_idle().await;
            }
        };
        tokio::select! {
            () = pulling => {}
            () = self.clear_strays() => {}
        }
    }

    fn has_messages(&self) -> bool {
        self.courier.queue.census.lock().lanes.contains_key(&self.id)
    }

    async fn clear_strays(&self) {
        let queue = &self.courier.queue;
        let mut search = StraySearch::default();
        loop {
            sleep(STRAY_CHECK_INTERVAL).await;
            if self.has_messages()
                && let Ok(link) = queue.current_link()
            {
                // The next check tries again.
                let _ = search.run(queue, &link, &self.id).await;
            }
        }
    }

    async fn pull_until_idle(self: &Rc<Self>) {
        let mut last_message = Instant::now();
        while last_message.elapsed() < IDLE_TIME || self.held.get() > 0 {
            if let Err(error) = self.pull(&mut last_message).await {
                tracing::debug!(function = %self.id.function, cause = error.in_full(), "a lane cannot pull");
                sleep(TROUBLE_PAUSE).await;
            }
        }
    }

    /// Pulls until the lane is idle, or the link fails or is replaced.
    async fn pull(self: &Rc<Self>, last_message: &mut Instant) -> Result<(), QueueError> {
        let queue = &self.courier.queue;
        let link = queue.current_link()?;
        let consumer = self.consumer(&link).await?;
        loop {
            let wanted = self.await_room(&link).await;
            if !queue.is_current(&link) {
                return Ok(());
            }
            let batch = consumer.batch().max_messages(wanted).expires(PULL_EXPIRY).messages();
            let mut batch = batch.await.map_err(QueueError::away)?;
            while let Some(message) = batch.next().await {
                let message = message.map_err(QueueError::away)?;
                *last_message = Instant::now();
                self.held.update(|held| held + 1);
                self.courier.deliveries.spawn_local(self.clone().deliver(link.clone(), message));
            }
            if last_message.elapsed() >= IDLE_TIME {
                return Ok(());
            }
        }
    }

    /// All federators share the lane's consumer. JetStream deletes it long after its last use.
    async fn consumer(&self, link: &Link) -> Result<PullConsumer, QueueError> {
        let filter_subject = link.subjects().lane(&self.id);
        let name = link.subjects().consumer(&self.id);
        let config = pull::Config {
            durable_name: Some(name.clone()),
            filter_subject,
            ack_policy: AckPolicy::Explicit,
            ack_wait: ACK_WAIT,
            max_ack_pending: MAX_UNACKNOWLEDGED,
            inactive_threshold: link.settings.max_age + AGE_MARGIN,
            ..pull::Config::default()
        };
        link.calls.get_or_create_consumer(&name, config).await.map_err(QueueError::away)
    }

    /// Waits until the lane may pull, and returns how many messages.
    async fn await_room(&self, link: &Link) -> usize {
        loop {
            if self.window.get() == 1 && self.held.get() == 0 && self.was_turned_away.take() {
                sleep(TURNED_AWAY_PAUSE).await;
            }
            let most = self.window.get().min(self.running.get() + self.spare_slots());
            let wanted = most.saturating_sub(self.held.get());
            let awaits_callbacks = !self.id.is_callbacks
                && self
                    .courier
                    .queue
                    .census
                    .lock()
                    .has_callback_backlog(&self.id.function, link.settings.max_bytes);
            if wanted > 0 && !awaits_callbacks {
                return wanted;
            }
            self.await_change().await;
        }
    }

    /// How many more slots the lane may take: it stops when it has as many as are free. So a slow
    /// function takes half of them, a second one half of the rest, and others are not held up.
    fn spare_slots(&self) -> usize {
        let max_inflight = self.settings().map_or(0, |settings| settings.max_inflight);
        let free = max_inflight.saturating_sub(self.courier.running.get());
        free.saturating_sub(self.running.get()).div_ceil(2)
    }

    /// A reload or a census may also make room, and neither frees a slot.
    async fn await_change(&self) {
        let _ = timeout(TROUBLE_PAUSE, self.courier.slot_freed.notified()).await;
    }

    fn settings(&self) -> Option<Arc<QueueConfig>> {
        self.courier.queue.inventory.current().config().queue.clone()
    }

    async fn deliver(self: Rc<Self>, link: Arc<Link>, message: Message) {
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        let reply = tokio::select! {
            reply = self.handle_in_a_slot(&link, &message) => reply,
            never = heartbeat => never,
        };
        // Over an earlier link, the message's sequence may have meant another message.
        if self.courier.queue.is_current(&link)
            && let Some(reply) = reply
        {
            // If this is lost, the message comes again, and the ledger says what to do with it.
            let _ = message.ack_with(reply).await;
        }
        self.held.update(|held| held - 1);
        self.courier.slot_freed.notify_waiters();
    }

    async fn handle_in_a_slot(&self, link: &Link, message: &Message) -> Option<AckKind> {
        let Courier { queue, caller, callback_client, closing, .. } = &*self.courier;
        let settings = loop {
            let Some(settings) = self.settings().filter(|_| !closing.is_cancelled()) else {
                return Some(AckKind::Nak(None));
            };
            if self.spare_slots() > 0 {
                break settings;
            }
            self.await_change().await;
        };
        let counts = [&self.running, &self.courier.running];
        for count in counts {
            count.update(|running| running + 1);
        }
        let delivery =
            Delivery { queue, link, settings: &settings, caller, callback_client, message };
        let handled = Box::pin(delivery.handle()).await;
        for count in counts {
            count.update(|running| running - 1);
        }
        match handled {
            Ok(Handled { reply, was_turned_away }) => {
                self.adjust_window(was_turned_away);
                reply
            }
            Err(error) => {
                tracing::debug!(function = %self.id.function, cause = error.in_full(), "a delivery was cut short");
                None
            }
        }
    }

    fn adjust_window(&self, was_turned_away: bool) {
        self.was_turned_away.set(was_turned_away);
        self.window.update(|window| {
            if was_turned_away {
                (window.min(self.held.get()) / 2).max(1)
            } else {
                window.saturating_add(1)
            }
        });
    }
}
