//! A team's file, and a `FederationRoute`'s `spec`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::{RawRelease, RawRoute};
use super::rewritten::read_as_kubernetes;
use super::root::single_document;
use super::values::Priority;
use crate::source::error::{Diagnostic, shown};
use crate::source::route_object::KIND;
use crate::source::yaml::{self, Entries, Located, Node, Value};

const MAX_SPEC_BYTES: usize = 64 << 10;
const FILE_KEYS: [&str; 2] = ["routes", "releases"];
/// The key of a `spec` that holds the rest of it as text, which Kubernetes leaves as it was typed.
pub const TEXT_KEY: &str = "yaml";

pub struct RawRouteSet {
    /// An object's. Empty for a file.
    pub name: String,
    pub priority: i32,
    pub routes: Vec<Located<RawRoute>>,
    pub releases: Entries<RawRelease>,
}

#[derive(Deserialize)]
struct TeamFile {
    routes: Option<Vec<Located<RawRoute>>>,
    #[serde(default)]
    releases: Entries<RawRelease>,
}

/// What a `spec` has besides a route's keys.
#[derive(Deserialize, JsonSchema)]
pub struct SpecExtras {
    /// The highest comes first, and then the names in order. Omitted: 0.
    priority: Option<Priority>,
    /// Which revisions take a function's calls, by NAME or NAME.NAMESPACE.
    #[serde(default)]
    releases: Entries<RawRelease>,
}

/// So that errors name a key as `spec.KEY`.
#[derive(Deserialize)]
struct InSpec<T> {
    spec: T,
}

pub fn team_file(text: &str) -> Result<RawRouteSet, Diagnostic> {
    const EMPTY: &str = "the file is empty; write `routes: []` for no routes";
    let mut root = single_document(text, EMPTY)?;
    root.take(|key| key == "version");
    if let Value::Map(entries) = &root.value
        && let Some((key, _)) =
            entries.iter().find(|(key, _)| !key.text().is_some_and(|key| FILE_KEYS.contains(&key)))
    {
        let cause = format!(
            "a team's file has only `routes` and `releases`, not {}",
            shown(key.text().unwrap_or_default())
        );
        return Err(Diagnostic::at(key.line, cause));
    }
    let TeamFile { routes, releases } = yaml::read(&root)?;
    // A file that was cut short must not lift its fences.
    if routes.is_none() && releases.0.is_empty() {
        return Err(Diagnostic::at(root.line, EMPTY));
    }
    Ok(RawRouteSet {
        name: String::new(),
        priority: 0,
        routes: routes.unwrap_or_default(),
        releases,
    })
}

/// `spec` is JSON, as the API server gives it.
pub fn route_object(name: &str, spec: &str) -> Result<RawRouteSet, Diagnostic> {
    from_spec(name, parse_spec(spec)?)
}

/// Refuses a `spec` in which Kubernetes may have rewritten something.
pub fn refuse_if_rewritten(spec: &str) -> Result<(), Diagnostic> {
    read_as_kubernetes(&mut parse_spec(spec)?)
}

fn parse_spec(spec: &str) -> Result<Node, Diagnostic> {
    if spec.len() > MAX_SPEC_BYTES {
        return Err(Diagnostic::new(format!("`spec` is larger than {} KiB", MAX_SPEC_BYTES >> 10)));
    }
    serde_json::from_str(spec)
        .map(Node::from_json)
        .map_err(|_| Diagnostic::new("`spec` is not JSON"))
}

/// A team's file, or manifests.
pub fn team_upload(text: &str) -> Result<Vec<RawRouteSet>, Diagnostic> {
    let documents = yaml::documents(text)?;
    if documents.iter().all(|root| root.get("kind").is_none()) {
        return team_file(text).map(|set| vec![set]);
    }
    let object = |mut root: Node| {
        let name = root
            .get("metadata")
            .and_then(|metadata| metadata.get("name")?.text())
            .map(str::to_owned);
        let cause = Diagnostic::at(root.line, format!("a {KIND} needs `metadata.name` and `spec`"));
        let spec_entry = root.take(|key| key == "spec").pop();
        let (Some(name), Some((_, mut spec))) = (name, spec_entry) else { return Err(cause) };
        // This runs first, since it changes `spec`. Its error counts only if the keys are valid.
        let rewrite_check = read_as_kubernetes(&mut spec);
        from_spec(&name, spec).and_then(|set| rewrite_check.map(|()| set))
    };
    let manifests: Vec<Node> = documents.into_iter().flat_map(items).collect();
    let is_ours = |root: &Node| root.get("kind").and_then(Node::text) == Some(KIND);
    if let Some(other) = manifests.first()
        && !manifests.iter().any(is_ours)
    {
        return Err(Diagnostic::at(other.line, format!("none of these manifests is a {KIND}")));
    }
    manifests.into_iter().filter(is_ours).map(object).collect()
}

/// `kubectl get` wraps several objects in a list.
fn items(mut root: Node) -> Vec<Node> {
    match root.take(|key| key == "items").pop() {
        Some((_, Node { value: Value::List(items), .. })) => items,
        _ => vec![root],
    }
}

/// The spec itself, or what its [`TEXT_KEY`] holds. Only `priority` may stand beside that key.
fn unwrapped(mut spec: Node) -> Result<Node, Diagnostic> {
    let Some((key, text)) = spec.take(|key| key == TEXT_KEY).pop() else { return Ok(spec) };
    let priority = spec.take(|key| key == "priority");
    let has_others = matches!(&spec.value, Value::Map(others) if !others.is_empty());
    let Some(text) = text.text().filter(|_| !has_others) else {
        let cause =
            "`spec.yaml` must be text, after a `|`, and only `priority` may stand beside it";
        return Err(Diagnostic::at(key.line, cause));
    };
    let mut route = single_document(text, "it is empty").map_err(|diagnostic| {
        let line = diagnostic.line.unwrap_or(1);
        Diagnostic::at(key.line, format!("line {line} of `spec.yaml`: {}", diagnostic.cause))
    })?;
    route.move_down(key.line);
    if let Value::Map(entries) = &mut route.value {
        entries.extend(priority);
    }
    Ok(route)
}

fn from_spec(name: &str, spec: Node) -> Result<RawRouteSet, Diagnostic> {
    let mut spec = unwrapped(spec)?;
    let line = spec.line;
    let in_spec = |value| {
        let key = Node::new(line, Value::Scalar("spec".into()));
        Node::new(line, Value::Map(vec![(key, Node::new(line, value))]))
    };
    if !matches!(spec.value, Value::Map(_)) {
        return Err(Diagnostic::at(line, "`spec` must be a route"));
    }
    let extras = Value::Map(spec.take(|key| key == "priority" || key == "releases"));
    let InSpec { spec: SpecExtras { priority, releases } } = yaml::read(&in_spec(extras))?;
    let InSpec::<Located<RawRoute>> { spec: mut route } = yaml::read(&in_spec(spec.value))?;
    route.value.name = Some(Located { line, value: name.to_owned() });
    Ok(RawRouteSet {
        name: name.to_owned(),
        priority: priority.map_or(0, |given| given.0),
        routes: vec![route],
        releases,
    })
}
