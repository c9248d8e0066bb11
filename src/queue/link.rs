//! A connection to NATS, with the queue's three streams and the few requests that it makes of them.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context, ContextBuilder, ErrorCode, consumer};
use async_nats::{Client, ConnectOptions};
use futures_util::TryStreamExt;
use semver::Version;
use tokio::time::{Instant, sleep};

use super::QueueError;
use super::finder::{Finder, found};
use super::subject::{LaneId, Subjects};
use crate::config::{QueueLogin, QueueStreams};
use crate::source;

/// How long NATS may take over one request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
pub const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A server that misses two pings is left for another.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// For this long, JetStream drops a message whose ID it has seen.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(120);
/// A follower that its leader has not heard for this long counts as away.
const SILENT_SERVER: Duration = Duration::from_secs(10);
const CLUSTER_REPLICAS: usize = 3;
/// In a cluster, these versions of NATS delete messages below a consumer's last acknowledgement. Up
/// to 2.10.18 that takes the waiting calls of other lanes, and later those that the index has lost.
const UNSAFE_IN_A_CLUSTER: Range<Version> = Version::new(2, 9, 16)..Version::new(2, 10, 26);

/// A call leaves its stream only once its callback is stored there. So the stream has this much
/// room that no call may take.
const ROOM_FOR_RESULTS: i64 = 64 << 20;

/// Past either limit, the ledger forgets its oldest entries.
pub const LEDGER_MESSAGES: u64 = 500_000;
pub const LEDGER_BYTES: u64 = 256 << 20;
/// The ledger and the consumers outlast the oldest call by this much.
pub const AGE_MARGIN: Duration = Duration::from_hours(1);
const FAILED_KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const FAILED_KEPT_FOR_EACH_FUNCTION: i64 = 10_000;

pub struct Link {
    pub settings: QueueStreams,
    pub client: Client,
    pub jetstream: Context,
    pub calls: Stream<()>,
    pub ledger: Stream<()>,
    pub failed: Stream<()>,
    /// Searches `calls` by a lane's subject.
    pub calls_finder: Finder,
    /// Searches `failed` by a function's subject.
    pub failed_finder: Finder,
}

/// What came of a write.
pub enum Stored {
    /// The message has this sequence in its stream.
    At(u64),
    /// The message expected another last message on its subject, and was refused.
    Conflict,
}

impl Link {
    /// The connection then mends itself for as long as the link lives.
    pub async fn connect(settings: &QueueStreams) -> Result<Self, QueueError> {
        let client =
            options(settings)?.connect(&settings.servers).await.map_err(QueueError::away)?;
        let builder = ContextBuilder::new().timeout(REQUEST_TIMEOUT).ack_timeout(REQUEST_TIMEOUT);
        let jetstream = builder.build(client.clone());
        let stream = async |part: &str| {
            let name = format!("{}-{part}", settings.name);
            jetstream.get_stream_no_info(name).await.map_err(QueueError::away)
        };
        let (calls, ledger) = (stream("calls").await?, stream("ledger").await?);
        let failed = stream("failed").await?;
        Ok(Self {
            settings: settings.clone(),
            calls_finder: Finder::new(calls.clone(), Subjects::lane_filter_of),
            failed_finder: Finder::new(failed.clone(), Subjects::failed_filter_of),
            client,
            jetstream,
            calls,
            ledger,
            failed,
        })
    }

    pub fn subjects(&self) -> Subjects<'_> {
        Subjects(&self.settings.name)
    }

    pub async fn consumer_of(&self, lane: &LaneId) -> Result<consumer::Info, QueueError> {
        self.calls.consumer_info(self.subjects().consumer(lane)).await.map_err(QueueError::away)
    }

    /// Fails if the connected server could delete calls that have not been delivered.
    pub fn check_version(&self) -> Result<(), QueueError> {
        let server = self.client.server_info();
        let unsafe_version = Version::parse(&server.version)
            .ok()
            .filter(|version| server.cluster.is_some() && UNSAFE_IN_A_CLUSTER.contains(version));
        let Some(version) = unsafe_version else { return Ok(()) };
        Err(QueueError::away(format!(
            "a cluster of NATS {version} can delete calls that have not run. Upgrade each server to \
             {} or later",
            UNSAFE_IN_A_CLUSTER.end
        )))
    }

    /// Creates each stream that is missing, and gives the others the routing file's limits.
    pub async fn prepare_streams(&self) -> Result<(), QueueError> {
        for wanted in self.stream_configs() {
            let existing = self.jetstream.get_or_create_stream(wanted.clone()).await;
            let stream::Info { config: existing, state, .. } =
                existing.map_err(QueueError::away)?.cached_info().clone();
            // Under a limit that is too low, JetStream would drop the oldest messages.
            let held = i64::try_from(state.bytes).unwrap_or(i64::MAX);
            let lowest_safe = existing.max_bytes.min(held.saturating_add(ROOM_FOR_RESULTS));
            let updated = stream::Config {
                max_bytes: wanted.max_bytes.max(lowest_safe),
                max_age: wanted.max_age,
                num_replicas: self.settings.replicas.unwrap_or(existing.num_replicas),
                ..existing.clone()
            };
            if updated != existing {
                self.jetstream.update_stream(updated).await.map_err(QueueError::away)?;
            }
        }
        Ok(())
    }

    fn stream_configs(&self) -> [stream::Config; 3] {
        let QueueStreams { name, replicas, max_bytes, max_age, .. } = &self.settings;
        let is_clustered = self.client.server_info().cluster.is_some();
        let max_bytes = i64::try_from(*max_bytes).unwrap_or(i64::MAX);
        let common = |part: &str| stream::Config {
            name: format!("{name}-{part}"),
            subjects: vec![format!("{name}.{part}.>")],
            num_replicas: replicas.unwrap_or(if is_clustered { CLUSTER_REPLICAS } else { 1 }),
            duplicate_window: DUPLICATE_WINDOW,
            ..stream::Config::default()
        };
        // The calls have no `max_age`, since JetStream would drop them without a word.
        let calls = stream::Config {
            subjects: self.subjects().all_lanes(),
            retention: RetentionPolicy::WorkQueue,
            discard: DiscardPolicy::New,
            max_bytes: max_bytes.saturating_add(ROOM_FOR_RESULTS),
            ..common("calls")
        };
        let ledger = stream::Config {
            max_messages: LEDGER_MESSAGES as i64,
            max_bytes: LEDGER_BYTES as i64,
            max_age: *max_age + AGE_MARGIN,
            ..common("ledger")
        };
        let failed = stream::Config {
            max_messages_per_subject: FAILED_KEPT_FOR_EACH_FUNCTION,
            // However small the queue is, the largest call must fit.
            max_bytes: (max_bytes / 4).max(4 << 20),
            max_age: FAILED_KEPT_FOR,
            ..common("failed")
        };
        [calls, ledger, failed]
    }

    /// Sends a message until JetStream answers, for `patience` at most. The message must have an ID
    /// or expect a last sequence, or else a repeat would store it twice.
    pub async fn store(
        &self,
        subject: &str,
        message: PublishMessage,
        patience: Duration,
    ) -> Result<Stored, QueueError> {
        let deadline = Instant::now() + patience;
        let mut may_be_stored = false;
        loop {
            let error = match self.store_once(subject, message.clone()).await {
                Ok(stored) => return Ok(stored),
                Err(error) => error,
            };
            may_be_stored |= matches!(error, QueueError::Unconfirmed);
            let is_transient = matches!(error, QueueError::Away(_) | QueueError::Unconfirmed);
            if !is_transient || Instant::now() >= deadline {
                return Err(if may_be_stored { QueueError::Unconfirmed } else { error });
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn store_once(
        &self,
        subject: &str,
        message: PublishMessage,
    ) -> Result<Stored, QueueError> {
        // The client would keep the message, and send it after its caller had been refused.
        if self.client.connection_state() != State::Connected {
            return Err(QueueError::away("no server is connected"));
        }
        let sending =
            async { self.jetstream.send_publish(subject.to_owned(), message).await?.await };
        let error = match sending.await {
            Ok(acknowledgement) => return Ok(Stored::At(acknowledgement.sequence)),
            Err(error) => error,
        };
        match error.kind() {
            PublishErrorKind::WrongLastSequence => Ok(Stored::Conflict),
            PublishErrorKind::MaxPayloadExceeded => Err(QueueError::TooLarge),
            PublishErrorKind::StreamNotFound | PublishErrorKind::MaxAckPending => {
                Err(QueueError::away(error))
            }
            _ if is_for_lack_of_room(&error) => Err(QueueError::Full),
            _ => Err(QueueError::Unconfirmed),
        }
    }
}

fn is_for_lack_of_room(error: &PublishError) -> bool {
    let refusal = error.source().and_then(<dyn Error>::downcast_ref::<jetstream::Error>);
    let codes = [
        ErrorCode::STREAM_STORE_FAILED,
        ErrorCode::INSUFFICIENT_RESOURCES,
        ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
    ];
    refusal.is_some_and(|refusal| codes.contains(&refusal.error_code()))
}

fn options(settings: &QueueStreams) -> Result<ConnectOptions, QueueError> {
    let options = match &settings.login {
        None => ConnectOptions::new(),
        Some(QueueLogin::Jwt(text)) => {
            ConnectOptions::with_credentials(text.expose()).map_err(QueueError::away)?
        }
        Some(QueueLogin::Password { user, password }) => {
            ConnectOptions::with_user_and_password(user.clone(), password.expose().to_owned())
        }
        Some(QueueLogin::Token(token)) => ConnectOptions::with_token(token.expose().to_owned()),
    };
    let tls = match &settings.tls {
        Some(tls) => source::client_tls(tls).map_err(QueueError::away)?,
        None => source::default_client_tls(),
    };
    let mut tls = Arc::unwrap_or_clone(tls);
    tls.alpn_protocols.clear();
    let pause = |attempts: usize| {
        let failed = u32::try_from(attempts.saturating_sub(1)).unwrap_or(u32::MAX);
        LONGEST_RECONNECT_PAUSE.min(RETRY_PAUSE.saturating_mul(failed))
    };
    let options = options.tls_client_config(tls);
    let options =
        if settings.tls.is_some() { options.require_tls(true) } else { options.tls_optional() };
    Ok(options
        .name(env!("CARGO_PKG_NAME"))
        .connection_timeout(REQUEST_TIMEOUT)
        .ping_interval(PING_INTERVAL)
        .reconnect_delay_callback(pause))
}

/// What a stream's leader says of it.
pub struct Survey {
    pub created: jiff::Timestamp,
    /// The servers that should keep the stream, and are not answering.
    pub servers_away: Vec<String>,
    /// How many messages each subject has.
    pub counts: Vec<(String, usize)>,
}

/// Counts the messages whose subjects match `filter`.
pub async fn survey(stream: &Stream<()>, filter: &str) -> Result<Survey, QueueError> {
    let counts = stream.info_with_subjects(filter).await.map_err(QueueError::away)?;
    let cluster = counts.info.cluster.as_ref();
    // A server that has lost its majority still answers, with what it alone knows.
    if cluster.is_some_and(|cluster| cluster.leader.as_ref().is_none_or(String::is_empty)) {
        return Err(QueueError::away("its servers have no leader, since too few of them are up"));
    }
    let followers = cluster.iter().flat_map(|cluster| &cluster.replicas);
    let away = followers.filter(|server| server.offline || server.active > SILENT_SERVER);
    Ok(Survey {
        created: timestamp(counts.info.created.unix_timestamp_nanos()),
        servers_away: away.map(|server| server.name.clone()).collect(),
        counts: counts.try_collect().await.map_err(QueueError::away)?,
    })
}

/// Deletes a message. It is no failure if another federator has deleted the message first.
pub async fn delete(stream: &Stream<()>, sequence: u64) -> Result<(), QueueError> {
    let is_gone = stream.delete_message(sequence).await.is_ok()
        || matches!(found(stream.get_raw_message(sequence).await), Ok(None));
    if is_gone { Ok(()) } else { Err(QueueError::Unconfirmed) }
}

/// When JetStream stored a message.
pub fn stored_at(message: &StreamMessage) -> jiff::Timestamp {
    timestamp(message.time.unix_timestamp_nanos())
}

fn timestamp(nanoseconds: i128) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(nanoseconds).unwrap_or_default()
}
