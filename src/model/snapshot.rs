//! Everything that a federator knows at one moment. The next one shares what has not changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use imbl::shared_ptr::DefaultSharedPtr;

use super::{BackendStates, Function};
use crate::config::Config;
use crate::openfaas::{FunctionId, STOCK_NAMESPACE};

type ByName<T> = imbl::GenericHashMap<Arc<str>, T, RandomState, DefaultSharedPtr>;

/// The routing file, the backends and every function, as one federator knew them at one moment.
///
/// The inventory makes each snapshot: it clones the last one, derives the functions that have
/// changed, and publishes the result. A published snapshot never changes, so a request can hold it
/// without a lock. A clone is cheap, because the maps share their contents.
///
/// A function that is not here may still exist on a silent backend. Ask
/// [`Evidence`](super::Evidence) before acting on an absence.
#[derive(Clone)]
pub struct Snapshot {
    pub config: Arc<Config>,
    pub backends: BackendStates,
    /// The public namespaces that some backend serves.
    pub namespaces: Arc<BTreeSet<Arc<str>>>,
    /// By public namespace, and then by public name.
    functions: ByName<ByName<Arc<Function>>>,
    /// The functions that may need a write or a report.
    pub unsettled: imbl::OrdSet<FunctionId>,
    /// When it was published. While a backend is silent, each failed read publishes a new one.
    pub published_millis: u64,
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
            published_millis: 0,
        }
    }

    /// What is known under this name, even if only marks are left.
    pub fn entry(&self, id: &FunctionId) -> Option<&Arc<Function>> {
        self.entry_in(&id.namespace, &id.name)
    }

    pub fn entry_in(&self, namespace: &str, name: &str) -> Option<&Arc<Function>> {
        self.functions.get(namespace)?.get(name)
    }

    /// The [entry](Self::entry) under this name, if the function exists.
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

    /// faas-cli sends `openfaas-fn` unasked. So that name means the default namespace, unless some
    /// backend really serves `openfaas-fn`.
    pub fn meant_namespace<'a>(&'a self, given: &'a str) -> &'a str {
        if given == STOCK_NAMESPACE && !self.namespaces.contains(given) {
            &self.config.default_namespace
        } else {
            given
        }
    }

    /// Replaces a function's entry, or removes the entry if `function` is `None`.
    pub fn set(&mut self, id: FunctionId, function: Option<Function>, is_settled: bool) {
        let names = self.functions.entry(id.namespace.clone()).or_default();
        match function {
            Some(function) => names.insert(id.name.clone(), Arc::new(function)),
            None => names.remove(&id.name),
        };
        if names.is_empty() {
            self.functions.remove(&id.namespace);
        }
        if is_settled {
            self.unsettled.remove(&id);
        } else {
            self.unsettled.insert(id);
        }
    }

    /// Counts the namespaces again, after a backend's have changed.
    pub fn recount_namespaces(&mut self) {
        let names = self.backends.iter().flat_map(|backend| backend.namespace_names());
        self.namespaces = Arc::new(names.cloned().collect());
    }
}
