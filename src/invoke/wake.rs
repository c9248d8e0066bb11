//! Scales a cold copy up, once for all the calls that need it.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::backend::{BackendError, Client};
use crate::inventory::Inventory;
use crate::model::{Copy, Location, Readiness};
use crate::policy::scale;

pub struct Waker {
    inventory: Arc<Inventory>,
    /// The control runtime, which keeps this work off the workers.
    runtime: Handle,
    /// Each token is cancelled when its copy is awake, or has failed to wake.
    waking: Mutex<BTreeMap<(Location, Arc<str>), CancellationToken>>,
}

impl Waker {
    pub fn new(inventory: Arc<Inventory>) -> Arc<Self> {
        Arc::new(Self { inventory, runtime: Handle::current(), waking: Mutex::default() })
    }

    pub fn wake(self: &Arc<Self>, copy: &Arc<Copy>) -> CancellationToken {
        let start = || {
            let done = CancellationToken::new();
            self.runtime.spawn(self.clone().run(copy.clone(), done.clone()));
            done
        };
        self.waking.lock().entry(key(copy)).or_insert_with(start).clone()
    }

    /// A copy that is starting for some other reason is not waited for.
    pub async fn await_awake(self: &Arc<Self>, copy: &Arc<Copy>) {
        let done = match copy.readiness() {
            Readiness::Cold => Some(self.wake(copy)),
            _ => self.waking.lock().get(&key(copy)).cloned(),
        };
        if let Some(done) = done {
            done.cancelled().await;
        }
    }

    async fn run(self: Arc<Self>, copy: Arc<Copy>, done: CancellationToken) {
        let backend = self.inventory.current().backend(copy.backend()).cloned();
        let client = backend.map(|backend| backend.client());
        if let Some(client) = &client
            && let Err(error) = scale_up(client, &copy).await
        {
            let (function, backend) = (copy.function().to_string(), &**copy.backend());
            tracing::warn!(function, backend, cause = error.to_string(), "a copy did not wake");
        }
        done.cancel();
        self.inventory.nudge(&copy.location);
        // Calls go on seeing it cold until it has been read again, and must not each wake it.
        tokio::time::sleep(client.map(|client| client.beat).unwrap_or_default()).await;
        self.waking.lock().remove(&key(&copy));
    }
}

async fn scale_up(client: &Client, copy: &Copy) -> Result<(), BackendError> {
    let (at, name) = (&copy.location, &*copy.name);
    // Someone else may have scaled it since, and must not be scaled down again.
    match client.status(at, name).await? {
        Some(status) if status.available_replicas > 0 => return Ok(()),
        Some(status) if status.replicas > 0 => {}
        Some(status) => client.scale(at, name, scale::on_waking(&status.labels)).await?,
        None => return Ok(()),
    }
    let patience = client.timeouts.control;
    client.await_status(at, name, patience, |status| status.available_replicas > 0).await.map(drop)
}

fn key(copy: &Copy) -> (Location, Arc<str>) {
    (copy.location.clone(), copy.name.clone())
}
