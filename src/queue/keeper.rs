//! The queue's own loop: it follows the routing file, takes the census, and starts the lanes.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::attempt::FunctionCaller;
use super::census::Census;
use super::handle::LinkState;
use super::lane::{Courier, Lane};
use super::link::Link;
use super::subject::LaneId;
use super::{Queue, QueueError, schedules};
use crate::backend::direct_client;
use crate::config::QueueStreams;
use crate::vital;

const CENSUS_INTERVAL: Duration = Duration::from_secs(1);
/// How often the routing file is looked at, and how soon a link that is down is tried again.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Delivers calls until `closing` is cancelled, and returns once the calls in flight have ended.
/// The link stays up for as long as this thread's runtime runs, so the workers can go on storing.
pub async fn run(
    queue: Arc<Queue>,
    caller: impl FunctionCaller,
    closing: CancellationToken,
) -> Result<(), reqwest::Error> {
    spawn_local(vital::run("the queue's link", keep_link(queue.clone())));
    let courier = Rc::new(Courier {
        queue: queue.clone(),
        caller,
        callback_client: direct_client().build()?,
        closing: closing.clone(),
        deliveries: Default::default(),
        running: Default::default(),
        slot_freed: Default::default(),
    });
    let working = async {
        // Until then, a function that exists may look as if it did not.
        while !queue.inventory.current().has_tried_all() {
            sleep(WATCH_INTERVAL).await;
        }
        tokio::join!(keep_lanes(&courier), schedules::run(&queue));
    };
    closing.run_until_cancelled(working).await;
    courier.deliveries.close();
    courier.deliveries.wait().await;
    if let Ok(link) = queue.current_link() {
        let _ = timeout(FLUSH_TIMEOUT, link.client.flush()).await;
    }
    Ok(())
}

/// Starts a lane for each function that has messages. Dropping this future stops the lanes.
async fn keep_lanes<Caller: FunctionCaller>(courier: &Rc<Courier<Caller>>) {
    let mut lanes: BTreeMap<LaneId, AbortOnDropHandle<()>> = BTreeMap::new();
    loop {
        courier.queue.has_new_lane.notified().await;
        lanes.retain(|_, task| !task.is_finished());
        for id in courier.queue.census.lock().lanes.keys() {
            if !lanes.contains_key(id) {
                let lane = Lane::new(courier.clone(), id.clone());
                let task = spawn_local(vital::run("a lane of the queue", lane.run()));
                lanes.insert(id.clone(), AbortOnDropHandle::new(task));
            }
        }
    }
}

async fn keep_link(queue: Arc<Queue>) {
    let wanted =
        || queue.inventory.current().config().queue.as_ref().map(|queue| queue.streams.clone());
    loop {
        let settings = wanted();
        let serving = async {
            match &settings {
                Some(settings) => loop {
                    serve(&queue, settings).await;
                },
                None => std::future::pending().await,
            }
        };
        let edited = async {
            while wanted() == settings {
                sleep(WATCH_INTERVAL).await;
            }
        };
        tokio::select! {
            () = serving => {}
            () = edited => {}
        }
        queue.state.send_replace(LinkState::untried());
        *queue.census.lock() = Census::default();
    }
}

/// Connects, and then keeps the census and the finders current.
///
/// Returns if the stream has been made anew. Its sequences then start again, so what was read over
/// this link must acknowledge nothing there.
async fn serve(queue: &Queue, settings: &QueueStreams) {
    let link = loop {
        match Link::connect(settings).await {
            Ok(link) => break Arc::new(link),
            Err(error) => publish_and_wait(queue, settings, Err(error)).await,
        }
    };
    tokio::select! {
        () = keep_census(queue, &link) => {}
        never = link.calls_finder.keep_sweeping() => match never {},
        never = link.failed_finder.keep_sweeping() => match never {},
    }
}

/// Takes a census each second, until the stream is made anew. The link is up while the census works.
async fn keep_census(queue: &Queue, link: &Arc<Link>) {
    let mut stream_created = None;
    loop {
        let checking = async {
            // The connection may have moved to another server since the last check.
            link.check_version()?;
            // After an outage, the servers may have come back without their streams.
            if queue.current_link().is_err() {
                link.prepare_streams().await?;
            }
            queue.take_census_over(link).await
        };
        let checked = checking.await;
        let created = queue.census.lock().stream_created;
        if checked.is_ok() && *stream_created.get_or_insert(created) != created {
            tracing::warn!(
                "JetStream has lost the queue's stream, with the calls that waited in it"
            );
            queue.state.send_replace(LinkState::untried());
            return;
        }
        publish_and_wait(queue, &link.settings, checked.map(|()| link.clone())).await;
    }
}

/// Publishes the link's state, logs a change, and waits until the next check is due.
async fn publish_and_wait(
    queue: &Queue,
    settings: &QueueStreams,
    link: Result<Arc<Link>, QueueError>,
) {
    let before = queue
        .state
        .send_replace(LinkState { settings: Some(settings.clone()), link: link.clone() });
    let is_news = before.settings.is_none() || before.link.is_ok() != link.is_ok();
    match &link {
        Ok(_) if is_news => tracing::info!(name = settings.name, "the queue is up"),
        Err(error) if is_news => tracing::warn!(
            cause = error.in_full(),
            "the queue is down, so asynchronous calls get a 503"
        ),
        _ => {}
    }
    sleep(if link.is_ok() { CENSUS_INTERVAL } else { RETRY_INTERVAL }).await;
}
