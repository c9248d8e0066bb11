//! Finds the routes that apply to a function. Each matter is decided by its own first match.

use wildmatch::WildMatch;

use super::annotations;
use crate::config::{
    CallSettings, Config, Match, NamespaceRule, Placement, RevisionRule, Rollout, Route,
};
use crate::model::PlacementInput;

pub fn namespace<'a>(
    config: &'a Config,
    input: &PlacementInput,
) -> Option<(&'a Route, &'a NamespaceRule)> {
    first(config, input, |route| route.namespace.as_ref())
}

pub fn placement<'a>(
    config: &'a Config,
    input: &PlacementInput,
) -> Option<(&'a Route, &'a Placement)> {
    first(config, input, |route| route.placement.as_ref())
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

/// For a function with these revisions, the one that takes most calls first. A route applies while
/// it matches any of them, so that a canary cannot lift a rule or a login.
pub fn calls(config: &Config, inputs: &[&PlacementInput]) -> CallSettings {
    let picker = inputs.first().and_then(|main| annotations::picker(&main.annotations));
    let mut settings = CallSettings { picker: picker.map(Into::into), ..CallSettings::default() };
    for route in config.routes.iter().filter(|route| !route.calls.is_empty()) {
        if inputs.iter().any(|input| holds(&route.matches, input)) {
            settings = settings.or(&route.calls);
        }
    }
    let is_private = |input: &&PlacementInput| {
        let of_route = first(config, input, |route| route.calls.private.as_ref());
        annotations::is_private(&input.annotations) || of_route.is_some_and(|(_, private)| *private)
    };
    settings.private = inputs.iter().any(is_private).then_some(true);
    settings.picker.take_if(|picker| inputs.iter().any(|input| input.id.name == *picker));
    settings
}

fn first<'a, T>(
    config: &'a Config,
    input: &PlacementInput,
    matter: impl Fn(&'a Route) -> Option<&'a T>,
) -> Option<(&'a Route, &'a T)> {
    let deciding = config.routes.iter().filter_map(|route| Some((route, matter(route)?)));
    deciding.into_iter().find(|(route, _)| holds(&route.matches, input))
}

fn holds(matches: &Match, input: &PlacementInput) -> bool {
    let any = |patterns: &[WildMatch], text: Option<&str>| {
        patterns.is_empty()
            || text.is_some_and(|text| patterns.iter().any(|pattern| pattern.matches(text)))
    };
    let is_annotated = |(key, pattern): &(String, WildMatch)| {
        input.annotations.get(key).is_some_and(|value| pattern.matches(value))
    };
    any(&matches.names, Some(&input.id.name))
        && any(&matches.namespaces, Some(&input.id.namespace))
        && any(&matches.users, input.owner.as_deref())
        && matches.annotations.iter().all(is_annotated)
}
