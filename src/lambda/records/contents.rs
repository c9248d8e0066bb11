//! Every record of the table, in memory.

use std::collections::BTreeMap;

use super::{Edit, FunctionRecord, Key, Lease, Record, Removal};
use crate::openfaas::FunctionId;
use crate::provider::Catalogue;

#[derive(Default)]
pub struct Contents {
    /// What clients see.
    pub catalogue: Catalogue<FunctionRecord>,
    pub removals: BTreeMap<FunctionId, Removal>,
    pub lease: Option<Lease>,
}

impl Contents {
    pub fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Put(record) => self.put(record),
            Edit::Delete(key) => self.delete(&key),
        }
    }

    /// A function's record, unless a later deploy has replaced the deploy with this ID.
    pub fn deploy(&self, function: &FunctionId, deploy_id: u64) -> Option<&FunctionRecord> {
        self.catalogue.functions.get(function).filter(|record| record.deploy_id == deploy_id)
    }

    fn put(&mut self, record: Record) {
        match record {
            Record::Namespace(namespace) => {
                self.catalogue.namespaces.insert(namespace.name.clone(), namespace);
            }
            Record::Function(function) => {
                self.catalogue.functions.insert(function.deployment.id(), *function);
            }
            Record::Secret { namespace, name, value } => {
                self.catalogue.secrets.insert(FunctionId::new(namespace, name), value.0);
            }
            Record::Removal(removal) => {
                self.removals.insert(removal.id(), removal);
            }
            Record::Lease(lease) => self.lease = Some(lease),
        }
    }

    fn delete(&mut self, key: &Key) {
        match key {
            Key::Namespace(name) => drop(self.catalogue.namespaces.remove(name)),
            Key::Function(id) => drop(self.catalogue.functions.remove(id)),
            Key::Secret(id) => drop(self.catalogue.secrets.remove(id)),
            Key::Removal(id) => drop(self.removals.remove(id)),
            Key::Lease => self.lease = None,
        }
    }
}
