//! The route keys that steer and guard single calls.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, Method};
use wildmatch::WildMatch;

use super::{BackendName, Cors};

/// What one route says about single calls. A key that the route leaves out is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallSettings {
    pub rules: Option<Arc<[CallRule]>>,
    pub sticky: Option<Sticky>,
    pub picker: Option<Arc<str>>,
    pub pinning: Option<bool>,
    pub private: Option<bool>,
    pub cors: Option<Arc<Cors>>,
    pub limits: Option<Arc<Limits>>,
    pub timeout: Option<Duration>,
}

/// An entry of a route's `calls`: it narrows a matching call's backends, or chooses its revision.
#[derive(Clone, Debug, PartialEq)]
pub struct CallRule {
    pub when: CallMatch,
    /// The only backends that a matching call may go to.
    pub backends: Option<Arc<[BackendName]>>,
    /// A tag, a range or an alias.
    pub revision: Option<Arc<str>>,
}

/// The `when` of a call rule. Every part must hold, and an empty list matches all calls. The
/// patterns ignore letter case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallMatch {
    pub headers: Vec<(HeaderName, WildMatch)>,
    pub query: Vec<(String, WildMatch)>,
    pub cookies: Vec<(String, WildMatch)>,
    pub methods: Vec<Method>,
    pub paths: Vec<WildMatch>,
}

/// The part of a request whose value keeps a caller on one revision.
#[derive(Clone, Debug, PartialEq)]
pub enum Sticky {
    Header(HeaderName),
    Cookie(Arc<str>),
}

/// A route's bounds on calls. At least one of `inflight` and `period` is set.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub inflight: Option<u32>,
    /// The time in which one more call is earned. Never zero.
    pub period: Option<Duration>,
    /// How many calls may come at once under `period`. `None` for a second's worth.
    pub burst: Option<u32>,
    pub per: Per,
}

/// Which calls count towards one limit.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Per {
    Function,
    Namespace,
    Caller,
    /// The calls to one function that have the same value in this header.
    Header(HeaderName),
}

impl CallSettings {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    #[cfg(any(test, fuzzing))]
    pub fn rules(&self) -> &[CallRule] {
        self.rules.as_deref().unwrap_or_default()
    }
}

impl Limits {
    /// The allowed calls a second, to three decimals.
    pub fn rate(&self) -> Option<f64> {
        self.period.map(|period| (1e3 / period.as_secs_f64()).round() / 1e3)
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inflight = self.inflight.map(|count| format!("{count} at once"));
        let burst = self.burst.map(|calls| format!(", in bursts of {calls},")).unwrap_or_default();
        let rate = self.rate().map(|rate| format!("{rate} a second{burst}"));
        let bounds = Vec::from_iter(inflight.into_iter().chain(rate));
        let per = match &self.per {
            Per::Function => "function",
            Per::Namespace => "namespace",
            Per::Caller => "caller",
            Per::Header(name) => &format!("value of the header {name}"),
        };
        write!(formatter, "{} for each {per}", bounds.join(" and "))
    }
}

impl fmt::Display for Sticky {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(formatter, "header {name}"),
            Self::Cookie(name) => write!(formatter, "cookie {name}"),
        }
    }
}

impl fmt::Display for CallMatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        parts.extend(self.headers.iter().map(|(name, value)| format!("header {name}={value}")));
        parts.extend(self.query.iter().map(|(name, value)| format!("query {name}={value}")));
        parts.extend(self.cookies.iter().map(|(name, value)| format!("cookie {name}={value}")));
        let methods = Vec::from_iter(self.methods.iter().map(ToString::to_string));
        let paths = Vec::from_iter(self.paths.iter().map(ToString::to_string));
        for (kind, choices) in [("method", methods), ("path", paths)] {
            if !choices.is_empty() {
                parts.push(format!("{kind} {}", choices.join(" or ")));
            }
        }
        if parts.is_empty() {
            return formatter.write_str("any call");
        }
        formatter.write_str(&parts.join(" and "))
    }
}
