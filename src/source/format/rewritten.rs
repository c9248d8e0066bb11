//! Finds what Kubernetes may have rewritten in a `FederationRoute`.
//!
//! Kubernetes reads a manifest as YAML 1.1, and stores JSON. So a bare `1.10` becomes `1.1`,
//! `0123456` becomes `42798`, and `NO` becomes `false`. A value that arrives as a number shows
//! that. A key arrives as text either way, so `"1.1"` may have been typed as `1.10`.

use crate::source::error::{Diagnostic, shown};
use crate::source::yaml::{Node, Value};

/// The keys whose values are numbers or booleans, with all that lies below them.
const NUMERIC_KEYS: [&str; 10] = [
    "priority",
    "copies",
    "weights",
    "revisions",
    "keep_revisions",
    "eject_after",
    "rollout",
    "pinning",
    "private",
    "timeout",
];
const TRUE: [&str; 11] = ["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"];
const FALSE: [&str; 11] =
    ["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"];

/// Gives a spec's numbers the values that Kubernetes gives them. Refuses text that may have changed.
pub fn read_as_kubernetes(spec: &mut Node) -> Result<(), Diagnostic> {
    visit(spec, &mut Vec::new())
}

fn visit(node: &mut Node, path: &mut Vec<String>) -> Result<(), Diagnostic> {
    match &mut node.value {
        Value::Empty(_) => {}
        Value::Scalar(text) => match rewritten(text).filter(|_| node.is_bare) {
            Some(number) if takes_number(path) => *text = number,
            Some(_) => {
                let cause = format!(
                    "`spec.{}` is read as the number or boolean {}, which may not be what was typed. \
                     Put it in quotes",
                    path.join("."),
                    shown(text)
                );
                return Err(Diagnostic::at(node.line, cause));
            }
            None => {}
        },
        Value::List(items) => items.iter_mut().try_for_each(|item| visit(item, path))?,
        Value::Map(entries) => {
            for (key, value) in entries {
                check_key(key, path)?;
                path.push(shown(key.text().unwrap_or_default()).trim_matches('`').to_owned());
                visit(value, path)?;
                path.pop();
            }
        }
    }
    Ok(())
}

fn check_key(key: &Node, path: &[String]) -> Result<(), Diagnostic> {
    let text = key.text().unwrap_or_default();
    // Kubernetes writes a very large or very small fraction as in `1e+06`.
    let has_exponent = text.contains("e+") || text.contains("e-");
    if !rewritten(text).is_some_and(|result| key.is_bare || result == text || has_exponent) {
        return Ok(());
    }
    let cause = format!(
        "the key {} in `spec.{}` may not be what was typed, since Kubernetes turns a key such as \
         1.10 into \"1.1\". Give the route as text, under `spec.yaml`",
        shown(text),
        path.join(".")
    );
    Err(Diagnostic::at(key.line, cause))
}

fn takes_number(path: &[String]) -> bool {
    match Vec::from_iter(path.iter().map(String::as_str))[..] {
        ["limits", "inflight" | "rate" | "burst"] | ["cors", "credentials"] => true,
        // These are the weights of revisions.
        ["releases", _, "current", _] | ["releases", _, "aliases", _, _] => true,
        [first, ..] => NUMERIC_KEYS.contains(&first),
        [] => false,
    }
}

/// What Kubernetes makes of a bare scalar. `None` if it leaves it as text.
fn rewritten(text: &str) -> Option<String> {
    if TRUE.contains(&text) || FALSE.contains(&text) {
        return Some(TRUE.contains(&text).to_string());
    }
    if [".inf", "+.inf", "-.inf", ".nan"].contains(&text.to_ascii_lowercase().as_str()) {
        return Some(text.to_ascii_lowercase());
    }
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let digits = text.replace('_', "");
    let fraction = || digits.parse::<f64>().ok().filter(|number| number.is_finite());
    integer(&digits).map(|number| number.to_string()).or_else(|| Some(fraction()?.to_string()))
}

/// A leading zero makes it octal.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let with_radix = |(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)].into_iter().find_map(with_radix);
    let (digits, radix) = prefixed.unwrap_or((&unsigned, 10));
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(if text.starts_with('-') { -size } else { size })
}
