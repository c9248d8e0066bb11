//! What a routing file and a team's file have in common: one document, of a known version.

use crate::source::error::{Diagnostic, shown};
use crate::source::yaml::{self, Node, Value};

const VERSION: &str = "1";

/// Without the keys that are for other tools.
pub fn single_document(text: &str, if_empty: &str) -> Result<Node, Diagnostic> {
    let mut documents = yaml::documents(text)?;
    documents.iter().try_for_each(refuse_other_files)?;
    if let Some(second) = documents.get(1) {
        return Err(Diagnostic::at(
            second.line,
            "a second YAML document starts here; one is allowed",
        ));
    }
    let mut root = documents.pop().ok_or_else(|| Diagnostic::at(1, if_empty))?;
    // Checked first, since a later version's keys would be unknown.
    if let Some(Node { line, value: Value::Scalar(version), .. }) = root.get("version")
        && version != VERSION
    {
        let cause = format!("unsupported version {}; this program reads version 1", shown(version));
        return Err(Diagnostic::at(*line, cause));
    }
    root.take(|key| key.starts_with("x-") || key == "$schema");
    Ok(root)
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
