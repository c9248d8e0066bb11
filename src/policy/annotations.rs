//! Reads the annotations that steer a federator.
//!
//! A deploy is refused for a bad value. On a function that was found on a backend, a bad value
//! counts as not given.

use std::sync::Arc;

use crate::config::{Copies, Rollout, Share, Strategy, User, parse_share};
use crate::model::tag;
use crate::openfaas::{TextMap, annotation, name};

/// As many as there can be backends. A function that was found with more keeps the first ones.
pub const MAX_GATEWAYS: usize = 1_000;
pub const MAX_ALIASES: usize = 100;

/// Why [`check`] refuses a deploy's annotations.
#[derive(Debug, thiserror::Error)]
pub enum BadAnnotation {
    #[error("the annotation {key} is {value}, but must be {expected}")]
    Value { key: &'static str, value: String, expected: &'static str },
    #[error("the annotation {key} is unknown (did you mean `{meant}`?)")]
    Spelling { key: String, meant: &'static str },
}

pub fn check(annotations: &TextMap) -> Result<(), BadAnnotation> {
    const FLAG: &str = "true or false";
    const STEPS: &str = "true, false, or steps such as `5,25,50`: up to 20 percentages that rise, \
                         above 0 and up to 100";
    const NAME: &str =
        "made of letters, digits, `-`, `_` and `.`, and not the reserved `current` or `dev`";
    const ALIASES: &str = "names made of letters, digits, `-`, `_` and `.`, and none of the \
                           reserved `current`, `dev` and `latest`";
    if let Some((key, meant)) = annotations.keys().find_map(|key| Some((key, misspelt(key)?))) {
        return Err(BadAnnotation::Spelling { key: name::quoted(key), meant });
    }
    let rules = [
        (annotation::COPIES, copies(annotations).is_some(), "`all` or a number from 1"),
        (annotation::STRATEGY, strategy(annotations).is_some(), "failover, weighted or fastest"),
        (annotation::IDEMPOTENT, idempotent(annotations).is_some(), FLAG),
        (annotation::PRIVATE, flag(annotations, annotation::PRIVATE).is_some(), FLAG),
        (annotation::PICKER, picker(annotations).is_some(), "a function's name"),
        (annotation::REVISIONS, revisions(annotations).is_some(), FLAG),
        (annotation::REVISION, revision(annotations).is_some(), NAME),
        (annotation::ALIAS, alias_names(annotations).all(is_alias), ALIASES),
        (annotation::CANARY, canary(annotations).is_some(), "a percentage from 0 to 100"),
        (annotation::ROLLOUT, wants_rollout(annotations).is_some(), STEPS),
    ];
    for (key, is_valid, expected) in rules {
        if !is_valid && let Some(value) = given(annotations, key) {
            return Err(BadAnnotation::Value { key, value: name::quoted(value), expected });
        }
    }
    Ok(())
}

/// The annotation that a key nearly spells. Ignoring a misspelt `canary` would ship it to all.
fn misspelt(key: &str) -> Option<&'static str> {
    const LONGEST: usize = 64;
    if key.len() > LONGEST || annotation::STEERING.contains(&key) {
        return None;
    }
    // Only the environment and labels take `@BACKEND`. The program's name is the other slip.
    let key =
        key.split('@').next()?.trim().to_ascii_lowercase().replace(".federated.", ".federation.");
    if key.strip_prefix(annotation::PREFIX) == Some("backend") {
        return Some(annotation::GATEWAY);
    }
    let distance = |known: &str| strsim::osa_distance(&key, known);
    let nearest = annotation::STEERING.into_iter().min_by_key(|known| distance(known))?;
    (distance(nearest) <= 2).then_some(nearest)
}

/// The backends that a function names, in lowercase. `*` stands for all.
pub fn gateways(annotations: &TextMap) -> Vec<String> {
    gateway_paths(annotations).map(|path| split_path(path).0.to_ascii_lowercase()).collect()
}

/// The same as they were written, where `eu/paris` is a backend of the backend `eu`.
pub fn gateway_paths(annotations: &TextMap) -> impl Iterator<Item = &str> {
    list(annotations, annotation::GATEWAY).take(MAX_GATEWAYS)
}

/// The backends of the inner federator `backend` that the gateway annotation names. `None` if the
/// annotation leaves the choice to that federator.
pub fn gateways_below<'a>(annotations: &'a TextMap, backend: &str) -> Option<Vec<&'a str>> {
    let paths = gateway_paths(annotations).map(split_path);
    let through_backend = paths.filter(|(first, _)| first.eq_ignore_ascii_case(backend));
    let below: Option<Vec<&str>> = through_backend.map(|(_, rest)| rest).collect();
    below.filter(|names| !names.is_empty())
}

/// Takes out the names of the backends that a user may not know of.
pub fn hide_gateways(annotations: &mut TextMap, user: &User) {
    let is_hidden = |path: &&str| {
        let backend = split_path(path).0.to_ascii_lowercase();
        backend != "*" && !user.has_backend(&backend)
    };
    if !gateway_paths(annotations).any(|path| is_hidden(&path)) {
        return;
    }
    let shown =
        Vec::from_iter(gateway_paths(annotations).filter(|path| !is_hidden(path))).join(",");
    if shown.is_empty() {
        annotations.remove(annotation::GATEWAY);
    } else {
        annotations.insert(annotation::GATEWAY.to_owned(), shown);
    }
}

/// The backend that a path starts with, and what is left for that one to follow.
pub fn split_path(path: &str) -> (&str, Option<&str>) {
    path.split_once('/').map_or((path, None), |(backend, rest)| (backend, Some(rest)))
}

pub fn copies(annotations: &TextMap) -> Option<Copies> {
    Copies::parse(given(annotations, annotation::COPIES)?)
}

pub fn strategy(annotations: &TextMap) -> Option<Strategy> {
    Strategy::parse(given(annotations, annotation::STRATEGY)?)
}

pub fn idempotent(annotations: &TextMap) -> Option<bool> {
    flag(annotations, annotation::IDEMPOTENT)
}

/// Unlike with the other annotations, a bad value counts as `true`.
pub fn is_private(annotations: &TextMap) -> bool {
    given(annotations, annotation::PRIVATE).is_some()
        && flag(annotations, annotation::PRIVATE) != Some(false)
}

pub fn picker(annotations: &TextMap) -> Option<&str> {
    given(annotations, annotation::PICKER).filter(|text| name::is_routable(text))
}

pub fn revisions(annotations: &TextMap) -> Option<bool> {
    flag(annotations, annotation::REVISIONS)
}

pub fn revision(annotations: &TextMap) -> Option<&str> {
    given(annotations, annotation::REVISION).filter(|text| is_free_name(text))
}

pub fn aliases(annotations: &TextMap) -> impl Iterator<Item = &str> {
    alias_names(annotations).filter(|text| is_alias(text))
}

pub fn canary(annotations: &TextMap) -> Option<Share> {
    parse_share(given(annotations, annotation::CANARY)?)
}

pub fn wants_rollout(annotations: &TextMap) -> Option<bool> {
    flag(annotations, annotation::ROLLOUT).or_else(|| steps(annotations).map(|_| true))
}

pub fn steps(annotations: &TextMap) -> Option<Arc<[Share]>> {
    let text = given(annotations, annotation::ROLLOUT)?.trim_matches(['[', ']']);
    let steps = text.split([',', ' ']).filter(|step| !step.is_empty());
    Rollout::steps(steps.map(parse_share).collect::<Option<_>>()?)
}

fn alias_names(annotations: &TextMap) -> impl Iterator<Item = &str> {
    list(annotations, annotation::ALIAS).take(MAX_ALIASES)
}

fn is_alias(text: &str) -> bool {
    is_free_name(text) && text != tag::LATEST
}

fn is_free_name(text: &str) -> bool {
    tag::is_valid(text) && text != tag::CURRENT && text != tag::DEV
}

fn flag(annotations: &TextMap, key: &str) -> Option<bool> {
    given(annotations, key)?.to_ascii_lowercase().parse().ok()
}

fn list<'a>(annotations: &'a TextMap, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let items = given(annotations, key).into_iter().flat_map(|text| text.split(','));
    items.map(str::trim).filter(|item| !item.is_empty())
}

/// An empty value is what an unset variable leaves in a stack.yaml.
fn given<'a>(annotations: &'a TextMap, key: &str) -> Option<&'a str> {
    annotations.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
}
