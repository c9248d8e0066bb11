//! Every route of the control API, and the role that it needs.
//!
//! A handler is reached only through an [`Endpoint`], so a new route cannot skip the check.

use http::Method;

use super::ApiError;
use crate::config::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Update,
    Delete,
}

/// The names are path segments, as they came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint<'a> {
    Info,
    ListFunctions,
    Describe(&'a str),
    WriteFunction(Verb),
    Scale(&'a str),
    Logs,
    ListSecrets,
    WriteSecret(Verb),
    ListNamespaces,
    ReadNamespace(&'a str),
    WriteNamespace(Verb, &'a str),
    Status,
    Overview,
    Explain(&'a str),
    ExplainDeploy,
    Revisions(&'a str),
    Plan,
    ListPrunable,
    Prune,
    Page(&'a str),
}

impl<'a> Endpoint<'a> {
    pub fn parse(method: &Method, path: &'a str) -> Result<Self, ApiError> {
        if let Some(endpoint) = Self::find(method, path) {
            return Ok(endpoint);
        }
        let methods = [Method::GET, Method::POST, Method::PUT, Method::DELETE];
        match methods
            .into_iter()
            .filter(|other| Self::find(other, path).is_some())
            .collect::<Vec<_>>()
        {
            none if none.is_empty() => Err(ApiError::NoRoute),
            allowed => Err(ApiError::Method(allowed)),
        }
    }

    fn find(method: &Method, path: &'a str) -> Option<Self> {
        let verb = match *method {
            Method::GET | Method::HEAD => None,
            Method::POST => Some(Verb::Create),
            Method::PUT => Some(Verb::Update),
            Method::DELETE => Some(Verb::Delete),
            _ => return None,
        };
        const POST: Option<Verb> = Some(Verb::Create);
        let path = path.strip_prefix('/')?;
        let segments: Vec<&str> = path.strip_suffix('/').unwrap_or(path).splitn(5, '/').collect();
        Some(match (verb, segments.as_slice()) {
            (None, ["system", "info"]) => Self::Info,
            (None, ["system", "functions"]) => Self::ListFunctions,
            (Some(verb), ["system", "functions"]) => Self::WriteFunction(verb),
            (None, ["system", "function", name]) => Self::Describe(name),
            (POST, ["system", "scale-function", name]) => Self::Scale(name),
            (None, ["system", "logs"]) => Self::Logs,
            (None, ["system", "secrets"]) => Self::ListSecrets,
            (Some(verb), ["system", "secrets"]) => Self::WriteSecret(verb),
            (None, ["system", "namespaces"]) => Self::ListNamespaces,
            (None, ["system", "namespace", name]) => Self::ReadNamespace(name),
            (Some(verb), ["system", "namespace"]) => Self::WriteNamespace(verb, ""),
            (Some(verb), ["system", "namespace", name]) => Self::WriteNamespace(verb, name),
            (None, ["system", "federation", "status"]) => Self::Status,
            (None, ["system", "federation", "functions"]) => Self::Overview,
            (None, ["system", "federation", "explain", name]) => Self::Explain(name),
            (POST, ["system", "federation", "explain"]) => Self::ExplainDeploy,
            (None, ["system", "federation", "revisions", name]) => Self::Revisions(name),
            (POST, ["system", "federation", "plan"]) => Self::Plan,
            (None, ["system", "federation", "prune"]) => Self::ListPrunable,
            (POST, ["system", "federation", "prune"]) => Self::Prune,
            (None, ["ui"]) => Self::Page(""),
            (None, ["ui", name]) => Self::Page(name),
            _ => return None,
        })
    }

    pub fn role(self) -> Role {
        match self {
            Self::Info
            | Self::ListFunctions
            | Self::Describe(_)
            | Self::Logs
            | Self::ListSecrets
            | Self::ListNamespaces
            | Self::ReadNamespace(_)
            | Self::Status
            | Self::Overview
            | Self::Explain(_)
            | Self::ExplainDeploy
            | Self::Revisions(_)
            | Self::Page(_) => Role::Viewer,
            Self::WriteFunction(_) | Self::Scale(_) | Self::WriteSecret(_) => Role::Deployer,
            Self::WriteNamespace(..) | Self::Plan | Self::ListPrunable | Self::Prune => Role::Admin,
        }
    }

    /// What the audit log calls it. `None` if it writes nothing.
    pub fn action(self) -> Option<&'static str> {
        let of = |verb: Verb, names: [&'static str; 3]| names[verb as usize];
        Some(match self {
            Self::WriteFunction(verb) => of(verb, ["deploy", "update", "remove"]),
            Self::Scale(_) => "scale",
            Self::WriteSecret(verb) => {
                of(verb, ["create-secret", "update-secret", "delete-secret"])
            }
            Self::WriteNamespace(verb, _) => {
                of(verb, ["create-namespace", "update-namespace", "delete-namespace"])
            }
            Self::Prune => "prune",
            _ => return None,
        })
    }
}
