//! What every request shares. It outlives a stop.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::SandboxError;
use super::queue::Queue;
use super::store::Store;
use crate::secret::Secret;

/// How many processes run at once. Further calls wait for their turn.
const MAX_PROCESSES: usize = 64;

/// One sandbox's state. `Sandbox::start` makes it, and every request and worker shares it.
pub struct Gateway {
    pub name: String,
    /// The only login that is accepted, as `admin:PASSWORD`.
    pub login: Secret,
    pub store: Mutex<Store>,
    pub queue: Queue,
    pub process_slots: Arc<Semaphore>,
    /// The listener, its connections, the queue's workers, and one task for each process.
    pub tasks: TaskTracker,
}

impl Gateway {
    pub fn new(
        name: String,
        password: &Secret,
        namespaces: Vec<String>,
        callback_client: reqwest::ClientBuilder,
    ) -> Result<Self, SandboxError> {
        Ok(Self {
            name,
            login: Secret::new(&format!("admin:{}", password.expose())),
            store: Mutex::new(Store::new(namespaces)),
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
