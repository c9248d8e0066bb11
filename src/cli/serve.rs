//! `serve`: the federator.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::BoolishValueParser;
use tracing::level_filters::LevelFilter;

use super::output::print;
use super::process::{self, ShutdownSignals};
use super::{CliError, parse};
use crate::api::{ApiSettings, Mode};
use crate::server::{ClientTimeouts, ConfigSource, Identity, Server, ServerOptions};
use crate::source;
use crate::source::DropIn;
use crate::telemetry::{Collector, Traces, logs};

pub const LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);
/// Google's balancers keep an idle connection for 600 s, and the client should be the one to close.
pub const TIMEOUTS: ClientTimeouts =
    ClientTimeouts { head: Duration::from_secs(10), idle: Duration::from_secs(620) };
pub const MAX_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

const CONNECTIONS: &str = "Connections";
const LOGS: &str = "Logs and traces";

#[derive(clap::Args)]
#[command(next_line_help = true)]
pub struct ServeArgs {
    /// The routing file. Without one, faas-federation's environment variables are read
    #[arg(long, value_name = "FILE", env = "FAAS_FEDERATED_CONFIG")]
    config: Option<PathBuf>,
    /// Follow this ConfigMap, which --config is mounted from, through the Kubernetes API server
    #[arg(long, value_name = "NAME", env = "FAAS_FEDERATED_CONFIG_MAP", requires = "config")]
    config_map: Option<String>,
    /// Where clients connect [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS", env = "FAAS_FEDERATED_LISTEN")]
    #[arg(value_parser = parse::address)]
    listen: Option<SocketAddr>,
    /// Where /metrics, /readyz and /healthz are served
    #[arg(long, value_name = "ADDRESS", env = "FAAS_FEDERATED_ADMIN_LISTEN")]
    #[arg(default_value = "127.0.0.1:8082", value_parser = parse::address)]
    admin_listen: SocketAddr,
    /// Threads for calls [default: the CPUs that it may use]
    #[arg(long, value_name = "N", env = "FAAS_FEDERATED_WORKERS")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,
    /// `provider` if an OpenFaaS gateway stands in front; it shapes /system/info [default: gateway]
    #[arg(long, env = "FAAS_FEDERATED_MODE")]
    mode: Option<Mode>,
    /// Prefer the backends that have this label; may be repeated
    #[arg(long, value_name = "LABEL=VALUE", env = "FAAS_FEDERATED_NEAR")]
    #[arg(value_delimiter = ',', value_parser = parse::key_value)]
    near: Vec<(String, String)>,
    /// Leave the federator's own annotations out of listings, as `faas-cli diff` needs
    #[arg(long, env = "FAAS_FEDERATED_PLAIN_LISTINGS", value_parser = BoolishValueParser::new())]
    plain_listings: bool,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", env = "FAAS_FEDERATED_TLS_CERT", requires = "tls_key")]
    #[arg(help_heading = CONNECTIONS)]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", env = "FAAS_FEDERATED_TLS_KEY", requires = "tls_cert")]
    #[arg(help_heading = CONNECTIONS, hide_env_values = true)]
    tls_key: Option<PathBuf>,
    /// How long a client may take to send a request's head [default: 10s]
    #[arg(long, value_name = "TIME", env = "FAAS_FEDERATED_HEADER_TIMEOUT")]
    #[arg(value_parser = parse::duration)]
    #[arg(help_heading = CONNECTIONS)]
    header_timeout: Option<Duration>,
    /// How long a client's connection may be idle. Keep it above that of any balancer in front [default: 620s]
    #[arg(long, value_name = "TIME", env = "FAAS_FEDERATED_IDLE_TIMEOUT")]
    #[arg(value_parser = parse::duration)]
    #[arg(help_heading = CONNECTIONS)]
    idle_timeout: Option<Duration>,
    /// Past this many client connections, further ones wait
    #[arg(long, value_name = "N", env = "FAAS_FEDERATED_MAX_CONNECTIONS")]
    #[arg(default_value_t = MAX_CONNECTIONS)]
    #[arg(help_heading = CONNECTIONS)]
    max_connections: NonZeroUsize,
    /// After SIGTERM, how long to go on taking calls while /readyz fails
    #[arg(long, value_name = "TIME", env = "FAAS_FEDERATED_SHUTDOWN_DELAY")]
    #[arg(default_value = "0s", value_parser = parse::duration)]
    #[arg(help_heading = CONNECTIONS)]
    shutdown_delay: Duration,
    /// After that, how long the calls in flight get to finish
    #[arg(long, value_name = "TIME", env = "FAAS_FEDERATED_SHUTDOWN_TIMEOUT")]
    #[arg(default_value = "30s", value_parser = parse::duration)]
    #[arg(help_heading = CONNECTIONS)]
    shutdown_timeout: Duration,
    /// How log lines are written [default: text]
    #[arg(long, value_name = "FORMAT", env = "FAAS_FEDERATED_LOG_FORMAT")]
    #[arg(help_heading = LOGS)]
    log_format: Option<logs::Format>,
    /// error, warn, info or debug [default: info]
    #[arg(long, value_name = "LEVEL", env = "FAAS_FEDERATED_LOG_LEVEL")]
    #[arg(help_heading = LOGS)]
    log_level: Option<LevelFilter>,
    /// Log a line for each call
    #[arg(long, env = "FAAS_FEDERATED_ACCESS_LOG", value_parser = BoolishValueParser::new())]
    #[arg(help_heading = LOGS)]
    access_log: bool,
    /// Send traces to this collector, by OTLP over HTTP [default: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL", env = "FAAS_FEDERATED_OTLP_ENDPOINT", hide_env_values = true)]
    #[arg(help_heading = LOGS)]
    otlp_endpoint: Option<url::Url>,
}

pub fn run(mut arguments: ServeArgs) -> Result<(), CliError> {
    let source = match arguments.config.take() {
        Some(path) => ConfigSource::File { path, config_map: arguments.config_map.take() },
        None => {
            let variable = |name: &str| std::env::var(name).ok();
            let drop_in = source::from_environment(variable, Path::new("."))?;
            arguments.stand_in(drop_in.ok_or(CliError::NoConfig)?)
        }
    };
    let level = arguments.log_level.unwrap_or(LevelFilter::INFO);
    let _logs = logs::init(arguments.log_format.unwrap_or_default(), level);
    process::raise_descriptor_limit();
    // The clients for traces and for Kubernetes use the process's default TLS provider.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let collector =
        Collector::find(arguments.otlp_endpoint.as_ref(), |name| std::env::var(name).ok());
    let traces = collector.map(Traces::start).transpose()?;

    let delay = arguments.shutdown_delay;
    let limit = arguments.shutdown_timeout;
    let options = arguments.into_options(traces.clone());
    process::block_on(async {
        let mut signals = ShutdownSignals::of_a_service()?;
        let server = Server::start(source, options)?;
        print(&format!("listening on {}\nadmin on {}", server.url, server.admin_url))?;
        signals.next().await;
        tracing::info!("shutting down; a second signal ends the process at once");
        tokio::select! {
            () = server.shut_down(delay, limit) => {}
            () = signals.next() => {}
        }
        Ok(())
    })?;
    if let Some(traces) = &traces {
        traces.flush();
    }
    Ok(())
}

impl ServeArgs {
    /// Takes faas-federation's place: its settings fill in for the flags that were not given.
    fn stand_in(&mut self, drop_in: DropIn) -> ConfigSource {
        self.listen.get_or_insert((Ipv4Addr::UNSPECIFIED, drop_in.port).into());
        self.mode.get_or_insert(Mode::Provider);
        self.header_timeout.get_or_insert(drop_in.read_timeout);
        if drop_in.json_logs {
            self.log_format.get_or_insert(logs::Format::Json);
        }
        self.log_level = self.log_level.or(drop_in.log_level.and_then(|name| name.parse().ok()));
        ConfigSource::Fixed(Box::new(drop_in.config))
    }

    fn into_options(self, traces: Option<Traces>) -> ServerOptions {
        let workers = self.workers.and_then(|count| NonZeroUsize::new(count.into()));
        // This heeds a container's CPU limit, and the process's affinity.
        let usable_cpus = std::thread::available_parallelism().ok();
        let identity = self.tls_cert.zip(self.tls_key);
        ServerOptions {
            listen: self.listen.unwrap_or(LISTEN),
            admin_listen: self.admin_listen,
            workers: workers.or(usable_cpus).unwrap_or(NonZeroUsize::MIN),
            api: ApiSettings {
                mode: self.mode.unwrap_or(Mode::Gateway),
                near: self.near,
                plain_listings: self.plain_listings,
            },
            identity: identity.map(|(certificate, key)| Identity { certificate, key }),
            traces,
            logs_access: self.access_log,
            timeouts: ClientTimeouts {
                head: self.header_timeout.unwrap_or(TIMEOUTS.head),
                idle: self.idle_timeout.unwrap_or(TIMEOUTS.idle),
            },
            max_connections: self.max_connections,
        }
    }
}
