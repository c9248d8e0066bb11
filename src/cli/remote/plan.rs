//! `plan`: what a routing file would change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use http::Method;
use http::header::CONTENT_TYPE;

use super::RemoteError;
use super::args::CommonArgs;
use super::client::FederatorClient;
use super::exit::Exit;
use super::file::read_file;
use super::text::{self, Emphasis, TextOutput};
use crate::api::report::{Plan, Rename};
use crate::source::UPLOAD;

#[derive(clap::Args)]
pub struct PlanArgs {
    /// The new routing file
    #[arg(required_unless_present = "team")]
    file: Option<PathBuf>,
    /// In its place, your team's file, or the manifests of all its FederationRoute objects
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    team: Option<PathBuf>,
    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(PlanArgs { file, team, common }: PlanArgs) -> Result<Exit, RemoteError> {
    let route = if team.is_some() { "plan/team" } else { "plan" };
    let file = team.or(file).unwrap_or_default();
    let bytes = read_file(&file)?;
    let client = FederatorClient::new(&common)?;
    let request = client.request(Method::POST, route).header(CONTENT_TYPE, "application/yaml");
    let mut plan: Plan = client.send(request.body(bytes)).await.map_err(|error| match error {
        RemoteError::ErrorResponse { status, text } => {
            RemoteError::ErrorResponse { status, text: with_file_name(&file, &text) }
        }
        other => other,
    })?;
    for warning in &mut plan.warnings {
        *warning = with_file_name(&file, warning);
    }
    common.filter_by_namespace(&mut plan.changes);
    if common.json {
        text::print_json(&plan)?;
    } else {
        render(&plan).print()?;
    }
    Ok(Exit::attention_if(!plan.changes.is_empty() || !plan.renames.is_empty()))
}

/// Puts the file's name, which the federator never learns, into one of the federator's messages.
/// The message then reads like one from `check`.
fn with_file_name(file: &Path, message: &str) -> String {
    match message.strip_prefix(UPLOAD) {
        Some(rest) => text::clean(&format!("{}{rest}", file.display())),
        None => message.to_owned(),
    }
}

fn render(plan: &Plan) -> TextOutput {
    let mut output = TextOutput::new();
    output.findings("CHANGE", &plan.changes);
    output.gap();
    for Rename { from, to } in &plan.renames {
        let line = format!("rename: {from} becomes {to}, and keeps its copies, marks and calls");
        output.line(Emphasis::Strong, line);
    }
    for warning in &plan.warnings {
        output.line(Emphasis::Warning, format!("warning: {warning}"));
    }
    let mut counts = BTreeMap::<String, usize>::new();
    for change in &plan.changes {
        *counts.entry(change.kind.to_string()).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} to {kind}")).collect();
    if counts.is_empty() {
        output.line(Emphasis::Good, "No function would change.");
    } else {
        output.line(Emphasis::Strong, format!("{}. Nothing has been applied.", counts.join(", ")));
    }
    output
}
