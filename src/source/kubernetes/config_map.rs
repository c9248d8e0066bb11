//! Follows the ConfigMap that the routing file is mounted from, and reports on it by Events.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use kube::runtime::watcher;
use kube::{Api, Resource};
use tokio::sync::mpsc;

use super::connection::{Connection, KubernetesError};
use super::mirror::{Mirror, Mirrored};
use crate::source::Sources;
use crate::source::route_object::Listing;
use crate::vital;

const MAX_NOTE_BYTES: usize = 1_000;
const WAITING_EVENTS: usize = 16;
const EVENT_TIMEOUT: Duration = Duration::from_secs(10);

/// The keys of a ConfigMap, as the files that they are mounted as.
pub struct StoredFiles {
    reference: ObjectReference,
    files: BTreeMap<String, Vec<u8>>,
}

/// A mirror of one ConfigMap, and the queue of Events to write about it.
pub struct ConfigMapWatch {
    name: String,
    pub mirror: Mirror<StoredFiles>,
    events: mpsc::Sender<Event>,
}

impl From<DynamicObject> for StoredFiles {
    fn from(object: DynamicObject) -> Self {
        let map: ConfigMap = object.try_parse().unwrap_or_default();
        let reference = map.object_ref(&());
        let texts = map.data.into_iter().flatten().map(|(name, text)| (name, text.into_bytes()));
        let binaries = map.binary_data.into_iter().flatten().map(|(name, bytes)| (name, bytes.0));
        Self { reference, files: texts.chain(binaries).collect() }
    }
}

impl Mirrored for StoredFiles {
    fn loads_like(&self, other: &Self) -> bool {
        self.files == other.files
    }
}

impl ConfigMapWatch {
    pub fn start(connection: Arc<Connection>, name: &str) -> Arc<Self> {
        let (events, waiting) = mpsc::channel(WAITING_EVENTS);
        let watch = Arc::new(Self {
            name: name.to_owned(),
            mirror: Mirror::new(connection.clone()),
            events,
        });
        let running = watch.clone();
        connection.runtime.spawn(vital::run("the ConfigMap's watch", async move {
            let api = |client| {
                Api::default_namespaced_with(client, &ApiResource::erase::<ConfigMap>(&()))
            };
            let only =
                watcher::Config::default().fields(&format!("metadata.name={}", running.name));
            tokio::join!(running.mirror.follow(api, only), running.publish_events(waiting));
        }));
        watch
    }

    /// Has the ConfigMap's keys read in place of the files beside `main_file`. Returns what is
    /// wrong, if anything.
    pub fn overlay(&self, main_file: &Path, sources: &mut Sources) -> Option<String> {
        let Listing { objects, trouble } = self.mirror.listing();
        let stored = objects.and_then(|mut all| all.remove(self.name.as_str()));
        let files = stored.iter().flat_map(|stored| &stored.files);
        sources.overlay = files
            .map(|(name, content)| (main_file.with_file_name(name), content.clone()))
            .collect();
        let lack = || match stored {
            None => Some("it does not exist".to_owned()),
            Some(_) if sources.overlay.contains_key(main_file) => None,
            Some(_) => Some(format!(
                "it has no key {}",
                main_file.file_name().unwrap_or_default().display()
            )),
        };
        trouble
            .or_else(lack)
            .map(|cause| format!("the ConfigMap {} cannot be followed: {cause}", self.name))
    }

    /// Queues an Event that says what has been loaded, or why something has not.
    pub fn announce(&self, outcome: Result<String, String>) {
        let (type_, reason, mut note) = match outcome {
            Ok(note) => (EventType::Normal, "Loaded", note),
            Err(note) => (EventType::Warning, "Rejected", note),
        };
        note.truncate(note.floor_char_boundary(MAX_NOTE_BYTES));
        let event = Event {
            type_,
            reason: reason.into(),
            note: Some(note),
            action: "Load".into(),
            secondary: None,
        };
        // While the API server takes none, further ones are dropped. The log has them all.
        let _ = self.events.try_send(event);
    }

    async fn publish_events(&self, mut waiting: mpsc::Receiver<Event>) {
        while let Some(event) = waiting.recv().await {
            if let Ok(Err(error)) = tokio::time::timeout(EVENT_TIMEOUT, self.publish(&event)).await
            {
                tracing::warn!(cause = error.to_string(), "an Event cannot be written");
            }
        }
    }

    async fn publish(&self, event: &Event) -> Result<(), KubernetesError> {
        let stored =
            self.mirror.listing().objects.and_then(|mut all| all.remove(self.name.as_str()));
        let Some(stored) = stored else { return Ok(()) };
        // A recorder that is kept would count a new note as a repeat of the last.
        let recorder = Recorder::new(
            self.mirror.connection.client().await?,
            Reporter::from(env!("CARGO_PKG_NAME")),
        );
        Ok(recorder.publish(event, &stored.reference).await?)
    }
}
