//! The `routes` section.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use wildmatch::WildMatch;

use super::names::{annotation_name, distinct, namespace, non_empty, pattern, text_map};
use super::validator::Validator;
use super::{auth, calls, hidden, rollouts};
use crate::config::{
    Auth, BackendName, Copies, Match, NamespaceRule, Placement, RevisionRule, Route, Strategy,
};
use crate::openfaas::name::quoted;
use crate::source::error::Diagnostic;
use crate::source::format::{self, Names, Weight};
use crate::source::yaml::{Entries, Located};

pub(super) fn all(
    given: &[Located<format::RawRoute>],
    auth: &Auth,
    validator: &mut Validator,
) -> Result<Vec<Route>, Diagnostic> {
    let mut routes = Vec::new();
    let mut names = HashSet::new();
    for (number, keys) in (1..).zip(given) {
        let name: Arc<str> = match keys.name.as_ref().map(|name| name.trim()) {
            None | Some("") => format!("#{number}").into(),
            Some(name) => name.replace(char::is_control, " ").into(),
        };
        let name: Arc<str> = match &validator.team {
            Some(team) => format!("{team}/{name}").into(),
            None => name,
        };
        let title = format!("route {}", quoted(&name));
        if !names.insert(name.clone()) {
            return Err(keys.diagnostic(format!("duplicate {title}")));
        }
        let placement = placement(keys, &title, validator)?;
        let route = Route {
            name,
            calls: calls::settings(keys, &title, placement.as_ref(), auth, validator)?,
            matches: keys.matches.as_ref().map_or(Ok(Match::default()), conditions)?,
            namespace: namespace_rule(keys, &title)?,
            placement,
            revisions: revision_rule(keys),
            eject_after: keys.eject_after.map(|count| count.0),
            rollout: keys
                .rollout
                .as_ref()
                .map(|given| rollouts::rollout(given, &title))
                .transpose()?,
        };
        if super::hidden::decides_nothing(&route) {
            validator
                .warn(|| keys.diagnostic(format!("{title} sets no backends, nor anything else")));
        }
        if validator.team.is_none() {
            warn_of_unknown_users(keys, auth, validator);
        }
        routes.push(route);
    }
    for (index, warning) in hidden::find(&routes) {
        validator
            .warn(|| Diagnostic { line: given.get(index).map(|keys| keys.line), cause: warning });
    }
    Ok(routes)
}

fn conditions(keys: &format::RawMatch) -> Result<Match, Diagnostic> {
    let pattern = |text: &Located<String>| pattern(text).map(WildMatch::new);
    let patterns = |key, names: &Option<Located<Names>>| match names {
        Some(names) => non_empty(key, names)?.iter().map(pattern).collect(),
        None => Ok::<_, Diagnostic>(Vec::new()),
    };
    let annotations = keys.annotations.iter();
    Ok(Match {
        annotations: annotations
            .map(|(name, value)| Ok((annotation_name(name)?, pattern(value)?)))
            .collect::<Result<_, Diagnostic>>()?,
        users: patterns("users", &keys.users)?,
        namespaces: patterns("namespaces", &keys.namespaces)?,
        names: patterns("names", &keys.names)?,
    })
}

/// An unknown user is only a warning, so that a leftover route cannot block the edit that removes
/// the user.
fn warn_of_unknown_users(keys: &format::RawRoute, auth: &Auth, validator: &mut Validator) {
    let Some(names) = keys.matches.as_ref().and_then(|keys| keys.users.as_ref()) else { return };
    let Auth::Users { users, .. } = auth else {
        validator.warn(|| names.diagnostic("with `auth: none`, the only user is `anonymous`"));
        return;
    };
    for name in names.as_slice() {
        if !name.contains(['*', '?']) && !users.contains_key(name.as_str()) {
            validator.warn(|| auth::unknown_user(name, users));
        }
    }
}

fn namespace_rule(
    keys: &format::RawRoute,
    title: &str,
) -> Result<Option<NamespaceRule>, Diagnostic> {
    match (&keys.namespace, &keys.namespace_selector) {
        (None, None) => Ok(None),
        (Some(name), None) => Ok(Some(NamespaceRule::Named(namespace(name)?))),
        (None, Some(labels)) if labels.is_empty() => {
            Err(labels.diagnostic(format!("the `namespace_selector` of {title} has no labels")))
        }
        (None, Some(labels)) => Ok(Some(NamespaceRule::Selector(text_map(labels)))),
        (Some(_), Some(labels)) => Err(labels.diagnostic(format!(
            "{title} has both `namespace` and `namespace_selector`; keep one"
        ))),
    }
}

fn placement(
    keys: &format::RawRoute,
    title: &str,
    validator: &mut Validator,
) -> Result<Option<Placement>, Diagnostic> {
    let given_weights = keys.weights.as_ref().filter(|weights| !weights.is_empty());
    let Some(names) = &keys.backends else {
        let strays = [
            keys.copies.as_ref().map(|given| ("copies", given.line)),
            keys.strategy.as_ref().map(|given| ("strategy", given.line)),
            given_weights.map(|given| ("weights", given.line)),
        ];
        return match strays.into_iter().flatten().next() {
            Some((key, line)) => {
                Err(Diagnostic::at(line, format!("`{key}` needs `backends` in {title}")))
            }
            None => Ok(None),
        };
    };
    let backends = distinct(non_empty("backends", names)?, |name| validator.backend(name))?;
    let copies = keys.copies.as_ref().map(|given| given.value.0);
    if let (Some(given), Some(Copies::Count(count))) = (&keys.copies, copies)
        && count > backends.len()
    {
        let cause = format!("{title} wants {count} copies, but lists {} backends", backends.len());
        return Err(given.diagnostic(cause));
    }
    let strategy = keys.strategy.as_ref().map(|given| given.value);
    let weights = given_weights.map(|given| weights(given, &backends, title, validator));
    let weights = weights.transpose()?.unwrap_or_default();
    if let Some(given) = given_weights
        && strategy != Some(Strategy::Weighted)
    {
        validator.warn(|| {
            given.diagnostic(format!("{title} has `weights`, but no `strategy: weighted`"))
        });
    }
    Ok(Some(Placement { backends, copies, strategy, weights }))
}

fn weights(
    given: &Located<Entries<Weight>>,
    backends: &[BackendName],
    title: &str,
    validator: &Validator,
) -> Result<BTreeMap<BackendName, u32>, Diagnostic> {
    let candidates: HashSet<&BackendName> = backends.iter().collect();
    let mut weights = BTreeMap::new();
    for (key, weight) in given.iter() {
        let name = validator.backend(key)?;
        if !candidates.contains(&name) {
            return Err(
                key.diagnostic(format!("`{name}` has a weight, but is no backend of {title}"))
            );
        }
        if weights.insert(name.clone(), weight.0).is_some() {
            return Err(key.diagnostic(format!("duplicate weight for `{name}`: names ignore case")));
        }
    }
    if backends.iter().all(|name| weights.get(name) == Some(&0)) {
        return Err(given.diagnostic(format!("the weights of {title} are all zero")));
    }
    Ok(weights)
}

fn revision_rule(keys: &format::RawRoute) -> Option<RevisionRule> {
    let keep = keys.keep_revisions.map(|count| count.0 as usize);
    (keys.revisions.is_some() || keep.is_some())
        .then_some(RevisionRule { enabled: keys.revisions, keep })
}
