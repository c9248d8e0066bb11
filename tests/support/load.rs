//! Steady, numbered POSTs from several clients, while a test does something else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::{Endpoint, Reply, eventually, ms};

/// Ends a load that its test forgot.
const MOST_CALLS: usize = 500_000;

pub struct Load {
    progress: Arc<Progress>,
    clients: JoinSet<Vec<Outcome>>,
}

#[derive(Default)]
struct Progress {
    started: AtomicUsize,
    finished: AtomicUsize,
    stop: AtomicBool,
}

#[derive(Debug)]
pub struct Outcome {
    /// The call's body, in decimal.
    pub number: usize,
    pub started: Instant,
    pub ended: Instant,
    pub reply: Result<Reply, String>,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.reply.as_ref().is_ok_and(|reply| reply.status == 200)
    }
}

impl Load {
    pub fn start(endpoint: &Endpoint, target: &str, clients: usize) -> Self {
        Self::paced(endpoint, target, clients, || ms(3))
    }

    /// Each client keeps a connection, and rests for `pause` between calls.
    pub fn paced(
        endpoint: &Endpoint,
        target: &str,
        clients: usize,
        pause: fn() -> Duration,
    ) -> Self {
        let progress = Arc::<Progress>::default();
        let client = |_| client(endpoint.clone(), target.into(), pause, progress.clone());
        Self { clients: (0..clients).map(client).collect(), progress }
    }

    /// Waits until this many more calls have ended.
    pub async fn await_calls(&self, more: usize) {
        let finished = || self.progress.finished.load(SeqCst);
        let wanted = finished() + more;
        eventually(&format!("{more} more calls"), async || finished() >= wanted).await;
    }

    pub async fn stop(self) -> Vec<Outcome> {
        self.progress.stop.store(true, SeqCst);
        self.clients.join_all().await.into_iter().flatten().collect()
    }

    /// Stops, and expects that there were calls and that each gave 200.
    pub async fn expect_no_failure(self) -> Vec<Reply> {
        let (good, failed): (Vec<_>, Vec<_>) =
            self.stop().await.into_iter().partition(Outcome::succeeded);
        assert!(failed.is_empty(), "{} calls failed, such as {:?}", failed.len(), failed[0]);
        assert!(!good.is_empty(), "no call was made");
        good.into_iter().filter_map(|outcome| outcome.reply.ok()).collect()
    }
}

async fn client(
    endpoint: Endpoint,
    target: String,
    pause: fn() -> Duration,
    progress: Arc<Progress>,
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let mut kept = None;
    while !progress.stop.load(SeqCst) && progress.started.load(SeqCst) < MOST_CALLS {
        let number = progress.started.fetch_add(1, SeqCst);
        let started = Instant::now();
        let exchange = async {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => endpoint.connect().await?,
            };
            let reply = connection.send(endpoint.post(&target).body(number.to_string())).await?;
            kept = (reply.header("connection") != Some("close")).then_some(connection);
            Ok::<_, super::client::Broken>(reply)
        };
        let reply = exchange.await.map_err(|error| format!("{error:?}"));
        outcomes.push(Outcome { number, started, ended: Instant::now(), reply });
        progress.finished.fetch_add(1, SeqCst);
        tokio::time::sleep(pause()).await;
    }
    outcomes
}
