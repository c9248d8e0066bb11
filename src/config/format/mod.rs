//! The routing file as it is typed. The doc comments on its keys are the schema's descriptions.

mod calls;
mod keys;
mod values;

pub use calls::*;
pub use keys::*;
pub use values::*;

use super::error::{Diagnostic, shown};
use super::yaml::{self, Node, Value};

const VERSION: &str = "1";

pub fn parse(text: &str) -> Result<RoutingFile, Diagnostic> {
    let mut documents = yaml::documents(text)?;
    documents.iter().try_for_each(refuse_other_files)?;
    if let Some(second) = documents.get(1) {
        return Err(Diagnostic::at(
            second.line,
            "a second YAML document starts here; one is allowed",
        ));
    }
    let Some(mut root) = documents.pop() else {
        return Err(Diagnostic::at(1, "the file is empty; it needs `auth` and `backends`"));
    };
    // Checked first, since a later version's keys would be unknown.
    if let Some(Node { line, value: Value::Scalar(version) }) = root.get("version")
        && version != VERSION
    {
        let cause = format!("unsupported version {}; this program reads version 1", shown(version));
        return Err(Diagnostic::at(*line, cause));
    }
    if let Value::Map(entries) = &mut root.value {
        let is_for_tools = |key: &str| key.starts_with("x-") || key == "$schema";
        entries.retain(|(key, _)| !key.text().is_some_and(is_for_tools));
    }
    yaml::read(&root)
}

fn refuse_other_files(root: &Node) -> Result<(), Diagnostic> {
    let has = |key| root.get(key).is_some();
    let cause = match root.get("kind").and_then(Node::text) {
        Some("ConfigMap") => {
            "this is a Kubernetes ConfigMap manifest; give the routing file that is under its `data`"
        }
        Some(_) if has("apiVersion") => "this is a Kubernetes manifest, not a routing file",
        _ if has("provider") && has("functions") => {
            "this is a faas-cli stack file, not a routing file"
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::at(root.line, cause))
}

/// The routing file's JSON Schema, for editors. It does not end in a newline.
pub fn schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    format!("{:#}", generator.into_root_schema_for::<RoutingFile>().as_value())
}
