//! The links between federators and backends. They refuse, swallow, delay and lose answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http::Method;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::operation::{OPERATION, SECRET_WRITE};
use super::random::{chance, up_to};
use super::reads;
use super::routing_file::{BACKENDS, NORTH};
use super::theme::Theme;
use super::variant::Answer;
use super::world::{Link, ListingFault, State, World};
use super::writes::{Write, note_revision};
use crate::backend::{BackendError, Connector, ControlReply, ControlRequest, Transport};
use crate::openfaas::STOCK_NAMESPACE;

/// With the lag of reads and deletions, a write lands within half an interval of being sent.
const LONGEST_FLIGHT: Duration = Duration::from_millis(250);
const USUAL_FLIGHT: Duration = Duration::from_millis(10);
/// Over `timeouts.list`, and at times over `timeouts.control`.
const SLOWEST_LISTING: Duration = Duration::from_millis(2_500);

tokio::task_local! {
    /// Whose request the inner federator is serving.
    static ON_BEHALF_OF: Author;
}

#[derive(Clone, Copy)]
struct Author {
    federator: usize,
    operation: Option<usize>,
    secret_write: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Direct { federator: usize, backend: usize },
    ToInner { federator: usize },
    InnerToNorth,
    InnerToSpare,
}

#[derive(Clone)]
struct Wire {
    world: Arc<World>,
    ends: Ends,
}

pub fn connector(world: &Arc<World>, federator: usize) -> Connector {
    let world = world.clone();
    Box::new(move |dialer| {
        let settings = &dialer.backend;
        let ends = match BACKENDS.iter().position(|name| **name == *settings.name).unwrap() {
            NORTH if world.variant.nesting.is_some() => Ends::ToInner { federator },
            backend => Ends::Direct { federator, backend },
        };
        Arc::new(Wire { world: world.clone(), ends })
    })
}

pub fn inner_connector(world: &Arc<World>) -> Connector {
    let world = world.clone();
    Box::new(move |dialer| {
        let settings = &dialer.backend;
        let ends = if *settings.name == *"north" { Ends::InnerToNorth } else { Ends::InnerToSpare };
        Arc::new(Wire { world: world.clone(), ends })
    })
}

impl Transport for Wire {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>> {
        Box::pin(async move {
            let author = self.author();
            let Answer { status, unreachable, text } = match self.link() {
                Link::Refusing => return Err(BackendError::Connect("refused".into())),
                Link::Cut => std::future::pending().await,
                Link::Up if request.method == Method::GET => self.read(request).await?,
                // A task of its own, since a write that has been sent outlives its sender.
                Link::Up => tokio::spawn(self.clone().write(request, author)).await.unwrap()?,
            };
            Ok(ControlReply { status, unreachable, body: stream::iter([Ok(text.into())]).boxed() })
        })
    }
}

impl Wire {
    fn link(&self) -> Link {
        let state = self.world.state.lock();
        match self.ends {
            Ends::Direct { federator, backend } => state.clusters[backend].links[federator],
            Ends::ToInner { federator } => state.clusters[NORTH].links[federator],
            Ends::InnerToNorth => state.inner_links[0],
            Ends::InnerToSpare => state.inner_links[1],
        }
    }

    /// `None` for the inner federator.
    fn federator(&self) -> Option<usize> {
        match self.ends {
            Ends::Direct { federator, .. } | Ends::ToInner { federator } => Some(federator),
            Ends::InnerToNorth | Ends::InnerToSpare => None,
        }
    }

    fn backend(&self) -> usize {
        if let Ends::Direct { backend, .. } = self.ends { backend } else { NORTH }
    }

    /// `None` for the inner federator's background work.
    fn author(&self) -> Option<Author> {
        let sender = self.federator().map(|federator| Author {
            federator,
            operation: OPERATION.try_with(|index| *index).ok(),
            secret_write: SECRET_WRITE.try_with(|index| *index).ok(),
        });
        sender.or(ON_BEHALF_OF.try_with(|author| *author).ok())
    }

    /// What the inner federator goes through reaches both outer ones.
    fn concerned(&self) -> Vec<usize> {
        self.federator().map_or(vec![0, 1], |federator| vec![federator])
    }

    async fn read(&self, request: ControlRequest) -> Result<Answer, BackendError> {
        let (path, namespace) = split(&request);
        let (answer, is_slow) = match self.ends {
            Ends::ToInner { .. } => (self.ask_inner(request.clone(), self.author()).await?, false),
            Ends::InnerToSpare => {
                (reads::answer(&self.world.state.lock().spare, path, namespace).into(), false)
            }
            Ends::Direct { .. } | Ends::InnerToNorth => {
                let State { clusters, federators, .. } = &mut *self.world.state.lock();
                let cluster = &clusters[self.backend()];
                for index in self.concerned() {
                    federators[index].was_misled |= reads::misleads(cluster);
                    federators[index].has_read[self.backend()] = true;
                }
                let is_listing = matches!(path, "/system/functions" | "/system/secrets");
                (
                    reads::answer(cluster, path, namespace).into(),
                    is_listing && cluster.fault == Some(ListingFault::Slow),
                )
            }
        };
        if is_slow {
            sleep(up_to(SLOWEST_LISTING)).await;
        } else if chance(0.05) {
            sleep(up_to(if self.federator().is_some() { LONGEST_FLIGHT } else { USUAL_FLIGHT }))
                .await;
        }
        // A listing for the write of a secret does not reach the inventory.
        if let Some(federator) = self.federator()
            && path == "/system/secrets"
            && self.world.theme != Theme::Regions
        {
            let State { authors, federators, .. } = &mut *self.world.state.lock();
            for (_, author) in authors.iter().filter(|(name, _)| answer.text.contains(*name)) {
                federators[federator].told.entry(*author).or_insert_with(Instant::now);
            }
        }
        Ok(answer)
    }

    async fn ask_inner(
        &self,
        request: ControlRequest,
        author: Option<Author>,
    ) -> Result<Answer, BackendError> {
        let inner =
            self.world.inner.lock().clone().ok_or(BackendError::Connect("refused".into()))?;
        let (sender, answer) = oneshot::channel();
        let serving = ON_BEHALF_OF.scope(author.unwrap(), (inner.api)(request));
        inner.tasks.spawn(async move { drop(sender.send(serving.await)) });
        answer.await.map_err(|_| BackendError::Broken("reset".into()))
    }

    async fn write(
        self,
        request: ControlRequest,
        author: Option<Author>,
    ) -> Result<Answer, BackendError> {
        self.world.writing.notify_waiters();
        note_revision(&mut self.world.state.lock(), request.body.as_deref().unwrap_or_default());
        let is_slow = self.federator().is_some() && chance(0.5);
        sleep(up_to(if is_slow { LONGEST_FLIGHT } else { USUAL_FLIGHT })).await;
        let answer = match self.ends {
            Ends::ToInner { .. } => {
                let (method, path) = (request.method.clone(), request.path.clone());
                let answer = self.ask_inner(request, author).await?;
                let told = format!(
                    "    the inner federator answers {method} {path}: {} {}",
                    answer.status,
                    answer.text.trim()
                );
                self.world.state.lock().tell(told);
                answer
            }
            _ => self.apply(&request, author),
        };
        let state = &mut *self.world.state.lock();
        if !state.is_healed && chance(0.03) {
            state.tell("        its answer is lost");
            for index in self.concerned() {
                state.federators[index].last_trouble = Instant::now();
            }
            return Err(BackendError::Broken("reset".into()));
        }
        Ok(answer)
    }

    fn apply(&self, request: &ControlRequest, author: Option<Author>) -> Answer {
        let (path, namespace) = split(request);
        let write = Write {
            federator: author.map_or(0, |author| author.federator),
            backend: self.backend(),
            namespace,
            operation: author.and_then(|author| author.operation),
            secret_write: author.and_then(|author| author.secret_write),
            is_catching_up: author.is_none(),
            is_to_spare: self.ends == Ends::InnerToSpare,
            method: &request.method,
        };
        let (status, text) = write.apply(
            &mut self.world.state.lock(),
            path,
            request.body.as_deref().unwrap_or_default(),
        );
        (status, text.to_owned()).into()
    }
}

/// The path, and the namespace in the query.
fn split(request: &ControlRequest) -> (&str, &str) {
    request.path.split_once("?namespace=").unwrap_or((&request.path, STOCK_NAMESPACE))
}
