//! Constraints on backend labels. The input's lines are a constraint and some label's value.

use super::lines;
use crate::openfaas::TextMap;
use crate::policy::placement::constraint::{Constraint, is_ours};

/// A refusal quotes 80 characters, each of which may be escaped as ten.
const LONGEST_REFUSAL: usize = 1_000;

pub fn check(input: &[u8]) {
    let [text, other] = lines(input);
    let has_prefix = text.trim().to_ascii_lowercase().starts_with("federation.");
    assert_eq!(is_ours(&text), has_prefix, "{text:?}");
    match Constraint::parse(&text) {
        Ok(constraint) => {
            assert!(has_prefix, "{text:?} is the backend's");
            assert_eq!(constraint.must_equal, !text.contains("!="), "{text:?}");
            reads_back(constraint);
            admits_by_its_label_alone(constraint, &other);
        }
        Err(refusal) => {
            let refusal = refusal.to_string();
            assert!(refusal.len() < LONGEST_REFUSAL && !refusal.contains(['\n', '\r']));
        }
    }
}

fn reads_back(constraint: Constraint) {
    let Constraint { label, value, must_equal } = constraint;
    assert!(!label.is_empty() && !value.is_empty());
    let operator = if must_equal { "==" } else { "!=" };
    let written = format!("federation.{label} {operator} \"{value}\"");
    assert_eq!(Constraint::parse(&written).ok(), Some(constraint));
}

fn admits_by_its_label_alone(constraint: Constraint, other: &str) {
    let Constraint { label, value, must_equal } = constraint;
    let admits = |label: &str, value: &str| {
        constraint.admits(&TextMap::from([(label.to_owned(), value.to_owned())]))
    };
    assert_eq!(admits(label, value), must_equal);
    assert_eq!(admits(label, other), (other == value) == must_equal);
    assert_eq!(admits(other, value), (other == label) == must_equal);
}
