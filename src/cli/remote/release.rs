//! `release` and `rollback`.

use http::Method;
use reqwest::RequestBuilder;

use super::args::{CommonArgs, function_name};
use super::client::{FederatorClient, WRITE_TIMEOUT};
use super::exit::Exit;
use super::text::{self, Emphasis, TextOutput};
use super::{RemoteError, revisions};
use crate::api::report::{ReleaseBody, RevisionsReport, RollbackReport};
use crate::cli::output::warn;
use crate::config::{parse_share, percent};

#[derive(clap::Args)]
pub struct ReleaseArgs {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,

    /// The revision, as `revisions` names it
    revision: String,

    /// Give it this percentage of the calls, in place of making it current
    #[arg(long, value_name = "N", value_parser = share)]
    share: Option<f64>,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,

    /// Show what would be withdrawn, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn release(arguments: ReleaseArgs) -> Result<Exit, RemoteError> {
    let ReleaseArgs { name, revision, share, common } = arguments;
    let client = FederatorClient::new(&common)?;
    let request = client.request(Method::POST, &format!("release/{name}"));
    let report = send(&client, request.json(&ReleaseBody { revision, share }), &common).await?;
    revisions::show(&report, &common)?;
    Ok(conclude(&report))
}

pub(super) async fn rollback(arguments: RollbackArgs) -> Result<Exit, RemoteError> {
    let RollbackArgs { name, dry_run, common } = arguments;
    let client = FederatorClient::new(&common)?;
    let method = if dry_run { Method::GET } else { Method::POST };
    let report =
        send(&client, client.request(method, &format!("rollback/{name}")), &common).await?;
    if dry_run && !common.json {
        let mut output = TextOutput::new();
        output.line(Emphasis::Strong, "This is a dry run. The revisions would then be:");
        output.print()?;
    }
    revisions::show(&report, &common)?;
    if !common.json
        && let Some(rollback) = report.rollback.as_ref()
    {
        let function = format!("{}.{}", report.name, report.namespace);
        let mut output = TextOutput::new();
        output.line(Emphasis::Strong, summary(&function, rollback, dry_run));
        output.print()?;
    }
    Ok(conclude(&report))
}

/// What a rollback has done, or would do.
fn summary(function: &str, rollback: &RollbackReport, is_dry_run: bool) -> String {
    let RollbackReport { undone, changed, current, previous } = rollback;
    let current = current.as_deref().unwrap_or("no revision");
    match (changed, is_dry_run, previous) {
        (true, true, _) => {
            format!(
                "{undone} would be withdrawn, and {current} would be current. Nothing was changed."
            )
        }
        (true, false, _) => format!("{undone} is withdrawn, and {current} is current."),
        (false, _, Some(previous)) => format!(
            "Nothing was changed, since {undone} is withdrawn already, and {current} is current. To \
             go further back, run: faas-federated release {function} {previous}"
        ),
        (false, _, None) => format!(
            "Nothing was changed, since {undone} is withdrawn already. No revision was current \
             before {current}; to choose another, run: faas-federated release {function} REVISION"
        ),
    }
}

async fn send(
    client: &FederatorClient,
    request: RequestBuilder,
    common: &CommonArgs,
) -> Result<RevisionsReport, RemoteError> {
    let request = request.query(&[("namespace", &common.namespace)]).timeout(WRITE_TIMEOUT);
    client.send(request).await
}

/// Warns of whatever keeps a release from taking full effect.
fn conclude(report: &RevisionsReport) -> Exit {
    if !report.pending.is_empty() {
        let pending = text::clean(&report.pending.join(", "));
        warn(&format!(
            "this is not yet recorded on {pending}; a federator that sees no other backend will not know of it"
        ));
    }
    if report.pinned {
        warn("no call moves while `releases` in the routing file pins the current revision");
    }
    Exit::attention_if(report.pinned)
}

fn share(text: &str) -> Result<f64, &'static str> {
    parse_share(text).map(percent).ok_or("write it as a percentage from 0 to 100")
}
