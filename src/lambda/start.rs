//! Connects to AWS, reads the table, and starts the listener and the loops.

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use governor::{DefaultDirectRateLimiter, Quota};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::aws::http::{self, CONNECT_TIMEOUT};
use super::aws::{Control, Invoker};
use super::logs::LogReader;
use super::records::{Mirror, Table, TableError};
use super::state::Replica;
use super::{invoke, leader, upkeep};
use crate::provider::{self, listener};
use crate::secret::Secret;
use crate::vital;

/// A call holds its connection, and Lambda runs 1,000 calls at once by default.
const MAX_CONNECTIONS: usize = 4096;
/// The most bytes of requests' bodies in memory. A call beyond that is answered as "full".
const BODY_ROOM: usize = 128 << 20;
const CALL_ERRORS_LOGGED_A_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();
/// How long any request but `Invoke` may take, with its retries.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// How to start a replica. The command `lambda` makes these.
pub struct LambdaOptions {
    pub listen: SocketAddr,
    /// The password of the user `admin`.
    pub password: Secret,
    /// The ARN of the role that functions run as.
    pub role: String,
    pub table: String,
    pub prefix: String,
    /// `x86_64` or `arm64`.
    pub architecture: String,
    pub check_interval: Duration,
    pub ping_interval: Duration,
    /// For the connections to Lambda.
    pub tls: rustls::ClientConfig,
}

/// Why a replica did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("no AWS region is set: give one in AWS_REGION, or in the AWS profile")]
    NoRegion,
    #[error("cannot use the table {0}: {1}")]
    Table(String, TableError),
    #[error("cannot set up the client for Lambda: {0}")]
    Client(reqwest::Error),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
}

/// A running replica.
pub struct LambdaServer {
    pub address: SocketAddr,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl LambdaServer {
    /// It listens only once it has read the whole table.
    pub async fn start(options: LambdaOptions) -> Result<Self, StartError> {
        let replica = Arc::new(connect(&options).await?);
        let cannot_listen = |error| StartError::Listen(options.listen, error);
        let socket = TcpListener::bind(options.listen).await.map_err(cannot_listen)?;
        let address = socket.local_addr().map_err(cannot_listen)?;
        let router = provider::router(&options.password)
            .fallback(invoke::handle)
            .with_state(replica.clone());

        let (stopping, tasks) = (replica.stopping.clone(), TaskTracker::new());
        let serving = listener::serve(socket, router, MAX_CONNECTIONS, stopping.clone());
        let upkeep = stopping.clone().run_until_cancelled_owned(upkeep::run(replica.clone()));
        tasks.spawn(vital::run("the listener", serving));
        tasks.spawn(vital::run("the upkeep of versions", upkeep));
        tasks.spawn(vital::run("the poll of the table", leader::run(replica)));
        tasks.close();
        Ok(Self { address, stopping, tasks })
    }

    /// Takes no more connections, and returns once the requests in flight have been answered.
    pub async fn shut_down(self) {
        self.stopping.cancel();
        self.tasks.wait().await;
    }
}

async fn connect(options: &LambdaOptions) -> Result<Replica, StartError> {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .operation_timeout(REQUEST_TIMEOUT);
    let aws = aws_config::defaults(BehaviorVersion::latest())
        .timeout_config(timeouts.build())
        .load()
        .await;
    let region = aws.region().ok_or(StartError::NoRegion)?.to_string();

    let prefix = options.prefix.clone();
    let table = Table::new(aws_sdk_dynamodb::Client::new(&aws), options.table.clone(), prefix);
    let unusable = |error| StartError::Table(options.table.clone(), error);
    table.create_if_missing().await.map_err(unusable)?;
    let lambda = lambda_client(&aws, options.tls.clone())?;
    let architecture = options.architecture.as_str().into();
    Ok(Replica {
        prefix: options.prefix.clone(),
        region,
        records: Mirror::load(table).await.map_err(unusable)?,
        control: Control::new(lambda.clone(), options.role.clone(), architecture),
        invoker: Invoker::new(lambda),
        log_reader: LogReader::new(aws_sdk_cloudwatchlogs::Client::new(&aws)),
        check_interval: options.check_interval,
        ping_interval: options.ping_interval,
        body_room: Semaphore::new(BODY_ROOM),
        log_rate: DefaultDirectRateLimiter::direct(Quota::per_second(CALL_ERRORS_LOGGED_A_SECOND)),
        stopping: CancellationToken::new(),
    })
}

/// A client that sends each request once, whatever `AWS_MAX_ATTEMPTS` or a profile says. It also
/// does not take the silence of a running function for a stalled stream.
fn lambda_client(
    aws: &SdkConfig,
    tls: rustls::ClientConfig,
) -> Result<aws_sdk_lambda::Client, StartError> {
    let config = aws_sdk_lambda::config::Builder::from(aws)
        .http_client(http::client(tls).map_err(StartError::Client)?)
        .retry_config(RetryConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    Ok(aws_sdk_lambda::Client::from_conf(config.build()))
}
