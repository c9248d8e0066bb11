//! Asks the copies that are listed as running whether they answer. See `readiness.rs` for why.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::source::Source;
use crate::model::Instance;

const CONCURRENT_CHECKS: usize = 32;
/// One round of questions may last this many times `timeouts.connect`. The next listing starts another.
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

    /// Asks each of `copies`, and notes those that answer.
    pub async fn ask(&self, copies: Vec<Arc<Instance>>) {
        let client = &self.source.backend.client();
        let check = |copy: Arc<Instance>| async move {
            let asked = Instant::now();
            if client.is_answering(&copy).await {
                self.source.edit(|index| {
                    index.edit_readiness(&copy.location, &copy.name, |notes| {
                        notes.saw_answer(&copy, asked)
                    });
                });
            }
        };
        let round = stream::iter(copies).for_each_concurrent(CONCURRENT_CHECKS, check);
        let _ = timeout(client.timeouts.connect * ROUND_FACTOR, round).await;
    }

    /// Does nothing while an earlier round is under way.
    pub fn ask_in_background(self: &Arc<Self>, copies: Vec<Arc<Instance>>) {
        if copies.is_empty() {
            return;
        }
        let Ok(turn) = self.turn.clone().try_acquire_owned() else { return };
        let checker = self.clone();
        self.source.tasks.spawn(async move {
            checker.ask(copies).await;
            drop(turn);
        });
    }
}
