//! Puts the copies of a revision in the order that a call tries them.

use smallvec::SmallVec;

use crate::config::Strategy;
use crate::model::{Readiness, Revision, Snapshot, Target};

/// `fastest` sends one call in this many to a copy at random, so that a slow one can recover.
const EXPLORE_ONE_IN: u32 = 20;

/// What a copy's backend, and the copy itself, have lately been like.
#[derive(Clone, Copy, Debug, Default)]
pub struct Condition {
    /// From 0, ejected, through a gradual return, to 1.
    pub health: f32,
    /// Lower is faster. Only `fastest` reads it.
    pub slowness: f32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Wish<'a> {
    /// The only backend to use.
    pub pin: Option<&'a str>,
    pub needs_queue: bool,
    /// Labels of the backends that are near.
    pub near: &'a [(String, String)],
}

/// How well a copy can take a call now, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Ready,
    /// Ready, but back from an ejection, and this call is beyond its share.
    Returning,
    Draining,
    Cold,
    Starting,
    Ejected,
}

#[derive(Default)]
pub struct Order<'a> {
    pub tries: SmallVec<[(&'a Target, Tier); 4]>,
    /// A cold copy that would come first if it were warm.
    pub wake: Option<&'a Target>,
}

struct Ranked<'a> {
    target: &'a Target,
    tier: Tier,
    /// Standby, draining, far, and then the strategy's score.
    preference: (bool, bool, bool, f32),
}

pub fn order<'a>(
    snapshot: &Snapshot,
    revision: &'a Revision,
    wish: Wish<'_>,
    condition: impl Fn(&Target) -> Condition,
    random: &mut fastrand::Rng,
) -> Order<'a> {
    let routing = &revision.routing;
    let explores = routing.strategy == Strategy::Fastest && random.u32(..EXPLORE_ONE_IN) == 0;
    // An old copy bridges a start, never an outage.
    let may_use_old =
        || revision.serving().any(|target| !target.is_old && condition(target).health > 0.0);

    let mut ranked: SmallVec<[Ranked; 4]> = SmallVec::new();
    for (index, target) in revision.serving().enumerate() {
        let Some(backend) = snapshot.config.backends.get(target.position) else { continue };
        let has_queue = || snapshot.sites.has_gateway(&backend.name);
        let readiness = target.readiness;
        if wish.pin.is_some_and(|pin| !backend.name.eq_ignore_ascii_case(pin))
            || wish.needs_queue && !has_queue()
            || target.is_old && (readiness == Readiness::Starting || !may_use_old())
        {
            continue;
        }
        let Condition { health, slowness } = condition(target);
        let tier = match readiness {
            _ if health <= 0.0 => Tier::Ejected,
            Readiness::Starting => Tier::Starting,
            Readiness::Cold => Tier::Cold,
            Readiness::Ready if backend.drain => Tier::Draining,
            Readiness::Ready if health < 1.0 && random.f32() >= health => Tier::Returning,
            Readiness::Ready => Tier::Ready,
        };
        let score = match routing.strategy {
            Strategy::Failover => 0.0,
            // The least of exponential draws falls to each in proportion to its weight.
            Strategy::Weighted => -random.f32().max(f32::MIN_POSITIVE).ln() / target.weight as f32,
            Strategy::Fastest if explores => random.f32(),
            Strategy::Fastest => slowness,
        };
        let is_far =
            !wish.near.iter().all(|(label, value)| backend.labels.get(label) == Some(value));
        let preference = (index >= routing.targets.len(), backend.drain, is_far, score);
        ranked.push(Ranked { target, tier, preference });
    }

    // Both sorts are stable, so the fence's order breaks ties.
    ranked.sort_by(|a, b| {
        a.preference.partial_cmp(&b.preference).unwrap_or(std::cmp::Ordering::Equal)
    });
    let preferred = ranked.iter().find(|entry| entry.tier != Tier::Ejected);
    let wake = preferred.filter(|entry| entry.tier == Tier::Cold).map(|entry| entry.target);
    ranked.sort_by_key(|entry| entry.tier);
    Order {
        wake: wake.filter(|_| ranked.first().is_some_and(|first| first.tier < Tier::Cold)),
        tries: ranked.iter().map(|entry| (entry.target, entry.tier)).collect(),
    }
}
