//! What a function's routes and annotations come to. An annotation wins over a route.

use super::annotations;
use super::routes::{self, Placements};
use crate::config::{BackendName, Config, Copies, Rollout, Route, Strategy};
use crate::model::PlacementInput;

const USUAL_EJECT_AFTER: u32 = 5;

/// The settings of one revision, as [`Self::of`] works them out from the routing file and the
/// revision's annotations. The settings of calls are in [`routes::calls`].
#[derive(Clone)]
pub struct FunctionSettings<'a> {
    /// The routes that give it backends.
    pub placements: Placements<'a>,
    pub copies: Copies,
    pub strategy: Strategy,
    pub idempotent: Option<bool>,
    /// Either a route or the annotation can turn revisions on.
    pub has_revisions: bool,
    pub keep_revisions: Option<usize>,
    /// How many failed calls eject a copy. 0 stands for never.
    pub eject_after: u32,
    pub rollout: Option<Rollout>,
}

impl<'a> FunctionSettings<'a> {
    pub fn of(config: &'a Config, input: &PlacementInput) -> Self {
        let given = &input.annotations;
        let placements = routes::placements(config, input);
        let revisions = routes::revisions(config, input).map(|(_, rule)| rule);
        let copies =
            annotations::copies(given).or(placements.iter().find_map(|(_, route)| route.copies));
        let strategy = annotations::strategy(given)
            .or(placements.iter().find_map(|(_, route)| route.strategy));
        let of_route = routes::rollout(config, input);
        // What an outer federator deploys is one of its revisions already.
        let is_direct = input.outer.is_none();
        let rolls_out =
            is_direct && annotations::wants_rollout(given).unwrap_or(of_route.is_some());
        let rollout = rolls_out.then(|| {
            let rollout = of_route.cloned().unwrap_or_default();
            Rollout { steps: annotations::steps(given).unwrap_or(rollout.steps), ..rollout }
        });
        let for_rollouts = Some(of_route.is_some() || rollout.is_some());
        let switches =
            [annotations::revisions(given), revisions.and_then(|rule| rule.enabled), for_rollouts];
        Self {
            placements,
            copies: copies.unwrap_or_default(),
            strategy: strategy.unwrap_or_default(),
            idempotent: annotations::idempotent(given),
            has_revisions: is_direct && switches.contains(&Some(true)),
            keep_revisions: revisions.and_then(|rule| rule.keep),
            eject_after: routes::eject_after(config, input).unwrap_or(USUAL_EJECT_AFTER),
            rollout,
        }
    }

    /// A backend's weight in the first route that gives any weights. The default is 1.
    pub fn weight(&self, backend: &str) -> u32 {
        let weights =
            self.placements.iter().map(|(_, route)| &route.weights).find(|map| !map.is_empty());
        weights.and_then(|weights| weights.get(backend)).map_or(1, |weight| *weight)
    }

    /// The first route that does not list this backend.
    pub fn route_against(&self, backend: &BackendName) -> Option<&'a Route> {
        self.placements
            .iter()
            .find(|(_, placement)| !placement.backends.contains(backend))
            .map(|(route, _)| *route)
    }
}
