//! Every backend's shelves, indexed by function, with a record of which functions have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;
use tokio::time::Instant;

use super::shelf::Shelf;
use super::{
    Copy, Family, Grave, Kind, Layout, Listing, Location, Moment, Secrets, Sighting, Site, Sites,
    Space, Tombstone,
};
use crate::config::{Backend, Config};
use crate::openfaas::FunctionId;

#[derive(Default)]
pub struct Ledger {
    pub sites: Sites,
    shelves: BTreeMap<Location, Shelf>,
    /// The copies that the shelves show, by namespace and name on the backends.
    slots: BTreeMap<FunctionId, SmallVec<[Arc<Copy>; 2]>>,
    /// For each public function, the slots where some copy claims to be it.
    claims: BTreeMap<FunctionId, SmallVec<[Arc<str>; 1]>>,
    graves: BTreeMap<FunctionId, Vec<Grave>>,
    changed: BTreeSet<FunctionId>,
}

impl Ledger {
    pub fn reconfigure(&mut self, config: &Config) {
        let site = |settings: &Arc<Backend>| {
            let mut site = self
                .sites
                .get(&settings.name)
                .cloned()
                .unwrap_or_else(|| Site::new(settings.clone()));
            site.reconfigure(settings.clone());
            site
        };
        self.sites = config.backends.iter().map(site).collect();
        self.drop_unserved();
        self.changed.extend(self.claims.keys().chain(self.graves.keys()).cloned());
    }

    /// Takes what a backend is, and which namespaces it serves.
    pub fn lay_out(&mut self, backend: &str, kind: Kind, layout: &Layout) {
        let Some(site) = self.sites.get_mut(backend) else { return };
        let mut before = site.spaces.take().unwrap_or_default();
        let space = |(public, own): (&Arc<str>, &Option<Arc<str>>)| {
            let known = before.remove(public).filter(|space| space.own_name == *own);
            (public.clone(), known.unwrap_or_else(|| Space::unread(own.clone())))
        };
        (site.kind, site.spaces) = (Some(kind), Some(layout.0.iter().map(space).collect()));
        self.drop_unserved();
    }

    /// The backend has refused to serve this namespace.
    pub fn close(&mut self, location: &Location) {
        if let Some(spaces) =
            self.sites.get_mut(&location.backend).and_then(|site| site.spaces.as_mut())
        {
            spaces.remove(&location.namespace);
        }
        self.drop_unserved();
    }

    /// A read of this namespace has failed. Its copies stay as last seen.
    pub fn silence(&mut self, location: &Location, cause: Arc<str>, now: Instant) {
        if let Some(space) = self.space(location) {
            (space.was_tried, space.silence) = (true, Some(cause));
        }
        if let Some(site) = self.sites.get_mut(&location.backend) {
            site.last_silent = Some(now);
        }
    }

    pub fn relist(&mut self, location: &Location, listing: Arc<Listing>, read: Moment) {
        let Some(space) = self.space(location) else { return };
        (space.was_tried, space.was_read, space.silence) = (true, true, None);
        let shelf = self.shelves.entry(location.clone()).or_default();
        for name in shelf.relist(listing, read) {
            self.reindex(location, name);
        }
    }

    /// `None` says that the backend's secrets are unknown.
    pub fn take_secrets(&mut self, location: &Location, secrets: Option<Secrets>, read: Moment) {
        let Some(space) = self.space(location) else { return };
        space.stores_secrets = secrets.is_some();
        if self.edit_graves(location, |shelf| shelf.take_secrets(secrets, read)) == Some(true) {
            let shelf = self.shelves.get(location).into_iter();
            let copies =
                shelf.flat_map(|shelf| shelf.names().filter_map(|name| shelf.shown(name, None)));
            self.changed
                .extend(copies.filter(|copy| !copy.secrets.is_empty()).map(|copy| copy.function()));
        }
    }

    /// Records our own write or deletion of a copy.
    pub fn note(&mut self, copy: Arc<Copy>, is_deleted: bool, at: Instant) {
        if let Some(shelf) = self.shelves.get_mut(&copy.location) {
            shelf.note(copy.clone(), is_deleted, at);
            self.reindex(&copy.location, copy.name.clone());
        }
    }

    pub fn bury(&mut self, grave: Grave, at: Instant) {
        self.edit_graves(&grave.location, |shelf| shelf.bury(grave.tombstone, at));
    }

    pub fn forget(&mut self, grave: &Grave) {
        self.edit_graves(&grave.location, |shelf| shelf.forget(&grave.tombstone));
    }

    /// Drops the shelves of backends and namespaces that are no longer served.
    fn drop_unserved(&mut self) {
        let is_served = |at: &Location| {
            self.sites.get(&at.backend).and_then(|site| site.location(&at.namespace)).as_ref()
                == Some(at)
        };
        let gone: Vec<Location> =
            self.shelves.keys().filter(|at| !is_served(at)).cloned().collect();
        for location in gone {
            let emptied = self.edit_graves(&location, std::mem::take).unwrap_or_default();
            self.shelves.remove(&location);
            for name in emptied.names() {
                self.reindex(&location, name.clone());
            }
        }
    }

    /// `None` if the routing file has stopped mapping the namespace that way since it was read.
    fn space(&mut self, location: &Location) -> Option<&mut Space> {
        let site = self.sites.get_mut(&location.backend)?;
        let own = site.config.own_namespace(&location.namespace)?;
        if location.own_namespace.as_deref().is_some_and(|read| read != own) {
            return None;
        }
        let space = site.spaces.as_mut()?.entry(location.namespace.clone());
        Some(space.or_insert_with(|| Space::unread(location.own_namespace.clone())))
    }

    pub fn take_changed(&mut self) -> BTreeSet<FunctionId> {
        std::mem::take(&mut self.changed)
    }

    /// All that bears on one function. Our writes from before `doubt_before` count only if listed.
    pub fn family(&self, id: &FunctionId, doubt_before: Option<Instant>) -> Family {
        let sight = |indexed: &Arc<Copy>| {
            let shelf = self.shelves.get(&indexed.location)?;
            let copy = shelf.shown(&indexed.name, doubt_before)?.clone();
            Some(Sighting { missing_secrets: shelf.missing_secrets(&copy), copy })
        };
        let names = self.claims.get(id).into_iter().flatten();
        let slots = names.filter_map(|name| self.slots.get(&id.sibling(name.clone())));
        Family {
            id: id.clone(),
            slots: slots.map(|copies| copies.iter().filter_map(sight).collect()).collect(),
            graves: self.graves.get(id).cloned().unwrap_or_default(),
        }
    }

    /// Brings the indexes in line with what one shelf shows under one name.
    fn reindex(&mut self, location: &Location, name: Arc<str>) {
        let shown = self.shelves.get(location).and_then(|shelf| shelf.shown(&name, None)).cloned();
        let slot = FunctionId::new(location.namespace.clone(), name.clone());
        let mut copies = self.slots.remove(&slot).unwrap_or_default();
        for function in copies.iter().map(|copy| copy.function()) {
            if let Some(mut names) = self.claims.remove(&function) {
                names.retain(|claimed| *claimed != name);
                self.claims.extend((!names.is_empty()).then(|| (function.clone(), names)));
            }
            self.changed.insert(function);
        }

        let position = copies.iter().position(|copy| copy.location == *location);
        let before = position.map(|position| copies.remove(position));
        if let Some(site) = self.sites.get_mut(&location.backend) {
            let memory = |copy: &Option<Arc<Copy>>| copy.as_ref().map_or(0, |copy| copy.memory);
            site.functions += usize::from(shown.is_some());
            site.functions = site.functions.saturating_sub(usize::from(before.is_some()));
            site.memory =
                site.memory.saturating_add(memory(&shown)).saturating_sub(memory(&before));
        }
        copies.extend(shown);

        for function in copies.iter().map(|copy| copy.function()) {
            let names = self.claims.entry(function.clone()).or_default();
            if !names.contains(&name) {
                names.push(name.clone());
            }
            self.changed.insert(function);
        }
        if !copies.is_empty() {
            self.slots.insert(slot, copies);
        }
    }

    fn edit_graves<T>(
        &mut self,
        location: &Location,
        edit: impl FnOnce(&mut Shelf) -> T,
    ) -> Option<T> {
        let shelf = self.shelves.get_mut(location)?;
        let before = shelf.tombstones();
        let result = edit(shelf);
        let after: BTreeSet<Tombstone> = shelf.tombstones();
        for tombstone in before.symmetric_difference(&after) {
            let grave = Grave { location: location.clone(), tombstone: tombstone.clone() };
            let mut graves = self.graves.remove(&tombstone.function).unwrap_or_default();
            graves.retain(|known| *known != grave);
            graves.extend(after.contains(tombstone).then_some(grave));
            if !graves.is_empty() {
                self.graves.insert(tombstone.function.clone(), graves);
            }
            self.changed.insert(tombstone.function.clone());
        }
        Some(result)
    }
}
