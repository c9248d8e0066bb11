//! What a new routing file would do to the functions that run.
//!
//! `comparison` sets up the federation under both files, and [`Preview::changes`] compares one
//! function under the two. `copies` finds what becomes of each revision's copies, and `revisions`
//! finds which revisions take calls or expire. Each finding is a `change`. `cautions` has the
//! warnings that belong to no one function's changes.

mod cautions;
mod change;
mod comparison;
mod copies;
mod revisions;

pub use cautions::cautions;
pub use comparison::Preview;

use self::change::Change;
pub use self::change::Effect;
use crate::model::{Function, Observations};
use crate::policy::derive;
use crate::policy::placement::namespace;
use crate::policy::routing::resolve;

impl Preview<'_> {
    /// What the new file would do to one function. The copies that it would create count against
    /// their backends' room in later calls.
    ///
    /// `observations` are those that `old` was derived from.
    pub fn changes(&mut self, old: &Function, mut observations: Observations) -> Vec<Change> {
        for instances in &mut observations.slots {
            instances.retain(|instance| self.keeps(instance.backend(), &old.id.namespace));
        }
        let memory = derive::Memory::of(self.before.snapshot, &observations.id);
        let new = derive::derive(self.after(), observations, &memory);
        let mut changes = Vec::new();
        for revision in &old.revisions {
            let then = new.as_ref().and_then(|new| new.revision_in(&revision.newest.name));
            changes.extend(self.copies(revision, then));
        }
        if let Some(new) = new.filter(|function| function.exists()) {
            changes.extend(self.releases(old, &new));
            changes.extend(self.gain_of_revisions(old, &new));
            changes.extend(self.expiries(old, &new));
            changes.extend(self.displacement(old, &new));
            changes.extend(self.bare_name(old));
            changes.extend(call_settings(old, &new));
        }
        changes
    }

    fn displacement(&self, old: &Function, new: &Function) -> Option<Change> {
        let rule = namespace::displacement(&self.after.config, new)?;
        let detail = "it keeps its namespace, though the file gives it another";
        (Some(rule) != namespace::displacement(self.before.config(), old))
            .then(|| Change::new(Effect::Strand, detail))
    }

    /// Names never search, so another default namespace changes what a bare name reaches.
    fn bare_name(&self, function: &Function) -> Option<Change> {
        let (id, default) = (&function.id, &self.after.config.default_namespace);
        let loses_it =
            id.namespace == self.before.config().default_namespace && id.namespace != *default;
        loses_it.then(|| {
            let detail = format!("/function/{0} would mean {0}.{default}", id.name);
            Change::new(Effect::Shift, detail)
        })
    }
}

fn call_settings(old: &Function, new: &Function) -> Vec<Change> {
    let mut changes = Vec::new();
    if old.call_rules().ne(new.call_rules()) {
        changes.push(Change::new(Effect::Shift, "its call rules change"));
        let named = new.call_rules().filter_map(|rule| rule.revision.as_deref());
        for name in named.filter(|name| !resolve::is_known(new, name)) {
            let detail = format!("a call rule of {} names {name}, which is not deployed", old.id);
            changes.push(Change::new(Effect::Warning, detail));
        }
    }
    match (old.is_private(), new.is_private()) {
        (true, false) => {
            changes.push(Change::new(Effect::Shift, "its calls no longer need a login"));
            changes.push(Change::new(
                Effect::Warning,
                format!("{} turns public: anyone can call it", old.id),
            ));
        }
        (false, true) => changes.push(Change::new(Effect::Shift, "its calls need a login")),
        _ => {}
    }
    changes
}
