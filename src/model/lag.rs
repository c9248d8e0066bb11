//! What keeps a deploy from running on a backend that should have it.

use std::fmt;

use strum::{EnumString, IntoStaticStr};

use crate::openfaas::{annotation, name};

/// An inner federator reports no more lags than this for one function.
const MAX_REPORTED: usize = 16;
const MAX_DETAIL_CHARACTERS: usize = 500;

/// One backend on which a deploy is not known to be ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lag {
    /// The backend's name, or its path if it is below an inner federator.
    pub backend: String,
    pub cause: LagCause,
    /// Why the deploy has failed, in the backend's words.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum LagCause {
    Missing,
    /// The backend has the deploy, and cannot run it. Older code may still serve there.
    Failed,
    Starting,
    /// Its container has died.
    Stopped,
    /// The backend is not answering, so it may lack the deploy.
    Away,
}

impl Lag {
    pub fn new(backend: String, cause: LagCause) -> Self {
        Self { backend, cause, detail: None }
    }

    /// Reads the annotation in which a provider says that a copy's last deploy does not serve yet.
    pub fn of_update(backend: &str, update: &str) -> Self {
        let Some(detail) = update.strip_prefix(annotation::UPDATE_FAILED) else {
            return Self::new(backend.to_owned(), LagCause::Starting);
        };
        let printable = detail.chars().filter(|letter| !letter.is_control());
        let detail = Some(printable.take(MAX_DETAIL_CHARACTERS).collect());
        Self { backend: backend.to_owned(), cause: LagCause::Failed, detail }
    }

    pub fn has_failed(&self) -> bool {
        self.cause == LagCause::Failed
    }

    /// Whether the backend is not even known to have the deploy.
    pub fn is_unwritten(&self) -> bool {
        matches!(self.cause, LagCause::Missing | LagCause::Away)
    }

    /// The annotation in which an inner federator tells an outer one, as in `paris=starting`.
    pub fn write_all(lags: &[Self]) -> String {
        let mut lags: Vec<&Self> = lags.iter().collect();
        // A backend that is away holds no rollout back, so it is the first to be left out.
        lags.sort_by_key(|lag| lag.cause);
        let entry = |lag: &Self| format!("{}={}", lag.backend, <&str>::from(lag.cause));
        lags.into_iter().take(MAX_REPORTED).map(entry).collect::<Vec<String>>().join(",")
    }

    /// Reads what [`Self::write_all`] wrote on the backend `inner`. An unknown cause counts as
    /// `Starting`.
    pub fn read_all(inner: &str, text: &str) -> Box<[Self]> {
        let lag = |entry: &str| {
            let (below, cause) = entry.split_once('=')?;
            let cause = cause.parse().unwrap_or(LagCause::Starting);
            let is_path = below.split('/').all(name::is_routable);
            is_path.then(|| Self::new(format!("{inner}/{below}"), cause))
        };
        text.split(',').take(MAX_REPORTED).filter_map(lag).collect()
    }
}

impl fmt::Display for Lag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let backend = &self.backend;
        match self.cause {
            LagCause::Away => write!(formatter, "{backend} is not answering"),
            LagCause::Missing => write!(formatter, "{backend} does not have it yet"),
            LagCause::Failed => match &self.detail {
                Some(detail) => write!(formatter, "it has failed on {backend}: {detail}"),
                None => write!(formatter, "it has failed on {backend}"),
            },
            LagCause::Starting => write!(formatter, "it is starting on {backend}"),
            LagCause::Stopped => write!(formatter, "it is not running on {backend}"),
        }
    }
}
