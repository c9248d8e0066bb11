//! The OpenFaaS protocol: wire types, names, and what its errors mean. No I/O.
//!
//! - `deployment` and `wire` are the API's messages, and `json` reads them as Go does.
//! - `annotation` and `header` list the keys that OpenFaaS and the federation use, and
//!   `credentials` reads a login.
//! - `name`, `path`, `image`, `quantity`, `duration` and `schedule` each read or check one kind of text.
//! - `answer` tells from a call's answer whether the function ran, and `request` knows the calls
//!   that the platform fails whatever the function does.
//! - `refusal` tells why a backend refused a control call, and `redact` takes secrets out of its text.

pub mod annotation;
pub mod answer;
mod credentials;
mod deployment;
mod duration;
pub mod header;
pub mod image;
pub mod json;
pub mod name;
pub mod path;
pub mod quantity;
pub mod redact;
pub mod refusal;
pub mod request;
pub mod schedule;
mod wire;

pub use credentials::Credentials;
pub use deployment::{Deployment, Resources};
pub use duration::parse_duration;
pub use name::FunctionId;
pub use wire::{
    DeleteRequest, FunctionStatus, LogLine, Namespace, ProviderInfo, ScaleRequest, Secret, Version,
};

/// Labels, annotations and environment variables.
pub type TextMap = std::collections::BTreeMap<String, String>;

/// faas-netes labels each function with its name.
pub const NAME_LABEL: &str = "faas_function";

/// What our own provider for AWS Lambda calls itself in `/system/info`.
pub const LAMBDA_PROVIDER: &str = "faas-federated-lambda";

/// The namespace that OpenFaaS installs with, and that faas-cli sends when given none.
pub const STOCK_NAMESPACE: &str = "openfaas-fn";
