//! One schedule: a stretch of trouble, then healing, then the verdict.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::network::{BACKENDS, Link, World};
use super::random::{chance, some_of, up_to};
use super::routing_file::{FUNCTION, File, INTERVAL, SETTLE, SKEW};
use super::verdict::{self, Ending, Operation};
use super::without::Without;
use crate::config::User;
use crate::converge::{Intent, Reconciler, WriteError, Writer};
use crate::inventory::Inventory;
use crate::openfaas::{Deployment, FunctionId, STOCK_NAMESPACE, annotation};
use crate::policy::converge::removal;

const MOST_EVENTS: usize = 24;
/// Longer than a federator believes its own write over a listing, and then waits to repair.
const QUIET: Duration = Duration::from_secs(24);
const LONGEST_HEALING: Duration = Duration::from_secs(150);

pub struct Outcome {
    pub violation: Option<String>,
    pub story: Vec<String>,
}

struct Federator {
    index: usize,
    file: File,
    writer: Arc<Writer>,
    /// The operations that it has taken.
    taken: Vec<usize>,
}

struct Run {
    world: Arc<World>,
    federators: [Federator; 2],
    latest: File,
    operations: Arc<Mutex<Vec<Operation>>>,
}

pub async fn run(without: Without) -> Outcome {
    let world = World::new(without);
    let file = File::any();
    world.state.lock().loses_answers = true;
    world.tell(format!("{file:?}"));
    let federators = [0, 1].map(|index| Federator::start(&world, index, file.clone()));
    let mut run =
        Run { world: world.clone(), federators, latest: file, operations: Arc::default() };
    run.operate(false);
    for _ in 0..fastrand::usize(4..=MOST_EVENTS) {
        match fastrand::u8(..4) {
            0 => sleep(up_to(INTERVAL)).await,
            1 => sleep(up_to(SETTLE * 2)).await,
            _ => drop(timeout(SETTLE * 2, world.writing.notified()).await),
        }
        run.trouble();
    }
    let violation = match run.heal().await {
        true => verdict::of(&world.state.lock(), &run.operations.lock(), &run.latest).err(),
        false => Some("the writes never stop".to_owned()),
    };
    run.federators.iter().for_each(|federator| federator.writer.stop.cancel());
    Outcome { violation, story: std::mem::take(&mut world.state.lock().story) }
}

impl Run {
    fn trouble(&mut self) {
        let (which, backend) = (fastrand::usize(..2), fastrand::usize(..BACKENDS.len()));
        match fastrand::u8(..20) {
            0..5 => self.operate(false),
            5..7 => self.operate(true),
            7..10 => {
                let link = if fastrand::bool() { Link::Refusing } else { Link::Cut };
                // Now and then only one federator loses it.
                let links =
                    [0, 1].map(|index| if index == which || chance(0.8) { link } else { Link::Up });
                self.link(backend, links);
            }
            10..14 => {
                let is_broken = |at: &usize| self.world.state.lock().links[*at] != [Link::Up; 2];
                let broken: Vec<usize> = (0..BACKENDS.len()).filter(is_broken).collect();
                fastrand::choice(broken).inspect(|backend| self.link(*backend, [Link::Up; 2]));
            }
            14..16 => self.crash(which),
            16..19 => {
                self.latest = File::any();
                self.load(which);
            }
            _ => self.load(which),
        }
    }

    fn link(&self, backend: usize, links: [Link; 2]) {
        self.world.tell(format!("{} is {links:?}", BACKENDS[backend]));
        self.world.state.lock().links[backend] = links;
    }

    fn load(&mut self, which: usize) {
        let federator = &mut self.federators[which];
        if federator.file != self.latest {
            self.world.tell(format!("{which} loads {:?}", self.latest));
            federator.file = self.latest.clone();
            federator.writer.inventory.reload(self.latest.config()).unwrap();
        }
    }

    fn crash(&mut self, which: usize) {
        self.world.tell(format!("{which} crashes"));
        let federator = &mut self.federators[which];
        federator.writer.stop.cancel();
        for index in &federator.taken {
            self.operations.lock()[*index].lose_federator();
        }
        *federator = Federator::start(&self.world, which, federator.file.clone());
    }

    /// Starts a user's deploy or removal, and does not wait for it.
    fn operate(&mut self, removes: bool) {
        let (world, operations) = (self.world.clone(), self.operations.clone());
        let federator = &mut self.federators[fastrand::usize(..2)];
        let index = operations.lock().len();
        let image = (!removes).then(|| format!("{FUNCTION}:{index}"));
        let named = chance(0.4).then(|| some_of(&federator.file.backends));
        world.tell(format!("{} takes #{index}: {image:?} {named:?}", federator.index));
        federator.taken.push(index);
        operations.lock().push(Operation::begin(image.clone(), named.clone()));

        let writer = federator.writer.clone();
        tokio::spawn(writer.stop.clone().run_until_cancelled_owned(async move {
            let result = match image {
                Some(image) => deploy(&writer, image, named).await,
                None => {
                    let id = FunctionId::new(STOCK_NAMESPACE, FUNCTION);
                    writer.remove(&User::anonymous(), &id, true).await.map(drop)
                }
            };
            world
                .tell(format!("#{index} ends: {:?}", result.as_ref().map_err(ToString::to_string)));
            operations.lock()[index].end(match result {
                Ok(()) => Ending::Accepted,
                Err(WriteError::Backends(_)) => Ending::Unknown,
                Err(WriteError::Removal(removal::RemovalError::Unrecorded { .. })) => {
                    Ending::Unknown
                }
                Err(_) => Ending::Refused,
            });
        }));
    }

    /// Returns whether the federation has come to rest.
    async fn heal(&mut self) -> bool {
        self.world.tell("all is well".to_owned());
        let healed = Instant::now();
        {
            let mut state = self.world.state.lock();
            (state.links, state.loses_answers) = (Default::default(), false);
        }
        (0..2).for_each(|which| self.load(which));
        while healed.elapsed() < LONGEST_HEALING {
            sleep(INTERVAL).await;
            let last_write = self.world.state.lock().last_write.unwrap_or(healed).max(healed);
            let is_idle = self.operations.lock().iter().all(Operation::has_ended);
            if is_idle && last_write.elapsed() > QUIET {
                return true;
            }
        }
        false
    }
}

/// As faas-cli does it: an update, and a create if there is nothing to update.
async fn deploy(
    writer: &Arc<Writer>,
    image: String,
    named: Option<Vec<&str>>,
) -> Result<(), WriteError> {
    let user = User::anonymous();
    let mut request = Deployment { service: FUNCTION.to_owned(), image, ..Deployment::default() };
    request.annotations.extend(named.map(|names| (annotation::GATEWAY.into(), names.join(","))));
    let prepared = writer.prepare(&user, &mut request, None).await?;
    match writer.deploy(&user, request.clone(), prepared.clone(), Intent::Update).await {
        Err(WriteError::NotFound(_)) => {
            writer.deploy(&user, request, prepared, Intent::Create).await
        }
        result => result,
    }
    .map(drop)
}

impl Federator {
    fn start(world: &Arc<World>, index: usize, file: File) -> Self {
        let (started, ahead) = (world.started, up_to(SKEW));
        let clock = Box::new(move || 1_000_000 + (started.elapsed() + ahead).as_millis() as u64);
        let stop = CancellationToken::new();
        let inventory =
            Inventory::start(file.config(), world.connector(index), clock, stop.clone());
        let writer = Writer::with_safeguards(inventory.unwrap(), stop, Box::new(world.without));
        Reconciler::start(writer.clone());
        Self { index, file, writer, taken: Vec::new() }
    }
}
