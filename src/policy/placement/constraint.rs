//! Constraints on backend labels, such as `federation.region == us`.

use crate::openfaas::{TextMap, name};

const PREFIX: &str = "federation.";

/// One condition on a backend's labels, parsed from a deploy's `constraints`. Neither the label nor
/// the value is empty. A backend that lacks the label meets `!=`, and fails `==`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constraint<'a> {
    pub label: &'a str,
    pub value: &'a str,
    pub must_equal: bool,
}

/// The quoted text of a constraint that [`Constraint::parse`] cannot read.
#[derive(Debug, thiserror::Error)]
#[error("the constraint {0} must read `federation.LABEL == VALUE` or `federation.LABEL != VALUE`")]
pub struct BadConstraint(String);

/// Whether a constraint is for the federator, and so not passed down.
pub fn is_ours(text: &str) -> bool {
    after_prefix(text).is_some()
}

fn after_prefix(text: &str) -> Option<&str> {
    let (start, rest) = text.trim().split_at_checked(PREFIX.len())?;
    start.eq_ignore_ascii_case(PREFIX).then_some(rest)
}

impl<'a> Constraint<'a> {
    pub fn parse(text: &'a str) -> Result<Self, BadConstraint> {
        let is_word = |word: &str| !word.is_empty() && !word.contains(['=', '!']);
        let split = |(operator, must_equal): (&str, bool)| {
            let (label, value) = after_prefix(text)?.split_once(operator)?;
            let value = value.trim().trim_matches(['"', '\'']);
            Some(Self { label: label.trim(), value, must_equal })
        };
        // faas-netes writes node constraints with a single sign.
        let constraint = [("!=", false), ("==", true), ("=", true)].into_iter().find_map(split);
        constraint
            .filter(|constraint| is_word(constraint.label) && is_word(constraint.value))
            .ok_or_else(|| BadConstraint(name::quoted(text)))
    }

    pub fn admits(&self, labels: &TextMap) -> bool {
        labels.get(self.label).is_some_and(|value| value == self.value) == self.must_equal
    }
}
