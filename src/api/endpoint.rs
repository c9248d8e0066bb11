//! Every route of the control API, and the role that it needs.
//!
//! A handler is reached only through an [`Endpoint`], so a new route cannot skip the check.

use http::Method;

use super::error::ApiError;
use crate::config::Role;
use crate::queue::Fate;

/// A POST, a PUT or a DELETE, on a route that takes all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMethod {
    Create,
    Update,
    Delete,
}

/// A route under `/system/`, which a layer finds from the request's method and path. The names that
/// it holds are path segments, as they came, and have not been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Info,
    ListFunctions,
    Describe(String),
    WriteFunction(WriteMethod),
    Scale(String),
    Logs,
    ListSecrets,
    WriteSecret(WriteMethod),
    ListNamespaces,
    ReadNamespace(String),
    WriteNamespace(WriteMethod, String),
    Status,
    Tree,
    Overview,
    Traffic,
    Explain(String),
    ExplainDeploy,
    Revisions(String),
    Progress(String),
    Release(String),
    Rollback(String),
    PlanRollback(String),
    SecretStates,
    Plan,
    PlanTeam,
    ListPrunable,
    Prune,
    Export,
    PlanRestore,
    Restore,
    ListQueue,
    ClearFailed(Fate),
}

impl Endpoint {
    pub fn parse(method: &Method, path: &str) -> Result<Self, ApiError> {
        if let Some(endpoint) = Self::find(method, path) {
            return Ok(endpoint);
        }
        let methods = [Method::GET, Method::POST, Method::PUT, Method::DELETE];
        let allowed: Vec<Method> =
            methods.into_iter().filter(|other| Self::find(other, path).is_some()).collect();
        if allowed.is_empty() { Err(ApiError::NoRoute) } else { Err(ApiError::Method(allowed)) }
    }

    fn find(method: &Method, path: &str) -> Option<Self> {
        let verb = match *method {
            Method::GET | Method::HEAD => None,
            Method::POST => Some(WriteMethod::Create),
            Method::PUT => Some(WriteMethod::Update),
            Method::DELETE => Some(WriteMethod::Delete),
            _ => return None,
        };
        const POST: Option<WriteMethod> = Some(WriteMethod::Create);
        let path = path.strip_prefix('/')?;
        let segments: Vec<&str> = path.strip_suffix('/').unwrap_or(path).splitn(5, '/').collect();
        Some(match (verb, segments.as_slice()) {
            (None, ["system", "info"]) => Self::Info,
            (None, ["system", "functions"]) => Self::ListFunctions,
            (Some(verb), ["system", "functions"]) => Self::WriteFunction(verb),
            (None, ["system", "function", name]) => Self::Describe(name.to_string()),
            (POST, ["system", "scale-function", name]) => Self::Scale(name.to_string()),
            (None, ["system", "logs"]) => Self::Logs,
            (None, ["system", "secrets"]) => Self::ListSecrets,
            (Some(verb), ["system", "secrets"]) => Self::WriteSecret(verb),
            (None, ["system", "namespaces"]) => Self::ListNamespaces,
            (None, ["system", "namespace", name]) => Self::ReadNamespace(name.to_string()),
            (Some(verb), ["system", "namespace"]) => Self::WriteNamespace(verb, String::new()),
            // Clients send both spellings.
            (Some(verb), ["system", "namespace" | "namespaces", name]) => {
                Self::WriteNamespace(verb, name.to_string())
            }
            (None, ["system", "federation", "status"]) => Self::Status,
            (None, ["system", "federation", "tree"]) => Self::Tree,
            (None, ["system", "federation", "functions"]) => Self::Overview,
            (None, ["system", "federation", "traffic"]) => Self::Traffic,
            (None, ["system", "federation", "explain", name]) => Self::Explain(name.to_string()),
            (POST, ["system", "federation", "explain"]) => Self::ExplainDeploy,
            (None, ["system", "federation", "revisions", name]) => {
                Self::Revisions(name.to_string())
            }
            (None, ["system", "federation", "wait", name]) => Self::Progress(name.to_string()),
            (POST, ["system", "federation", "release", name]) => Self::Release(name.to_string()),
            (POST, ["system", "federation", "rollback", name]) => Self::Rollback(name.to_string()),
            (None, ["system", "federation", "rollback", name]) => {
                Self::PlanRollback(name.to_string())
            }
            (None, ["system", "federation", "secrets"]) => Self::SecretStates,
            (POST, ["system", "federation", "plan"]) => Self::Plan,
            (POST, ["system", "federation", "plan", "team"]) => Self::PlanTeam,
            (None, ["system", "federation", "prune"]) => Self::ListPrunable,
            (POST, ["system", "federation", "prune"]) => Self::Prune,
            (None, ["system", "federation", "export"]) => Self::Export,
            (POST, ["system", "federation", "restore", "plan"]) => Self::PlanRestore,
            (POST, ["system", "federation", "restore"]) => Self::Restore,
            (None, ["system", "federation", "queue"]) => Self::ListQueue,
            (POST, ["system", "federation", "queue", "retry"]) => Self::ClearFailed(Fate::Retry),
            (POST, ["system", "federation", "queue", "drop"]) => Self::ClearFailed(Fate::Drop),
            _ => return None,
        })
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Info
            | Self::ListFunctions
            | Self::Describe(_)
            | Self::Logs
            | Self::ListSecrets
            | Self::ListNamespaces
            | Self::ReadNamespace(_)
            | Self::Status
            | Self::Tree
            | Self::Overview
            | Self::Explain(_)
            | Self::ExplainDeploy
            | Self::Revisions(_)
            | Self::Progress(_)
            | Self::SecretStates
            | Self::ListQueue
            | Self::Traffic => Role::Viewer,
            Self::WriteFunction(_)
            | Self::Scale(_)
            | Self::WriteSecret(_)
            | Self::Release(_)
            | Self::Rollback(_)
            | Self::PlanRollback(_)
            | Self::ClearFailed(_)
            | Self::PlanTeam => Role::Deployer,
            Self::WriteNamespace(..)
            | Self::Plan
            | Self::ListPrunable
            | Self::Prune
            | Self::Export
            | Self::PlanRestore
            | Self::Restore => Role::Admin,
        }
    }

    /// Whether the status page uses this route. A session reads what the page shows, and nothing
    /// else.
    pub fn takes_session(&self) -> bool {
        matches!(
            self,
            Self::Status
                | Self::Overview
                | Self::Traffic
                | Self::Explain(_)
                | Self::Revisions(_)
                | Self::SecretStates
        )
    }

    /// The name in the route's path, if it has one that a write is about.
    pub fn written_name(&self) -> Option<&str> {
        match self {
            Self::Scale(name)
            | Self::WriteNamespace(_, name)
            | Self::Release(name)
            | Self::Rollback(name) => Some(name.as_str()).filter(|name| !name.is_empty()),
            _ => None,
        }
    }

    /// What the audit log calls this route. `None` if it neither writes nor gives out environments.
    pub fn action(&self) -> Option<&'static str> {
        let of = |verb: WriteMethod, [create, update, delete]: [&'static str; 3]| match verb {
            WriteMethod::Create => create,
            WriteMethod::Update => update,
            WriteMethod::Delete => delete,
        };
        Some(match *self {
            Self::WriteFunction(verb) => of(verb, ["deploy", "update", "remove"]),
            Self::Scale(_) => "scale",
            Self::WriteSecret(verb) => {
                of(verb, ["create-secret", "update-secret", "delete-secret"])
            }
            Self::WriteNamespace(verb, _) => {
                of(verb, ["create-namespace", "update-namespace", "delete-namespace"])
            }
            Self::Release(_) => "release",
            Self::Rollback(_) => "rollback",
            Self::Prune => "prune",
            Self::Export => "export",
            Self::Restore => "restore",
            Self::ClearFailed(Fate::Retry) => "retry",
            Self::ClearFailed(Fate::Drop) => "drop",
            _ => return None,
        })
    }
}
