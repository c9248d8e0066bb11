//! `restore`: shows what a backup would bring back, asks, and restores one function at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use http::Method;

use super::RemoteError;
use super::args::{CommonArgs, function_name};
use super::client::{FederatorClient, WRITE_TIMEOUT};
use super::consent::Consent;
use super::exit::Exit;
use super::export::{read_backup, warn_of_gaps};
use super::file::MAX_FILE;
use super::text::{self, Emphasis, TableCell, TextOutput};
use crate::api::report::{Finding, FindingKind, RestoreBody, RestoreReport};
use crate::model::{Backup, SavedFunction};
use crate::openfaas::FunctionId;
use crate::openfaas::name::{counted, listed};

const FUNCTIONS_AT_ONCE: usize = 8;
/// One request asks about functions of about this many bytes.
const BATCH_BYTES: usize = MAX_FILE / 2;

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A backup that `export` has written
    file: PathBuf,
    /// Only these functions, as NAME or NAME.NAMESPACE. They come back even if they were removed
    #[arg(value_parser = function_name)]
    names: Vec<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(arguments: RestoreArgs) -> Result<Exit, RemoteError> {
    let RestoreArgs { file, names, consent, common } = arguments;
    let mut backup = read_backup(&file)?;
    let all = std::mem::take(&mut backup.functions);
    let mut functions = select(all, &names, common.namespace.as_deref())
        .map_err(|cause| RemoteError::file(&file, cause))?;
    let named = !names.is_empty();
    let client = FederatorClient::new(&common)?;

    let plan = plan(&client, &functions, named).await?;
    let listing = listing(&backup, &plan, &functions, named);
    let to_write = functions_with(&plan, &[FindingKind::Restore, FindingKind::Record]);
    let is_only_a_plan = consent.dry_run || to_write.is_empty();
    match (common.json, is_only_a_plan) {
        (false, _) => listing.print()?,
        (true, true) => text::print_json(&plan)?,
        (true, false) => listing.print_aside()?,
    }
    if consent.dry_run {
        return Ok(Exit::attention_if(!functions_with(&plan, &[FindingKind::Refuse]).is_empty()));
    } else if to_write.is_empty() {
        return conclude(&plan);
    }
    let question = format!("Restore {} through {}?", count(to_write.len()), client.gateway());
    consent.ask(&question, "restore", "restored")?;

    functions.retain(|function| to_write.contains(&function.id()));
    let mut report = restore_all(&client, functions, named).await?;
    let untouched = plan.findings.into_iter().filter(|finding| !to_write.contains(&finding.id()));
    report.findings.extend(untouched);
    if common.json {
        text::print_json(&report)?;
    } else {
        result(&report).print()?;
    }
    conclude(&report)
}

/// The functions that the user asks for. Each name must mean exactly one.
fn select(
    mut functions: Vec<SavedFunction>,
    names: &[String],
    namespace: Option<&str>,
) -> Result<Vec<SavedFunction>, String> {
    if let Some(namespace) = namespace {
        functions.retain(|function| *function.namespace == *namespace);
        if functions.is_empty() {
            return Err(format!("the backup has no function in the namespace {namespace}"));
        }
    }
    let mut named: BTreeSet<FunctionId> = BTreeSet::new();
    for name in names {
        let is_meant = |id: &FunctionId| *id.name == **name || id.to_string() == *name;
        let meant: Vec<FunctionId> =
            functions.iter().map(SavedFunction::id).filter(is_meant).collect();
        if meant.is_empty() {
            return Err(format!("the backup has no function {name}"));
        } else if meant.len() > 1 {
            let choices = listed(meant.iter().map(ToString::to_string));
            return Err(format!("the backup has several functions {name}; name one of: {choices}"));
        }
        named.extend(meant);
    }
    functions.retain(|function| names.is_empty() || named.contains(&function.id()));
    Ok(functions)
}

/// Asks what each function lacks, in as many requests as the limit on a body needs.
async fn plan(
    client: &FederatorClient,
    functions: &[SavedFunction],
    named: bool,
) -> Result<RestoreReport, RemoteError> {
    let progress = text::progress_bar("Comparing", functions.len());
    let mut plan = RestoreReport::default();
    for batch in batches(functions) {
        plan.extend(ask(client, "restore/plan", batch.to_vec(), named).await?);
        progress.inc(batch.len() as u64);
    }
    Ok(plan)
}

/// Runs of functions that take at most [`BATCH_BYTES`]. A larger function has a run to itself.
fn batches(functions: &[SavedFunction]) -> impl Iterator<Item = &[SavedFunction]> {
    let size = |function: &SavedFunction| serde_json::to_vec(function).map_or(0, |json| json.len());
    let mut taken = functions.first().map_or(0, size);
    functions.chunk_by(move |_, next| {
        let next_size = size(next);
        let fits = taken + next_size <= BATCH_BYTES;
        taken = if fits { taken + next_size } else { next_size };
        fits
    })
}

async fn restore_all(
    client: &FederatorClient,
    functions: Vec<SavedFunction>,
    named: bool,
) -> Result<RestoreReport, RemoteError> {
    let progress = text::progress_bar("Restoring", functions.len());
    let restores = functions.into_iter().map(|one| ask(client, "restore", vec![one], named));
    let mut restores = stream::iter(restores).buffer_unordered(FUNCTIONS_AT_ONCE);
    let mut report = RestoreReport::default();
    while let Some(restored) = restores.next().await {
        report.extend(restored.map_err(|error| RemoteError::Interrupted(Box::new(error)))?);
        progress.inc(1);
    }
    report.findings.sort();
    Ok(report)
}

/// If the request is about one function, the federator's refusal becomes that function's finding,
/// so that the other functions are still restored.
async fn ask(
    client: &FederatorClient,
    route: &str,
    functions: Vec<SavedFunction>,
    named: bool,
) -> Result<RestoreReport, RemoteError> {
    let body = RestoreBody { functions, named };
    let request = client.request(Method::POST, route).json(&body).timeout(WRITE_TIMEOUT);
    match (client.send(request).await, &body.functions[..]) {
        (Err(RemoteError::ErrorResponse { text, .. }), [only]) => Ok(RestoreReport {
            findings: vec![Finding::new(&only.id(), None, None, FindingKind::Refuse, text)],
            ..RestoreReport::default()
        }),
        (answer, _) => answer,
    }
}

fn functions_with(report: &RestoreReport, kinds: &[FindingKind]) -> BTreeSet<FunctionId> {
    let findings = report.findings.iter().filter(|finding| kinds.contains(&finding.kind));
    findings.map(Finding::id).collect()
}

fn conclude(report: &RestoreReport) -> Result<Exit, RemoteError> {
    match functions_with(report, &[FindingKind::Refuse]).len() {
        0 => Ok(Exit::Success),
        refused => Err(RemoteError::PartlyRestored(count(refused))),
    }
}

fn count(functions: usize) -> String {
    counted(functions, "function", "functions")
}

fn listing(
    backup: &Backup,
    plan: &RestoreReport,
    selected: &[SavedFunction],
    named: bool,
) -> TextOutput {
    let mut output = TextOutput::new();
    output.findings("ACTION", &plan.findings);
    let mut lacking: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for secret in &plan.secrets_to_set {
        let name = format!("{} -n {}", secret.name, secret.namespace);
        lacking.entry(name).or_default().push(&secret.backend);
    }
    let row = |(name, backends): (String, Vec<&str>)| {
        let command = format!("faas-federated secret set {name} < FILE");
        [TableCell::emphasized(Emphasis::Warning, command), TableCell::text(listed(backends))]
    };
    output.table(
        ["SET THESE SECRETS FIRST", "NOT LISTED ON"],
        lacking.into_iter().map(row).collect(),
    );
    output.gap();
    warn_of_gaps(&mut output, backup);
    for backend in &plan.silent {
        let warning = format!(
            "warning: {backend} is not answering. If it has later deploys, the backup's serve in \
             their place until it returns"
        );
        output.line(Emphasis::Warning, warning);
    }

    let with_findings: BTreeSet<FunctionId> = plan.findings.iter().map(Finding::id).collect();
    let in_place: Vec<FunctionId> =
        selected.iter().map(SavedFunction::id).filter(|id| !with_findings.contains(id)).collect();
    if named {
        for id in &in_place {
            output.line(Emphasis::Plain, format!("{id} lacks nothing that this backup has."));
        }
    }
    let to_restore = functions_with(plan, &[FindingKind::Restore, FindingKind::Record]).len();
    let mut summary = format!(
        "The backup is from {}. Of {}, {} to restore, and {} in place.",
        backup.exported_at.strftime("%F %T UTC"),
        count(selected.len()),
        counted(to_restore, "is", "are"),
        counted(in_place.len(), "is", "are"),
    );
    if let passed_over @ 1.. = with_findings.len().saturating_sub(to_restore) {
        summary += &format!(" {} skipped or refused.", counted(passed_over, "is", "are"));
    }
    output.line(Emphasis::Strong, summary);
    output
}

fn result(report: &RestoreReport) -> TextOutput {
    let mut output = TextOutput::new();
    let refusals = report.findings.iter().filter(|finding| finding.kind == FindingKind::Refuse);
    output.findings("NOT RESTORED", refusals);
    let is_pending = |finding: &&Finding| matches!(finding.kind, FindingKind::Drift(_));
    output.findings("WAITING", report.findings.iter().filter(is_pending));
    output.gap();
    let written = functions_with(report, &[FindingKind::Restore, FindingKind::Record]);
    let whole = written.difference(&functions_with(report, &[FindingKind::Refuse])).count();
    output.line(Emphasis::Strong, format!("Restored {}.", count(whole)));
    output
}
