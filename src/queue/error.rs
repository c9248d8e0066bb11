//! Why the queue did not do what it was asked.

use http::StatusCode;

use super::message::MAX_BODY_BYTES;
use crate::openfaas::answer::NO_QUEUE_IS_UP;

/// What NATS says of the common mistakes in a set-up, and what mends each.
const REMEDIES: [(&str, &str); 4] = [
    ("jetstream unavailable", ". Start nats-server with --jetstream"),
    ("authorization violation", ". Check `queue.credentials_file`"),
    ("insufficient storage", ". Lower `queue.max_bytes`, or give JetStream more storage"),
    ("replicas > 1", ". Take out `queue.replicas`, or run a cluster"),
];

/// The texts are shown to callers, so none has a server's address.
#[derive(Clone, Debug, thiserror::Error)]
pub enum QueueError {
    #[error(
        "the routing file has no `queue`, so the federator keeps no asynchronous calls of its own"
    )]
    Off,
    /// Nothing was stored. The text is for the log, and for users who see everything.
    #[error("{NO_QUEUE_IS_UP}, since JetStream is away")]
    Away(String),
    /// A write was sent, and not confirmed.
    #[error("JetStream has not confirmed the write, so it may or may not have been made")]
    Unconfirmed,
    #[error("the queue is full, or this sender has used up its share of it; try again later")]
    Full,
    #[error("a queued call may have {MAX_BODY_BYTES} bytes of body, and 1 MB with its headers")]
    TooLarge,
    #[error("the federator has failed to encrypt the call for the queue; try again")]
    Unsealed,
}

impl QueueError {
    pub fn away(cause: impl ToString) -> Self {
        Self::Away(cause.to_string())
    }

    /// As for any call, a 503 proves that nothing was done, and a 502 does not.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Off => StatusCode::NOT_IMPLEMENTED,
            Self::Away(_) | Self::Unsealed => StatusCode::SERVICE_UNAVAILABLE,
            Self::Unconfirmed => StatusCode::BAD_GATEWAY,
            Self::Full => StatusCode::TOO_MANY_REQUESTS,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        }
    }

    /// The whole cause, with what callers are not told.
    pub fn in_full(&self) -> String {
        match self {
            Self::Away(cause) => {
                let remedy = REMEDIES.iter().find(|(words, _)| cause.contains(words));
                format!("{self}: {cause}{}", remedy.map_or("", |(_, remedy)| remedy))
            }
            _ => self.to_string(),
        }
    }
}
