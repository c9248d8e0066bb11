//! The rules that give a function its namespace, backends and revisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::{EnumString, IntoStaticStr};
use wildmatch::WildMatch;

use super::{BackendName, CallSettings, Rollout};
use crate::openfaas::TextMap;

/// One entry of `routes`, from the main file or from a team.
///
/// Routes combine: a setting that is `None` here is left to the other routes that match.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// The given name, or else `#1`, `#2` and so on. A team's route starts with `TEAM/`.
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

/// The functions that a route applies to. Every part must hold. Within a list one pattern must
/// match, and an empty list matches all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Match {
    pub annotations: Vec<(String, WildMatch)>,
    pub users: Vec<WildMatch>,
    pub namespaces: Vec<WildMatch>,
    pub names: Vec<WildMatch>,
}

/// How a route chooses a function's namespace.
#[derive(Clone, Debug, PartialEq)]
pub enum NamespaceRule {
    Named(Arc<str>),
    /// The one namespace that has these labels.
    Selector(TextMap),
}

/// The backends that a route allows, how many of them get a copy, and how calls are spread.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// In order of preference. Never empty.
    pub backends: Vec<BackendName>,
    pub copies: Option<Copies>,
    pub strategy: Option<Strategy>,
    /// A backend that is left out weighs 1. One that weighs 0 only takes over from the others.
    pub weights: BTreeMap<BackendName, u32>,
}

/// How many of the allowed backends should hold a copy.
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

// How a call chooses among equally healthy copies. A doc comment here would enter the schema.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Strategy {
    #[default]
    Failover,
    Weighted,
    Fastest,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Reads a strategy's name, in any letter case.
    pub fn parse(text: &str) -> Option<Self> {
        text.trim().parse().ok()
    }
}

/// A route's `revisions` and `keep_revisions`. At least one of the two is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RevisionRule {
    /// `None` leaves it to the function's annotation.
    pub enabled: Option<bool>,
    /// At least 1. `None` keeps all.
    pub keep: Option<usize>,
}
