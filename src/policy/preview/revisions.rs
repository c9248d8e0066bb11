//! Which of a function's revisions each URL would reach.

use std::collections::{BTreeMap, BTreeSet};

use super::Preview;
use super::change::{Change, Effect};
use super::outlook::Outlook;
use crate::config::Config;
use crate::model::{Function, tag};
use crate::openfaas::name::listed;
use crate::policy::FunctionSettings;
use crate::policy::routing::resolve;

/// The names in URLs that will reach other revisions. A name that only goes with its expired
/// revision is left out.
pub(super) fn releases(old: &Function, new: &Function, outlook: &Outlook) -> Vec<Change> {
    let goes_with_its_revisions = |name: &str| {
        let has_expired =
            |position: usize| outlook.expired.contains_key(&old.revisions[position].newest.name);
        resolve::split(new, name).is_none()
            && resolve::split(old, name).is_some_and(|split| split.sharers().all(has_expired))
    };
    let named = old.table.named.keys().chain(new.table.named.keys()).map(AsRef::as_ref);
    let names: BTreeSet<&str> = named.chain([tag::CURRENT]).collect();

    // Ranges and tags often move together, so those that do share a finding.
    let mut moves: BTreeMap<(bool, String), Vec<&str>> = BTreeMap::new();
    for name in names.into_iter().filter(|name| !goes_with_its_revisions(name)) {
        let (from, to) = (shares(old, name), shares(new, name));
        if from.keys().ne(to.keys()) || from.values().map(percent).ne(to.values().map(percent)) {
            let change = format!("{}, in place of {}", in_words(&to), in_words(&from));
            moves.entry((name != tag::CURRENT, change)).or_default().push(name);
        }
    }
    let finding = |((_, change), names): ((bool, String), Vec<&str>)| {
        let verb = if names.len() == 1 { "reaches" } else { "reach" };
        Change::new(Effect::Shift, format!("{} {verb} {change}", listed(names)))
    };
    moves.into_iter().map(finding).collect()
}

impl Preview<'_> {
    /// Warns of a function whose next deploy would be its first under a revision's own name.
    pub(super) fn gain_of_revisions(&self, old: &Function, new: &Function) -> Option<Change> {
        let has_revisions = |config: &Config, function: &Function| {
            let mut inputs = function.slots().map(|slot| &slot.input);
            inputs.any(|input| FunctionSettings::of(config, input).has_revisions)
        };
        if old.has_revisions()
            || has_revisions(self.before.config(), old)
            || !has_revisions(&self.after.config, new)
        {
            return None;
        }
        let detail = format!(
            "{} gains revisions from its next deploy. Functions and connectors that call it through \
             a backend's own gateway will not follow its releases; point them at the federator",
            old.id
        );
        Some(Change::new(Effect::Warning, detail))
    }
}

/// A revision's name as users type it, and its percentage.
type Share<'a> = (&'a str, f64);

/// The revisions that a name reaches, by their slots.
fn shares<'a>(function: &'a Function, name: &str) -> BTreeMap<&'a str, Share<'a>> {
    let Some(split) = resolve::split(function, name) else { return BTreeMap::new() };
    let share = |position: usize| {
        let revision = &function.revisions[position];
        (&*revision.newest.name, (function.exact_name(revision), split.percent_of(position)))
    };
    split.sharers().map(share).collect()
}

fn percent((_, share): &Share<'_>) -> f64 {
    *share
}

fn in_words(shares: &BTreeMap<&str, Share<'_>>) -> String {
    listed(shares.values().map(|(name, share)| format!("{name} ({share:.0}%)")))
}
