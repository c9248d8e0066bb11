//! Says why each copy stands where it does in a call's order.

use super::rank::{Class, Misfit, Ranking, Tier};
use crate::config::{BackendName, Config, Strategy};
use crate::model::{InstanceState, Revision};

/// Leaves out the copies that simply come next. `ejection` gives an ejected copy's cause.
pub fn of<'a>(
    config: &Config,
    revision: &Revision,
    near: &[(String, String)],
    ranking: &Ranking<'a>,
    ejection: impl Fn(&InstanceState) -> Option<String>,
) -> Vec<(&'a BackendName, String)> {
    let standing = |(target, tier): &(&'a InstanceState, Tier)| {
        let class =
            Class::of(config.backends.get(target.position)?, revision.duty_of(target)?, near);
        Some((*target, *tier, class))
    };
    let tries: Vec<_> = ranking.tries.iter().filter_map(standing).collect();
    let Some(&(leader, best_tier, best_class)) = tries.first() else { return Vec::new() };
    let is_rival = |tier: Tier, class: Class| (tier, class) == (best_tier, best_class);
    let rivals = || tries.iter().filter(|(_, tier, class)| is_rival(*tier, *class));
    let total_weight: f64 = rivals().map(|(target, ..)| f64::from(target.weight)).sum();

    let of_strategy = |target: &InstanceState| {
        let is_leader = std::ptr::eq(target, leader);
        match revision.routing.strategy {
            Strategy::Weighted if total_weight > 0.0 => {
                let share = 100.0 * f64::from(target.weight) / total_weight;
                Some(format!("its weight gives it {share:.0}% of the calls"))
            }
            Strategy::Fastest if is_leader => Some("it has been the fastest".to_owned()),
            _ => is_leader.then(|| "it is first in the order".to_owned()),
        }
    };
    let reason = |&(target, tier, class): &(&'a InstanceState, Tier, Class)| {
        let reason = match (ejection(target), of_tier(tier)) {
            (Some(cause), None) => Some(format!("it is due a trial, having been ejected: {cause}")),
            (Some(cause), Some(_)) if tier == Tier::Failing => {
                Some(format!("it is ejected: {cause}"))
            }
            (_, Some(text)) => Some(text.to_owned()),
            _ if class.is_standby => Some("it is a standby".to_owned()),
            _ if class.is_far && !best_class.is_far => Some("it is not near".to_owned()),
            _ if is_rival(tier, class) && rivals().count() > 1 => of_strategy(target),
            _ => None,
        };
        Some((target.instance.backend(), reason?))
    };
    tries.iter().filter_map(reason).collect()
}

fn of_tier(tier: Tier) -> Option<&'static str> {
    Some(match tier {
        Tier::Ready => return None,
        Tier::Returning => "it is back from an outage, and its share is rising",
        Tier::Draining => "its backend is draining",
        Tier::Cold => "it is scaled to zero",
        Tier::OldSecret => "it has an old secret",
        Tier::OldCode => "its update has failed, so it runs older code",
        Tier::Failing => "its calls keep failing",
        Tier::Starting => "it is starting",
        Tier::Ejected => "it cannot be reached",
        Tier::Unfit(Misfit::WebSocket) => "Lambda carries no WebSocket",
        Tier::Unfit(Misfit::LargeBody) => "the body is larger than the 4.6 MB that Lambda takes",
    })
}
