//! `release` and `rollback`.

use http::Method;
use reqwest::RequestBuilder;

use super::args::{CommonArgs, function_name};
use super::client::{FederatorClient, WRITE_TIMEOUT};
use super::exit::Exit;
use super::revisions::RevisionsArgs;
use super::{RemoteError, revisions};
use crate::api::report::{ReleaseBody, RevisionsReport};
use crate::cli::output::warn;
use crate::config::{parse_share, percent};

#[derive(clap::Args)]
pub struct ReleaseArgs {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,

    /// The revision, by its exact tag
    revision: String,

    /// Give it this percentage of the calls, in place of making it current
    #[arg(long, value_name = "N", value_parser = share)]
    share: Option<f64>,

    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn release(arguments: ReleaseArgs) -> Result<Exit, RemoteError> {
    let ReleaseArgs { name, revision, share, common } = arguments;
    let client = FederatorClient::new(&common)?;
    let request = client.request(Method::POST, &format!("release/{name}"));
    send(&client, request.json(&ReleaseBody { revision, share }), &common).await
}

pub(super) async fn rollback(
    RevisionsArgs { name, common }: RevisionsArgs,
) -> Result<Exit, RemoteError> {
    let client = FederatorClient::new(&common)?;
    send(&client, client.request(Method::POST, &format!("rollback/{name}")), &common).await
}

async fn send(
    client: &FederatorClient,
    request: RequestBuilder,
    common: &CommonArgs,
) -> Result<Exit, RemoteError> {
    let request = request.query(&[("namespace", &common.namespace)]).timeout(WRITE_TIMEOUT);
    let report: RevisionsReport = client.send(request).await?;
    revisions::show(&report, common)?;
    if !report.pending.is_empty() {
        let pending = super::text::clean(&report.pending.join(", "));
        warn(&format!(
            "this is not yet recorded on {pending}; a federator that sees no other backend will not know of it"
        ));
    }
    if report.pinned {
        warn("no call moves while `releases` in the routing file pins the current revision");
    }
    Ok(Exit::attention_if(report.pinned))
}

fn share(text: &str) -> Result<f64, &'static str> {
    parse_share(text).map(percent).ok_or("write it as a percentage from 0 to 100")
}
