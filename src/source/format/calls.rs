//! The keys within a route's `calls`, `sticky`, `cors` and `limits`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Count, Names, Rate, even_if_empty};
use crate::source::yaml::{Entries, Located, Text};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CallRule")]
pub struct RawCallRule {
    /// Conditions that must all hold. `*` stands for any text. Omitted: every call matches.
    pub when: Option<RawCallMatch>,
    /// The only backends that such a call may go to.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub backends: Option<Located<Names>>,
    /// In place of `backends`: those that have all these labels.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub labels: Option<Located<Entries<Text>>>,
    /// The tag, range or alias that takes such a call, unless it names a revision itself.
    pub revision: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CallMatch")]
pub struct RawCallMatch {
    /// Headers that the call must have, each with a pattern for its value.
    #[serde(default)]
    pub headers: Entries<Text>,
    /// The same for its query's parameters.
    #[serde(default)]
    pub query: Entries<Text>,
    /// The same for its cookies.
    #[serde(default)]
    pub cookies: Entries<Text>,
    /// Methods, one of which it must have.
    pub methods: Option<Located<Names>>,
    /// Patterns, one of which must match the path after the function's name.
    pub path: Option<Located<Names>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Sticky")]
pub struct RawSticky {
    /// The header whose value is the key.
    pub header: Option<Text>,
    /// In its place, a cookie, which is set if it is missing.
    pub cookie: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Limits")]
pub struct RawLimits {
    /// Calls at once.
    pub inflight: Option<Count>,
    /// Calls a second.
    pub rate: Option<Rate>,
    /// How many calls may come at once under `rate`. Omitted: a second's worth.
    pub burst: Option<Count>,
    /// What has that much. Omitted: function.
    pub per: Option<RawPer>,
}

/// A word, or a header whose every value has a limit of its own.
#[derive(Deserialize, JsonSchema)]
#[schemars(untagged, rename = "Per")]
pub enum RawPer {
    Scalar(PerWord),
    Map(PerHeader),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PerWord {
    Function,
    Namespace,
    Caller,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PerHeader {
    /// The header's name.
    pub header: Text,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Cors")]
pub struct RawCors {
    /// Such as https://shop.example.com, https://*.example.com, or "*" for any.
    pub origins: Located<Names>,
    /// Whether such a page may send cookies. Omitted: false.
    pub credentials: Option<bool>,
}
