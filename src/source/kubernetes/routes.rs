//! Follows one namespace's `FederationRoute` objects, and writes their verdicts to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::runtime::watcher;
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::connection::{Connection, KubernetesError};
use super::mirror::Mirror;
use super::status::StoredRoute;
use crate::config::Team;
use crate::source::route_object::{GROUP, KIND, Listing, PLURAL, RouteObject, VERSION};

const WRITES_AT_ONCE: usize = 8;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// Lets the changes of a burst, and another federator's writes, be seen together.
const PAUSE: Duration = Duration::from_millis(50);
/// Federators with different main files disagree. Each then repeats itself no more often than this.
const INSISTENCE: Duration = Duration::from_secs(60);

/// A mirror of one team's objects, which also keeps each object's status up to date.
pub struct RouteWatch {
    namespace: Arc<str>,
    pub mirror: Mirror<StoredRoute>,
    /// The team as it is in force, with the verdicts to write.
    team: Mutex<Option<Arc<Team>>>,
    write_trouble: Mutex<Option<String>>,
}

/// By the object's UID: what was last written to it, and when.
type Written = BTreeMap<Arc<str>, (Value, Instant)>;

impl RouteWatch {
    pub fn new(connection: Arc<Connection>, namespace: Arc<str>) -> Self {
        Self {
            namespace,
            mirror: Mirror::new(connection),
            team: Mutex::default(),
            write_trouble: Mutex::default(),
        }
    }

    pub async fn run(self: Arc<Self>) {
        tokio::join!(
            self.mirror.follow(|client| self.api(client), watcher::Config::default()),
            self.keep_statuses()
        );
    }

    pub fn objects(&self) -> Listing<RouteObject> {
        let Listing { objects, trouble } = self.mirror.listing();
        let objects = objects.map(|all| {
            all.into_iter().map(|(name, stored)| (name, stored.object.clone())).collect()
        });
        Listing { objects, trouble: trouble.or_else(|| self.write_trouble.lock().clone()) }
    }

    pub fn report(&self, team: &Team) {
        *self.team.lock() = Some(Arc::new(team.clone()));
        self.mirror.changed.notify_one();
    }

    fn api(&self, client: Client) -> Api<DynamicObject> {
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, KIND), PLURAL);
        Api::namespaced_with(client, &self.namespace, &resource)
    }

    async fn keep_statuses(&self) {
        let mut written = Written::new();
        loop {
            let _ = timeout(RETRY, self.mirror.changed.notified()).await;
            sleep(PAUSE).await;
            written.retain(|_, (_, at)| at.elapsed() < INSISTENCE);
            let trouble = self
                .correct_statuses(&mut written)
                .await
                .err()
                .map(|error| format!("its verdicts cannot be written: {error}"));
            if std::mem::replace(&mut *self.write_trouble.lock(), trouble.clone()) != trouble {
                self.mirror.connection.ring();
            }
            if trouble.is_some() {
                sleep(RETRY).await;
            }
        }
    }

    /// Stops at the first failure, which the rest would meet too.
    async fn correct_statuses(&self, written: &mut Written) -> Result<(), KubernetesError> {
        let team = self.team.lock().clone();
        let Some((team, objects)) = team.zip(self.mirror.listing().objects) else { return Ok(()) };
        let due = objects.into_iter().filter_map(|(name, stored)| {
            let fields = stored.correction(&name, &team)?;
            let is_repeat =
                written.get(&stored.object.uid).is_some_and(|(last, _)| *last == fields);
            (!is_repeat).then(|| self.write(name, stored, fields))
        });
        let mut writes = stream::iter(due.collect::<Vec<_>>()).buffer_unordered(WRITES_AT_ONCE);
        while let Some(result) = writes.next().await {
            if let Some((uid, fields)) = result? {
                written.insert(uid, (fields, Instant::now()));
            }
        }
        Ok(())
    }

    /// Writes one status. Returns `None` if the object has changed or gone since it was read, as
    /// when another federator wrote first.
    async fn write(
        &self,
        name: Arc<str>,
        stored: Arc<StoredRoute>,
        fields: Value,
    ) -> Result<Option<(Arc<str>, Value)>, KubernetesError> {
        let status = stored.dated(fields.clone(), jiff::Timestamp::now());
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": stored.resource_version}, "status": status}),
        );
        let api = self.api(self.mirror.connection.client().await?);
        let answer =
            timeout(WRITE_TIMEOUT, api.patch_status(&name, &PatchParams::default(), &patch)).await;
        match answer
            .map_err(|late| KubernetesError::Unreachable(late.to_string()))?
            .map_err(KubernetesError::from)
        {
            Ok(_) => Ok(Some((stored.object.uid.clone(), fields))),
            Err(KubernetesError::Refused(404 | 409, _)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
