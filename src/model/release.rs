//! What releases and rollouts make of a revision.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::EnumDiscriminants;

use super::Generation;
use crate::config::{Rollout, Share, WHOLE_SHARE};

/// A stamp's word that its deploy is to be rolled out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrialKind {
    Canary,
    /// Its writer saw no other revision. It is a canary only if an earlier one turns up.
    First,
}

/// What a revision is to its function. `policy/revisions/roles.rs` decides it once, as the function
/// is derived, and has the rules. A pin in the routing file moves calls, but changes no role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumDiscriminants)]
#[strum_discriminants(
    name(RoleName),
    doc = "A [`Role`] without its details, as reports show it.",
    derive(Serialize, Deserialize, strum::Display),
    serde(rename_all = "kebab-case"),
    strum(serialize_all = "kebab-case")
)]
pub enum Role {
    /// It takes the calls that name no revision, less the canaries' shares.
    Current,
    /// Its annotation or a `release` gave it this share of those calls.
    Canary(Share),
    /// Its rollout has come to this share.
    OnTrial(Share),
    /// It was current before, and a rollback of the current revision returns to it.
    Previous,
    /// It could be current, but another revision is.
    Spare,
    /// It was a canary until another revision became current. It stands in for none.
    FormerCanary,
    /// A later deploy or release came before its rollout had a verdict, or its stamp is unreadable.
    Replaced,
    Withdrawn(Withdrawal),
}

/// When users and rollouts last acted on a revision.
#[derive(Clone, Copy, Debug)]
pub struct Career {
    /// When a mark last made it current.
    pub released: Option<Generation>,
    /// Its last deploy, release or rollback.
    pub last_change: Generation,
}

/// Why a revision was withdrawn. It is part of a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Withdrawal {
    Unready,
    /// It had too few calls by its deadline, and `on_deadline` is `withdraw`.
    Untested,
    /// It failed every call of one `sticky` key, past its deadline.
    FailsKey,
    /// The two medians, in milliseconds.
    Slow {
        canary: u32,
        current: u32,
    },
    /// Here `failed` counts the 4xx answers.
    Declines {
        canary: Counts,
        current: Counts,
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
    /// The chance that a call to one of the two goes to the canary. `None` while the canary gets none.
    pub chance: Option<f64>,
    pub rollout: Rollout,
}

impl Role {
    /// The share that it is meant to have of the calls that name no revision. For the current
    /// revision that is the whole, since it gets back whatever the canaries lose.
    pub fn share(self) -> Share {
        match self {
            Self::Current => WHOLE_SHARE,
            Self::Canary(share) | Self::OnTrial(share) => share,
            _ => 0,
        }
    }

    pub fn is_canary(self) -> bool {
        matches!(self, Self::Canary(_) | Self::OnTrial(_))
    }

    pub fn is_on_trial(self) -> bool {
        matches!(self, Self::OnTrial(_))
    }

    /// Whether it may take the calls of a later revision that cannot serve.
    pub fn may_stand_in(self) -> bool {
        matches!(self, Self::Current | Self::Previous | Self::Spare)
    }

    /// Whether a range, an annotated alias, `dev` or a picker may lead to it.
    pub fn is_offered(self) -> bool {
        !self.is_on_trial() && !self.is_out()
    }

    /// Whether it gets only the calls that name it.
    pub fn is_out(self) -> bool {
        matches!(self, Self::Replaced | Self::Withdrawn(_))
    }
}

impl Withdrawal {
    /// The same cause with its counts at zero, for a mark whose name has no room for them.
    pub fn without_counts(self) -> Self {
        let (canary, current) = (Counts::default(), Counts::default());
        match self {
            Self::Declines { .. } => Self::Declines { canary, current },
            Self::Errors { .. } => Self::Errors { canary, current },
            other => other,
        }
    }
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
            Self::Untested => formatter.write_str("it had too few calls by its deadline"),
            Self::FailsKey => {
                formatter.write_str("it failed every call of one sticky key, past its deadline")
            }
            Self::Declines { canary: Counts { calls: 0, .. }, .. } => {
                formatter.write_str("it answered 4xx far more often than current")
            }
            Self::Declines { canary, current } => {
                write!(formatter, "it answered 4xx to {canary} calls, against current's {current}")
            }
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
