//! `adopt`: takes over the functions of a stack file that were deployed straight to the backends.

use std::path::PathBuf;

use http::Method;

use super::RemoteError;
use super::args::CommonArgs;
use super::client::{FederatorClient, WRITE_TIMEOUT};
use super::consent::Consent;
use super::exit::Exit;
use super::stack::{Needs, Stack};
use super::text::{self, Emphasis, TableCell, TextOutput};
use crate::api::report::{BackendVerdict, Explanation};
use crate::openfaas::Deployment;
use crate::openfaas::name::counted;

#[derive(clap::Args)]
pub struct AdoptArgs {
    /// Only these functions of the stack file
    names: Vec<String>,

    /// The stack file [default: stack.yaml, else stack.yml]
    #[arg(short = 'f', long = "yaml", value_name = "FILE")]
    stack: Option<PathBuf>,

    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(arguments: AdoptArgs) -> Result<Exit, RemoteError> {
    let AdoptArgs { names, stack, consent, mut common } = arguments;
    let stack = Stack::read(stack.as_deref().unwrap_or(Stack::default_path()))?;
    common.default_to(stack.gateway());
    let client = FederatorClient::new(&common)?;
    let names =
        if names.is_empty() { stack.names() } else { names.iter().map(String::as_str).collect() };

    let mut explanations = Vec::new();
    let mut deployments: Vec<Deployment> = Vec::new();
    for name in names {
        let mut deployment = stack.deployment(name, Needs::Everything)?;
        if let Some(namespace) = &common.namespace {
            deployment.namespace.clone_from(namespace);
        }
        let preview = client.request(Method::POST, "explain").query(&[("changes", true)]);
        let explanation: Explanation = client.send(preview.json(&deployment)).await?;
        let silence = (!explanation.unreachable.is_empty()).then(|| {
            format!(
                "it may be on backends that are not answering: {}",
                explanation.unreachable.join(", ")
            )
        });
        if let Some(cause) = explanation.refusal.clone().or(silence) {
            return Err(RemoteError::Unadoptable(text::clean(&format!("{name}: {cause}"))));
        }
        if explanation.adoptable {
            // A deploy that a backend may refuse goes first.
            let position = if explanation.warnings.is_empty() { deployments.len() } else { 0 };
            deployments.insert(position, deployment);
        }
        explanations.push(explanation);
    }
    if common.json {
        text::print_json(&explanations)?;
    } else {
        render(&explanations).print()?;
    }

    if consent.dry_run || deployments.is_empty() {
        return Ok(Exit::Success);
    }
    let count = counted(deployments.len(), "function", "functions");
    consent.ask(&format!("Deploy {count} through {}?", client.gateway()), "deploy", "deployed")?;

    for deployment in &deployments {
        let request =
            client.system(Method::PUT, "functions").json(deployment).timeout(WRITE_TIMEOUT);
        let name = deployment.service.clone();
        client
            .send_unread(request)
            .await
            .map_err(|error| RemoteError::Adopting(name, Box::new(error)))?;
        let mut output = TextOutput::new();
        output.line(Emphasis::Good, format!("Adopted {}.", deployment.service));
        if common.json { output.print_aside()? } else { output.print()? }
    }
    Ok(Exit::Success)
}

fn render(explanations: &[Explanation]) -> TextOutput {
    let mut output = TextOutput::new();
    let (adoptable, left_alone): (Vec<_>, Vec<_>) =
        explanations.iter().partition(|function| function.adoptable);
    let rows: Vec<_> = adoptable
        .iter()
        .flat_map(|function| function.backends.iter().filter_map(|backend| row(function, backend)))
        .collect();
    let has_any = !rows.is_empty();
    output.table(["FUNCTION", "BACKEND", "RUNS", "WOULD GET", "WITH ITS OWN"], rows);
    let changes = adoptable.iter().flat_map(|function| change_rows(function));
    output.table(["FUNCTION", "BACKEND", "WOULD CHANGE"], changes.collect());
    output.gap();
    for Explanation { name, deployed, .. } in left_alone {
        let why =
            if *deployed { "a federator has deployed it already" } else { "it runs on no backend" };
        output.line(Emphasis::Plain, format!("{name} is left alone: {why}."));
    }
    for warning in adoptable.iter().flat_map(|function| &function.warnings) {
        output.line(Emphasis::Warning, format!("warning: {warning}"));
    }
    if has_any {
        output.line(
            Emphasis::Warning,
            "Environments cannot be compared on Kubernetes, which does not give them back. Nor can \
             constraints and read-only file systems. Each copy gets the stack file's; give a backend its own value as KEY@BACKEND.",
        );
    }
    output
}

fn change_rows(function: &Explanation) -> impl Iterator<Item = [TableCell; 3]> {
    function.backends.iter().flat_map(|backend| {
        backend.changes.iter().map(|change| {
            [
                TableCell::text(format!("{}.{}", function.name, function.namespace)),
                TableCell::text(&backend.name),
                TableCell::emphasized(Emphasis::Warning, change),
            ]
        })
    })
}

fn row(function: &Explanation, backend: &BackendVerdict) -> Option<[TableCell; 5]> {
    let would_get = match (&backend.image, &backend.runs) {
        (None, None) => return None,
        (None, Some(_)) => TableCell::emphasized(
            Emphasis::Bad,
            format!("nothing, and takes no more calls: {}", backend.reason),
        ),
        (Some(image), runs) if runs.as_ref() == Some(image) => TableCell::text(image),
        (Some(image), _) => TableCell::emphasized(Emphasis::Warning, image),
    };
    let overrides = backend.overrides.iter().filter(|what| !what.starts_with("image "));
    Some([
        TableCell::text(format!("{}.{}", function.name, function.namespace)),
        TableCell::text(&backend.name),
        TableCell::text(backend.runs.as_deref().unwrap_or("nothing")),
        would_get,
        TableCell::text(overrides.cloned().collect::<Vec<_>>().join(", ")),
    ])
}
