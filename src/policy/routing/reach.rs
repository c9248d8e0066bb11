//! Combines the two signs of a backend's state: its probes and its listings.

use crate::model::Evidence;

/// How far a backend can be reached, for one namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Up,
    /// Its probes pass, but its listings fail. A gateway that cannot list may still serve calls.
    Unlisted,
    Down,
}

impl Reach {
    pub fn of(evidence: Evidence<'_>, backend: &str, namespace: &str, is_down: bool) -> Self {
        if is_down {
            Self::Down
        } else if evidence.is_away(backend, namespace) {
            Self::Unlisted
        } else {
            Self::Up
        }
    }

    pub fn takes_calls(self) -> bool {
        self != Self::Down
    }

    /// Whether what is known of its copies is up to date.
    pub fn is_listed(self) -> bool {
        self == Self::Up
    }
}
