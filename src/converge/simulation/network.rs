//! The links between federators and backends. They refuse, swallow, delay and lose answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http::Method;
use tokio::time::{Instant, sleep};

use super::operation::{OPERATION, SECRET_WRITE};
use super::random::{chance, up_to};
use super::routing_file::BACKENDS;
use super::theme::Theme;
use super::world::{Link, ListingFault, State, World};
use super::writes::Write;
use crate::backend::{BackendError, Connector, ControlReply, ControlRequest, Transport};
use crate::openfaas::STOCK_NAMESPACE;

/// With the lag of reads and deletions, a write lands within half an interval of being sent.
const LONGEST_FLIGHT: Duration = Duration::from_millis(250);
/// Over `timeouts.list`, and at times over `timeouts.control`.
const SLOWEST_LISTING: Duration = Duration::from_millis(2_500);

#[derive(Clone)]
struct Wire {
    world: Arc<World>,
    federator: usize,
    backend: usize,
}

pub fn connector(world: &Arc<World>, federator: usize) -> Connector {
    let world = world.clone();
    Box::new(move |settings| {
        let backend = BACKENDS.iter().position(|name| **name == *settings.name).unwrap();
        Arc::new(Wire { world: world.clone(), federator, backend })
    })
}

impl Transport for Wire {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>> {
        Box::pin(async move {
            let link = self.world.state.lock().clusters[self.backend].links[self.federator];
            let operation = OPERATION.try_with(|index| *index).ok();
            let secret_write = SECRET_WRITE.try_with(|index| *index).ok();
            let (status, text) = match link {
                Link::Refusing => return Err(BackendError::Connect("refused".into())),
                Link::Cut => std::future::pending().await,
                Link::Up if request.method == Method::GET => self.read(&request).await,
                // A task of its own, since a write that has been sent outlives its sender.
                Link::Up => tokio::spawn(self.clone().write(request, operation, secret_write))
                    .await
                    .unwrap()?,
            };
            Ok(ControlReply { status, body: stream::iter([Ok(text.into())]).boxed() })
        })
    }
}

impl Wire {
    async fn read(&self, request: &ControlRequest) -> (u16, String) {
        let (path, namespace) = split(request);
        let (answer, is_slow) = {
            let state = &mut *self.world.state.lock();
            let is_listing = matches!(path, "/system/functions" | "/system/secrets");
            let is_slow = state.clusters[self.backend].fault == Some(ListingFault::Slow);
            (self.answer(state, path, namespace), is_listing && is_slow)
        };
        if is_slow {
            sleep(up_to(SLOWEST_LISTING)).await;
        } else if chance(0.05) {
            sleep(up_to(LONGEST_FLIGHT)).await;
        }
        // A listing for the write of a secret does not reach the inventory.
        if path == "/system/secrets" && self.world.theme != Theme::Regions {
            let State { authors, federators, .. } = &mut *self.world.state.lock();
            for (_, author) in authors.iter().filter(|(name, _)| answer.1.contains(*name)) {
                federators[self.federator].told.entry(*author).or_insert_with(Instant::now);
            }
        }
        answer
    }

    fn answer(&self, state: &mut State, path: &str, namespace: &str) -> (u16, String) {
        use ListingFault::{
            EmptySecrets, FailingFunctions, FailingSecrets, ShortFunctions, ShortNamespaces,
        };
        let cluster = &state.clusters[self.backend];
        let misleads =
            matches!(cluster.fault, Some(ShortNamespaces | ShortFunctions | EmptySecrets));
        state.federators[self.federator].was_misled |= misleads;
        let list = |entries: Vec<String>| (200, format!("[{}]", entries.join(",")));
        let Some(own) = cluster.namespaces.get(namespace) else {
            return (400, "valid namespaces are: openfaas-fn".to_owned());
        };
        let statuses = || own.statuses(cluster.is_faasd);
        match (path, cluster.fault) {
            ("/healthz", _) => (200, String::new()),
            ("/system/info", _) if cluster.is_faasd => (200, r#"{"provider":"faasd"}"#.to_owned()),
            ("/system/info", _) => (200, r#"{"provider":"faas-netes"}"#.to_owned()),
            ("/system/namespaces", Some(ShortNamespaces)) => {
                list(vec![format!("{STOCK_NAMESPACE:?}")])
            }
            ("/system/namespaces", _) => {
                list(cluster.namespaces.keys().map(|name| format!("{name:?}")).collect())
            }
            ("/system/functions", Some(FailingFunctions))
            | ("/system/secrets", Some(FailingSecrets)) => (500, "it failed".to_owned()),
            ("/system/functions", fault) => {
                let kept = statuses().filter(|_| fault != Some(ShortFunctions) || chance(0.3));
                list(kept.map(|(_, status)| status).collect())
            }
            ("/system/secrets", Some(EmptySecrets)) => list(Vec::new()),
            ("/system/secrets", _) => {
                list(own.secrets.keys().map(|name| format!(r#"{{"name":"{name}"}}"#)).collect())
            }
            _ => {
                let name = path.strip_prefix("/system/function/").unwrap();
                let found = statuses().find(|(own, _)| *own == name);
                found.map_or((404, String::new()), |(_, status)| (200, status))
            }
        }
    }

    async fn write(
        self,
        request: ControlRequest,
        operation: Option<usize>,
        secret_write: Option<usize>,
    ) -> Result<(u16, String), BackendError> {
        self.world.writing.notify_waiters();
        sleep(up_to(if chance(0.5) { LONGEST_FLIGHT } else { LONGEST_FLIGHT / 25 })).await;
        let (path, namespace) = split(&request);
        let write = Write {
            federator: self.federator,
            backend: self.backend,
            namespace,
            operation,
            secret_write,
            method: &request.method,
        };
        let state = &mut *self.world.state.lock();
        let (status, text) = write.apply(state, path, request.body.as_deref().unwrap_or_default());
        if !state.is_healed && chance(0.03) {
            state.tell("        its answer is lost");
            state.federators[self.federator].last_trouble = Instant::now();
            return Err(BackendError::Broken("reset".into()));
        }
        Ok((status, text.to_owned()))
    }
}

/// The path, and the namespace in the query.
fn split(request: &ControlRequest) -> (&str, &str) {
    request.path.split_once("?namespace=").unwrap_or((&request.path, STOCK_NAMESPACE))
}
