//! What the handlers and the loops of one replica share.

use std::time::Duration;

use governor::DefaultDirectRateLimiter;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::aws::{Control, InvokeOutcome, Invoker};
use super::envelope::{self, Binary, Event, Request};
use super::logs::LogReader;
use super::records::{Live, Mirror};
use super::spec;
use crate::openfaas::FunctionId;

/// How often a replica asks the table for the writes of the other replicas.
pub const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// One replica of the provider. `LambdaServer::start` makes it.
pub struct Replica {
    pub prefix: String,
    pub region: String,
    pub records: Mirror,
    pub control: Control,
    pub invoker: Invoker,
    pub log_reader: LogReader,
    /// How often each live version is looked at, and how soon a failed job is first tried again.
    pub check_interval: Duration,
    /// How often each live version is pinged.
    pub ping_interval: Duration,
    /// The bytes of requests' bodies that may still be taken into memory.
    pub body_room: Semaphore,
    /// Keeps a flood of failing calls from flooding the log.
    pub log_rate: DefaultDirectRateLimiter,
    /// Cancelled when the process is asked to end.
    pub stopping: CancellationToken,
}

impl Replica {
    pub fn lambda_name(&self, id: &FunctionId) -> String {
        spec::lambda_name(&self.prefix, id)
    }

    /// Sends a version a request with its secrets, or a ping if there is no request.
    pub async fn send(
        &self,
        id: &FunctionId,
        target: &Live,
        request: Option<Request>,
    ) -> InvokeOutcome {
        let values = self.records.peek(|all| all.catalogue.secret_values(id, &target.secrets));
        // A function without its secret might give a wrong answer, where another copy gives a right one.
        let is_lacking = |name: &&String| !values.iter().any(|(found, _)| found == *name);
        if let Some(name) = target.secrets.iter().find(is_lacking) {
            return InvokeOutcome::LacksSecret(name.clone());
        }
        let secrets = values.into_iter().map(|(name, value)| (name, Binary(value))).collect();
        let event = Event { version: envelope::VERSION, secrets, request };
        let timeout = Duration::from_secs(target.timeout_seconds);
        self.invoker.invoke(&self.lambda_name(id), target.version, timeout, event).await
    }
}
