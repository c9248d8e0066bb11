//! Asks the copies that are listed as running whether they answer. See `readiness.rs` for why.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::source::Source;
use crate::model::Instance;
use crate::policy::converge::fragile;

const CONCURRENT_CHECKS: usize = 32;
/// A round may take this many times `timeouts.connect`, besides its watching. Later listings start
/// further rounds for the copies that are left.
const ROUND_FACTOR: u32 = 2;

/// Asks for the copies of one namespace of one backend, one round at a time.
pub struct AnswerChecker {
    source: Arc<Source>,
    turn: Arc<Semaphore>,
}

impl AnswerChecker {
    pub fn new(source: Arc<Source>) -> Arc<Self> {
        Arc::new(Self { source, turn: Arc::new(Semaphore::new(1)) })
    }

    /// Takes one answer from each copy as proof. It is for the copies of a first listing, which
    /// have mostly run for long.
    pub async fn ask_once(&self, copies: Vec<Arc<Instance>>) {
        self.round(copies, None).await;
    }

    /// Watches in the background whether new containers answer and stay up. It does nothing while
    /// an earlier round is under way.
    pub fn watch(self: &Arc<Self>, copies: Vec<Arc<Instance>>) {
        if copies.is_empty() {
            return;
        }
        let Ok(turn) = self.turn.clone().try_acquire_owned() else { return };
        let checker = self.clone();
        let watching_time = fragile::watching_time(&self.source.store.current().config().sync);
        self.source.tasks.spawn(async move {
            checker.round(copies, Some(watching_time)).await;
            drop(turn);
        });
    }

    /// Notes each of `copies` that answers, and that stays up for any `watching_time`.
    async fn round(&self, copies: Vec<Arc<Instance>>, watching_time: Option<Duration>) {
        let client = &self.source.backend.client();
        let check = |copy: Arc<Instance>| async move {
            let mut result = client.check_function(&copy).await;
            if let (Ok(()), Some(time)) = (&result, watching_time) {
                result = client.watch_function(&copy, time).await;
            }
            if result.is_ok() {
                self.note_answer(&copy);
            }
        };
        let limit = client.timeouts.connect * ROUND_FACTOR + watching_time.unwrap_or_default();
        let checks = stream::iter(copies).for_each_concurrent(CONCURRENT_CHECKS, check);
        let _ = timeout(limit, checks).await;
    }

    fn note_answer(&self, copy: &Instance) {
        let Instance { location, name, .. } = copy;
        self.source.edit(|index| {
            index.edit_readiness(location, name, |notes| notes.saw_answer(copy, Instant::now()));
        });
    }
}
