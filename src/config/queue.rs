//! The `queue` section: where asynchronous calls wait, and on what terms.

use std::time::Duration;

use jiff::Timestamp;
use url::Url;
use wildmatch::WildMatchPattern;

use super::{Secret, Tls};

/// The `queue` section, with the defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueConfig {
    pub streams: QueueStreams,
    /// How many calls one federator delivers at once.
    pub max_inflight: usize,
    pub callbacks: Vec<CallbackPattern>,
    pub fires_schedules: bool,
}

/// The settings whose change takes a new connection to NATS.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueStreams {
    /// Never empty.
    pub servers: Vec<String>,
    pub login: Option<QueueLogin>,
    /// `None` speaks TLS only to a server that asks for it.
    pub tls: Option<Tls>,
    /// Starts the name of each stream and each subject.
    pub name: String,
    /// `None` means three in a cluster, and one otherwise.
    pub replicas: Option<usize>,
    pub max_bytes: u64,
    /// How long a call may wait before it has failed for good.
    pub max_age: Duration,
}

/// What `credentials_file` holds.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueLogin {
    /// The text of a `.creds` file: a user's JWT and its seed.
    Jwt(Secret),
    Password {
        user: String,
        password: Secret,
    },
    Token(Secret),
}

/// An entry of `callbacks`. Its two parts are matched apart, so that a `*` in the host cannot
/// stand for a path: `https://*.example.com/` does not match `https://evil.test/.example.com/`.
#[derive(Clone, Debug, PartialEq)]
pub struct CallbackPattern {
    /// The scheme, the host and any port but the scheme's usual one, in lowercase.
    pub origin: String,
    pub path: String,
}

impl QueueStreams {
    /// How much longer a call that was accepted at `accepted_at` may wait.
    pub fn time_left(&self, accepted_at: Timestamp, now: Timestamp) -> Duration {
        let age = Duration::try_from(now.duration_since(accepted_at)).unwrap_or_default();
        self.max_age.saturating_sub(age)
    }
}

impl QueueConfig {
    pub fn allows_callback(&self, url: &Url) -> bool {
        let origin = url.origin().ascii_serialization();
        let matches =
            |pattern: &str, text: &str| WildMatchPattern::<'*', '\0'>::new(pattern).matches(text);
        let mut patterns = self.callbacks.iter();
        patterns
            .any(|pattern| matches(&pattern.origin, &origin) && matches(&pattern.path, url.path()))
    }
}
