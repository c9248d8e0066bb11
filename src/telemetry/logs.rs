//! Logs, as text or JSON, on standard error. A thread of their own writes them, so that a reader
//! who has stalled blocks no worker.

use std::io::IsTerminal;
use std::sync::OnceLock;

use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

/// The target of the line for each call.
pub const ACCESS: &str = "access";
/// The target of the line for each write.
pub const AUDIT: &str = "audit";

/// How log lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// While this many lines wait to be written, further lines are dropped.
const WAITING_LINES: usize = 8_192;

static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

pub fn dropped_lines() -> u64 {
    DROPPED.get().map_or(0, |counter| counter.dropped_lines() as u64)
}

/// Starts logging. Dropping the returned guard writes the lines that still wait.
pub fn init(format: Format, level: LevelFilter) -> WorkerGuard {
    let builder =
        NonBlockingBuilder::default().buffered_lines_limit(WAITING_LINES).thread_name("logs");
    let (writer, guard) = builder.lossy(true).finish(std::io::stderr());
    DROPPED.get_or_init(|| writer.error_counter());
    // Libraries stay at warnings, since their debug lines may show headers and bodies.
    let targets = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target(env!("CARGO_CRATE_NAME"), level)
        // It logs each try to connect. The queue logs an outage once.
        .with_target("async_nats", LevelFilter::OFF)
        .with_targets([(ACCESS, LevelFilter::INFO), (AUDIT, LevelFilter::INFO)]);
    let lines = fmt::layer().with_writer(writer).log_internal_errors(false);
    let is_coloured = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = match format {
        Format::Text => lines.with_ansi(is_coloured).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    // A subscriber that is there already keeps its place.
    let _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
    guard
}
