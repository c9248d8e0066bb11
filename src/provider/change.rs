//! A write to a provider, and the rules that decide whether its catalogue allows the write.
//!
//! The statuses and texts are those of faas-netes, since clients go by them.

use bytes::Bytes;
use http::StatusCode;

use super::Catalogue;
use super::reply::HttpError;
use crate::openfaas::name::quoted;
use crate::openfaas::{Deployment, FunctionId, Namespace, STOCK_NAMESPACE};

const MAX_NAMESPACES: usize = 1000;
/// The most functions, and the most secrets, that one namespace may hold.
const MAX_ENTRIES: usize = 10_000;

/// One write. Its names are well formed, and a deployment has its namespace filled in.
///
/// It has no `Debug`, so that a secret's value cannot reach a log.
pub enum Change {
    PutNamespace(Mode, Namespace),
    /// The namespace's functions and secrets go with it.
    DeleteNamespace(String),
    PutFunction(Mode, Box<Deployment>),
    DeleteFunction(FunctionId),
    /// Sets a function's number of replicas.
    Scale(FunctionId, u64),
    PutSecret(Mode, FunctionId, Bytes),
    DeleteSecret(FunctionId),
}

/// Whether a write makes a new thing, or replaces a thing that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Create,
    Update,
}

impl Change {
    pub fn check<Function>(&self, catalogue: &Catalogue<Function>) -> Result<(), HttpError> {
        match self {
            Self::PutNamespace(Mode::Create, namespace) => {
                catalogue.admit_namespace(&namespace.name)
            }
            Self::PutNamespace(Mode::Update, namespace) => {
                catalogue.namespace(&namespace.name).map(drop)
            }
            Self::DeleteNamespace(name) if name == STOCK_NAMESPACE => {
                Err(HttpError::bad_request("the default namespace cannot be deleted"))
            }
            Self::DeleteNamespace(name) => catalogue.namespace(name).map(drop),
            Self::PutFunction(Mode::Create, deployment) => {
                catalogue.require_namespace(&deployment.namespace)?;
                catalogue.require_secrets_of(deployment)?;
                catalogue.admit_function(&deployment.id())
            }
            Self::PutFunction(Mode::Update, deployment) => {
                catalogue.require_function(&deployment.id())?;
                catalogue.require_secrets_of(deployment)
            }
            Self::DeleteFunction(id) | Self::Scale(id, _) => catalogue.require_function(id),
            Self::PutSecret(Mode::Create, id, _) => catalogue.admit_secret(id),
            Self::PutSecret(Mode::Update, id, _) | Self::DeleteSecret(id) => {
                catalogue.require_secret(id)
            }
        }
    }
}

impl<Function> Catalogue<Function> {
    pub fn namespace(&self, name: &str) -> Result<&Namespace, HttpError> {
        self.namespaces.get(name).ok_or_else(|| not_found("namespace", name))
    }

    fn admit_namespace(&self, name: &str) -> Result<(), HttpError> {
        if self.namespaces.contains_key(name) {
            return Err(exists(StatusCode::CONFLICT, "namespace", name));
        }
        if self.namespaces.len() >= MAX_NAMESPACES {
            let text = format!("exceeded quota: {MAX_NAMESPACES} namespaces");
            return Err(HttpError::bad_request(text));
        }
        Ok(())
    }

    fn admit_function(&self, id: &FunctionId) -> Result<(), HttpError> {
        if self.functions.contains_key(id) {
            return Err(exists(StatusCode::INTERNAL_SERVER_ERROR, "function", &id.name));
        }
        if self.functions_in(&id.namespace).count() >= MAX_ENTRIES {
            let text = format!("unable to create function, maximum: {MAX_ENTRIES}");
            return Err(HttpError::bad_request(text));
        }
        Ok(())
    }

    fn admit_secret(&self, id: &FunctionId) -> Result<(), HttpError> {
        self.require_namespace(&id.namespace)?;
        if self.secrets.contains_key(id) {
            return Err(exists(StatusCode::CONFLICT, "secret", &id.name));
        }
        if self.secrets_in(&id.namespace).count() >= MAX_ENTRIES {
            return Err(HttpError::bad_request(format!("exceeded quota: {MAX_ENTRIES} secrets")));
        }
        Ok(())
    }

    fn require_function(&self, id: &FunctionId) -> Result<(), HttpError> {
        self.require_namespace(&id.namespace)?;
        if self.functions.contains_key(id) { Ok(()) } else { Err(not_found("function", &id.name)) }
    }

    fn require_secret(&self, id: &FunctionId) -> Result<(), HttpError> {
        self.require_namespace(&id.namespace)?;
        if self.secrets.contains_key(id) { Ok(()) } else { Err(not_found("secret", &id.name)) }
    }

    fn require_secrets_of(&self, deployment: &Deployment) -> Result<(), HttpError> {
        let function = deployment.id();
        let is_missing =
            |name: &&String| !self.secrets.contains_key(&function.sibling(name.as_str()));
        match deployment.secrets.iter().find(is_missing) {
            Some(name) => Err(HttpError::bad_request(format!(
                "unable to fetch secrets: secrets {name:?} not found"
            ))),
            None => Ok(()),
        }
    }
}

fn not_found(kind: &str, name: &str) -> HttpError {
    HttpError::not_found(format!("{kind} {} not found", quoted(name)))
}

fn exists(status: StatusCode, kind: &str, name: &str) -> HttpError {
    HttpError(status, format!("{kind} {} already exists", quoted(name)))
}
