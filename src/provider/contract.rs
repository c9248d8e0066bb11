//! What the routes under `/system/` need of a provider.

use futures_util::stream::BoxStream;
use jiff::Timestamp;
use serde_json::Value;

use super::reply::HttpError;
use super::{Catalogue, Change, Listed};
use crate::openfaas::{FunctionId, LogLine};

/// A function's log lines, the oldest first.
pub type LogLines = BoxStream<'static, LogLine>;

/// A place that runs functions. The handlers in `api` parse each request and word each answer, so
/// a provider only keeps its [`Catalogue`] and acts on changes to it.
pub trait Provider: Send + Sync + 'static {
    /// What the provider keeps for each function.
    type Function: Listed;

    /// The most bytes that one secret may hold.
    const MAX_SECRET_BYTES: usize;

    /// The answer to `/system/info`.
    fn info() -> Value;

    /// Lets `look` read the catalogue.
    fn read<T>(
        &self,
        freshness: Freshness,
        look: impl FnOnce(&Catalogue<Self::Function>) -> Result<T, HttpError> + Send,
    ) -> impl Future<Output = Result<T, HttpError>> + Send;

    /// Makes a change if [`Change::check`] allows it. No other write comes between the two.
    fn write(&self, change: Change) -> impl Future<Output = Result<(), HttpError>> + Send;

    /// `None` if the function is not deployed.
    fn logs(
        &self,
        function: &FunctionId,
        range: LogRange,
    ) -> impl Future<Output = Result<Option<LogLines>, HttpError>> + Send;
}

/// How new a catalogue must be, where several replicas of a provider write to it. A replica always
/// sees its own writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// It may lack what another replica wrote a moment ago, as a listing of faas-netes may.
    Recent,
    /// It has every write that was answered before the read began.
    Latest,
}

/// Which lines of a log a client asks for.
#[derive(Clone, Copy, Debug)]
pub struct LogRange {
    pub since: Option<Timestamp>,
    /// Of the lines that are already written, only this many of the newest.
    pub tail: Option<usize>,
    /// Whether the stream stays open for lines to come.
    pub follow: bool,
}
