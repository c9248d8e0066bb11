//! `revisions`: a function's revisions, the last deployed first.

use http::Method;
use jiff::Timestamp;

use super::RemoteError;
use super::args::{Shared, function_name};
use super::client::Client;
use super::exit::Outcome;
use super::screen::{self, Field, Screen, Tone};
use crate::control::report::{Copy, Revision, Revisions};

#[derive(clap::Args)]
pub struct Arguments {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,
    #[command(flatten)]
    shared: Shared,
}

pub(super) async fn run(Arguments { name, shared }: Arguments) -> Result<Outcome, RemoteError> {
    let client = Client::new(&shared)?;
    let request = client.request(Method::GET, &format!("revisions/{name}"));
    let report: Revisions = client.send(request.query(&[("namespace", &shared.namespace)])).await?;
    if shared.json {
        screen::print_json(&report)?;
    } else {
        render(&report).print()?;
    }
    Ok(Outcome::Well)
}

fn render(Revisions { name, namespace, revisions }: &Revisions) -> Screen {
    let mut screen = Screen::new();
    // With revisions off, the one entry is the function itself.
    if revisions.iter().all(|revision| revision.backend_name == *name) {
        screen.line(Tone::Plain, format!("{name}.{namespace} is deployed without revisions."));
    }
    let headings =
        ["REVISION", "SHARE", "ALIASES", "COPIES", "CALLS", "ERRORS", "DEPLOYED", "IMAGE"];
    screen.table(headings, revisions.iter().map(row).collect());
    screen
}

fn row(revision: &Revision) -> [Field; 8] {
    let has_share = revision.share > 0.0;
    let canary = if revision.canary { " (canary)" } else { "" };
    let copy = |Copy { backend, state, .. }: &Copy| match state.as_str() {
        "ready" => backend.clone(),
        _ => format!("{backend} ({state})"),
    };
    let copies: Vec<_> = revision.copies.iter().map(copy).collect();
    let now = Timestamp::now().as_millisecond();
    [
        Field::toned(
            if has_share { Tone::Strong } else { Tone::Plain },
            format!("{}{canary}", revision.revision),
        ),
        Field::number(if has_share { screen::percent(revision.share) } else { String::new() }),
        Field::text(revision.aliases.join(", ")),
        Field::toned(if revision.ready { Tone::Plain } else { Tone::Warning }, copies.join(", ")),
        Field::number(revision.calls),
        Field::number(revision.errors),
        Field::text(revision.deployed_at.map(|time| screen::ago(time, now)).unwrap_or_default()),
        Field::text(&revision.image),
    ]
}
