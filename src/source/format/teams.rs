//! A team's file, and a `FederationRoute`'s `spec`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::{RawRelease, RawRoute};
use super::root::single_document;
use super::values::Priority;
use crate::source::error::{Diagnostic, shown};
use crate::source::route_object::KIND;
use crate::source::yaml::{self, Entries, Located, Node, Value};

const MAX_SPEC_BYTES: usize = 64 << 10;
const FILE_KEYS: [&str; 2] = ["routes", "releases"];
/// Those whose values are numbers. Elsewhere a fraction is text that has lost its quotes.
const FRACTION_KEYS: [&str; 3] = ["rollout", "limits", "timeout"];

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
    if spec.len() > MAX_SPEC_BYTES {
        return Err(Diagnostic::new(format!("`spec` is larger than {} KiB", MAX_SPEC_BYTES >> 10)));
    }
    let spec: serde_json::Value =
        serde_json::from_str(spec).map_err(|_| Diagnostic::new("`spec` is not JSON"))?;
    let mut texts = spec
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !FRACTION_KEYS.contains(&key.as_str()));
    if let Some((key, _)) = texts.find(|(_, value)| has_fraction(value)) {
        return Err(Diagnostic::new(format!(
            "{} has a number with a point; put it in quotes, since Kubernetes reads 1.10 as 1.1",
            shown(key)
        )));
    }
    from_spec(name, Node::from_json(spec))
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
        let (Some(name), Some((_, spec))) = (name, spec_entry) else { return Err(cause) };
        from_spec(&name, spec)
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

fn from_spec(name: &str, mut spec: Node) -> Result<RawRouteSet, Diagnostic> {
    let line = spec.line;
    let in_spec = |value| Node {
        line,
        value: Value::Map(vec![(
            Node { line, value: Value::Scalar("spec".into()) },
            Node { line, value },
        )]),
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

fn has_fraction(value: &serde_json::Value) -> bool {
    match value {
        serde_json::Value::Array(items) => items.iter().any(has_fraction),
        serde_json::Value::Object(entries) => entries.values().any(has_fraction),
        other => other.is_f64(),
    }
}
