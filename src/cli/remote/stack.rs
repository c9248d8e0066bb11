//! Reads from a stack file what decides where a function goes. Its environment stays here.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::RemoteError;
use super::file::read_file;
use super::substitute::substitute;
use crate::openfaas::{Deployment, Resources, TextMap};

/// A key may have no value.
type NullableMap = Option<BTreeMap<String, Option<String>>>;

#[derive(Deserialize)]
struct StackFile {
    functions: Option<BTreeMap<String, StackFunction>>,
}

#[derive(Deserialize)]
struct StackFunction {
    image: Option<String>,
    namespace: Option<String>,
    constraints: Option<Vec<String>>,
    secrets: Option<Vec<String>>,
    labels: NullableMap,
    annotations: NullableMap,
    limits: NullableMap,
    requests: NullableMap,
}

pub fn deployment(path: &Path, name: &str) -> Result<Deployment, RemoteError> {
    let bad = |cause: String| RemoteError::file(path, cause);
    let text = String::from_utf8(read_file(path)?).map_err(|_| bad("not UTF-8 text".into()))?;
    let text = substitute(&text, &|name| std::env::var(name).ok())
        .map_err(|error| bad(error.to_string()))?;
    let stack: Option<StackFile> =
        serde_saphyr::from_str(&text).map_err(|error| bad(error.without_snippet().to_string()))?;

    let mut functions = stack.and_then(|stack| stack.functions).unwrap_or_default();
    let Some(function) = functions.remove(name) else {
        let names: Vec<_> = functions.into_keys().collect();
        return Err(bad(match names.as_slice() {
            [] => "has no `functions`".into(),
            names => format!("has no function `{name}`, only {}", names.join(", ")),
        }));
    };
    Ok(Deployment {
        service: name.to_owned(),
        image: function.image.unwrap_or_default(),
        namespace: function.namespace.unwrap_or_default(),
        constraints: function.constraints.unwrap_or_default(),
        secrets: function.secrets.unwrap_or_default(),
        labels: text_map(function.labels),
        annotations: text_map(function.annotations),
        limits: resources(function.limits),
        requests: resources(function.requests),
        ..Deployment::default()
    })
}

fn text_map(map: NullableMap) -> TextMap {
    map.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect()
}

fn resources(map: NullableMap) -> Option<Resources> {
    serde_json::from_value(text_map(Some(map?)).into_iter().collect()).ok()
}
