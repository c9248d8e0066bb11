//! Everything that a federator knows at one moment. The next one shares what has not changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use imbl::shared_ptr::DefaultSharedPtr;

use super::{BackendStates, Function};
use crate::config::Config;
use crate::openfaas::{FunctionId, STOCK_NAMESPACE};

type ByName<T> = imbl::GenericHashMap<Arc<str>, T, RandomState, DefaultSharedPtr>;

#[derive(Clone)]
pub struct Snapshot {
    pub config: Arc<Config>,
    pub backends: BackendStates,
    /// The public namespaces that some backend serves.
    pub namespaces: Arc<BTreeSet<Arc<str>>>,
    functions: ByName<ByName<Arc<Function>>>,
    /// The functions that may need a write or a report.
    pub unsettled: imbl::OrdSet<FunctionId>,
}

impl Snapshot {
    /// With no functions.
    pub fn new(config: Arc<Config>, backends: BackendStates) -> Self {
        Self {
            config,
            backends,
            namespaces: Arc::default(),
            functions: ByName::default(),
            unsettled: imbl::OrdSet::new(),
        }
    }

    /// What is known under this name, even if only marks are left.
    pub fn entry(&self, id: &FunctionId) -> Option<&Arc<Function>> {
        self.entry_in(&id.namespace, &id.name)
    }

    pub fn entry_in(&self, namespace: &str, name: &str) -> Option<&Arc<Function>> {
        self.functions.get(namespace)?.get(name)
    }

    pub fn function(&self, namespace: &str, name: &str) -> Option<&Arc<Function>> {
        self.entry_in(namespace, name).filter(|function| function.exists())
    }

    /// In no order.
    pub fn functions_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Function>> {
        let functions = self.functions.get(namespace).into_iter().flat_map(ByName::values);
        functions.filter(|function| function.exists())
    }

    /// Every [entry](Self::entry), in no order.
    pub fn entries(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.functions.values().flat_map(ByName::values)
    }

    /// In no order.
    pub fn functions(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.entries().filter(|function| function.exists())
    }

    /// The functions of this name, by the order of their namespaces.
    pub fn namesakes<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arc<Function>> {
        self.namespaces.iter().filter_map(move |namespace| self.function(namespace, name))
    }

    /// faas-cli sends `openfaas-fn` unasked. It means the default, unless it is real.
    pub fn meant_namespace<'a>(&'a self, given: &'a str) -> &'a str {
        match given == STOCK_NAMESPACE && !self.namespaces.contains(given) {
            true => &self.config.default_namespace,
            false => given,
        }
    }

    pub fn set(&mut self, id: FunctionId, function: Option<Function>, is_settled: bool) {
        let names = self.functions.entry(id.namespace.clone()).or_default();
        match function {
            Some(function) => names.insert(id.name.clone(), Arc::new(function)),
            None => names.remove(&id.name),
        };
        if names.is_empty() {
            self.functions.remove(&id.namespace);
        }
        match is_settled {
            true => self.unsettled.remove(&id),
            false => self.unsettled.insert(id),
        };
    }

    /// Counts the namespaces again, after a backend's have changed.
    pub fn recount_namespaces(&mut self) {
        let names = self.backends.iter().flat_map(|backend| backend.namespace_names());
        self.namespaces = Arc::new(names.cloned().collect());
    }
}
