//! Holds room on the backends for deploys under way, so that two cannot take the last place.

use parking_lot::Mutex;
use slab::Slab;

use crate::config::BackendName;
use crate::inventory::Inventory;
use crate::model::Sites;
use crate::openfaas::FunctionId;
use crate::policy::pick::{self, Ask, Pick};

#[derive(Default)]
pub struct Reservations(Mutex<Slab<Claim>>);

struct Claim {
    function: FunctionId,
    slot: FunctionId,
    memory: u64,
    backends: Vec<BackendName>,
}

pub struct Reservation<'a> {
    all: &'a Reservations,
    key: usize,
}

impl Reservations {
    pub fn open(&self, ask: &Ask<'_>, slot: FunctionId) -> Reservation<'_> {
        let (function, memory) = (ask.subject.id.clone(), ask.subject.memory);
        let key = self.0.lock().insert(Claim { function, slot, memory, backends: Vec::new() });
        Reservation { all: self, key }
    }
}

impl Reservation<'_> {
    /// Picks by the latest counts, and holds what it has picked. `sites` says who answers.
    pub fn pick(&self, inventory: &Inventory, mut sites: Sites, ask: &Ask<'_>) -> Pick {
        let mut claims = self.all.0.lock();
        let latest = inventory.current();
        let snapshot = &latest.snapshot;
        for name in &ask.fence.backends {
            let Some((site, now)) = sites.get_mut(name).zip(snapshot.sites.get(name)) else {
                continue;
            };
            (site.functions, site.memory) = (now.functions, now.memory);
            let is_counted = |claim: &Claim| {
                let function = snapshot.entry(&claim.function);
                function.and_then(|known| known.revision_in(&claim.slot.name)?.on(name)).is_some()
            };
            for (key, claim) in claims.iter() {
                if key != self.key && claim.backends.contains(name) && !is_counted(claim) {
                    site.functions += 1;
                    site.memory = site.memory.saturating_add(claim.memory);
                }
            }
        }
        let pick = pick::pick(latest.config(), &sites, ask);
        if let Some(own) = claims.get_mut(self.key) {
            own.backends.clone_from(&pick.wanted);
        }
        pick
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.all.0.lock().try_remove(self.key);
    }
}
