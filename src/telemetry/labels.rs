//! The closed sets of values that the metrics' labels take.

use strum::{EnumCount, IntoStaticStr, VariantArray};

use crate::model::{Failure, Misstep, Outcome, OutcomeKind, Run};

/// Why a call went on to another copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Failover {
    Connect,
    Unavailable,
    Full,
    NoQueue,
    /// The backend's queue refused the call.
    Queue,
    /// The call may have run.
    Broken,
}

/// An attempt's outcome, as the metrics of its backend group it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Grade {
    Ok,
    Error,
    /// No answer came, and the backend is not at fault.
    Blameless,
}

/// What came of asking a picker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum PickOutcome {
    Ok,
    Slow,
    Failed,
    /// The picker's answer was malformed, or named what it may not.
    Invalid,
    /// The call went without the picker, which keeps failing.
    Skipped,
    /// The picker was not asked, since it has no copy on the backends that the call may go to.
    Fenced,
}

impl Failover {
    /// The reason for which a call goes on after this outcome.
    pub fn after(outcome: Outcome) -> Self {
        match outcome.kind {
            OutcomeKind::Full | OutcomeKind::AtLimit => Self::Full,
            _ if outcome.run != Run::No => Self::Broken,
            OutcomeKind::NoConnection => Self::Connect,
            OutcomeKind::NoQueue => Self::NoQueue,
            OutcomeKind::Failed(Failure::QueueDown) | OutcomeKind::Spoilt(Misstep::TooLarge) => {
                Self::Queue
            }
            _ => Self::Unavailable,
        }
    }
}

impl Grade {
    pub fn of(outcome: Outcome) -> Self {
        if outcome.is_answer() {
            Self::Ok
        } else if outcome.is_backends_error() {
            Self::Error
        } else {
            Self::Blameless
        }
    }
}
