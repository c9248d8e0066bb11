//! `prune`: lists what can go, asks, and removes exactly what it listed.

use std::time::Duration;

use http::Method;

use super::RemoteError;
use super::args::CommonArgs;
use super::client::FederatorClient;
use super::consent::Consent;
use super::exit::Exit;
use super::text::{self, Emphasis, TextOutput};
use crate::api::report::{Prunable, Pruned};
use crate::openfaas::name::counted;

/// The federator waits out two `sync.interval`s, and limits its rate of writes.
const TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct PruneArgs {
    /// Keep this many revisions of each function, in place of its route's keep_revisions
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(arguments: PruneArgs) -> Result<Exit, RemoteError> {
    let PruneArgs { keep, consent, common } = arguments;
    let Consent { yes, dry_run } = consent;
    let client = FederatorClient::new(&common)?;
    let request = |method| client.request(method, "prune").query(&[("keep", keep)]);
    let mut prunable: Prunable = client.send(request(Method::GET)).await?;
    common.filter_by_namespace(&mut prunable.items);
    let asked = prunable.items.len();

    if !common.json {
        listing(&prunable, dry_run).print()?;
    } else if dry_run {
        text::print_json(&prunable)?;
    } else if asked == 0 {
        text::print_json(&Pruned::default())?;
    } else if !yes {
        listing(&prunable, dry_run).print_aside()?;
    }
    if dry_run || asked == 0 {
        return Ok(Exit::Success);
    }
    consent.ask(
        &format!("Remove {} from {}?", items(asked), client.gateway()),
        "remove",
        "removed",
    )?;

    let spinner = text::spinner(format!("Removing {}", items(asked)));
    let pruned = client.send(request(Method::POST).json(&prunable).timeout(TIMEOUT)).await;
    drop(spinner);
    let pruned: Pruned = pruned?;
    if common.json {
        text::print_json(&pruned)?;
    } else {
        result(&pruned, asked).print()?;
    }
    match pruned.failed.len() {
        0 => Ok(Exit::Success),
        failed => Err(RemoteError::PartlyPruned { failed, asked }),
    }
}

fn items(count: usize) -> String {
    counted(count, "item", "items")
}

fn listing(prunable: &Prunable, dry_run: bool) -> TextOutput {
    let mut output = TextOutput::new();
    output.findings("REMOVE", &prunable.items);
    output.gap();
    if prunable.items.is_empty() {
        output.line(Emphasis::Good, "Nothing to prune.");
    } else if dry_run {
        output.line(Emphasis::Strong, format!("{} would be removed.", items(prunable.items.len())));
    }
    output
}

fn result(Pruned { removed, failed }: &Pruned, asked: usize) -> TextOutput {
    let mut output = TextOutput::new();
    output.line(Emphasis::Strong, format!("Removed {}.", items(removed.len())));
    let skipped = asked.saturating_sub(removed.len() + failed.len());
    if skipped > 0 {
        output.line(Emphasis::Plain, format!("Skipped {} that changed meanwhile.", items(skipped)));
    }
    output.findings("NOT REMOVED", failed);
    output
}
