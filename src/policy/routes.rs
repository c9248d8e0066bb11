//! Finds the routes that apply to a function. Each matter is decided by its own first match, in the
//! main file and then in the routes of the teams that have its namespace.
//!
//! Backends and guards are the exception. The main file's first match and each team's all hold, so
//! that none of them can lift another's fence, login or limit.

use smallvec::SmallVec;
use wildmatch::WildMatch;

use super::annotations;
use crate::config::{
    CallSettings, Config, Match, NamespaceRule, Placement, RevisionRule, Rollout, Route, Team,
};
use crate::model::{CallPolicy, PlacementInput, Stop};

/// The routes that give a function its backends: the main file's, and then each team's. Each route
/// narrows those before it.
pub type Placements<'a> = SmallVec<[(&'a Route, &'a Placement); 2]>;

/// The route that gives a function its namespace. A team's routes choose only for the team's own
/// deploys, unless the team has every namespace.
pub fn namespace<'a>(
    config: &'a Config,
    input: &PlacementInput,
) -> Option<(&'a Route, &'a NamespaceRule)> {
    let may_choose =
        |team: &&Team| team.user.namespaces.is_none() || input.owner.as_ref() == Some(team.name());
    let of_teams = config.teams_in(&input.id.namespace).filter(may_choose).flat_map(Team::routes);
    first_of(config.routes.iter().chain(of_teams), input, |route| route.namespace.as_ref())
}

pub fn placements<'a>(config: &'a Config, input: &PlacementInput) -> Placements<'a> {
    let placement = |route: &'a Route| route.placement.as_ref();
    let of_teams = config
        .teams_in(&input.id.namespace)
        .filter_map(|team| first_of(team.routes(), input, placement));
    first_of(config.routes.iter(), input, placement).into_iter().chain(of_teams).collect()
}

pub fn revisions<'a>(
    config: &'a Config,
    input: &PlacementInput,
) -> Option<(&'a Route, &'a RevisionRule)> {
    first(config, input, |route| route.revisions.as_ref())
}

pub fn eject_after(config: &Config, input: &PlacementInput) -> Option<u32> {
    first(config, input, |route| route.eject_after.as_ref()).map(|(_, count)| *count)
}

pub fn rollout<'a>(config: &'a Config, input: &PlacementInput) -> Option<&'a Rollout> {
    first(config, input, |route| route.rollout.as_ref())?.1.as_ref()
}

/// The call settings of a function. `inputs` are its revisions, and the first of them takes most
/// calls. A route applies while it matches any revision, so that a canary cannot lift a rule or a
/// login.
pub fn calls(config: &Config, inputs: &[&PlacementInput]) -> CallPolicy {
    let Some(main) = inputs.first() else { return CallPolicy::default() };
    let settings: Vec<&CallSettings> =
        for_calls(config, inputs).map(|route| &route.calls).collect();

    let annotated_picker = annotations::picker(&main.annotations).map(Into::into);
    let picker =
        annotated_picker.or_else(|| settings.iter().find_map(|calls| calls.picker.clone()));
    let is_annotated_private =
        inputs.iter().any(|input| annotations::is_private(&input.annotations));
    CallPolicy {
        stop: config.unknown_team_in(&main.id.namespace).cloned().map(Stop::UnknownRoutes),
        is_private: is_annotated_private
            || guards(config, inputs, |calls| calls.private.as_ref()).contains(&true),
        ignores_pins: guards(config, inputs, |calls| calls.pinning.as_ref()).contains(&false),
        rule_lists: guards(config, inputs, |calls| calls.rules.as_ref()),
        limits: guards(config, inputs, |calls| calls.limits.as_ref()),
        cors: settings.iter().find_map(|calls| calls.cors.clone()),
        sticky: settings.iter().find_map(|calls| calls.sticky.clone()),
        picker: picker.filter(|picker| *picker != main.public_name),
        timeout: settings.iter().find_map(|calls| calls.timeout),
    }
}

/// The distinct values of one guard: for each revision, its first match in the main file, and its
/// first match in each team's routes.
fn guards<'a, T: Clone + PartialEq + 'a>(
    config: &'a Config,
    inputs: &[&PlacementInput],
    guard: impl Fn(&'a CallSettings) -> Option<&'a T>,
) -> Vec<T> {
    let matter = |route: &'a Route| guard(&route.calls);
    let of_main_file =
        inputs.iter().filter_map(|input| first_of(config.routes.iter(), input, matter));
    let of_teams = inputs.iter().flat_map(|input| {
        let teams = config.teams_in(&input.id.namespace);
        teams.filter_map(move |team| first_of(team.routes(), input, matter))
    });
    let mut values: Vec<T> = Vec::new();
    for (_, value) in of_main_file.chain(of_teams) {
        if !values.contains(value) {
            values.push(value.clone());
        }
    }
    values
}

/// The routes that have a say in [`calls`].
pub fn for_calls<'a>(
    config: &'a Config,
    inputs: &[&PlacementInput],
) -> impl Iterator<Item = &'a Route> {
    let routes = inputs.first().into_iter().flat_map(|main| all(config, main));
    routes.filter(|route| {
        !route.calls.is_empty() && inputs.iter().any(|input| holds(&route.matches, input))
    })
}

fn all<'a>(config: &'a Config, input: &PlacementInput) -> impl Iterator<Item = &'a Route> {
    config.routes.iter().chain(config.teams_in(&input.id.namespace).flat_map(Team::routes))
}

fn first<'a, T>(
    config: &'a Config,
    input: &PlacementInput,
    matter: impl Fn(&'a Route) -> Option<&'a T>,
) -> Option<(&'a Route, &'a T)> {
    first_of(all(config, input), input, matter)
}

/// The first route that matches the function and sets the `matter`, with the value that it sets.
fn first_of<'a, T>(
    routes: impl Iterator<Item = &'a Route>,
    input: &PlacementInput,
    matter: impl Fn(&'a Route) -> Option<&'a T>,
) -> Option<(&'a Route, &'a T)> {
    routes
        .filter_map(|route| Some((route, matter(route)?)))
        .find(|(route, _)| holds(&route.matches, input))
}

fn holds(matches: &Match, input: &PlacementInput) -> bool {
    let any = |patterns: &[WildMatch], text: Option<&str>| {
        patterns.is_empty()
            || text.is_some_and(|text| patterns.iter().any(|pattern| pattern.matches(text)))
    };
    let is_annotated = |(key, pattern): &(String, WildMatch)| {
        input.annotations.get(key).is_some_and(|value| pattern.matches(value))
    };
    any(&matches.names, Some(&input.public_name))
        && any(&matches.namespaces, Some(&input.id.namespace))
        && any(&matches.users, input.owner.as_deref())
        && matches.annotations.iter().all(is_annotated)
}
