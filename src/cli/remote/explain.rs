//! `explain`: the routes that match a function, each backend's verdict, and the next call.

use std::path::PathBuf;

use http::{Method, StatusCode};

use super::RemoteError;
use super::args::{CommonArgs, function_name};
use super::client::FederatorClient;
use super::exit::Exit;
use super::stack::{self, Needs, Stack};
use super::text::{self, Emphasis, TableCell, TextOutput};
use crate::api::report::{BackendVerdict, CallPlan, Explanation};
use crate::cli::output::warn;
use crate::cli::parse::key_value;
use crate::openfaas::Deployment;

const PREVIEW: &str = "Explain a deploy";
const CALL: &str = "Explain a call";
const DEPLOY_FLAGS: [&str; 4] = ["stack", "annotation", "constraint", "image"];

#[derive(clap::Args)]
pub struct ExplainArgs {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,
    #[command(flatten)]
    common: CommonArgs,
    /// Take the function from this stack file
    #[arg(short = 'f', long = "yaml", value_name = "FILE", help_heading = PREVIEW)]
    stack: Option<PathBuf>,
    /// With this annotation; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value, help_heading = PREVIEW)]
    annotation: Vec<(String, String)>,
    /// With this constraint, such as 'federation.region == us'; may be repeated
    #[arg(long, help_heading = PREVIEW)]
    constraint: Vec<String>,
    /// With this image, whose tag names the revision
    #[arg(long, help_heading = PREVIEW)]
    image: Option<String>,
    /// With this header; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = header, help_heading = CALL, conflicts_with_all = DEPLOY_FLAGS)]
    header: Vec<(String, String)>,
    /// With this method [default: POST]
    #[arg(long, help_heading = CALL, conflicts_with_all = DEPLOY_FLAGS)]
    method: Option<String>,
    /// With this path and query after the function's name
    #[arg(long, help_heading = CALL, conflicts_with_all = DEPLOY_FLAGS)]
    path: Option<String>,
}

/// Parses `KEY=VALUE`, or `KEY: VALUE` as curl takes it.
fn header(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once(':').filter(|(name, _)| !name.contains('=')) {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => key_value(text),
    }
}

impl ExplainArgs {
    fn describes_a_deploy(&self) -> bool {
        self.stack.is_some()
            || self.image.is_some()
            || !self.annotation.is_empty()
            || !self.constraint.is_empty()
    }

    fn deployment(&self, stack: Option<&Stack>) -> Result<Deployment, RemoteError> {
        let (name, suffix) = match self.name.rsplit_once('.') {
            Some((name, namespace)) => (name, Some(namespace)),
            None => (self.name.as_str(), None),
        };
        let mut deployment = match stack {
            Some(stack) => stack::without_values(stack.deployment(name, Needs::Outline)?),
            None => Deployment {
                service: name.to_owned(),
                image: format!("{name}:latest"),
                ..Deployment::default()
            },
        };
        if let Some(namespace) = self.common.namespace.as_deref().or(suffix) {
            deployment.namespace = namespace.to_owned();
        }
        if let Some(image) = &self.image {
            deployment.image.clone_from(image);
        }
        deployment.annotations.extend(self.annotation.iter().cloned());
        // faas-cli ignores the flag if the stack file has constraints.
        if deployment.constraints.is_empty() {
            deployment.constraints.clone_from(&self.constraint);
        }
        Ok(deployment)
    }
}

pub(super) async fn run(mut arguments: ExplainArgs) -> Result<Exit, RemoteError> {
    let stack = arguments.stack.as_deref().map(Stack::read).transpose()?;
    arguments.common.default_to(stack.as_ref().and_then(Stack::gateway));
    let explanation = fetch(&arguments, stack.as_ref()).await?;
    if arguments.common.json {
        text::print_json(&explanation)?;
    } else {
        render(&explanation, arguments.describes_a_deploy()).print()?;
    }
    Ok(Exit::attention_if(explanation.refusal.is_some()))
}

async fn fetch(arguments: &ExplainArgs, stack: Option<&Stack>) -> Result<Explanation, RemoteError> {
    let client = FederatorClient::new(&arguments.common)?;
    let headers =
        arguments.header.iter().map(|(name, value)| ("header", format!("{name}={value}")));
    let headers = Vec::from_iter(headers);
    let about_the_call = |method, route: &str| {
        let request = client.request(method, route).query(&headers);
        request.query(&[("method", &arguments.method), ("path", &arguments.path)])
    };
    if !arguments.describes_a_deploy() {
        let request = about_the_call(Method::GET, &format!("explain/{}", arguments.name));
        match client.send(request.query(&[("namespace", &arguments.common.namespace)])).await {
            // It is not deployed, so explain a plain deploy of it.
            Err(RemoteError::ErrorResponse { status: StatusCode::NOT_FOUND, .. }) => {}
            Err(
                doubt @ RemoteError::ErrorResponse {
                    status: StatusCode::SERVICE_UNAVAILABLE, ..
                },
            ) => {
                warn(&doubt.to_string());
            }
            answer => return answer,
        }
    }
    client.send(about_the_call(Method::POST, "explain").json(&arguments.deployment(stack)?)).await
}

fn render(explanation: &Explanation, is_preview: bool) -> TextOutput {
    let Explanation { name, namespace, routes, .. } = explanation;
    let mut output = TextOutput::new();
    let state = if !explanation.deployed {
        "is not deployed. This is what a deploy would do."
    } else if is_preview {
        "is deployed. This is what deploying it again would do."
    } else {
        "is deployed."
    };
    let dot = if namespace.is_empty() { "" } else { "." };
    output.line(Emphasis::Strong, format!("{name}{dot}{namespace} {state}"));
    if let Some(refusal) = &explanation.refusal {
        output.line(Emphasis::Bad, format!("A deploy would be refused: {refusal}"));
    }

    if let Some(refusal) = &explanation.call_refusal {
        output.line(Emphasis::Bad, format!("The call would be refused: {refusal}"));
    }
    for trouble in &explanation.troubles {
        output.line(Emphasis::Bad, format!("Trouble: {trouble}"));
    }
    let calls = &explanation.call_settings;
    for warning in &explanation.warnings {
        output.line(Emphasis::Warning, format!("warning: {warning}"));
    }
    let by = |route: &Option<String>| route.as_ref().map(|route| format!("by route {route}"));
    let steps: Vec<_> = routes.rollout.iter().copied().map(text::percent).collect();
    let facts = [
        ("Backends", by(&routes.backends).or_else(|| Some("no route names any".into()))),
        ("Namespace", by(&routes.namespace)),
        ("Revisions", by(&routes.revisions)),
        ("Calls", by(&routes.calls)),
        ("Rollout", Some(steps.join(", then "))),
        ("Copies", Some(explanation.copies.clone())),
        ("Strategy", Some(explanation.strategy.clone())),
        ("Private", calls.private.then(|| "calls need a login".into())),
        ("Sticky", calls.sticky.as_ref().map(|key| format!("by {key}"))),
        (
            "Picker",
            calls
                .picker
                .as_ref()
                .map(|name| format!("{name}, which may choose otherwise than below")),
        ),
        ("Pinning", calls.ignores_pins.then(|| "off".into())),
        ("CORS", calls.cors.clone()),
        ("Limits", calls.limits.clone()),
        ("Timeout", calls.timeout.clone()),
    ];
    let mut rows = Vec::new();
    for (name, fact) in facts {
        if let Some(fact) = fact.filter(|fact| !fact.is_empty()) {
            rows.push([TableCell::text(name), TableCell::text(fact)]);
        }
    }
    for (key, value) in &explanation.annotations {
        rows.push([TableCell::text("Annotation"), TableCell::text(format!("{key}={value}"))]);
    }
    output.table(["", ""], rows);

    let backends = explanation.backends.iter().map(candidate_row).collect();
    output.table(["BACKEND", "VERDICT", "COPY", "WHY"], backends);
    let own_values = explanation.backends.iter().flat_map(|backend| {
        backend.overrides.iter().map(|what| [TableCell::text(&backend.name), TableCell::text(what)])
    });
    output.table(["BACKEND", "HAS ITS OWN"], own_values.collect());
    let rules = (1..).zip(&calls.rules).map(|(number, rule)| {
        let verdict = if explanation.rules_met.contains(&number) { "applies" } else { "" };
        [
            TableCell::text(number),
            TableCell::text(rule),
            TableCell::emphasized(Emphasis::Good, verdict),
        ]
    });
    output.table(["RULE", "SENDS", "TO THIS CALL"], rules.collect());
    output.table(
        ["NEXT CALL", "REVISION", "SHARE"],
        explanation.calls.iter().map(call_row).collect(),
    );
    output.table(
        ["IN THAT ORDER", "REVISION", "BECAUSE"],
        explanation.calls.iter().flat_map(reason_rows).collect(),
    );
    super::progress::table(&mut output, &explanation.progress);
    output
}

fn candidate_row(candidate: &BackendVerdict) -> [TableCell; 4] {
    [
        TableCell::text(&candidate.name),
        if candidate.kept {
            TableCell::emphasized(Emphasis::Good, "kept")
        } else {
            TableCell::text("dropped")
        },
        match candidate.state {
            Some(state) => TableCell::state(state),
            None => TableCell::emphasized(Emphasis::Warning, ""),
        },
        TableCell::text(&candidate.reason),
    ]
}

fn reason_rows(call: &CallPlan) -> impl Iterator<Item = [TableCell; 3]> {
    call.backends.iter().filter_map(|name| {
        let revision = call.revision.as_deref().unwrap_or_default();
        Some([name.as_str(), revision, call.reasons.get(name)?].map(TableCell::text))
    })
}

fn call_row(call: &CallPlan) -> [TableCell; 3] {
    [
        match call.backends.as_slice() {
            [] => TableCell::emphasized(Emphasis::Bad, "no copy can take it"),
            backends => TableCell::text(backends.join(", then ")),
        },
        TableCell::text(call.revision.as_deref().unwrap_or_default()),
        TableCell::number(
            call.revision.as_ref().map(|_| text::percent(call.share)).unwrap_or_default(),
        ),
    ]
}
