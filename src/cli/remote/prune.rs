//! `prune`: lists what can go, asks, and removes exactly what it listed.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use http::Method;

use super::RemoteError;
use super::args::Shared;
use super::client::Client;
use super::exit::Outcome;
use super::screen::{self, Screen, Tone, counted};
use crate::control::report::{Prunable, Pruned};

/// The federator waits out two `sync.interval`s, and limits its rate of writes.
const TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct Arguments {
    /// Keep this many revisions of each function, in place of its route's keep_revisions
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
    /// Remove without asking
    #[arg(short, long)]
    yes: bool,
    /// Only list what would be removed
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    #[command(flatten)]
    shared: Shared,
}

pub(super) async fn run(arguments: Arguments) -> Result<Outcome, RemoteError> {
    let Arguments { keep, yes, dry_run, shared } = arguments;
    let client = Client::new(&shared)?;
    let request = |method| client.request(method, "prune").query(&[("keep", keep)]);
    let mut prunable: Prunable = client.send(request(Method::GET)).await?;
    shared.narrow(&mut prunable.items);
    let asked = prunable.items.len();

    match (shared.json, dry_run) {
        (false, _) => listing(&prunable, dry_run).print()?,
        (true, true) => screen::print_json(&prunable)?,
        (true, false) if asked == 0 => screen::print_json(&Pruned::default())?,
        (true, false) if !yes => listing(&prunable, dry_run).print_aside()?,
        (true, false) => {}
    }
    if dry_run || asked == 0 {
        return Ok(Outcome::Well);
    }
    if !yes {
        confirm(&format!("Remove {} from {}?", items(asked), client.gateway()))?;
    }

    let spinner = screen::spinner(format!("Removing {}", items(asked)));
    let pruned = client.send(request(Method::POST).json(&prunable).timeout(TIMEOUT)).await;
    drop(spinner);
    let pruned: Pruned = pruned?;
    if shared.json {
        screen::print_json(&pruned)?;
    } else {
        result(&pruned, asked).print()?;
    }
    match pruned.failed.len() {
        0 => Ok(Outcome::Well),
        failed => Err(RemoteError::PartlyPruned { failed, asked }),
    }
}

fn items(count: usize) -> String {
    counted(count, "item", "items")
}

fn listing(prunable: &Prunable, dry_run: bool) -> Screen {
    let mut screen = Screen::new();
    screen.findings("REMOVE", &prunable.items);
    screen.gap();
    if prunable.items.is_empty() {
        screen.line(Tone::Good, "Nothing to prune.");
    } else if dry_run {
        screen.line(Tone::Strong, format!("{} would be removed.", items(prunable.items.len())));
    }
    screen
}

fn confirm(question: &str) -> Result<(), RemoteError> {
    if !io::stdin().is_terminal() {
        return Err(RemoteError::NoTerminal);
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    let was_read = io::stdin().read_line(&mut answer).is_ok();
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if was_read && agrees { Ok(()) } else { Err(RemoteError::Declined) }
}

fn result(Pruned { removed, failed }: &Pruned, asked: usize) -> Screen {
    let mut screen = Screen::new();
    screen.line(Tone::Strong, format!("Removed {}.", items(removed.len())));
    let skipped = asked.saturating_sub(removed.len() + failed.len());
    if skipped > 0 {
        screen.line(Tone::Plain, format!("Skipped {} that changed meanwhile.", items(skipped)));
    }
    screen.findings("NOT REMOVED", failed);
    screen
}
