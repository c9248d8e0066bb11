//! Holds a call against a function's rules, however the caller has spelt it.

use std::borrow::Cow;

use http::header::{COOKIE, HOST};
use http::{HeaderMap, HeaderName, Method};
use percent_encoding::percent_decode;
use wildmatch::WildMatch;

use crate::config::{CallMatch, CallRule};
use crate::openfaas::path;

/// The parts of a call that rules, sticky keys and pickers may look at.
#[derive(Clone, Copy)]
pub struct CallHead<'a> {
    pub method: &'a Method,
    /// After the function's name.
    pub path: &'a str,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
}

/// The refusal of a call whose repeated values meet rules with different backends. Without it, a
/// caller could add a value that meets an earlier rule, and so dodge a later rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the call repeats a header, parameter or cookie, with values for different backends")]
pub struct Ambiguous;

/// How well a call meets a condition, the worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    /// A field is repeated, and only some of its values match.
    Partly,
    Wholly,
}

/// The position of the rule that applies.
pub fn find(rules: &[CallRule], head: CallHead<'_>) -> Result<Option<usize>, Ambiguous> {
    let fits =
        rules.iter().enumerate().map(|(position, rule)| (position, rule, fit(&rule.when, head)));
    let mut matching = fits.filter(|(.., fit)| *fit != Fit::No);
    let Some((position, first, fit)) = matching.next() else { return Ok(None) };
    let contradicts = |rule: &CallRule| rule.backends.is_some() && rule.backends != first.backends;
    let is_ambiguous = fit == Fit::Partly
        && matching.any(|(_, rule, fit)| fit == Fit::Partly && contradicts(rule));
    if is_ambiguous { Err(Ambiguous) } else { Ok(Some(position)) }
}

/// The values of a cookie, without their quotes.
pub fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let pairs = headers
        .get_all(COOKIE)
        .into_iter()
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.filter_map(|pair| {
        let (key, value) = pair.split_at(pair.iter().position(|byte| *byte == b'=')?);
        let key = key.trim_ascii();
        let is_name = |text: &[u8]| text.eq_ignore_ascii_case(name.as_bytes());
        let is_named = is_name(key) || is_name(&Cow::from(percent_decode(key)));
        is_named.then(|| unquoted(&value[1..]))
    })
}

fn fit(when: &CallMatch, head: CallHead<'_>) -> Fit {
    let has_method = |method: &Method| method.as_str().eq_ignore_ascii_case(head.method.as_str());
    let method_fits = when.methods.is_empty() || when.methods.iter().any(has_method);
    if !method_fits || !has_path(&when.paths, head.path) {
        return Fit::No;
    }
    let headers =
        when.headers.iter().map(|(name, pattern)| header_fit(head.headers, name, pattern));
    let query = when.query.iter().map(|(name, pattern)| {
        let pairs =
            head.query.split(';').flat_map(|part| url::form_urlencoded::parse(part.as_bytes()));
        let values = pairs.filter(|(key, _)| key.eq_ignore_ascii_case(name));
        together(values.map(|(_, value)| matches(pattern, value.as_bytes())))
    });
    let cookies = when.cookies.iter().map(|(name, pattern)| {
        let is_match = |value: &[u8]| {
            matches(pattern, value) || matches(pattern, &Cow::from(percent_decode(value)))
        };
        together(cookies(head.headers, name).map(is_match))
    });
    headers.chain(query).chain(cookies).min().unwrap_or(Fit::Wholly)
}

fn header_fit(headers: &HeaderMap, name: &HeaderName, pattern: &WildMatch) -> Fit {
    let is_host = |text: &[u8]| {
        let host = text.split(|byte| *byte == b':').next().unwrap_or(text);
        name == HOST && matches(pattern, host.strip_suffix(b".").unwrap_or(host))
    };
    let (mut has_match, mut has_other) = (false, false);
    for line in headers.get_all(name).into_iter().map(http::HeaderValue::as_bytes) {
        // A proxy may have joined repeated headers with commas.
        let fit = if matches(pattern, line) || is_host(line) {
            Fit::Wholly
        } else {
            let parts = line.split(|byte| *byte == b',');
            together(parts.map(|part| matches(pattern, unquoted(part))))
        };
        has_match |= fit != Fit::No;
        has_other |= fit != Fit::Wholly;
    }
    Fit::of(has_match, has_other)
}

/// Whether a pattern matches the path as the function might read it: decoded, with single slashes,
/// and with or without a last slash.
fn has_path(patterns: &[WildMatch], given: &str) -> bool {
    if patterns.is_empty() {
        return true;
    }
    let decoded = path::decoded(given);
    let decoded = String::from_utf8_lossy(&decoded);
    let before_query = decoded.split(['?', '#']).next().unwrap_or_default();
    // A servlet container takes `;` and what follows it off each segment.
    let bare = before_query.split('/').filter_map(|segment| segment.split(';').next());
    let bare = decoded.contains(';').then(|| Vec::from_iter(bare).join("/"));
    [&*decoded, before_query].into_iter().chain(bare.as_deref()).any(|path| {
        let segments = path.split(['/', '\\']).filter(|segment| !segment.is_empty());
        let plain: String = segments.flat_map(|segment| ["/", segment]).chain(["/"]).collect();
        patterns
            .iter()
            .any(|pattern| pattern.matches(&plain) || pattern.matches(&plain[..plain.len() - 1]))
    })
}

fn matches(pattern: &WildMatch, value: &[u8]) -> bool {
    pattern.matches(&String::from_utf8_lossy(value.trim_ascii()))
}

fn unquoted(value: &[u8]) -> &[u8] {
    match value.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner,
        value => value,
    }
}

/// The fit of a field, from whether each of its values matches.
fn together(values: impl Iterator<Item = bool>) -> Fit {
    let (mut has_match, mut has_other) = (false, false);
    for is_match in values {
        has_match |= is_match;
        has_other |= !is_match;
    }
    Fit::of(has_match, has_other)
}

impl Fit {
    fn of(has_match: bool, has_other: bool) -> Self {
        match (has_match, has_other) {
            (false, _) => Self::No,
            (true, true) => Self::Partly,
            (true, false) => Self::Wholly,
        }
    }
}
