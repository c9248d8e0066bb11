//! One entry of what needs attention.

use serde::{Deserialize, Serialize};

/// One thing that needs attention.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub severity: Severity,
    pub about: Part,
    /// What is wrong, in a few words and without a full stop.
    pub title: String,
    /// Why, in detail. It may be empty, or have several lines.
    pub cause: String,
    /// What follows, and what to do. It may be empty.
    pub advice: String,
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Calls fail, or would.
    Critical,
    Warning,
}

/// The page has a place for each part: a banner, the backends' cards, or the list of functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Federator,
    Backend,
    Functions,
}
