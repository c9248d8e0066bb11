//! A request to deploy a function.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{FunctionId, TextMap, json, quantity};

/// The body of a deploy, as a client sends it and as a backend is sent it. Unknown fields are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Deployment {
    pub service: String,
    pub image: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub env_process: String,
    #[serde(skip_serializing_if = "TextMap::is_empty")]
    pub env_vars: TextMap,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    pub labels: TextMap,
    pub annotations: TextMap,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Resources>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<Resources>,
    /// Fields that only the backend understands.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Deployment {
    /// The function's name, in the namespace that the request gives.
    pub fn id(&self) -> FunctionId {
        FunctionId::new(self.namespace.as_str(), self.service.as_str())
    }

    /// The function's command: its `envProcess`, or else its variable `fprocess`.
    pub fn fprocess(&self) -> Option<&str> {
        [Some(&self.env_process), self.env_vars.get("fprocess")]
            .into_iter()
            .flatten()
            .map(|process| process.trim())
            .find(|process| !process.is_empty())
    }
}

impl json::Request for Deployment {
    const FIELDS: &'static [&'static str] = &[
        "service",
        "image",
        "namespace",
        "envProcess",
        "envVars",
        "constraints",
        "secrets",
        "labels",
        "annotations",
        "limits",
        "requests",
    ];
}

/// CPU, memory and whatever else a provider meters, as it was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Resources(Map<String, Value>);

impl Resources {
    pub fn memory(&self) -> Option<&str> {
        self.amount("memory")
    }

    pub fn cpu(&self) -> Option<&str> {
        self.amount("cpu")
    }

    fn amount(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        value.as_str().filter(|text| !text.is_empty())
    }

    /// What a function counts for against `max_memory`: its request, else its limit, else 0.
    pub fn reserved_memory(requests: Option<&Self>, limits: Option<&Self>) -> u64 {
        Self::memory_bytes(requests).or(Self::memory_bytes(limits)).unwrap_or(0)
    }

    /// The memory in bytes. faas-netes reads an unset amount back as 0.
    pub fn memory_bytes(resources: Option<&Self>) -> Option<u64> {
        quantity::bytes(resources?.memory()?).filter(|bytes| *bytes > 0)
    }
}
