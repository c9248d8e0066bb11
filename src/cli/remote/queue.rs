//! `queue`: the calls that wait or have failed, and what becomes of a failed one.

use http::Method;
use jiff::Timestamp;

use super::RemoteError;
use super::args::{CommonArgs, function_name};
use super::client::{FederatorClient, WRITE_TIMEOUT};
use super::exit::Exit;
use super::text::{self, Emphasis, TableCell, TextOutput};
use crate::api::report::{BacklogReport, Cleared, QueueListing, QueuedCallReport};

#[derive(clap::Subcommand)]
pub enum QueueCommand {
    /// Show the calls that wait, and those that have failed for good
    ///
    /// Exits 3 if a call has failed within the last hour, or has waited for over five minutes.
    List {
        /// Only this function's, as NAME or NAME.NAMESPACE
        #[arg(value_parser = function_name)]
        name: Option<String>,

        #[command(flatten)]
        common: CommonArgs,
    },
    /// Queue a failed call again
    ///
    /// If the call's cause says that it may have run, it may then run twice.
    Retry(FailedCallArgs),
    /// Take a failed call off the list, without running it
    Drop(FailedCallArgs),
}

#[derive(clap::Args)]
pub struct FailedCallArgs {
    /// The call's X-Call-Id, which `queue list` shows
    #[arg(value_name = "CALL-ID")]
    id: String,

    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(command: QueueCommand) -> Result<Exit, RemoteError> {
    match command {
        QueueCommand::List { name, common } => {
            let client = FederatorClient::new(&common)?;
            let query = [("namespace", &common.namespace), ("name", &name)];
            let request = client.request(Method::GET, "queue").query(&query).timeout(WRITE_TIMEOUT);
            let listing: QueueListing = client.send(request).await?;
            if common.json {
                text::print_json(&listing)?;
            } else {
                render(&listing).print()?;
            }
            Ok(Exit::attention_if(
                listing.functions.iter().any(|report| report.is_failing || report.is_late),
            ))
        }
        QueueCommand::Retry(call) => clear(call, "queue/retry", "is queued again").await,
        QueueCommand::Drop(call) => clear(call, "queue/drop", "is dropped").await,
    }
}

async fn clear(call: FailedCallArgs, route: &str, outcome: &str) -> Result<Exit, RemoteError> {
    let client = FederatorClient::new(&call.common)?;
    let request = client.request(Method::POST, route).query(&[("id", &call.id)]);
    let cleared: Cleared = client.send(request.timeout(WRITE_TIMEOUT)).await?;
    if call.common.json {
        text::print_json(&cleared)?;
    } else {
        let functions = cleared.functions.join(", ");
        let mut output = TextOutput::new();
        output
            .line(Emphasis::Good, format!("The failed call or callback of {functions} {outcome}."));
        output.print()?;
    }
    Ok(Exit::Success)
}

fn render(QueueListing { functions, calls }: &QueueListing) -> TextOutput {
    let now_ms = Timestamp::now().as_millisecond();
    let mut output = TextOutput::new();
    if functions.is_empty() {
        output.line(Emphasis::Good, "No call waits, and none has failed.");
    }
    backlog_table(&mut output, functions.iter(), now_ms);
    let row = |call: &QueuedCallReport| {
        [
            TableCell::text(&call.id),
            TableCell::text(format!("{}.{}", call.function, call.namespace)),
            if call.has_failed {
                TableCell::emphasized(Emphasis::Bad, "failed")
            } else {
                TableCell::text("waiting")
            },
            TableCell::text(text::ago(call.time, now_ms)),
            TableCell::text(&call.detail),
        ]
    };
    output.table(["CALL", "FUNCTION", "STATE", "SINCE", "DETAIL"], calls.iter().map(row).collect());
    let total: u64 = functions.iter().map(|report| report.waiting + report.failed).sum();
    if total > calls.len() as u64 {
        output.line(Emphasis::Plain, format!("The list shows {} of {total} calls.", calls.len()));
    }
    output
}

pub(super) fn backlog_table<'a>(
    output: &mut TextOutput,
    reports: impl Iterator<Item = &'a BacklogReport>,
    now_ms: i64,
) {
    let time = |time: Option<Timestamp>, needs_attention: bool| {
        let emphasis = if needs_attention { Emphasis::Warning } else { Emphasis::Plain };
        TableCell::emphasized(
            emphasis,
            time.map(|time| text::ago(time, now_ms)).unwrap_or_default(),
        )
    };
    let row = |report: &BacklogReport| {
        [
            TableCell::text(format!("{}.{}", report.function, report.namespace)),
            TableCell::number(report.waiting),
            time(report.waiting_since, report.is_late),
            TableCell::number(report.failed),
            time(report.last_failure, report.is_failing),
        ]
    };
    output.table(
        ["QUEUE OF", "WAITING", "OLDEST", "FAILED", "LAST FAILURE"],
        reports.map(row).collect(),
    );
}
