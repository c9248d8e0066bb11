//! `revisions`: a function's revisions, the last deployed first.

use http::Method;
use jiff::Timestamp;

use super::RemoteError;
use super::args::{CommonArgs, function_name};
use super::client::FederatorClient;
use super::exit::Exit;
use super::text::{self, Emphasis, TableCell, TextOutput};
use crate::api::report::{
    CopyReport, CopyState, Progress, ProgressState, RevisionReport, RevisionsReport,
};

use crate::model::RoleName;

#[derive(clap::Args)]
pub struct RevisionsArgs {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,

    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(
    RevisionsArgs { name, common }: RevisionsArgs,
) -> Result<Exit, RemoteError> {
    let client = FederatorClient::new(&common)?;
    let request = client.request(Method::GET, &format!("revisions/{name}"));
    let report: RevisionsReport =
        client.send(request.query(&[("namespace", &common.namespace)])).await?;
    show(&report, &common)?;
    Ok(Exit::Success)
}

pub(super) fn show(report: &RevisionsReport, common: &CommonArgs) -> std::io::Result<()> {
    if common.json { text::print_json(report) } else { render(report).print() }
}

fn render(
    RevisionsReport { name, namespace, revisions, progress, .. }: &RevisionsReport,
) -> TextOutput {
    let mut output = TextOutput::new();
    // With revisions off, the one entry is the function itself.
    if revisions.iter().all(|revision| revision.backend_name == *name) {
        output.line(Emphasis::Plain, format!("{name}.{namespace} is deployed without revisions."));
    }
    let headings =
        ["REVISION", "SHARE", "ALIASES", "COPIES", "CALLS", "ERRORS", "DEPLOYED", "IMAGE"];
    output.table(headings, revisions.iter().map(row).collect());
    output.gap();
    let is_news =
        |last: &&Progress| !matches!(last.state, ProgressState::Done | ProgressState::Unknown);
    if let Some(last) = progress.as_ref().filter(is_news) {
        output.line(last.state.into(), super::progress::line(last));
    }
    for earlier in revisions.iter().skip(1).filter(|revision| revision.withdrawn) {
        let why = earlier.note.as_deref().unwrap_or("withdrawn");
        output.line(Emphasis::Plain, format!("{name}.{namespace} {}: {why}", earlier.revision));
    }
    output
}

fn row(revision: &RevisionReport) -> [TableCell; 8] {
    let has_share = revision.share > 0.0;
    let suffix = match revision.role {
        RoleName::Current | RoleName::Spare | RoleName::FormerCanary => String::new(),
        RoleName::OnTrial => " (canary)".to_owned(),
        role => format!(" ({role})"),
    };
    let copy = |CopyReport { backend, state, .. }: &CopyReport| match state {
        CopyState::Ready => backend.clone(),
        _ => format!("{backend} ({state})"),
    };
    let copies: Vec<_> = revision.copies.iter().map(copy).collect();
    let now = Timestamp::now().as_millisecond();
    [
        TableCell::emphasized(
            if has_share { Emphasis::Strong } else { Emphasis::Plain },
            format!("{}{suffix}", revision.revision),
        ),
        TableCell::number(if has_share { text::percent(revision.share) } else { String::new() }),
        TableCell::text(revision.aliases.join(", ")),
        TableCell::emphasized(
            if revision.ready { Emphasis::Plain } else { Emphasis::Warning },
            copies.join(", "),
        ),
        TableCell::number(revision.calls),
        TableCell::number(revision.errors),
        TableCell::text(revision.deployed_at.map(|time| text::ago(time, now)).unwrap_or_default()),
        TableCell::text(&revision.image),
    ]
}
