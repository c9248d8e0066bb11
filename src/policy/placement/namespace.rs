//! Decides a function's namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{Config, NamespaceRule, User};
use crate::model::{Function, Origin, PlacementInput, Snapshot};
use crate::openfaas::name::listed;
use crate::openfaas::{FunctionId, TextMap};
use crate::policy::routes;

/// Why [`choose`] can give a deploy no namespace.
#[derive(Debug, thiserror::Error)]
pub enum NamespaceError {
    #[error(
        "route {route} puts this function in the namespace {routed}, but the request says {given}; \
         deploy it with `--namespace {routed}`"
    )]
    Contradiction { route: Arc<str>, routed: Arc<str>, given: Arc<str> },
    #[error(
        "the namespace_selector of route {route} must match one namespace, but matches {matches}"
    )]
    Selector { route: Arc<str>, matches: String },
    /// It does not name the namespace, or a tenant could probe the routes for those of others.
    #[error("route {0} puts this function in a namespace that you may not use")]
    NotYours(Arc<str>),
}

/// The namespace of a request that gives none, where no route does either.
pub fn fallback(config: &Config, user: Option<&User>) -> Arc<str> {
    let first = user.and_then(|user| user.namespaces.as_ref()?.first());
    first.unwrap_or(&config.default_namespace).clone()
}

/// The namespace of any request but a deploy that gives none. It has no annotations to match, and
/// names never search, so only a route that matches on the user alone can give one.
pub fn implied(config: &Config, user: &User) -> Arc<str> {
    let id = FunctionId::new(fallback(config, Some(user)), "");
    let input = PlacementInput::new(id, TextMap::new()).owned_by(&user.name);
    match routes::namespace(config, &input) {
        Some((_, NamespaceRule::Named(name))) if user.has_namespace(name) => name.clone(),
        _ => input.id.namespace,
    }
}

/// Whether [`choose`] needs the labels of the namespaces.
pub fn needs_labels(config: &Config, input: &PlacementInput) -> bool {
    matches!(routes::namespace(config, input), Some((_, NamespaceRule::Selector(_))))
}

/// The namespace of a deploy, and how it was chosen.
///
/// If `is_given`, `input` is in the namespace that the request gave, and otherwise in the
/// [`fallback`]. `labels` holds each namespace's labels, for a route with a selector.
pub fn choose(
    snapshot: &Snapshot,
    user: &User,
    input: &PlacementInput,
    is_given: bool,
    labels: &BTreeMap<Arc<str>, TextMap>,
) -> Result<(Arc<str>, Origin), NamespaceError> {
    let config = &*snapshot.config;
    let named = &input.id.namespace;
    let route = routes::namespace(config, input);
    let (routed, origin) = match route {
        None if is_given => return Ok((named.clone(), Origin::Request)),
        None => (named.clone(), Origin::Implied),
        Some((_, NamespaceRule::Named(name))) => (name.clone(), Origin::Implied),
        Some((route, NamespaceRule::Selector(selector))) => {
            let selects = |labels: &TextMap| {
                selector.iter().all(|(key, value)| labels.get(key) == Some(value))
            };
            let matches: Vec<&Arc<str>> =
                labels.iter().filter(|(_, labels)| selects(labels)).map(|(name, _)| name).collect();
            let [only] = matches[..] else {
                let (mut names, foreign): (Vec<&str>, Vec<&str>) =
                    matches.iter().map(|name| &***name).partition(|name| user.has_namespace(name));
                if !foreign.is_empty() {
                    names.push("what is not yours");
                }
                return Err(NamespaceError::Selector {
                    route: route.name.clone(),
                    matches: listed(names),
                });
            };
            (only.clone(), Origin::Selector(selector.clone()))
        }
    };

    // An edit of the routing file never renames a running function.
    let rule = route.map_or_else(|| NamespaceRule::Named(routed.clone()), |(_, rule)| rule.clone());
    let stays = |function: &&Arc<Function>| {
        let is_meant = if is_given {
            function.id.namespace == *named
        } else {
            has_implied_namespace(function)
        };
        user.has_namespace(&function.id.namespace)
            && is_meant
            && displacement(config, function).as_ref() == Some(&rule)
    };
    let has_moved_in = !is_given && snapshot.function(&routed, &input.id.name).is_some();
    if !has_moved_in && let Some(function) = snapshot.namesakes(&input.id.name).find(stays) {
        let origin =
            function.revisions.iter().find_map(|revision| Some(revision.stamp()?.origin.clone()));
        return Ok((function.id.namespace.clone(), origin.unwrap_or(Origin::Request)));
    }
    match route {
        Some((route, _)) if !user.has_namespace(&routed) => {
            Err(NamespaceError::NotYours(route.name.clone()))
        }
        Some((route, _)) if is_given && routed != *named => Err(NamespaceError::Contradiction {
            route: route.name.clone(),
            routed,
            given: named.clone(),
        }),
        _ => Ok((routed, origin)),
    }
}

/// Where the routing file would now put a running function, if that is somewhere else.
pub fn displacement(config: &Config, function: &Function) -> Option<NamespaceRule> {
    let revision = function.revisions.first()?;
    let origin = revision.stamp().map_or(&Origin::Request, |stamp| &stamp.origin);
    let owner = revision.input.owner.as_ref().and_then(|owner| config.auth.user(owner));
    let rule = match origin {
        Origin::Request => routes::namespace(config, &revision.input)?.1.clone(),
        // The namespace of an owner who has gone can no longer be worked out.
        _ if owner.is_none() && config.auth != crate::config::Auth::None => return None,
        _ => {
            let unrouted = fallback(config, owner.map(AsRef::as_ref));
            let id = FunctionId::new(unrouted.clone(), function.id.name.clone());
            let as_deployed = PlacementInput { id, ..revision.input.clone() };
            routes::namespace(config, &as_deployed)
                .map_or(NamespaceRule::Named(unrouted), |(_, rule)| rule.clone())
        }
    };
    let is_in_place = match &rule {
        NamespaceRule::Named(name) => *name == function.id.namespace,
        NamespaceRule::Selector(now) => matches!(origin, Origin::Selector(then) if then == now),
    };
    (!is_in_place).then_some(rule)
}

fn has_implied_namespace(function: &Function) -> bool {
    let stamp = function.revisions.first().and_then(|revision| revision.stamp());
    stamp.is_some_and(|stamp| stamp.origin != Origin::Request)
}
