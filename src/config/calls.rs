//! The route keys that steer and guard single calls.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, Method};
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::BackendName;

/// What one route says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallSettings {
    pub rules: Option<Arc<[CallRule]>>,
    pub sticky: Option<Sticky>,
    pub picker: Option<Arc<str>>,
    pub pinning: Option<bool>,
    pub private: Option<bool>,
    pub limits: Option<Limits>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallRule {
    pub when: CallMatch,
    /// The only ones that such a call may go to.
    pub backends: Option<Arc<[BackendName]>>,
    /// A tag, a range or an alias.
    pub revision: Option<Arc<str>>,
}

/// Every part must hold, and an empty list matches all. The patterns ignore letter case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallMatch {
    pub headers: Vec<(HeaderName, WildMatch)>,
    pub query: Vec<(String, WildMatch)>,
    pub cookies: Vec<(String, WildMatch)>,
    pub methods: Vec<Method>,
    pub paths: Vec<WildMatch>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sticky {
    Header(HeaderName),
    Cookie(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub inflight: Option<u32>,
    /// The time in which one more call is earned. Never zero.
    pub period: Option<Duration>,
    pub per: Per,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    #[default]
    Function,
    Namespace,
    Caller,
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
    /// In calls a second, to three decimals.
    pub fn rate(&self) -> Option<f64> {
        self.period.map(|period| (1e3 / period.as_secs_f64()).round() / 1e3)
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inflight = self.inflight.map(|count| format!("{count} at once"));
        let rate = self.rate().map(|rate| format!("{rate} a second"));
        let per = match self.per {
            Per::Function => "function",
            Per::Namespace => "namespace",
            Per::Caller => "caller",
        };
        write!(
            formatter,
            "{} for each {per}",
            Vec::from_iter(inflight.into_iter().chain(rate)).join(" and ")
        )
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
            parts.extend((!choices.is_empty()).then(|| format!("{kind} {}", choices.join(" or "))));
        }
        formatter.write_str(&if parts.is_empty() { "any call".into() } else { parts.join(" and ") })
    }
}
