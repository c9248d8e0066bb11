//! What a new routing file would do to the functions that run.
//!
//! `comparison` sets up the federation under both files, and [`Preview::changes`] compares one
//! function's `outlook` under the two. Each finding is a `change`.
//!
//! | File | Finds |
//! |---|---|
//! | `copies` | What becomes of each revision's copies |
//! | `revisions` | Which URLs reach other revisions |
//! | `losses` | What becomes of the revisions on a silent backend that the file drops |
//! | `cautions` | The warnings that belong to no one function |

mod cautions;
mod change;
mod comparison;
mod copies;
mod losses;
mod outlook;
mod revisions;

pub use cautions::cautions;
pub use comparison::Preview;

use self::change::Change;
pub use self::change::Effect;
use self::copies::Outlooks;
use self::outlook::Outlook;
use crate::model::{Evidence, Function, Instance, Observations};
use crate::policy::placement::namespace;
use crate::policy::routing::resolve;
use crate::policy::{derive, renames};

impl Preview<'_> {
    /// What the new file would do to one function. The copies that it would create count against
    /// their backends' room in later calls.
    ///
    /// `observations` are those that `live` was derived from.
    pub fn changes(&mut self, live: &Function, observations: Observations) -> Vec<Change> {
        let rescues = self.rescues(live);
        let outlooks = self.outlooks(observations, losses::rescued_copies(live, &rescues));
        let Outlooks { was, will } = &outlooks;
        let to_come = will.function.iter().flat_map(|function| &function.revisions);
        let to_come = to_come.filter(|revision| live.revision_in(&revision.newest.name).is_none());

        let mut changes = self.former_names(live);
        for revision in live.revisions.iter().chain(to_come) {
            let slot = &revision.newest.name;
            match rescues.get(slot) {
                Some(rescue) => changes.extend(self.changes_of_rescue(revision, rescue)),
                None if will.expired.contains_key(slot) => {}
                None => changes.extend(self.copies(live, revision, &outlooks)),
            }
        }
        for cause in will.failures.difference(&was.failures) {
            let detail = format!("{} cannot be given the copies that it needs: {cause}", live.id);
            changes.push(Change::new(Effect::Warning, detail));
        }
        for (_, drift) in will.expired.iter().filter(|(slot, _)| !was.expired.contains_key(*slot)) {
            let expiry = Change::new(Effect::Prune, drift.detail.clone());
            changes.push(Change { revision: drift.revision.clone(), ..expiry });
        }
        if let (Some(old), Some(new)) = (&was.function, &will.function)
            && new.exists()
        {
            changes.extend(revisions::releases(old, new, will));
            changes.extend(self.gain_of_revisions(old, new));
            changes.extend(self.displacement(old, new));
            changes.extend(self.bare_name(old));
            changes.extend(call_settings(old, new));
        }
        changes
    }

    /// `rescued` has the copies that take the place of a lost backend's.
    fn outlooks(&mut self, observations: Observations, rescued: Vec<Instance>) -> Outlooks {
        let memory = derive::Memory::of(self.before.snapshot, &observations.id);
        let mut carried_over = self.carried_over(observations.clone());
        rescued.into_iter().for_each(|copy| carried_over.put(copy));
        let after = Evidence { snapshot: &self.after, ..self.before };
        Outlooks {
            was: Outlook::of(self.before, observations, &memory, &mut self.usage_before),
            will: Outlook::of(after, carried_over, &memory, &mut self.usage_after),
        }
    }

    /// Warns of a function whose stack file names a backend that is renamed.
    fn former_names(&self, function: &Function) -> Vec<Change> {
        let mut changes = Vec::new();
        for (old_name, new_name) in self.renames.iter() {
            let request = function.revisions.first().and_then(|last| last.stamp()?.deployment());
            if request.is_some_and(|request| renames::names_backend(&request, old_name)) {
                let id = &function.id;
                let detail = format!("{id} names {old_name}; its next deploy must name {new_name}");
                changes.push(Change::new(Effect::Warning, detail).on(new_name));
            }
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
