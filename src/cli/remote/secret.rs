//! `secret`: each secret's state on each backend, and a write whose failure a script can see.

use std::io::{self, Read};

use http::{Method, StatusCode};
use jiff::Timestamp;

use super::RemoteError;
use super::args::CommonArgs;
use super::client::{FederatorClient, WRITE_TIMEOUT};
use super::exit::Exit;
use super::text::{self, Emphasis, TableCell, TextOutput};
use crate::api::report::{SecretCopy, SecretReport};
use crate::cli::output::warn;
use crate::cli::typing::HiddenTyping;
use crate::config::SecretValue;

#[derive(clap::Subcommand)]
pub enum SecretCommand {
    /// Show each secret's state on each backend
    ///
    /// Exits 3 if a backend has missed a write, or a write was cut short.
    List(CommonArgs),
    /// Create or update a secret, with the value on standard input
    ///
    /// Exits 1 unless every backend took it.
    Set {
        /// The secret
        name: String,

        /// Give the value to this backend only, as its own
        #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        backend: Option<String>,

        #[command(flatten)]
        common: CommonArgs,
    },
}

pub(super) async fn run(command: SecretCommand) -> Result<Exit, RemoteError> {
    match command {
        SecretCommand::List(common) => {
            let reports = list(&FederatorClient::new(&common)?, &common).await?;
            show(&reports, &common)?;
            let mut copies = reports.iter().flat_map(|report| &report.copies);
            Ok(Exit::attention_if(copies.any(|copy| copy.state.is_behind())))
        }
        SecretCommand::Set { name, backend, common } => {
            let client = FederatorClient::new(&common)?;
            let secret = read_value()?.to_request(&name);
            let query = [("namespace", &common.namespace), ("backend", &backend)];
            let request = |method| {
                client.system(method, "secrets").query(&query).json(&secret).timeout(WRITE_TIMEOUT)
            };
            match client.send_unread(request(Method::PUT)).await {
                Err(RemoteError::ErrorResponse { status: StatusCode::NOT_FOUND, .. }) => {
                    client.send_unread(request(Method::POST)).await?
                }
                answer => answer?,
            };
            match list(&client, &common).await {
                Ok(mut reports) => {
                    reports.retain(|report| report.name == name);
                    show(&reports, &common)?;
                }
                Err(error) => warn(&format!("it is written, but cannot be listed: {error}")),
            }
            Ok(Exit::Success)
        }
    }
}

fn read_value() -> Result<SecretValue, RemoteError> {
    let _typing = HiddenTyping::ask_for("the value")?;
    let mut bytes = Vec::new();
    let read = io::stdin().take(SecretValue::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| RemoteError::Value(error.to_string()))?;
    crate::source::read_secret_value(&bytes).map_err(|cause| RemoteError::Value(cause.to_owned()))
}

async fn list(
    client: &FederatorClient,
    common: &CommonArgs,
) -> Result<Vec<SecretReport>, RemoteError> {
    client
        .send(client.request(Method::GET, "secrets").query(&[("namespace", &common.namespace)]))
        .await
}

fn show(reports: &[SecretReport], common: &CommonArgs) -> io::Result<()> {
    if common.json {
        return text::print_json(&reports);
    }
    let now = Timestamp::now().as_millisecond();
    let row = |report: &SecretReport, copy: &SecretCopy| {
        [
            TableCell::text(format!("{}.{}", report.name, report.namespace)),
            TableCell::text(&copy.backend),
            TableCell::state(copy.state),
            TableCell::text(copy.written_at.map(|time| text::ago(time, now)).unwrap_or_default()),
            TableCell::text(if report.from_file { "the routing file" } else { "" }),
        ]
    };
    let rows =
        reports.iter().flat_map(|report| report.copies.iter().map(move |copy| row(report, copy)));
    let mut output = TextOutput::new();
    output.table(["SECRET", "BACKEND", "STATE", "WRITTEN", "KEPT BY"], rows.collect());
    if reports.is_empty() {
        output.line(Emphasis::Plain, "No backend lists a secret.");
    }
    output.print()
}
