//! Reads a stack file into deploy requests, as faas-cli does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::RemoteError;
use super::file::read_file;
use super::substitute::substitute;
use crate::openfaas::{Deployment, Resources, TextMap};

/// A key may have no value.
type NullableMap = Option<BTreeMap<String, Option<String>>>;

/// A stack file that has been read, with its variables substituted. It has at least one function.
pub struct Stack {
    path: PathBuf,
    gateway: Option<String>,
    functions: BTreeMap<String, StackFunction>,
}

/// How much of a deploy request a command needs from [`Stack::deployment`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// Only what decides where the function goes. The files that the stack names may be missing.
    Outline,
    /// The whole request, as faas-cli would send it.
    Everything,
}

#[derive(Default, Deserialize)]
struct StackFile {
    provider: Option<Provider>,
    functions: Option<BTreeMap<String, Option<StackFunction>>>,
}

#[derive(Deserialize)]
struct Provider {
    gateway: Option<String>,
}

#[derive(Default, Deserialize)]
struct StackFunction {
    image: Option<String>,
    lang: Option<String>,
    fprocess: Option<String>,
    namespace: Option<String>,
    constraints: Option<Vec<String>>,
    secrets: Option<Vec<String>>,
    environment: NullableMap,
    environment_file: Option<Vec<PathBuf>>,
    labels: NullableMap,
    annotations: NullableMap,
    limits: NullableMap,
    requests: NullableMap,
    readonly_root_filesystem: Option<String>,
}

#[derive(Default, Deserialize)]
struct EnvironmentFile {
    environment: NullableMap,
}

#[derive(Default, Deserialize)]
struct Template {
    fprocess: Option<String>,
}

impl Stack {
    /// The file that faas-cli reads if it is given none.
    pub fn default_path() -> &'static Path {
        let [usual, older] = ["stack.yaml", "stack.yml"].map(Path::new);
        if !usual.exists() && older.exists() { older } else { usual }
    }

    pub fn read(path: &Path) -> Result<Self, RemoteError> {
        let text = substitute(&read_text(path)?, &|name| std::env::var(name).ok());
        let file: StackFile = parse(path, &text.map_err(|error| RemoteError::file(path, error))?)?;
        let entries = file.functions.into_iter().flatten();
        let functions =
            BTreeMap::from_iter(entries.map(|(name, entry)| (name, entry.unwrap_or_default())));
        if functions.is_empty() {
            return Err(RemoteError::file(path, "has no `functions`"));
        }
        Ok(Self {
            path: path.to_owned(),
            gateway: file.provider.and_then(|provider| provider.gateway),
            functions,
        })
    }

    pub fn gateway(&self) -> Option<&str> {
        self.gateway.as_deref()
    }

    pub fn names(&self) -> Vec<&str> {
        self.functions.keys().map(String::as_str).collect()
    }

    /// The deploy request for the function `name`. Paths in the stack file are relative to the
    /// working directory.
    pub fn deployment(&self, name: &str, needs: Needs) -> Result<Deployment, RemoteError> {
        let function = self.functions.get(name).ok_or_else(|| {
            RemoteError::file(
                &self.path,
                format!("has no function `{name}`, only {}", self.names().join(", ")),
            )
        })?;
        let mut deployment = Deployment {
            service: name.to_owned(),
            image: with_tag(function.image.as_deref().unwrap_or_default()),
            namespace: function.namespace.clone().unwrap_or_default(),
            env_vars: text_map(&function.environment),
            constraints: function.constraints.clone().unwrap_or_default(),
            secrets: function.secrets.clone().unwrap_or_default(),
            labels: text_map(&function.labels),
            annotations: text_map(&function.annotations),
            limits: resources(&function.limits),
            requests: resources(&function.requests),
            ..Deployment::default()
        };
        let files = function.environment_file.iter().flatten();
        for path in files.filter(|path| needs == Needs::Everything || path.exists()) {
            let file: EnvironmentFile = parse(path, &read_text(path)?)?;
            deployment.env_vars.extend(text_map(&file.environment));
        }
        if needs == Needs::Everything {
            deployment.env_process = process(function)?;
        }
        let is_true = |text: &String| {
            ["true", "y", "yes", "on"].contains(&text.to_ascii_lowercase().as_str())
        };
        if function.readonly_root_filesystem.as_ref().is_some_and(is_true) {
            deployment.other.insert("readOnlyRootFilesystem".into(), true.into());
        }
        Ok(deployment)
    }
}

/// Empties the environment's values, for a request that is only explained. The keys stay, since
/// they may name backends.
pub fn without_values(mut deployment: Deployment) -> Deployment {
    for value in deployment.env_vars.values_mut() {
        value.clear();
    }
    deployment
}

/// faas-cli gives an image that has no tag the tag `latest`. An absent image stays absent.
fn with_tag(image: &str) -> String {
    let name = image.rsplit('/').next().unwrap_or(image);
    if image.is_empty() || name.contains(':') {
        image.to_owned()
    } else {
        format!("{image}:latest")
    }
}

/// The function's own `fprocess`, else its template's.
fn process(function: &StackFunction) -> Result<String, RemoteError> {
    let fprocess = function.fprocess.clone().unwrap_or_default();
    let lang = function.lang.as_deref().unwrap_or_default();
    let has_template = !lang.is_empty() && !lang.eq_ignore_ascii_case("dockerfile");
    if !fprocess.is_empty() || !has_template {
        return Ok(fprocess);
    }
    let path = Path::new("template").join(lang).join("template.yml");
    if !path.exists() {
        return Err(RemoteError::file(&path, "is missing: run `faas-cli template pull`"));
    }
    let template: Template = parse(&path, &read_text(&path)?)?;
    Ok(template.fprocess.unwrap_or_default())
}

fn read_text(path: &Path) -> Result<String, RemoteError> {
    crate::source::decode(&read_file(path)?)
        .ok_or_else(|| RemoteError::file(path, "not UTF-8 text"))
}

fn parse<T: DeserializeOwned + Default>(path: &Path, text: &str) -> Result<T, RemoteError> {
    let tree =
        crate::source::read_foreign_yaml(text).map_err(|error| RemoteError::file(path, error))?;
    // serde's own message would quote the value.
    let parsed: Option<T> = serde_path_to_error::deserialize(tree).map_err(|error| {
        RemoteError::file(path, format!("`{}` has the wrong shape", error.path()))
    })?;
    Ok(parsed.unwrap_or_default())
}

fn text_map(map: &NullableMap) -> TextMap {
    map.iter()
        .flatten()
        .map(|(key, value)| (key.clone(), value.clone().unwrap_or_default()))
        .collect()
}

/// faas-cli sends only the amounts that it knows, and that are not empty.
fn resources(map: &NullableMap) -> Option<Resources> {
    let mut amounts = text_map(map);
    amounts.retain(|key, amount| ["memory", "cpu"].contains(&key.as_str()) && !amount.is_empty());
    if amounts.is_empty() {
        return None;
    }
    serde_json::from_value(amounts.into_iter().collect()).ok()
}
