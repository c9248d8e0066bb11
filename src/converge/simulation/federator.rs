//! One federator, which can be suspended and killed.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::operation::{Action, Ending, OPERATION, Operation};
use super::random::up_to;
use super::routing_file::{File, SKEW, tag};
use super::theme::Theme;
use super::world::{EPOCH_MILLIS, State, World};
use super::{network, overrides};
use crate::converge::{Intent, Reconciler, Rollouts, WriteError, Writer};
use crate::inventory::{Inventory, Tasks};
use crate::model::Evidence;
use crate::openfaas::{Deployment, annotation};
use crate::policy::converge::KeyUse;
use crate::policy::converge::removal::RemovalError;

/// While it is suspended, the tasks that wait for it to go on.
type Suspension = Arc<Mutex<Option<Vec<Waker>>>>;

/// The real inventory, writer, reconciler and rollouts, on the simulated network. A crash replaces
/// it with a new one.
pub struct Federator {
    pub index: usize,
    pub file: File,
    pub writer: Arc<Writer>,

    pub reconciler: Arc<Reconciler>,
    pub rollouts: Arc<Rollouts>,
    pub tasks: Tasks,
    suspension: Suspension,
}

impl Federator {
    pub fn start(world: &Arc<World>, index: usize, file: File) -> Self {
        let started = world.state.lock().started;
        let ahead = up_to(SKEW);
        let clock = Box::new(move || EPOCH_MILLIS + (started.elapsed() + ahead).as_millis() as u64);
        let suspension = Suspension::default();
        let shared = suspension.clone();
        let tasks = Tasks::on(move |task| drop(tokio::spawn(suspendable(task, shared.clone()))));
        let connector = network::connector(world, index);
        let inventory =
            Inventory::start(file.config(), connector, clock, tasks.clone(), tasks.clone())
                .unwrap();
        let writer =
            Writer::with_safeguards(inventory, tasks.clone(), Box::new(world.variant.without));
        let reconciler = Reconciler::start(writer.clone());
        let rollouts = Rollouts::start(writer.clone());
        Self { index, file, writer, reconciler, rollouts, tasks, suspension }
    }

    pub fn kill(&self) {
        self.tasks.stop();
        self.resume();
    }

    pub fn suspend(&self) {
        self.suspension.lock().get_or_insert_default();
    }

    pub fn resume(&self) {
        let waiting = self.suspension.lock().take();
        for waker in waiting.unwrap_or_default() {
            waker.wake();
        }
    }

    /// What `status` tells the operator.
    pub fn old_key_may_go(&self) -> bool {
        KeyUse::of_old_keys(Evidence::of(&self.writer.inventory.current().snapshot)).is_unneeded()
    }

    /// Starts a user's operation, and does not wait for it.
    pub fn take(&self, world: &Arc<World>, operation: Operation) {
        let world = world.clone();
        let writer = self.writer.clone();
        self.tasks.spawn(OPERATION.scope(operation.index, async move {
            let result = carry_out(&writer, &operation, world.theme).await;
            let state = &mut *world.state.lock();
            let shown = result.as_ref().map_err(ToString::to_string);
            state.tell(format_args!("#{} ends: {shown:?}", operation.index));
            let ending = match result {
                Ok(()) => Ending::Accepted,
                Err(WriteError::Backends(_)) => Ending::Unknown,
                Err(WriteError::Removal(RemovalError::Unrecorded { .. })) => Ending::Unknown,
                Err(WriteError::Removal(RemovalError::NotFound(_))) => {
                    check_absence(state, &operation);
                    Ending::Refused
                }
                Err(_) => Ending::Refused,
            };
            state.operations[operation.index].ended = Some((Instant::now(), ending));
        }));
    }
}

async fn suspendable(mut task: BoxFuture<'static, ()>, suspension: Suspension) {
    poll_fn(|context| {
        if let Some(waiting) = &mut *suspension.lock() {
            waiting.push(context.waker().clone());
            return Poll::Pending;
        }
        task.as_mut().poll(context)
    })
    .await;
}

async fn carry_out(
    writer: &Arc<Writer>,
    operation: &Operation,
    theme: Theme,
) -> Result<(), WriteError> {
    let config = writer.inventory.current().snapshot.config.clone();
    let user = config.auth.user(if operation.is_tenants { "tenant" } else { "admin" }).unwrap();
    let id = operation.function.id();
    let (named, is_canary, under_tag_of) = match &operation.action {
        Action::Deploy { named, is_canary, under_tag_of, .. } => (named, *is_canary, under_tag_of),
        Action::Remove { .. } => {
            let revision = operation.revision.as_ref();
            let named = revision.map(|revision| id.sibling(format!("{}-{revision}", id.name)));
            return writer.remove(user, &named.unwrap_or(id), true).await.map(drop);
        }
    };
    let image = format!("{}:{}", id.name, tag(operation.index));
    let mut request = Deployment { service: id.name.to_string(), image, ..Deployment::default() };
    if let Some(named) = named {
        request.annotations.insert(annotation::GATEWAY.into(), named.join(","));
    }
    if theme == Theme::Regions && !operation.is_tenants {
        overrides::add_values(&mut request);
    }
    if let Some(earlier) = under_tag_of {
        request.annotations.insert(annotation::REVISION.into(), tag(*earlier));
    }
    if is_canary {
        request.annotations.insert(annotation::CANARY.into(), "20".into());
    }
    let prepared = writer.prepare(user, &mut request, Some(id.namespace), None).await?;
    // As faas-cli does it: an update, and a create if there is nothing to update.
    match writer.deploy(user, request.clone(), prepared.clone(), Intent::Update).await {
        Err(WriteError::NotFound(_)) => {
            writer.deploy(user, request, prepared, Intent::Create).await
        }
        result => result,
    }
    .map(drop)
}

/// The user has been told that there is nothing to remove.
fn check_absence(state: &mut State, removal: &Operation) {
    let was_misled = state.federators[removal.federator].was_misled;
    let is_there = state.copies(removal.function).any(|(backend, name, pod)| {
        let deploy = &state.operations[pod.deploy];
        // A revision's name on the backends can be known only from a listing.
        let could_ask = name == removal.function.name || !was_misled;
        removal.bears_on(deploy)
            && deploy.is_before(removal)
            && pod.created + SKEW < removal.began
            && removal.may_use(backend)
            && state.operations.iter().all(|operation| !operation.is_tenants)
            && state.successors(deploy).all(|successor| successor.index == removal.index)
            && !state.may_expire(deploy)
            && could_ask
    });
    if is_there {
        state.violate("a function that exists is not found", format!("#{}", removal.index));
    }
}
