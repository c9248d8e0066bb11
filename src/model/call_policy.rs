//! What all of a function's routes and annotations come to, for its calls.

use std::sync::Arc;
use std::time::Duration;

use super::stamp::DecodeError;
use crate::config::{CallRule, Cors, Limits, Sticky};

/// Made by `policy::routes::calls` when the function is derived, and read by each of its calls.
///
/// Several routes may guard one function, such as the main file's and a team's. All of their
/// logins, rules and limits hold. Each other setting comes from the first route that has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallPolicy {
    /// Set while nobody can say which calls are allowed. Every call is then refused.
    pub stop: Option<Stop>,
    pub is_private: bool,
    pub ignores_pins: bool,
    /// The `calls` of each route. The first matching rule of every list applies.
    pub rule_lists: Vec<Arc<[CallRule]>>,
    /// The main file's come before the teams'.
    pub limits: Vec<Arc<Limits>>,
    pub cors: Option<Arc<Cors>>,
    pub sticky: Option<Sticky>,
    pub picker: Option<Arc<str>>,
    pub timeout: Option<Duration>,
}

impl CallPolicy {
    /// The rules of all lists, in the order in which `explain` and `status` number them.
    pub fn rules(&self) -> impl Iterator<Item = &CallRule> {
        self.rule_lists.iter().flat_map(|rules| rules.iter())
    }

    /// Whether these settings can send a call to another revision than the one that it names.
    pub fn chooses_revisions(&self) -> bool {
        let mut rules = self.rules();
        self.ignores_pins || self.picker.is_some() || rules.any(|rule| rule.revision.is_some())
    }
}

/// Why a function takes no calls at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// With the team's name, which an anonymous caller is not told.
    #[error("the routes of the function's team are unknown")]
    UnknownRoutes(Arc<str>),
    #[error("the function is locked: {0}")]
    Locked(DecodeError),
}

impl Stop {
    /// The cause in full, for a user who has logged in.
    pub fn for_users(&self) -> String {
        match self {
            Self::UnknownRoutes(team) => format!("the routes of team {team} are unknown"),
            Self::Locked(_) => self.to_string(),
        }
    }
}
