//! The thread that delivers queued calls, so that a backlog takes no time from callers' workers.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::invoke::{InvokeContext, Invoker};
use crate::queue;
use crate::vital::Vital;

const SWEEP_EVERY: Duration = Duration::from_millis(100);
/// How often a federator that has no queue looks whether a reload has given it one.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The thread holds `running` until `closing` is cancelled and its last delivery has ended.
pub fn start(
    context: Arc<InvokeContext>,
    closing: CancellationToken,
    running: TaskTrackerToken,
) -> io::Result<()> {
    let run = move || {
        let _vital = Vital("the queue");
        let runtime =
            Builder::new_current_thread().enable_all().build_local(LocalOptions::default());
        match runtime {
            Ok(runtime) => runtime.block_on(deliver(context, closing, running)),
            Err(error) => tracing::error!(%error, "the queue cannot start"),
        }
    };
    std::thread::Builder::new().name("queue".to_owned()).spawn(run).map(drop)
}

async fn deliver(
    context: Arc<InvokeContext>,
    closing: CancellationToken,
    running: TaskTrackerToken,
) {
    while context.inventory.current().config().queue.is_none() {
        if closing.run_until_cancelled(sleep(LOOK_EVERY)).await.is_none() {
            return;
        }
    }
    let invoker = Rc::new(Invoker::new(context.clone()));
    let delivering = async {
        if let Err(error) = queue::run(context.queue.clone(), invoker.clone(), closing).await {
            tracing::error!(%error, "queued calls cannot be delivered");
        }
        drop(running);
    };
    // This never ends, and so keeps the connection to NATS alive for the workers' last calls.
    let sweeping = async {
        loop {
            sleep(SWEEP_EVERY).await;
            invoker.sweep(Instant::now());
        }
    };
    tokio::join!(delivering, sweeping);
}
