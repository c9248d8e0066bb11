//! What a provider holds: namespaces, with their functions and secrets.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::reply::HttpError;
use crate::openfaas::name::{self, listed, quoted};
use crate::openfaas::{FunctionId, FunctionStatus, Namespace, STOCK_NAMESPACE};

/// A provider's own record of a function.
pub trait Listed: Send + Sync {
    /// The function's entry in a listing.
    fn status(&self) -> FunctionStatus;
}

/// All that a provider holds. It always has the namespace `openfaas-fn`.
pub struct Catalogue<Function> {
    pub namespaces: BTreeMap<String, Namespace>,
    pub functions: BTreeMap<FunctionId, Function>,
    pub secrets: BTreeMap<FunctionId, Bytes>,
}

/// A name that no namespace can have.
#[derive(Debug, thiserror::Error)]
#[error("{} is no namespace name: use lowercase letters, digits and dashes", quoted(.0))]
pub struct BadNamespaceName(String);

pub fn check_namespace_name(name: &str) -> Result<(), BadNamespaceName> {
    if name::is_label(name) { Ok(()) } else { Err(BadNamespaceName(name.to_owned())) }
}

impl<Function> Default for Catalogue<Function> {
    fn default() -> Self {
        let stock = Namespace { name: STOCK_NAMESPACE.to_owned(), ..Namespace::default() };
        Self {
            namespaces: BTreeMap::from([(stock.name.clone(), stock)]),
            functions: BTreeMap::new(),
            secrets: BTreeMap::new(),
        }
    }
}

impl<Function> Catalogue<Function> {
    /// Refuses a request about the contents of a namespace that does not exist, in the words of
    /// faas-netes.
    pub fn require_namespace(&self, namespace: &str) -> Result<(), HttpError> {
        if self.namespaces.contains_key(namespace) {
            return Ok(());
        }
        let valid = listed(self.namespaces.keys());
        Err(HttpError::bad_request(format!("valid namespaces are: {valid}")))
    }

    pub fn functions_in(&self, namespace: &str) -> impl Iterator<Item = (&FunctionId, &Function)> {
        within(&self.functions, namespace)
    }

    pub fn secrets_in(&self, namespace: &str) -> impl Iterator<Item = &FunctionId> {
        within(&self.secrets, namespace).map(|(id, _)| id)
    }

    /// The values of the secrets with these names in a function's namespace. A secret that has
    /// been removed is left out.
    pub fn secret_values(&self, function: &FunctionId, names: &[String]) -> Vec<(String, Bytes)> {
        let with_value = |name: &String| {
            let value = self.secrets.get(&function.sibling(name.as_str()))?;
            Some((name.clone(), value.clone()))
        };
        names.iter().filter_map(with_value).collect()
    }
}

fn within<'a, T>(
    entries: &'a BTreeMap<FunctionId, T>,
    namespace: &str,
) -> impl Iterator<Item = (&'a FunctionId, &'a T)> {
    let from_first = entries.range(FunctionId::new(namespace, "")..);
    from_first.take_while(move |(id, _)| *id.namespace == *namespace)
}
