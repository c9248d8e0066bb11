//! The links between federators and backends. They refuse, swallow, delay and lose answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http::Method;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::cluster::Cluster;
use super::random::{chance, up_to};
use super::without::Without;
use crate::backend::{BackendError, Connector, ControlReply, ControlRequest, Transport};

pub const BACKENDS: [&str; 3] = ["east", "west", "north"];
/// With the lag of reads and deletions, a write lands within one interval of its evidence.
const LONGEST_FLIGHT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    Up,
    Refusing,
    /// Drops packets silently.
    Cut,
}

pub struct World {
    pub started: Instant,
    pub without: Without,
    pub state: Mutex<State>,
    /// Rung as a write sets off, which is the moment to race it.
    pub writing: Notify,
}

#[derive(Default)]
pub struct State {
    pub clusters: [Cluster; 3],
    /// By backend, then by federator.
    pub links: [[Link; 2]; 3],
    pub loses_answers: bool,
    pub last_write: Option<Instant>,
    pub story: Vec<String>,
}

#[derive(Clone)]
struct Wire {
    world: Arc<World>,
    federator: usize,
    backend: usize,
}

impl World {
    pub fn new(without: Without) -> Arc<Self> {
        Arc::new(Self {
            without,
            started: Instant::now(),
            state: Mutex::default(),
            writing: Notify::new(),
        })
    }

    pub fn tell(&self, event: String) {
        let line = format!("{:7.3} {event}", self.started.elapsed().as_secs_f64());
        self.state.lock().story.push(line);
    }

    pub fn connector(self: &Arc<Self>, federator: usize) -> Connector {
        let world = self.clone();
        Box::new(move |settings| {
            let backend = BACKENDS.iter().position(|name| **name == *settings.name).unwrap();
            Arc::new(Wire { world: world.clone(), federator, backend })
        })
    }
}

impl Transport for Wire {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>> {
        Box::pin(async move {
            let link = self.world.state.lock().links[self.backend][self.federator];
            let (status, text) = match link {
                Link::Refusing => return Err(BackendError::Connect("refused".into())),
                Link::Cut => std::future::pending().await,
                Link::Up if request.method == Method::GET => self.read(&request).await,
                // A task of its own, since a write that has been sent outlives its sender.
                Link::Up => tokio::spawn(self.clone().write(request)).await.unwrap()?,
            };
            Ok(ControlReply { status, body: stream::iter([Ok(text.into())]).boxed() })
        })
    }
}

impl Wire {
    async fn read(&self, request: &ControlRequest) -> (u16, String) {
        let answer = self.world.state.lock().clusters[self.backend].read(route(request));
        if chance(0.1) {
            sleep(up_to(LONGEST_FLIGHT)).await;
        }
        answer
    }

    async fn write(self, request: ControlRequest) -> Result<(u16, String), BackendError> {
        self.world.writing.notify_waiters();
        sleep(up_to(if chance(0.5) { LONGEST_FLIGHT } else { LONGEST_FLIGHT / 25 })).await;
        let (answer, subject, is_lost) = {
            let mut state = self.world.state.lock();
            state.last_write = Some(Instant::now());
            let body = request.body.as_deref().unwrap_or_default();
            let cluster = &mut state.clusters[self.backend];
            let (answer, subject) = cluster.write(&request.method, route(&request), body);
            (answer, subject, state.loses_answers && chance(0.03))
        };
        let (from, to, lost) =
            (self.federator, BACKENDS[self.backend], if is_lost { ", lost" } else { "" });
        self.world.tell(format!(
            "    {from} > {to}: {} {subject:.48} {}{lost}",
            request.method, answer.0
        ));
        if is_lost { Err(BackendError::Broken("reset".into())) } else { Ok(answer) }
    }
}

fn route(request: &ControlRequest) -> &str {
    request.path.split('?').next().unwrap()
}
