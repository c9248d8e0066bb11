//! Scales a cold copy up, once for all the calls that need it.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::backend::{BackendError, Client};
use crate::inventory::Inventory;
use crate::model::{BackendNamespace, Instance, Readiness};
use crate::policy::placement::scale;
use crate::vital;

/// Wakes cold copies. All workers share one, so a copy is woken once however many calls need it.
pub struct Activator {
    inventory: Arc<Inventory>,
    /// The control runtime, which keeps this work off the workers.
    runtime: Handle,
    /// Each token is cancelled when its copy is awake, or has failed to wake.
    waking: Mutex<BTreeMap<(BackendNamespace, Arc<str>), CancellationToken>>,
}

impl Activator {
    pub fn new(inventory: Arc<Inventory>) -> Arc<Self> {
        Arc::new(Self { inventory, runtime: Handle::current(), waking: Mutex::default() })
    }

    /// Starts to wake a copy, unless that is under way. The token is cancelled when the waking
    /// ends.
    pub fn wake(self: &Arc<Self>, instance: &Arc<Instance>) -> CancellationToken {
        let start = || {
            let done = CancellationToken::new();
            let waking = self.clone().run(instance.clone(), done.clone());
            self.runtime.spawn(vital::run("the waking of a copy", waking));
            done
        };
        self.waking.lock().entry(key(instance)).or_insert_with(start).clone()
    }

    /// Wakes a cold copy and waits for it. A copy that is starting is waited for only if this
    /// activator has woken it.
    pub async fn await_awake(self: &Arc<Self>, instance: &Arc<Instance>) {
        let done = match instance.readiness() {
            Readiness::Cold => Some(self.wake(instance)),
            _ => self.waking.lock().get(&key(instance)).cloned(),
        };
        if let Some(done) = done {
            done.cancelled().await;
        }
    }

    async fn run(self: Arc<Self>, instance: Arc<Instance>, done: CancellationToken) {
        let backend = self.inventory.current().backend(instance.backend()).cloned();
        let client = backend.map(|backend| backend.client());
        if let Some(client) = &client
            && let Err(error) = scale_up(client, &instance).await
        {
            let (function, backend) = (instance.function().to_string(), &**instance.backend());
            tracing::warn!(function, backend, cause = error.to_string(), "a copy did not wake");
        }
        done.cancel();
        self.inventory.refresh(&instance.location);
        // Calls see the copy as cold until its backend has been read again. The entry stays for
        // that long, so that they do not each wake the copy.
        tokio::time::sleep(client.map(|client| client.probe_interval).unwrap_or_default()).await;
        self.waking.lock().remove(&key(&instance));
    }
}

async fn scale_up(client: &Client, instance: &Instance) -> Result<(), BackendError> {
    let (at, name) = (&instance.location, &*instance.name);
    // Someone else may have scaled the copy up since, and this must not scale it down again.
    match client.status(at, name).await? {
        Some(status) if status.available_replicas > 0 => return Ok(()),
        Some(status) if status.replicas > 0 => {}
        Some(status) => client.scale(at, name, scale::on_waking(&status.labels)).await?,
        None => return Ok(()),
    }
    let timeout = client.timeouts.control;
    client.await_status(at, name, timeout, |status| status.available_replicas > 0).await.map(drop)
}

fn key(instance: &Instance) -> (BackendNamespace, Arc<str>) {
    (instance.location.clone(), instance.name.clone())
}
