//! `lambda`: the provider for AWS Lambda. Every build has its flags, so that help and completions
//! are the same, but only a build with the feature `lambda` can run it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::{CliError, parse};
use crate::telemetry::logs;

#[derive(clap::Args)]
#[command(next_line_help = true)]
pub struct LambdaArgs {
    /// Where federators connect. Calls need no login, so let nothing else reach it
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    #[arg(value_parser = parse::address)]
    listen: SocketAddr,
    /// The password of the user admin
    #[arg(long, value_name = "FILE")]
    password_file: PathBuf,
    /// The IAM role that functions run as
    #[arg(long, value_name = "ARN", value_parser = role)]
    role: String,
    /// The DynamoDB table for its records. If it is missing, it is created, given the right to
    #[arg(long, value_name = "NAME", default_value = "faas-federated")]
    table: String,
    /// Its Lambda functions are named PREFIX_NAMESPACE_NAME, and it touches no others
    #[arg(long, default_value = "faas", value_parser = prefix)]
    prefix: String,
    /// The processor that the functions' images are built for
    #[arg(long, default_value = "x86_64", value_parser = ["x86_64", "arm64"])]
    architecture: String,
    /// How often each function is looked for on Lambda, and how soon a failed deploy is tried again
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = interval)]
    check_interval: Duration,
    /// How often each function is pinged, so that Lambda does not make it inactive
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = interval)]
    ping_interval: Duration,
    /// After SIGTERM, how long to go on taking calls
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse::duration)]
    shutdown_delay: Duration,
    /// After that, how long the calls in flight get to finish
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse::duration)]
    shutdown_timeout: Duration,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::Format,
}

fn role(text: &str) -> Result<String, &'static str> {
    if text.starts_with("arn:") && text.contains(":role/") {
        Ok(text.to_owned())
    } else {
        Err("write it as arn:aws:iam::ACCOUNT:role/NAME")
    }
}

/// A prefix has no `_`, so that no provider's functions are also under another provider's prefix.
fn prefix(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if (1..=20).contains(&text.len()) && text.bytes().all(is_allowed) {
        Ok(text.to_owned())
    } else {
        Err("use 1 to 20 lowercase letters, digits and dashes")
    }
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let time = parse::duration(text)?;
    if time.is_zero() { Err("it must be longer than 0s") } else { Ok(time) }
}

#[cfg(not(feature = "lambda"))]
pub fn run(_: LambdaArgs) -> Result<(), CliError> {
    Err(CliError::NoLambda)
}

#[cfg(feature = "lambda")]
pub fn run(arguments: LambdaArgs) -> Result<(), CliError> {
    use super::output::print;
    use super::process::{self, ShutdownSignals};
    use crate::lambda::{LambdaOptions, LambdaServer};

    let path = &arguments.password_file;
    let options = LambdaOptions {
        listen: arguments.listen,
        password: crate::source::read_password(&path.to_string_lossy(), std::fs::File::open(path))?,
        role: arguments.role,
        table: arguments.table,
        prefix: arguments.prefix,
        architecture: arguments.architecture,
        check_interval: arguments.check_interval,
        ping_interval: arguments.ping_interval,
        tls: std::sync::Arc::unwrap_or_clone(crate::source::default_client_tls()),
    };
    let _logs = logs::init(arguments.log_format, tracing::level_filters::LevelFilter::INFO);
    process::raise_descriptor_limit();
    process::block_on(async {
        let server = LambdaServer::start(options).await?;
        let mut signals = ShutdownSignals::of_a_service()?;
        print(&format!("listening on http://{}", server.address))?;
        signals.next().await;
        tracing::info!("shutting down; a second signal ends the process at once");
        let shutting_down = async {
            tokio::time::sleep(arguments.shutdown_delay).await;
            let _ = tokio::time::timeout(arguments.shutdown_timeout, server.shut_down()).await;
        };
        tokio::select! {
            () = shutting_down => {}
            () = signals.next() => {}
        }
        Ok(())
    })
}
