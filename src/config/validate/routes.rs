//! The `routes` section.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use wildmatch::WildMatch;

use super::names::{annotation_name, distinct, namespace, some, text_map};
use super::validator::Context;
use super::{auth, hidden};
use crate::config::error::Fault;
use crate::config::format::{self, Names, Weight};
use crate::config::yaml::{Entries, Located};
use crate::config::{
    Auth, BackendName, Copies, Match, NamespaceRule, Placement, RevisionRule, Route, Strategy,
};
use crate::openfaas::name::quoted;

const MAX_PATTERN_BYTES: usize = 256;

pub(super) fn all(
    given: &[Located<format::Route>],
    auth: &Auth,
    context: &mut Context,
) -> Result<Vec<Route>, Fault> {
    let mut routes = Vec::new();
    let mut names = HashSet::new();
    for (number, keys) in (1..).zip(given) {
        let name: Arc<str> = match keys.name.as_ref().map(|name| name.trim()) {
            None | Some("") => format!("#{number}").into(),
            Some(name) => name.replace(char::is_control, " ").into(),
        };
        let title = format!("route {}", quoted(&name));
        if !names.insert(name.clone()) {
            return Err(keys.fault(format!("duplicate {title}")));
        }
        let route = Route {
            name,
            matches: keys.matches.as_ref().map_or(Ok(Match::default()), conditions)?,
            namespace: namespace_rule(keys, &title)?,
            placement: placement(keys, &title, context)?,
            revisions: revision_rule(keys),
        };
        if route.namespace.is_none() && route.placement.is_none() && route.revisions.is_none() {
            context
                .warn(|| keys.fault(format!("{title} sets no backends, namespace or revisions")));
        }
        warn_of_unknown_users(keys, auth, context);
        routes.push(route);
    }
    for (index, warning) in hidden::find(&routes) {
        context.warn(|| Fault { line: given.get(index).map(|keys| keys.line), cause: warning });
    }
    Ok(routes)
}

fn conditions(keys: &format::Match) -> Result<Match, Fault> {
    let pattern = |text: &Located<String>| match text.len() {
        ..=MAX_PATTERN_BYTES => Ok(WildMatch::new(text)),
        _ => Err(text.fault(format!("a pattern may have {MAX_PATTERN_BYTES} bytes at most"))),
    };
    let patterns = |key, names: &Option<Located<Names>>| match names {
        Some(names) => some(key, names)?.iter().map(pattern).collect(),
        None => Ok::<_, Fault>(Vec::new()),
    };
    let annotations = keys.annotations.iter();
    Ok(Match {
        annotations: annotations
            .map(|(name, value)| Ok((annotation_name(name)?, pattern(value)?)))
            .collect::<Result<_, Fault>>()?,
        users: patterns("users", &keys.users)?,
        namespaces: patterns("namespaces", &keys.namespaces)?,
        names: patterns("names", &keys.names)?,
    })
}

/// No error, so that a leftover route cannot block the edit that removes a user.
fn warn_of_unknown_users(keys: &format::Route, auth: &Auth, context: &mut Context) {
    let Some(names) = keys.matches.as_ref().and_then(|keys| keys.users.as_ref()) else { return };
    let Auth::Users { users, .. } = auth else {
        return context.warn(|| names.fault("with `auth: none`, the only user is `anonymous`"));
    };
    for name in names.as_slice() {
        if !name.contains(['*', '?']) && !users.contains_key(name.as_str()) {
            context.warn(|| auth::unknown_user(name, users));
        }
    }
}

fn namespace_rule(keys: &format::Route, title: &str) -> Result<Option<NamespaceRule>, Fault> {
    match (&keys.namespace, &keys.namespace_selector) {
        (None, None) => Ok(None),
        (Some(name), None) => Ok(Some(NamespaceRule::Named(namespace(name)?))),
        (None, Some(labels)) if labels.is_empty() => {
            Err(labels.fault(format!("the `namespace_selector` of {title} has no labels")))
        }
        (None, Some(labels)) => Ok(Some(NamespaceRule::Selector(text_map(labels)))),
        (Some(_), Some(labels)) => Err(labels
            .fault(format!("{title} has both `namespace` and `namespace_selector`; keep one"))),
    }
}

fn placement(
    keys: &format::Route,
    title: &str,
    context: &mut Context,
) -> Result<Option<Placement>, Fault> {
    let given_weights = keys.weights.as_ref().filter(|weights| !weights.is_empty());
    let Some(names) = &keys.backends else {
        let strays = [
            keys.copies.as_ref().map(|given| ("copies", given.line)),
            keys.strategy.as_ref().map(|given| ("strategy", given.line)),
            given_weights.map(|given| ("weights", given.line)),
        ];
        return match strays.into_iter().flatten().next() {
            Some((key, line)) => {
                Err(Fault::at(line, format!("`{key}` needs `backends` in {title}")))
            }
            None => Ok(None),
        };
    };
    let backends = distinct(some("backends", names)?, |name| context.backend(name))?;
    let copies = keys.copies.as_ref().map_or(Copies::All, |given| given.value.0);
    if let (Some(given), Copies::Count(count)) = (&keys.copies, copies)
        && count > backends.len()
    {
        let cause = format!("{title} wants {count} copies, but lists {} backends", backends.len());
        return Err(given.fault(cause));
    }
    let strategy = keys.strategy.as_ref().map(|given| given.value).unwrap_or_default();
    let weights = given_weights.map(|given| weights(given, &backends, title, context));
    let weights = weights.transpose()?.unwrap_or_default();
    if let Some(given) = given_weights
        && strategy != Strategy::Weighted
    {
        context.warn(|| given.fault(format!("{title} has `weights`, but no `strategy: weighted`")));
    }
    Ok(Some(Placement { backends, copies, strategy, weights }))
}

fn weights(
    given: &Located<Entries<Weight>>,
    backends: &[BackendName],
    title: &str,
    context: &Context,
) -> Result<BTreeMap<BackendName, u32>, Fault> {
    let candidates: HashSet<&BackendName> = backends.iter().collect();
    let mut weights = BTreeMap::new();
    for (key, weight) in given.iter() {
        let name = context.backend(key)?;
        if !candidates.contains(&name) {
            return Err(key.fault(format!("`{name}` has a weight, but is no backend of {title}")));
        }
        if weights.insert(name.clone(), weight.0).is_some() {
            return Err(key.fault(format!("duplicate weight for `{name}`: names ignore case")));
        }
    }
    if backends.iter().all(|name| weights.get(name) == Some(&0)) {
        return Err(given.fault(format!("the weights of {title} are all zero")));
    }
    Ok(weights)
}

fn revision_rule(keys: &format::Route) -> Option<RevisionRule> {
    let keep = keys.keep_revisions.map(|count| count.0 as usize);
    (keys.revisions.is_some() || keep.is_some())
        .then_some(RevisionRule { enabled: keys.revisions, keep })
}
