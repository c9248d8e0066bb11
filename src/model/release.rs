//! What releases and rollouts make of a revision.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Generation;
use crate::config::{Rollout, Share};

/// A stamp's word that its deploy is to be rolled out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrialKind {
    Canary,
    /// Its writer saw no other revision. It is a canary only if an earlier one turns up.
    First,
}

/// Whether a revision may be current, has a share of the calls, or is out of the running.
/// `policy::revisions` derives it from the revision's release marks, stamp and annotations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// It may be current.
    #[default]
    Regular,
    /// Its annotation or a `release` gave it this share, at the time of this generation.
    Canary(Share, Generation),
    /// Its rollout has come to this step.
    OnTrial(Share),
    /// A later deploy or release came before its rollout had a verdict, or its stamp is unreadable.
    Replaced,
    Withdrawn(Withdrawal),
}

/// Why a revision was withdrawn. It is part of a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Withdrawal {
    Unready,
    /// The two medians, in milliseconds.
    Slow {
        canary: u32,
        current: u32,
    },
    Errors {
        canary: Counts,
        current: Counts,
    },
    Rollback,
}

/// How many calls one side of a rollout has had, and how many of those failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Counts {
    pub failed: u64,
    pub calls: u64,
}

/// A rollout that is under way.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Identifies the pair of deploys that are compared. A new deploy of either changes it.
    pub key: u64,
    /// Positions in the function's revisions.
    pub canary: usize,
    pub current: usize,
    pub step: Share,
    /// The chance that a call to one of the two goes to the canary. `None` unless both take calls.
    pub chance: Option<f64>,
    pub rollout: Rollout,
}

impl Counts {
    pub fn plus(self, other: Self) -> Self {
        Self { failed: self.failed + other.failed, calls: self.calls + other.calls }
    }

    pub fn failure_rate(self) -> f64 {
        self.failed as f64 / self.calls.max(1) as f64
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} of {}", self.failed, self.calls)
    }
}

impl fmt::Display for Withdrawal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unready => formatter.write_str("it was not ready by its deadline"),
            Self::Slow { canary, current } => {
                write!(formatter, "its median time was {canary} ms, against current's {current} ms")
            }
            Self::Errors { canary: Counts { calls: 0, .. }, .. } => {
                formatter.write_str("it failed more often than current")
            }
            Self::Errors { canary, current } => {
                write!(formatter, "it failed {canary} calls, against current's {current}")
            }
            Self::Rollback => formatter.write_str("it was rolled back"),
        }
    }
}
