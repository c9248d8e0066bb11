//! Puts the copies of a revision in the order that a call tries them.
//!
//! The copies are sorted by these questions. A later question only breaks a tie.
//!
//! 1. How well can the copy take a call now? That is its [`Tier`].
//! 2. Did a picker choose its backend?
//! 3. Is it a primary rather than a standby? Then: is it not draining, and is it near?
//! 4. What score does the strategy give it?
//! 5. Where is it in the revision's order?
//!
//! # During a move
//!
//! Say that a function moves from east to west. `policy::derive` gives each copy its [`Duty`]:
//! west's copy is a primary, and east's copy is a standby for as long as it is needed. With no
//! picker, and both backends healthy and not draining unless the row says otherwise:
//!
//! | West's copy | East's copy | The call goes to | Because |
//! |---|---|---|---|
//! | Starting or cold | A ready standby | East | Its tier is better |
//! | Ready | A ready standby | West | In the same tier, a primary comes first |
//! | Any | Idle | West | An idle copy is no target |
//! | Ejected | A standby of an earlier deploy | West | Old code bridges a start, never an outage |

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::config::{BackendConfig, BackendName, Strategy};
use crate::model::{
    Duty, InstanceState, InstanceStatus, Readiness, Revision, SMALL_BODY_BYTES, Snapshot,
};
use crate::openfaas::path::could_be_another_call;

/// `fastest` sends this share of calls to a copy at random, so that a slow one can recover.
const EXPLORED_SHARE: f32 = 0.05;

/// What a copy's backend, and the copy itself, have lately been like.
#[derive(Clone, Copy, Debug, Default)]
pub struct Condition {
    /// From 0, ejected, through a gradual return, to 1.
    pub health: f32,
    /// It can be reached, but its last calls have failed, and it is not due a trial.
    pub is_failing: bool,
    /// Lower is faster. Only `fastest` reads it.
    pub slowness: f32,
}

impl Condition {
    pub const HEALTHY: Self = Self { health: 1.0, is_failing: false, slowness: 0.0 };
}

/// What one call asks of [`rank_targets`]. The default rules out no copy.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallOptions<'a> {
    /// The only backend to use.
    pub pin: Option<&'a str>,
    /// The only backends that the call's rules allow.
    pub fence: Option<&'a [BackendName]>,
    /// The backend to try first, if its copy is ready.
    pub first: Option<&'a str>,
    /// Whether the call needs a gateway's queue, which a bare provider lacks.
    pub needs_queue: bool,
    /// The call's path after the function's name.
    pub path: &'a str,
    pub is_websocket: bool,
    /// The length of the call's body, or 0 if the caller has not said.
    pub body_bytes: u64,
    /// Labels of the backends that are near.
    pub near: &'a [(String, String)],
    /// Leaves nothing to chance, and gives the likeliest order.
    pub is_typical: bool,
}

/// How well a copy can take a call now, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Ready,
    /// Ready, but back from an ejection, and this call is beyond its share.
    Returning,
    Draining,
    Cold,
    /// Its backend has missed a write of a secret that it uses.
    OldSecret,
    /// Its update has failed, so it would answer with the code from before.
    OldCode,
    /// Its own answer, though an error, is better than none.
    Failing,
    Starting,
    Ejected,
    /// Its backend cannot carry the call. It is tried last, so that its refusal gives the limit.
    Unfit(Misfit),
}

/// What a backend cannot carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misfit {
    WebSocket,
    LargeBody,
}

/// The answer of [`rank_targets`] for one call.
#[derive(Default)]
pub struct Ranking<'a> {
    /// The copies to try, the best first. A copy that may not take the call is left out.
    pub tries: SmallVec<[(&'a InstanceState, Tier); 4]>,
    /// A cold copy that would come first if it were warm.
    pub wake: Option<&'a InstanceState>,
}

/// Orders the copies within a tier, field by field. The least comes first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Preference {
    is_unpicked: bool,
    class: Class,
    /// The score that the strategy gives.
    score: f32,
    order: usize,
}

/// What counts for more than the strategy, field by field. `false` comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    pub is_standby: bool,
    is_draining: bool,
    pub is_far: bool,
}

struct Ranked<'a> {
    target: &'a InstanceState,
    tier: Tier,
    preference: Preference,
}

impl Tier {
    pub fn is_warm(self) -> bool {
        matches!(self, Self::Ready | Self::Returning | Self::Draining)
    }

    pub fn is_last_resort(self) -> bool {
        matches!(
            self,
            Self::OldCode | Self::Failing | Self::Starting | Self::Ejected | Self::Unfit(_)
        )
    }
}

impl Class {
    pub(super) fn of(backend: &BackendConfig, duty: Duty, near: &[(String, String)]) -> Self {
        let is_near = near.iter().all(|(label, value)| backend.labels.get(label) == Some(value));
        Self { is_standby: duty == Duty::Standby, is_draining: backend.drain, is_far: !is_near }
    }
}

/// faasd sends the calls of a container that has stopped to its own gateway, with the path after
/// the function's name. So `/function/dead/function/secret` would run `secret`. A container can
/// stop at any moment, so no copy on faasd gets such a path.
pub fn could_go_astray(snapshot: &Snapshot, backend: &str, path: &str) -> bool {
    path.len() > "/function/".len()
        && could_be_another_call(path)
        && snapshot.backends.capabilities(backend).reroutes_calls_of_dead_copies
}

fn misfit(snapshot: &Snapshot, backend: &str, options: &CallOptions<'_>) -> Option<Misfit> {
    let capabilities = || snapshot.backends.capabilities(backend);
    if options.is_websocket && capabilities().refuses_websockets {
        Some(Misfit::WebSocket)
    } else if options.body_bytes > SMALL_BODY_BYTES && capabilities().takes_only_small_bodies {
        Some(Misfit::LargeBody)
    } else {
        None
    }
}

/// Ranks a revision's copies for one call. `condition` gives each copy's recent health.
pub fn rank_targets<'a>(
    snapshot: &Snapshot,
    revision: &'a Revision,
    options: CallOptions<'_>,
    condition: impl Fn(&InstanceState) -> Condition,
    random: &mut fastrand::Rng,
) -> Ranking<'a> {
    let strategy = revision.routing.strategy;
    let mut draw = || if options.is_typical { 0.5 } else { random.f32() };
    let explores = strategy == Strategy::Fastest && draw() < EXPLORED_SHARE;
    let is_old = |target: &InstanceState| target.status == InstanceStatus::Old;
    // An old copy outside the fence bridges a start, never an outage. One inside the fence is on
    // duty only while no copy of the last deploy serves, as after an update that has failed.
    let may_use_old = |backend: &BackendName| {
        revision.fence.backends.contains(backend)
            || revision.targets().any(|target| !is_old(target) && condition(target).health > 0.0)
    };

    let mut ranked: SmallVec<[Ranked; 4]> = SmallVec::new();
    for (order, (target, duty)) in revision.targets_with_duties().enumerate() {
        let Some(backend) = snapshot.config.backends.get(target.position) else { continue };
        let has_queue = || snapshot.backends.has_gateway(&backend.name);
        if options.pin.is_some_and(|pin| !backend.name.eq_ignore_ascii_case(pin))
            || options.fence.is_some_and(|names| !names.contains(&backend.name))
            || (options.needs_queue && !has_queue())
            || could_go_astray(snapshot, &backend.name, options.path)
            || (is_old(target)
                && (target.readiness == Readiness::Starting || !may_use_old(&backend.name)))
        {
            continue;
        }
        let Condition { health, is_failing, slowness } = condition(target);
        let tier = match target.readiness {
            _ if health <= 0.0 => Tier::Ejected,
            Readiness::Starting => Tier::Starting,
            _ if is_failing => Tier::Failing,
            _ if target.runs_old_code => Tier::OldCode,
            _ if target.has_old_secret => Tier::OldSecret,
            Readiness::Cold => Tier::Cold,
            Readiness::Ready if backend.drain => Tier::Draining,
            Readiness::Ready if health < 1.0 && draw() >= health => Tier::Returning,
            Readiness::Ready => Tier::Ready,
        };
        let tier = misfit(snapshot, &backend.name, &options).map_or(tier, Tier::Unfit);
        let score = match strategy {
            Strategy::Failover => 0.0,
            // The least of exponential draws falls to each in proportion to its weight.
            Strategy::Weighted => -draw().max(f32::MIN_POSITIVE).ln() / target.weight as f32,
            Strategy::Fastest if explores => draw(),
            Strategy::Fastest => slowness,
        };
        let class = Class::of(backend, duty, options.near);
        let is_unpicked = options.first != Some(&*backend.name);
        ranked.push(Ranked {
            target,
            tier,
            preference: Preference { is_unpicked, class, score, order },
        });
    }

    let by_preference =
        |a: &Ranked, b: &Ranked| a.preference.partial_cmp(&b.preference).unwrap_or(Ordering::Equal);
    ranked.sort_by(|a, b| a.tier.cmp(&b.tier).then_with(|| by_preference(a, b)));
    let mut ranking = Ranking::default();
    for entry in &ranked {
        ranking.tries.push((entry.target, entry.tier));
    }
    // A warm copy takes this call. If a cold copy is preferred to it, wake that copy for the next.
    let is_cold = |entry: &&Ranked| entry.tier == Tier::Cold;
    if ranked.first().is_some_and(|first| first.tier.is_warm())
        && ranked.iter().any(|entry| is_cold(&entry))
    {
        let usable = ranked.iter().filter(|entry| {
            !matches!(
                entry.tier,
                Tier::OldSecret | Tier::OldCode | Tier::Failing | Tier::Ejected | Tier::Unfit(_)
            )
        });
        ranking.wake =
            usable.min_by(|a, b| by_preference(a, b)).filter(is_cold).map(|entry| entry.target);
    }
    ranking
}

/// The backends that [`rank_targets`] puts first while all are ready and healthy, each with its
/// weight. `candidates` are in order of preference.
pub fn first_choices<'a>(
    strategy: Strategy,
    candidates: &[(&'a BackendConfig, u32)],
) -> Vec<(&'a BackendName, u32)> {
    let class = |backend: &BackendConfig| Class::of(backend, Duty::Primary, &[]);
    let best = candidates.iter().map(|(backend, _)| class(backend)).min();
    let first = candidates.iter().filter(|(backend, _)| Some(class(backend)) == best);
    let first = first.map(|(backend, weight)| (&backend.name, *weight));
    let weighty = first.clone().filter(|(_, weight)| *weight > 0);
    match strategy {
        Strategy::Fastest => first.collect(),
        Strategy::Weighted if weighty.clone().next().is_some() => weighty.collect(),
        Strategy::Weighted | Strategy::Failover => first.take(1).collect(),
    }
}
