//! `plan`: what a routing file would change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use http::Method;
use http::header::CONTENT_TYPE;

use super::RemoteError;
use super::args::Shared;
use super::client::Client;
use super::exit::Outcome;
use super::file::read_file;
use super::screen::{self, Screen, Tone};
use crate::config::UPLOAD;
use crate::control::report::Plan;

#[derive(clap::Args)]
pub struct Arguments {
    /// The new routing file
    file: PathBuf,
    #[command(flatten)]
    shared: Shared,
}

pub(super) async fn run(Arguments { file, shared }: Arguments) -> Result<Outcome, RemoteError> {
    let bytes = read_file(&file)?;
    let client = Client::new(&shared)?;
    let request = client.request(Method::POST, "plan").header(CONTENT_TYPE, "application/yaml");
    let mut plan: Plan = client.send(request.body(bytes)).await.map_err(|error| match error {
        RemoteError::Refused { status, text } => {
            RemoteError::Refused { status, text: naming(&file, &text) }
        }
        other => other,
    })?;
    for warning in &mut plan.warnings {
        *warning = naming(&file, warning);
    }
    shared.narrow(&mut plan.changes);
    if shared.json {
        screen::print_json(&plan)?;
    } else {
        render(&plan).print()?;
    }
    Ok(Outcome::attention_if(!plan.changes.is_empty()))
}

/// The federator never learns the file's name. With it, a message reads as one from `check` does.
fn naming(file: &Path, message: &str) -> String {
    match message.strip_prefix(UPLOAD) {
        Some(rest) => screen::clean(&format!("{}{rest}", file.display())),
        None => message.to_owned(),
    }
}

fn render(plan: &Plan) -> Screen {
    let mut screen = Screen::new();
    screen.findings("CHANGE", &plan.changes);
    screen.gap();
    for warning in &plan.warnings {
        screen.line(Tone::Warning, format!("warning: {warning}"));
    }
    let mut counts = BTreeMap::<&str, usize>::new();
    for change in &plan.changes {
        *counts.entry(&change.kind).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} to {kind}")).collect();
    if counts.is_empty() {
        screen.line(Tone::Good, "No function would change.");
    } else {
        screen.line(Tone::Strong, format!("{}. Nothing has been applied.", counts.join(", ")));
    }
    screen
}
