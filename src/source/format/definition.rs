//! The CustomResourceDefinition of `FederationRoute`, made from a route's own type.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::keys::RawRoute;
use super::teams::SpecExtras;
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
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        // Deleting it would delete every route, and so lift every team's fences and logins.
        "metadata": {"name": format!("{PLURAL}.{GROUP}"), "annotations": {"helm.sh/resource-policy": "keep"}},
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
    let filled = Vec::from_iter(choices.into_iter().flatten().filter(|own| own["type"] != "null"));
    let own = if let [only] = filled[..] { only } else { schema };
    let types = own["type"].as_array().map_or(std::slice::from_ref(&own["type"]), Vec::as_slice);
    let types =
        Vec::from_iter(types.iter().filter_map(Value::as_str).filter(|name| *name != "null"));
    let mut result = match (&types[..], own["properties"].as_object()) {
        (["object"], Some(properties)) => {
            let properties =
                Map::from_iter(properties.iter().map(|(key, own)| (key.clone(), structural(own))));
            json!({"type": "object", "properties": properties, KEEPS: true})
        }
        (["object"], None) => {
            json!({"type": "object", "additionalProperties": structural(&own["additionalProperties"])})
        }
        (["array"], _) => json!({"type": "array", "items": structural(&own["items"])}),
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
        "properties": {
            "conditions": {"type": "array", "items": condition},
            "acceptedGeneration": {"type": "integer", "description": "The generation that is in force, or 0 if none has been accepted."},
            "acceptedSpec": {"type": "string", "description": "Its spec, as JSON. It stays in force while a later one is refused."},
        },
    })
}
