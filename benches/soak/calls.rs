//! The load. Each call is judged twice: by its answer, and by what the backends ran.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use crate::support::*;
use crate::world::{CHURNING, REVISIONS, World};

const CALLERS: usize = 24;
/// With that many callers, 300 calls a second at most.
const PACE: Duration = ms(80);
/// How long one federator may take to learn what the other wrote, or that a backend is back.
pub const NEWS_TRAVELS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
enum Target {
    Steady,
    /// Declared safe to repeat.
    Safe,
    Revision(&'static str),
    Current,
    Churning(usize),
}

/// Every call so far. Its place here is its body.
type Sent = Arc<Mutex<Vec<(Target, bool)>>>;

pub struct Callers {
    sent: Sent,
    stop: CancellationToken,
    tasks: JoinSet<()>,
}

impl Callers {
    pub fn start(world: &Arc<World>, random: &mut fastrand::Rng) -> Self {
        let (sent, stop) = (Sent::default(), CancellationToken::new());
        let caller = |number: usize| {
            keep_calling(world.clone(), number % 2, sent.clone(), stop.clone(), random.fork())
        };
        Self { tasks: (0..CALLERS).map(caller).collect(), sent, stop }
    }

    pub fn audit_runs(&self, world: &World) {
        let mut sent = self.sent.lock();
        for run in world.backends.iter().flat_map(Backend::take_invocations).filter(|call| call.ran)
        {
            let (target, has_run) = &mut sent[run.text().parse::<usize>().unwrap()];
            if !target.slots().contains(&run.name) {
                world.journal.violation(format!("a call to {target:?} ran {}", run.name));
            }
            match (std::mem::replace(has_run, true), target) {
                (false, _) => world.journal.count("calls that ran"),
                (true, Target::Safe) => world.journal.count("idempotent calls that ran again"),
                (true, _) => world.journal.violation(format!("a call ran twice: {run:?}")),
            }
        }
    }

    pub async fn stop(mut self, world: &World) {
        self.stop.cancel();
        std::mem::take(&mut self.tasks).join_all().await;
        self.audit_runs(world);
    }
}

async fn keep_calling(
    world: Arc<World>,
    federator: usize,
    sent: Sent,
    stop: CancellationToken,
    mut random: fastrand::Rng,
) {
    let endpoint = world.federators[federator].anonymous();
    let mut pace = interval(PACE);
    pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while !stop.is_cancelled() {
        // Connections come and go, so that one that leaves anything behind shows.
        let mut connection = endpoint.connect().await.unwrap();
        for _ in 0..random.usize(1..40) {
            pace.tick().await;
            let target = Target::any(&mut random);
            let number = {
                let mut sent = sent.lock();
                sent.push((target, false));
                sent.len() - 1
            };
            let (call, started) = (endpoint.post(&target.path()), Instant::now());
            match connection.send(call.body(number.to_string())).await {
                Ok(reply) => {
                    world.journal.count(format!(
                        "calls to {} answered {}",
                        target.kind(),
                        reply.status
                    ));
                    if !is_right(&world, target, started, &reply) {
                        world.journal.violation(format!("a wrong answer: {reply:?}"));
                    }
                    if reply.header("connection") == Some("close") {
                        break;
                    }
                }
                // An answer that is under way when its backend dies can only be cut off.
                Err(_) if !world.has_been_calm_since(started) => {
                    world.journal.count("answers cut off by an outage");
                    break;
                }
                Err(error) => {
                    world.journal.violation(format!("a broken call: {error}"));
                    break;
                }
            }
        }
    }
}

fn is_right(world: &World, target: Target, started: Instant, reply: &Reply) -> bool {
    let versions = |index: usize| world.histories[index].lock().since(started - NEWS_TRAVELS);
    match (reply.status, target) {
        (200, _) => {
            let image = reply.json()["image"].take();
            let Some(image) = image.as_str() else {
                // It was deleted while it ran.
                return matches!(target, Target::Churning(index) if versions(index).contains(&None));
            };
            let revision = reply.header("x-federation-revision").unwrap_or_default();
            match target {
                Target::Steady => image == "example/steady:1",
                Target::Safe => image == "example/safe:1",
                Target::Revision(tag) => revision == tag && image == format!("example/app:{tag}"),
                Target::Current => image == format!("example/app:{revision}"),
                Target::Churning(index) => versions(index)
                    .into_iter()
                    .flatten()
                    .any(|version| image == format!("example/{}:{version}", CHURNING[index])),
            }
        }
        (404, Target::Churning(index)) => versions(index).contains(&None),
        (503, Target::Churning(index)) => {
            let is_troubled = !world.has_been_whole_since(started - NEWS_TRAVELS);
            let is_being_written = world.histories[index].lock().since(started).len() > 1;
            match versions(index)[..] {
                // A backend that cannot be read may hold it.
                [None] => is_troubled,
                ref all if all.contains(&None) => true,
                // A deploy that is under way may so far have reached only the failing backend.
                _ => is_troubled && is_being_written,
            }
        }
        // It was on the backend when that failed, so it may have run.
        (502 | 504, _) => reply.is_own() && !world.has_been_calm_since(started),
        _ => false,
    }
}

impl Target {
    fn any(random: &mut fastrand::Rng) -> Self {
        match random.u8(..6) {
            0 => Self::Steady,
            1 => Self::Safe,
            2 => Self::Revision(REVISIONS[random.usize(..REVISIONS.len())]),
            3 => Self::Current,
            _ => Self::Churning(random.usize(..CHURNING.len())),
        }
    }

    fn kind(self) -> &'static str {
        match self {
            Self::Churning(_) => "functions that come and go",
            _ => "lasting functions",
        }
    }

    fn path(self) -> String {
        match self {
            Self::Revision(tag) => format!("/release/app/{tag}/"),
            Self::Current => "/function/app".into(),
            _ => format!("/function/{}", self.slots()[0]),
        }
    }

    /// The names on the backends that may run it.
    fn slots(self) -> Vec<String> {
        let of_revision = |tag: &str| format!("app-{}", tag.replace('.', "-"));
        match self {
            Self::Steady => vec!["steady".into()],
            Self::Safe => vec!["safe".into()],
            Self::Revision(tag) => vec![of_revision(tag)],
            Self::Current => REVISIONS.map(of_revision).into(),
            Self::Churning(index) => vec![CHURNING[index].into()],
        }
    }
}
