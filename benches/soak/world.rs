//! Three backends and two federators, and what goes wrong around them.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::history::History;
use crate::journal::Journal;
use crate::support::*;

/// The functions that are deployed and removed.
pub const CHURNING: [&str; 6] = ["churn-a", "churn-b", "churn-c", "churn-d", "churn-e", "churn-f"];
/// The revisions of `app`.
pub const REVISIONS: [&str; 2] = ["1.0.0", "2.0.0"];

/// Each control request takes up to this long, so that listings overlap with writes.
const CONTROL_DELAY: Duration = ms(100);

pub struct World {
    pub federators: [Federator; 2],
    pub backends: [Backend; 3],
    pub histories: [Mutex<History>; CHURNING.len()],
    pub journal: Journal,
    /// When the last outage ended. `None` during one.
    calm_since: Mutex<Option<Instant>>,
    /// The same, for failures of any kind.
    whole_since: Mutex<Option<Instant>>,
}

/// A backend fails in part. No call to a lasting function may notice.
#[derive(Clone, Copy, Debug)]
pub enum PartialFailure {
    FailingListings,
    EmptyListings,
    SlowListings,
    FailingSecrets,
    UnreadyPods,
}

impl PartialFailure {
    pub const ALL: [Self; 5] = [
        Self::FailingListings,
        Self::EmptyListings,
        Self::SlowListings,
        Self::FailingSecrets,
        Self::UnreadyPods,
    ];
}

impl World {
    pub async fn start() -> Self {
        let backends = [
            Backend::start("east", Kind::Gateway),
            Backend::start("west", Kind::Netes),
            Backend::start("north", Kind::OldGateway),
        ];
        for backend in &backends {
            backend.set(|quirks| quirks.control_delay = CONTROL_DELAY);
        }
        let (all, text) = (backends.each_ref(), routing(0));
        let federators = [Federator::start(&all, &text).await, Federator::start(&all, &text).await];
        for spec in [function("steady"), function("safe").federation("idempotent", "true")]
            .into_iter()
            .chain(REVISIONS.map(|tag| function("app").tag(tag)))
        {
            federators[0].deploy(spec).await.expect(202);
        }
        // A listing reads every backend, so the second federator then knows them all.
        assert_eq!(federators[1].function_names().await, ["app", "safe", "steady"]);
        Self {
            federators,
            backends,
            histories: Default::default(),
            journal: Journal::default(),
            calm_since: Mutex::new(Some(Instant::now())),
            whole_since: Mutex::new(Some(Instant::now())),
        }
    }

    pub async fn interrupt(&self, backend: &Backend, kills: bool, length: Duration) {
        *self.calm_since.lock() = None;
        *self.whole_since.lock() = None;
        // Calls that have run and have no answer yet are the ones that could run twice.
        backend.hold_calls();
        sleep(ms(100)).await;
        match kills {
            true => backend.kill(),
            false => backend.stall(),
        }
        self.journal.count(if kills { "backends killed" } else { "backends stalled" });
        sleep(length).await;
        backend.release_calls();
        backend.restore();
        *self.calm_since.lock() = Some(Instant::now());
        *self.whole_since.lock() = Some(Instant::now());
    }

    pub async fn impair(&self, backend: &Backend, failure: PartialFailure, length: Duration) {
        const FUNCTIONS: &str = "/system/functions";
        const LASTING: [&str; 4] = ["steady", "safe", "app-1-0-0", "app-2-0-0"];
        *self.whole_since.lock() = None;
        match failure {
            PartialFailure::FailingListings => backend.override_route("GET", FUNCTIONS, 500, ""),
            PartialFailure::EmptyListings => backend.override_route("GET", FUNCTIONS, 200, "[]"),
            PartialFailure::SlowListings => backend.intercept(async |request| {
                sleep(if request.is("GET", FUNCTIONS) { ms(1_500) } else { ms(0) }).await;
                None
            }),
            PartialFailure::FailingSecrets => {
                backend.override_route("GET", "/system/secrets", 500, "")
            }
            PartialFailure::UnreadyPods => {
                LASTING.iter().for_each(|name| backend.fail(name, Failure::NoEndpoints))
            }
        }
        self.journal.count(format!("backends with {failure:?}"));
        sleep(length).await;
        backend.stop_intercepting();
        LASTING.iter().for_each(|name| backend.mend(name));
        *self.whole_since.lock() = Some(Instant::now());
    }

    pub fn has_been_whole_since(&self, moment: Instant) -> bool {
        self.whole_since.lock().is_some_and(|since| since < moment)
    }

    pub fn has_been_calm_since(&self, moment: Instant) -> bool {
        self.calm_since.lock().is_some_and(|since| since < moment)
    }

    /// Each federator in turn gets a bad file, and then this round's good one.
    pub async fn edit_files(&self, round: usize, random: &mut fastrand::Rng) {
        let text = routing(round + 1);
        for federator in &self.federators {
            sleep(ms(random.u64(..1_000))).await;
            let whole = federator.routing().render(&text);
            let bad = [
                String::new(),
                whole[..whole.find("auth:").unwrap()].to_owned(),
                format!("{whole}default: eats\n"),
                whole.replace("strategy", "stratgey"),
                whole.replace('}', ""),
            ];
            federator.spoil(&bad[random.usize(..bad.len())]).await;
            self.journal.count("bad files refused");
            let way = random.choice([Save::InPlace, Save::Rename, Save::DataSwap]).unwrap();
            federator.edit_by(way, &text).await;
            self.journal.count("good files loaded");
        }
    }
}

/// Each edition changes the order and strategy of calls, `app`'s release, and a backend's settings.
fn routing(edition: usize) -> String {
    let order = ["east, west, north", "west, north, east", "north, east, west"][edition / 2 % 3];
    let strategy = ["failover", "weighted", "fastest", "weighted", "failover"][edition % 5];
    let ([old, new], share) = (REVISIONS, 1 + edition % 99);
    format!(
        "backends:
  east: {{$east, max_inflight: {inflight}}}
  west: {{$west}}
  north: {{$north}}
routes:
  - {{match: {{names: app}}, revisions: true}}
  - {{backends: [{order}], strategy: {strategy}}}
releases:
  app: {{current: {{{old}: {rest}, {new}: {share}}}}}
timeouts: {{connect: 1s, list: 1s, control: 4s, invoke: 4s}}
sync: {{interval: 500ms, settle: 2s, remember: 2s, prune: true}}",
        inflight = 100 + edition,
        rest = 100 - share,
    )
}
