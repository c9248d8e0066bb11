//! The rules that give a function its namespace, backends and revisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::{BackendName, CallSettings, Rollout};
use crate::openfaas::TextMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// As given, else `#1`, `#2` and so on. A team's starts with `TEAM/`.
    pub name: Arc<str>,
    pub matches: Match,
    pub namespace: Option<NamespaceRule>,
    pub placement: Option<Placement>,
    pub revisions: Option<RevisionRule>,
    /// How many failures in a row eject a copy. 0 for never.
    pub eject_after: Option<u32>,
    /// `Some(None)` turns rollouts off.
    pub rollout: Option<Option<Rollout>>,
    pub calls: CallSettings,
}

/// Every part must hold. Within a list one pattern must, and an empty list matches all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Match {
    pub annotations: Vec<(String, WildMatch)>,
    pub users: Vec<WildMatch>,
    pub namespaces: Vec<WildMatch>,
    pub names: Vec<WildMatch>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NamespaceRule {
    Named(Arc<str>),
    /// The one namespace that has these labels.
    Selector(TextMap),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// In order of preference. Never empty.
    pub backends: Vec<BackendName>,
    pub copies: Option<Copies>,
    pub strategy: Option<Strategy>,
    /// A backend that is left out weighs 1. One that weighs 0 only takes over from the others.
    pub weights: BTreeMap<BackendName, u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Copies {
    #[default]
    All,
    /// At least 1.
    Count(usize),
}

impl Copies {
    pub fn parse(text: &str) -> Option<Self> {
        match text.trim() {
            all if all.eq_ignore_ascii_case("all") => Some(Self::All),
            number => number.parse().ok().filter(|count| *count > 0).map(Self::Count),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    #[default]
    Failover,
    Weighted,
    Fastest,
}

impl Strategy {
    pub const ALL: [Self; 3] = [Self::Failover, Self::Weighted, Self::Fastest];

    pub fn name(self) -> &'static str {
        match self {
            Self::Failover => "failover",
            Self::Weighted => "weighted",
            Self::Fastest => "fastest",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|strategy| strategy.name().eq_ignore_ascii_case(text.trim()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RevisionRule {
    /// `None` leaves it to the function's annotation.
    pub enabled: Option<bool>,
    /// At least 1. `None` keeps all.
    pub keep: Option<usize>,
}
