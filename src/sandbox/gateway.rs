//! What every request shares. It outlives a stop.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::SandboxError;
use super::function::StoredFunction;
use super::queue::Queue;
use crate::openfaas::Namespace;
use crate::provider::{Catalogue, check_namespace_name};

/// How many processes run at once. Further calls wait for their turn.
const MAX_PROCESSES: usize = 64;

/// One sandbox's state. `Sandbox::start` makes it, and every request and worker shares it.
pub struct Gateway {
    pub name: String,
    pub catalogue: Mutex<Catalogue<StoredFunction>>,
    pub queue: Queue,
    pub process_slots: Arc<Semaphore>,
    /// The listener, the queue's workers, and one task for each process.
    pub tasks: TaskTracker,
}

impl Gateway {
    pub fn new(
        name: String,
        namespaces: Vec<String>,
        callback_client: reqwest::ClientBuilder,
    ) -> Result<Self, SandboxError> {
        let mut catalogue = Catalogue::default();
        for name in namespaces {
            check_namespace_name(&name)?;
            catalogue.namespaces.insert(name.clone(), Namespace { name, ..Namespace::default() });
        }
        Ok(Self {
            name,
            catalogue: Mutex::new(catalogue),
            queue: Queue::new(callback_client)?,
            process_slots: Arc::new(Semaphore::new(MAX_PROCESSES)),
            tasks: TaskTracker::new(),
        })
    }

    /// Runs `work` as a tracked task, until it ends or `stopped` is cancelled.
    pub fn spawn(
        &self,
        stopped: &CancellationToken,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        self.tasks.spawn(stopped.clone().run_until_cancelled_owned(work));
    }
}
