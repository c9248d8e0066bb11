//! A route's keys for single calls.

use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderName, Method};
use wildmatch::WildMatch;

use super::names::{self, distinct, non_empty, path_segment, pattern};
use super::validator::Validator;
use super::{cors, hidden};
use crate::config::{
    Auth, BackendName, CallMatch, CallRule, CallSettings, Limits, Per, Placement, Sticky,
};
use crate::openfaas::header::is_of_the_federation;
use crate::openfaas::path;
use crate::source::error::{Diagnostic, shown};
use crate::source::format::{
    Names, PerWord, RawCallMatch, RawCallRule, RawLimits, RawPer, RawRoute, RawSticky,
};
use crate::source::yaml::{Entries, Located, Text};

/// The limit exists because each call may be matched against all of a route's rules.
const MAX_RULES: usize = 100;
const MAX_BURST: u32 = 1_000_000;
const MAX_CONDITIONS: usize = 32;

pub fn settings(
    keys: &RawRoute,
    title: &str,
    placement: Option<&Placement>,
    auth: &Auth,
    validator: &mut Validator,
) -> Result<CallSettings, Diagnostic> {
    if let Some(private) =
        keys.private.as_ref().filter(|private| private.value && *auth == Auth::None)
    {
        return Err(private
            .diagnostic(format!("{title} is `private`, but with `auth: none` nobody can log in")));
    }
    let picker = keys.picker.as_ref().map(|name| path_segment("function", name)).transpose()?;
    // A revision's dots are followed by digits.
    let has_namespace = |name: &str| {
        name.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
    };
    if let Some(given) = keys.picker.as_ref().filter(|given| has_namespace(&given.value)) {
        return Err(given.diagnostic(
            "`picker` takes no namespace: it is in that of the function it picks for",
        ));
    }
    let is_private = keys.private.as_ref().is_some_and(|private| private.value);
    Ok(CallSettings {
        rules: keys
            .calls
            .as_ref()
            .map(|given| rules(given, title, placement, validator))
            .transpose()?,
        sticky: keys.sticky.as_ref().map(sticky).transpose()?,
        picker: picker.map(Into::into),
        pinning: keys.pinning,
        private: keys.private.as_ref().map(|given| given.value),
        cors: keys
            .cors
            .as_ref()
            .map(|given| cors::settings(given, is_private))
            .transpose()?
            .map(Arc::new),
        limits: keys.limits.as_ref().map(limits).transpose()?.map(Arc::new),
        timeout: keys.timeout.map(|given| given.0),
    })
}

fn rules(
    given: &[Located<RawCallRule>],
    route: &str,
    placement: Option<&Placement>,
    validator: &mut Validator,
) -> Result<Arc<[CallRule]>, Diagnostic> {
    if let Some(excess) = given.get(MAX_RULES) {
        return Err(excess.diagnostic(format!("{route} has more than {MAX_RULES} call rules")));
    }
    let mut rules: Vec<CallRule> = Vec::new();
    for (number, keys) in (1..).zip(given) {
        let title = format!("call rule {number} of {route}");
        let when = keys.when.as_ref().map(conditions).transpose()?.unwrap_or_default();
        let count = when.headers.len()
            + when.query.len()
            + when.cookies.len()
            + when.methods.len()
            + when.paths.len();
        if count > MAX_CONDITIONS {
            return Err(
                keys.diagnostic(format!("{title} has more than {MAX_CONDITIONS} conditions"))
            );
        }
        if let Some(earlier) =
            rules.iter().position(|earlier| hidden::covers_calls(&earlier.when, &when))
        {
            validator.warn(|| {
                keys.diagnostic(format!("{title} never applies: rule {} hides it", earlier + 1))
            });
        }
        let revision = keys.revision.as_ref().map(names::revision).transpose()?;
        let backends = backends(keys, &title, placement, validator)?;
        rules.push(CallRule {
            when,
            backends: backends.map(Into::into),
            revision: revision.map(Into::into),
        });
    }
    Ok(rules.into())
}

fn backends(
    keys: &RawCallRule,
    title: &str,
    placement: Option<&Placement>,
    validator: &Validator,
) -> Result<Option<Vec<BackendName>>, Diagnostic> {
    let is_in_route =
        |name: &BackendName| placement.is_none_or(|route| route.backends.contains(name));
    let named = |text: &Text| {
        let name = validator.backend(text)?;
        if !is_in_route(&name) {
            let cause = format!("{title} names `{name}`, which is no backend of that route");
            return Err(text.diagnostic(cause));
        }
        Ok(name)
    };
    match (&keys.backends, &keys.labels) {
        (None, None) => Ok(None),
        (Some(names), None) => distinct(non_empty("backends", names)?, named).map(Some),
        (None, Some(wanted)) => {
            let labelled = validator.backends.iter().filter(|(name, labels)| {
                is_in_route(name)
                    && wanted.iter().all(|(key, value)| labels.get(key.as_str()) == Some(value))
            });
            let names: Vec<BackendName> = labelled.map(|(name, _)| name.clone()).collect();
            if wanted.is_empty() || names.is_empty() {
                return Err(wanted.diagnostic(format!(
                    "the `labels` of {title} select no backend that the route allows"
                )));
            }
            Ok(Some(names))
        }
        (Some(_), Some(labels)) => {
            Err(labels.diagnostic(format!("{title} has both `backends` and `labels`; keep one")))
        }
    }
}

fn conditions(keys: &RawCallMatch) -> Result<CallMatch, Diagnostic> {
    Ok(CallMatch {
        headers: pairs(&keys.headers, |name| token("header", name))?,
        query: pairs(&keys.query, |name| Ok(name.to_ascii_lowercase()))?,
        cookies: pairs(&keys.cookies, |name| Ok(token("cookie", name)?.to_string()))?,
        methods: each("methods", keys.methods.as_ref(), method)?,
        paths: each("path", keys.path.as_ref(), path_pattern)?,
    })
}

fn method(text: &Text) -> Result<Method, Diagnostic> {
    match Method::from_bytes(text.to_ascii_uppercase().as_bytes()) {
        // HTTP allows a `*` in a method's name, but here it would be mistaken for a pattern.
        Ok(method) if !text.contains('*') => Ok(method),
        _ => Err(text.diagnostic(format!("{} is no method", shown(text)))),
    }
}

fn path_pattern(text: &Text) -> Result<WildMatch, Diagnostic> {
    if !text.starts_with(['/', '*']) {
        let cause = format!("the path {} must start with `/` or `*`", shown(text));
        return Err(text.diagnostic(cause));
    }
    Ok(WildMatch::new_case_insensitive(&plain_path(pattern(text)?)))
}

/// As calls' paths are compared: decoded, and with single slashes.
fn plain_path(pattern: &str) -> String {
    let mut letters = Vec::from_iter(String::from_utf8_lossy(&path::decoded(pattern)).chars());
    letters.dedup_by(|next, last| (*next, *last) == ('/', '/'));
    String::from_iter(letters)
}

fn pairs<K>(
    given: &Entries<Text>,
    key: impl Fn(&Text) -> Result<K, Diagnostic>,
) -> Result<Vec<(K, WildMatch)>, Diagnostic> {
    given.iter().map(|(name, value)| Ok((key(name)?, any_case(value)?))).collect()
}

fn each<T>(
    key: &str,
    given: Option<&Located<Names>>,
    check: impl Fn(&Text) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    let Some(names) = given else { return Ok(Vec::new()) };
    non_empty(key, names)?.iter().map(check).collect()
}

fn any_case(text: &Text) -> Result<WildMatch, Diagnostic> {
    if text.is_empty() {
        return Err(text.diagnostic("a condition needs a pattern; `\"*\"` stands for any value"));
    }
    pattern(text).map(WildMatch::new_case_insensitive)
}

/// A cookie's name is made of the same letters as a header's.
pub(super) fn token(kind: &str, name: &Text) -> Result<HeaderName, Diagnostic> {
    name.parse().map_err(|_| name.diagnostic(format!("{} is no {kind} name", shown(name))))
}

fn sticky(keys: &Located<RawSticky>) -> Result<Sticky, Diagnostic> {
    match (&keys.header, &keys.cookie) {
        (Some(name), None) => token("header", name).map(Sticky::Header),
        (None, Some(name)) => token("cookie", name).map(|_| Sticky::Cookie(name.as_str().into())),
        _ => Err(keys.diagnostic("`sticky` takes either `header` or `cookie`")),
    }
}

/// The federator takes logins and its own headers out of a call before it counts the call.
fn limited_header(name: &Text) -> Result<HeaderName, Diagnostic> {
    let header = token("header", name)?;
    if header == AUTHORIZATION || is_of_the_federation(&header) {
        let cause = format!(
            "a limit cannot go by {}; on a private function, `per: caller` goes by the user",
            shown(name)
        );
        return Err(name.diagnostic(cause));
    }
    Ok(header)
}

fn limits(keys: &Located<RawLimits>) -> Result<Limits, Diagnostic> {
    if keys.inflight.is_none() && keys.rate.is_none() {
        return Err(keys.diagnostic("`limits` needs `inflight`, `rate` or both"));
    }
    if keys.burst.is_some() && keys.rate.is_none() {
        return Err(keys.diagnostic("`limits.burst` needs `rate`"));
    }
    // The limiter counts nanoseconds in 64 bits.
    if keys.burst.is_some_and(|burst| burst.0 > MAX_BURST) {
        return Err(keys.diagnostic(format!("`limits.burst` may be {MAX_BURST} at most")));
    }
    let per = match &keys.per {
        None | Some(RawPer::Scalar(PerWord::Function)) => Per::Function,
        Some(RawPer::Scalar(PerWord::Namespace)) => Per::Namespace,
        Some(RawPer::Scalar(PerWord::Caller)) => Per::Caller,
        Some(RawPer::Map(given)) => Per::Header(limited_header(&given.header)?),
    };
    Ok(Limits {
        inflight: keys.inflight.map(|count| count.0),
        period: keys.rate.map(|rate| Duration::from_secs_f64(rate.0.recip())),
        burst: keys.burst.map(|count| count.0),
        per,
    })
}
