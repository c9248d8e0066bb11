//! The smaller messages of the `/system/` API.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{Request, null_as_default};
use super::{Deployment, NAME_LABEL, Resources, TextMap};

/// One entry of a listing, or the answer to a status request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FunctionStatus {
    pub name: String,
    pub image: String,
    pub namespace: String,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    #[serde(deserialize_with = "null_as_default")]
    pub labels: TextMap,
    #[serde(deserialize_with = "null_as_default")]
    pub annotations: TextMap,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Resources>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<Resources>,
    pub replicas: u64,
    pub available_replicas: u64,
    pub invocation_count: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl FunctionStatus {
    /// How a provider lists a function, apart from its counts. It leaves out the environment and
    /// the constraints, as faas-netes does.
    pub fn of(deployment: &Deployment, created_at: jiff::Timestamp) -> Self {
        let mut labels = deployment.labels.clone();
        labels.insert(NAME_LABEL.into(), deployment.service.clone());
        let process = deployment.fprocess().map(|process| ("envProcess".into(), process.into()));
        Self {
            name: deployment.service.clone(),
            image: deployment.image.clone(),
            namespace: deployment.namespace.clone(),
            secrets: deployment.secrets.clone(),
            labels,
            annotations: deployment.annotations.clone(),
            limits: deployment.limits.clone(),
            requests: deployment.requests.clone(),
            created_at: Some(format!("{created_at:.0}")),
            other: process.into_iter().collect(),
            ..Self::default()
        }
    }
}

/// The body of `DELETE /system/functions`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeleteRequest {
    pub function_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

impl Request for DeleteRequest {
    const FIELDS: &'static [&'static str] = &["functionName", "namespace"];
}

/// The body of `POST /system/scale-function/NAME`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScaleRequest {
    pub service_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub replicas: u64,
}

impl Request for ScaleRequest {
    const FIELDS: &'static [&'static str] = &["serviceName", "namespace", "replicas"];
}

/// The body of a write to `/system/secrets`, or an entry of that listing, which has no value.
///
/// It has no `Debug`, so that its value cannot reach a log.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Secret {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// The value in Base64. If both are given, this wins over `value`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub raw_value: String,
}

impl Request for Secret {
    const FIELDS: &'static [&'static str] = &["name", "namespace", "value", "rawValue"];
}

/// A namespace, as `/system/namespace/` takes and gives it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Namespace {
    pub name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub labels: TextMap,
    #[serde(deserialize_with = "null_as_default")]
    pub annotations: TextMap,
}

impl Request for Namespace {
    const FIELDS: &'static [&'static str] = &["name", "labels", "annotations"];
}

/// One line of the stream that `/system/logs` answers with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogLine {
    pub name: String,
    pub namespace: String,
    pub instance: String,
    pub timestamp: jiff::Timestamp,
    pub text: String,
    /// The backend that the line came from. Only a federator fills this in.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub backend: String,
}

/// A provider's `/system/info`. A gateway nests it under `provider`.
#[derive(Clone, Debug, Serialize)]
pub struct ProviderInfo {
    pub provider: &'static str,
    pub orchestration: &'static str,
    pub version: Version,
}

impl ProviderInfo {
    /// The same information as a gateway gives it.
    pub fn behind_gateway(&self) -> Value {
        serde_json::json!({
            "provider": self,
            "version": self.version,
            "arch": std::env::consts::ARCH,
        })
    }
}

/// A program's release and commit, as `/system/info` gives them.
#[derive(Clone, Debug, Serialize)]
pub struct Version {
    pub release: &'static str,
    pub sha: &'static str,
}

impl Version {
    /// This build. Clients need a SHA that is not empty.
    pub const OURS: Self = Self {
        release: env!("CARGO_PKG_VERSION"),
        sha: match option_env!("FAAS_FEDERATED_COMMIT") {
            Some(commit) if !commit.is_empty() => commit,
            _ => "unknown",
        },
    };
}
