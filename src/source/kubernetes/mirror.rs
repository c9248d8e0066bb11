//! A copy of some objects, which a watch keeps up to date. An error leaves it as it was.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::connection::{Connection, KubernetesError};
use crate::source::route_object::Listing;
use crate::source::validate::MAX_TEAM_ROUTES;

/// A watch over a link that has died silently is noticed after this long.
const WATCH_SECONDS: u32 = 30;
const LIST_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// The watch has fallen too far behind, which is routine.
const GONE: u16 = 410;

/// What a [`Mirror`] keeps of each object.
pub trait Mirrored: From<DynamicObject> + Send + Sync + 'static {
    /// Whether a load would make the same of both.
    fn loads_like(&self, other: &Self) -> bool;
}

/// The last known state of some objects. [`Self::follow`] writes it, and loads read it.
pub struct Mirror<T> {
    pub connection: Arc<Connection>,
    listing: Mutex<Listing<Arc<T>>>,
    tried: Condvar,
    /// Rung on any change to an object, its status included.
    pub changed: Notify,
}

impl<T: Mirrored> Mirror<T> {
    pub fn new(connection: Arc<Connection>) -> Self {
        Self {
            connection,
            listing: Mutex::default(),
            tried: Condvar::new(),
            changed: Notify::new(),
        }
    }

    pub fn listing(&self) -> Listing<Arc<T>> {
        let listing = self.listing.lock();
        Listing { objects: listing.objects.clone(), trouble: listing.trouble.clone() }
    }

    /// Blocks until the first read has ended, in any way. One that is late counts as trouble.
    pub fn await_tried(&self, deadline: Instant) {
        let mut listing = self.listing.lock();
        let is_untried =
            |seen: &mut Listing<Arc<T>>| seen.objects.is_none() && seen.trouble.is_none();
        if self.tried.wait_while_until(&mut listing, is_untried, deadline).timed_out() {
            listing.trouble.get_or_insert_with(|| "the API server has not answered yet".to_owned());
        }
    }

    /// Runs until it is dropped. After an error it lists afresh.
    pub async fn follow(
        &self,
        api: impl Fn(Client) -> Api<DynamicObject>,
        options: watcher::Config,
    ) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let watching =
                async { self.watch(api(self.connection.client().await?), options.clone()).await };
            let Err(error) = watching.await;
            if !matches!(error, KubernetesError::Refused(GONE, _)) {
                let cause = error.to_string();
                self.edit(|listing| listing.trouble.replace(cause.clone()) != Some(cause));
            }
            pause = if began.elapsed() > LONGEST_PAUSE {
                FIRST_PAUSE
            } else {
                LONGEST_PAUSE.min(pause * 2)
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn watch(
        &self,
        api: Api<DynamicObject>,
        options: watcher::Config,
    ) -> Result<Infallible, KubernetesError> {
        let mut events = watcher::watcher(api, options.timeout(WATCH_SECONDS)).boxed();
        let mut fresh = BTreeMap::new();
        let mut patience = LIST_TIMEOUT;
        loop {
            let late = |_| KubernetesError::Unreachable("the listing has timed out".into());
            let event = timeout(patience, events.next()).await.map_err(late)?;
            let event = event.ok_or(KubernetesError::Unreachable("the watch has ended".into()))?;
            // A watch may be quiet for good. The connection's own limits find a dead one.
            let is_listing = matches!(event, Ok(Event::Init | Event::InitApply(_)));
            patience = if is_listing { LIST_TIMEOUT } else { Duration::MAX };
            match event.map_err(cause_of)? {
                Event::InitApply(_) if fresh.len() >= MAX_TEAM_ROUTES => break,
                Event::Apply(object) if self.lacks_room_for(&object.name_any()) => break,
                Event::Init => fresh.clear(),
                Event::InitApply(object) => {
                    fresh.insert(object.name_any().into(), Arc::new(object.into()));
                }
                Event::InitDone => self.edit(|listing| {
                    *listing = Listing { objects: Some(std::mem::take(&mut fresh)), trouble: None };
                    true
                }),
                Event::Apply(object) => self.edit(|listing| {
                    let name = object.name_any().into();
                    let new = Arc::new(T::from(object));
                    let before = listing.objects.get_or_insert_default().insert(name, new.clone());
                    before.is_none_or(|before| !before.loads_like(&new))
                }),
                Event::Delete(object) => self.edit(|listing| {
                    listing.objects.get_or_insert_default().remove(&*object.name_any()).is_some()
                }),
            }
        }
        Err(KubernetesError::TooMany(MAX_TEAM_ROUTES))
    }

    fn lacks_room_for(&self, name: &str) -> bool {
        self.listing
            .lock()
            .objects
            .as_ref()
            .is_some_and(|objects| objects.len() >= MAX_TEAM_ROUTES && !objects.contains_key(name))
    }

    /// Changes the listing. `change` returns whether a load would notice the difference.
    fn edit(&self, change: impl FnOnce(&mut Listing<Arc<T>>) -> bool) {
        let mut listing = self.listing.lock();
        if change(&mut listing) {
            self.connection.ring();
        }
        self.tried.notify_all();
        self.changed.notify_one();
    }
}

fn cause_of(error: watcher::Error) -> KubernetesError {
    use watcher::Error::{
        InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed,
    };
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            match error.into() {
                KubernetesError::Refused(404, _) => KubernetesError::NoDefinition,
                other => other,
            }
        }
        WatchError(status) => KubernetesError::Refused(status.code, status.message),
        NoResourceVersion => KubernetesError::Unreachable(error.to_string()),
    }
}
