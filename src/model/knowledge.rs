//! How far what is known of a backend can be trusted. Unknown is never empty.

use std::sync::Arc;

/// How far one listing of one backend can be trusted. Each doubtful state holds its cause.
///
/// | State | What the listing showed | What it did not show | The backend |
/// |---|---|---|---|
/// | `Current` | Is there | Is not there | Takes writes |
/// | `Partial` | Is there | May be there | Takes writes |
/// | `Stale` | May have changed | May be there | Is away |
/// | `Unread` | There is no listing | May be there | Is away |
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Knowledge {
    /// The last read worked.
    #[default]
    Current,
    /// The last read worked, but the backend is a federator that cannot see all of its backends.
    Partial(Arc<str>),
    /// An earlier read worked, and the last one failed or is late.
    Stale(Arc<str>),
    /// No read has worked.
    Unread(Arc<str>),
}

impl Knowledge {
    pub fn not_read_yet() -> Self {
        Self::Unread("it has not been read yet".into())
    }

    /// What is left after a read has failed, or is late.
    pub fn doubted(&self, cause: Arc<str>) -> Self {
        match self {
            Self::Current | Self::Partial(_) | Self::Stale(_) => Self::Stale(cause),
            Self::Unread(_) => Self::Unread(cause),
        }
    }

    /// Why the listing may not be the whole truth.
    pub fn doubt(&self) -> Option<&Arc<str>> {
        match self {
            Self::Current => None,
            Self::Partial(cause) | Self::Stale(cause) | Self::Unread(cause) => Some(cause),
        }
    }

    /// Why the backend cannot be written to now.
    pub fn absence(&self) -> Option<&Arc<str>> {
        match self {
            Self::Current | Self::Partial(_) => None,
            Self::Stale(cause) | Self::Unread(cause) => Some(cause),
        }
    }

    pub fn is_current(&self) -> bool {
        matches!(self, Self::Current)
    }

    pub fn is_partial(&self) -> bool {
        matches!(self, Self::Partial(_))
    }

    pub fn is_unread(&self) -> bool {
        matches!(self, Self::Unread(_))
    }
}
