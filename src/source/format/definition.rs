//! The CustomResourceDefinition of `FederationRoute`, made from a route's own type.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::keys::RawRoute;
use super::teams::{SpecExtras, TEXT_KEY};
use crate::source::route_object::{GROUP, KIND, PLURAL, VERSION};

/// As JSON. It does not end in a newline.
pub fn definition() -> String {
    let accepted = |field: &str| format!(".status.conditions[?(@.type==\"Accepted\")].{field}");
    let columns = json!([
        {"name": "Accepted", "type": "string", "jsonPath": accepted("status")},
        {"name": "Priority", "type": "integer", "jsonPath": ".spec.priority"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Reason", "type": "string", "jsonPath": accepted("message")},
    ]);
    let schema = json!({
        "type": "object",
        "description": "One of a team's routes, for faas-federated.",
        "required": ["spec"],
        "properties": {"spec": spec(), "status": status()},
    });
    // Deleting the definition would delete every route, and so lift every team's fences and logins.
    let never_pruned = json!({
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{PLURAL}.{GROUP}"), "annotations": never_pruned},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": KIND.to_lowercase()},
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    });
    format!("{definition:#}")
}

fn spec() -> Value {
    let mut properties = properties_of::<RawRoute>();
    // The object's own name is the route's.
    properties.remove("name");
    properties.extend(properties_of::<SpecExtras>());
    let text = "In place of the other keys, apart from priority: the same as YAML text, which Kubernetes cannot rewrite.";
    properties.insert(TEXT_KEY.to_owned(), json!({"type": "string", "description": text}));
    structural(
        &json!({"type": "object", "description": "A route, as in the routing file.", "properties": properties}),
    )
}

fn properties_of<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>();
    schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
}

/// Kubernetes allows a key one type, and silently drops unknown and empty keys. Here they are
/// all kept, so that a misspelt `private` is refused and not lost.
fn structural(schema: &Value) -> Value {
    const KEEPS: &str = "x-kubernetes-preserve-unknown-fields";
    let choices = schema["anyOf"].as_array().or(schema["allOf"].as_array());
    let choices = choices.into_iter().flatten();
    let not_null = Vec::from_iter(choices.filter(|choice| choice["type"] != "null"));
    // An optional key is a choice between `null` and one other schema, which gives the type.
    let inner = if let [only] = not_null[..] { only } else { schema };
    let types = match &inner["type"] {
        Value::Array(several) => several.as_slice(),
        single => std::slice::from_ref(single),
    };
    let types =
        Vec::from_iter(types.iter().filter_map(Value::as_str).filter(|name| *name != "null"));
    let mut result = match (&types[..], inner["properties"].as_object()) {
        (["object"], Some(properties)) => {
            let converted = properties.iter().map(|(key, value)| (key.clone(), structural(value)));
            let properties = Map::from_iter(converted);
            json!({"type": "object", "properties": properties, KEEPS: true})
        }
        (["object"], None) => {
            let values = structural(&inner["additionalProperties"]);
            json!({"type": "object", "additionalProperties": values})
        }
        (["array"], _) => json!({"type": "array", "items": structural(&inner["items"])}),
        ([name @ ("boolean" | "integer")], _) => json!({"type": name}),
        _ => json!({KEEPS: true}),
    };
    result["nullable"] = true.into();
    if let Some(description) = schema.get("description") {
        result["description"] = description.clone();
    }
    result
}

fn status() -> Value {
    let text = json!({"type": "string"});
    let condition = json!({
        "type": "object",
        "required": ["type", "status"],
        "properties": {
            "type": text,
            "status": text,
            "reason": text,
            "message": text,
            "observedGeneration": {"type": "integer"},
            "lastTransitionTime": {"type": "string", "format": "date-time"},
        },
    });
    json!({
        "type": "object",
        // Flux takes an object that has no such field for healthy.
        "default": {"observedGeneration": -1},
        "properties": {
            "observedGeneration": {"type": "integer", "description": "The generation that the conditions are about."},
            "conditions": {"type": "array", "items": condition},
            "acceptedGeneration": {"type": "integer", "description": "The generation that is in force, or 0 if none has been accepted."},
            "acceptedSpec": {"type": "string", "description": "Its spec, as JSON. It stays in force while a later one is refused."},
        },
    })
}
