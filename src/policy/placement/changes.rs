//! What a deploy would change in a copy, as far as the copy's backend gives its fields back.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::openfaas::name::quoted;
use crate::openfaas::{Deployment, FunctionStatus, NAME_LABEL, Resources, TextMap, quantity};

/// The labels and annotations that a provider adds by itself.
const PROVIDERS_OWN: [&str; 4] =
    [NAME_LABEL, "uid", "prometheus.io.scrape", "com.openfaas.function.spec"];
/// The variables that faasd reads back from the image, or sets by itself.
const IMAGES_OWN: [&str; 2] = ["PATH", "fprocess"];

/// One line for each difference, apart from the image. No line has a value of the environment.
pub fn between(running: &FunctionStatus, sent: &Deployment) -> Vec<String> {
    let mut changes = Vec::new();
    list_changes("secret", &running.secrets, &sent.secrets, &mut changes);
    map_changes("label", &running.labels, &sent.labels, &mut changes);
    map_changes("annotation", &running.annotations, &sent.annotations, &mut changes);
    for (kind, before, after) in
        [("limit", &running.limits, &sent.limits), ("request", &running.requests, &sent.requests)]
    {
        map_changes(kind, &amounts(before.as_ref()), &amounts(after.as_ref()), &mut changes);
    }

    let given = |field: &str| running.other.get(field).filter(|value| !value.is_null());
    let process = given("envProcess").and_then(Value::as_str).and_then(non_empty);
    changes.extend(change("fprocess", process, sent.fprocess()));
    if let Some(Ok(before)) =
        given("constraints").cloned().map(serde_json::from_value::<Vec<String>>)
    {
        list_changes("constraint", &before, &sent.constraints, &mut changes);
    }
    let is_read_only = |value: Option<&Value>| value == Some(&Value::Bool(true));
    if is_read_only(given("readOnlyRootFilesystem"))
        && !is_read_only(sent.other.get("readOnlyRootFilesystem"))
    {
        changes.push("the root file system becomes writable".to_owned());
    }
    if let Some(Ok(before)) = given("envVars").cloned().map(serde_json::from_value::<TextMap>) {
        environment_changes(&before, &sent.env_vars, &mut changes);
    }
    changes
}

fn list_changes(kind: &str, before: &[String], after: &[String], changes: &mut Vec<String>) {
    for (verb, holder, other) in [("dropped", before, after), ("added", after, before)] {
        let only_here = holder.iter().filter(|item| !other.contains(item));
        changes.extend(only_here.map(|item| format!("{kind} {} is {verb}", quoted(item))));
    }
}

fn map_changes(kind: &str, before: &TextMap, after: &TextMap, changes: &mut Vec<String>) {
    for key in keys_of(before, after, &PROVIDERS_OWN) {
        let [before, after] = [before, after].map(|map| map.get(key).map(String::as_str));
        changes.extend(change(&format!("{kind} {}", quoted(key)), before, after));
    }
}

fn environment_changes(before: &TextMap, after: &TextMap, changes: &mut Vec<String>) {
    for key in keys_of(before, after, &IMAGES_OWN) {
        let verb = match (before.get(key), after.get(key)) {
            (before, after) if before == after => continue,
            (None, _) => "is added",
            (_, None) => "is dropped, unless the image sets it",
            _ => "gets another value",
        };
        changes.push(format!("env {} {verb}", quoted(key)));
    }
}

fn keys_of<'a>(before: &'a TextMap, after: &'a TextMap, ignored: &[&str]) -> BTreeSet<&'a String> {
    before.keys().chain(after.keys()).filter(|key| !ignored.contains(&key.as_str())).collect()
}

fn change(field: &str, before: Option<&str>, after: Option<&str>) -> Option<String> {
    let shown = |value: Option<&str>| value.map_or("nothing".to_owned(), quoted);
    (before != after).then(|| format!("{field} goes from {} to {}", shown(before), shown(after)))
}

fn non_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// The amounts in one spelling each, since backends give them back in spellings of their own.
/// faas-netes gives an unset amount back as 0.
fn amounts(resources: Option<&Resources>) -> TextMap {
    const MEBIBYTE: u64 = 1 << 20;
    let memory = resources.and_then(Resources::memory).and_then(quantity::bytes);
    let memory = memory.filter(|bytes| *bytes > 0).map(|bytes| match bytes % MEBIBYTE {
        0 => format!("{}Mi", bytes / MEBIBYTE),
        _ => bytes.to_string(),
    });
    let cpu = resources.and_then(Resources::cpu).filter(|text| *text != "0").map(|text| {
        text.parse().map_or(text.to_owned(), |cores: f64| format!("{}m", (cores * 1e3).round()))
    });
    let named = [("memory", memory), ("cpu", cpu)].into_iter();
    named.filter_map(|(key, amount)| Some((key.to_owned(), amount?))).collect()
}
