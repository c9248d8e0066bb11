//! How far what is known of a backend can be trusted. Unknown is never empty.

use std::sync::Arc;

/// The two doubtful states say why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Knowledge {
    /// The last read worked, so what it did not show is not there.
    Current,
    /// An earlier read worked. What it showed may have changed, and anything may have been added.
    Stale(Arc<str>),
    /// No read has worked, so anything may be there.
    Unread(Arc<str>),
}

impl Knowledge {
    pub fn not_read_yet() -> Self {
        Self::Unread("it has not been read yet".into())
    }

    /// What is left after a read has failed, or is late.
    pub fn doubted(&self, cause: Arc<str>) -> Self {
        match self {
            Self::Current | Self::Stale(_) => Self::Stale(cause),
            Self::Unread(_) => Self::Unread(cause),
        }
    }

    pub fn doubt(&self) -> Option<&Arc<str>> {
        match self {
            Self::Current => None,
            Self::Stale(cause) | Self::Unread(cause) => Some(cause),
        }
    }

    pub fn is_current(&self) -> bool {
        matches!(self, Self::Current)
    }

    pub fn is_unread(&self) -> bool {
        matches!(self, Self::Unread(_))
    }
}
