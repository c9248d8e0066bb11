//! The functions that a reload may change, so that a team's edit has only those judged again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wildmatch::WildMatch;

use crate::config::{Config, RouteSet, Team, User};
use crate::openfaas::FunctionId;
use crate::policy::derive;

/// Past this, it is cheaper to judge all of a team's functions than to tell which.
const MAX_PATTERNS: usize = 64;

/// The difference between two routing files, as the functions that it may change. It may name a
/// function that does not change, but never leaves out one that does.
#[derive(Default)]
pub struct Edit<'a> {
    touches_all: bool,
    /// In that user's namespaces, the names that match. An empty list matches all.
    names: Vec<(&'a User, Vec<&'a WildMatch>)>,
    /// The functions whose entry in a team's `releases` has changed.
    released: BTreeSet<&'a FunctionId>,
}

impl<'a> Edit<'a> {
    pub fn between(before: &'a Config, after: &'a Config) -> Self {
        let touches_all = !derive::is_unchanged_by_reload(before, after);
        let mut edit = Self { touches_all, ..Self::default() };
        for (old, new) in before.teams.iter().zip(&after.teams) {
            edit.add(old, new);
        }
        edit
    }

    pub fn is_empty(&self) -> bool {
        !self.touches_all && self.names.is_empty() && self.released.is_empty()
    }

    /// `public_name` is the name that routes match.
    pub fn touches(&self, id: &FunctionId, public_name: &str) -> bool {
        let is_named = |(user, patterns): &(&User, Vec<&WildMatch>)| {
            user.has_namespace(&id.namespace)
                && (patterns.is_empty()
                    || patterns.iter().any(|pattern| pattern.matches(public_name)))
        };
        self.touches_all || self.released.contains(id) || self.names.iter().any(is_named)
    }

    fn add(&mut self, old: &'a Team, new: &'a Team) {
        let mut routes = Vec::new();
        // Comparing in both directions finds what was removed as well as what was added.
        for (team, other) in [(old, new), (new, old)] {
            let others: BTreeMap<_, &Arc<RouteSet>> =
                other.sets.iter().map(|set| (set.order(), set)).collect();
            for set in &team.sets {
                let twin = others.get(&set.order());
                if twin.is_some_and(|twin| Arc::ptr_eq(twin, set)) {
                    continue;
                }
                let changed = set.routes.iter().enumerate().filter(|(at, route)| {
                    twin.and_then(|twin| twin.routes.get(*at)) != Some(*route)
                });
                routes.extend(changed.map(|(_, route)| &route.matches.names));
                let changed = set.releases.iter().filter(|(id, release)| {
                    twin.and_then(|twin| twin.releases.get(id)) != Some(*release)
                });
                self.released.extend(changed.map(|(id, _)| id));
            }
        }
        let patterns: Vec<&WildMatch> = routes.iter().copied().flatten().collect();
        if old.is_known != new.is_known
            || patterns.len() > MAX_PATTERNS
            || routes.iter().any(|names| names.is_empty())
        {
            self.names.push((&new.user, Vec::new()));
        } else if !patterns.is_empty() {
            self.names.push((&new.user, patterns));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::load_offline;

    #[test]
    fn a_teams_edit_touches_only_the_functions_that_it_may_change() {
        let main =
            load_offline(include_bytes!("../../tests/fixtures/routing-v1/teams.yaml")).unwrap();
        let with = |text: &str| main.with_upload_of(&main.teams[0], text.as_bytes()).unwrap();
        let object = |name, rest| {
            format!(
                "---\nkind: FederationRoute\nmetadata: {{name: {name}}}\nspec: {{match: {{names: {name}}}, {rest}}}\n"
            )
        };
        let both = |rest| object("pay", rest) + &object("shop", "private: true");
        let before = with(&both("private: true"));
        #[rustfmt::skip]
        let cases = [
            ("nothing changes", both("private: true"), ""),
            ("a setting changes", both("private: false"), "pay.team-a"),
            ("a priority changes", both("private: true, priority: -1"), "pay.team-a"),
            ("a release is added",
                both("private: true, releases: {mail: {current: v1}}"), "mail.team-a"),
            ("a route is removed", object("pay", "private: true"), "shop.team-a"),
            ("a route matches every name",
                "routes: [{private: true}]".to_owned(), "pay.team-a shop.team-a mail.team-a"),
        ];
        for (name, text, expected) in cases {
            let after = with(&text);
            let edit = Edit::between(&before, &after);
            let all = ["team-a", "team-b"].into_iter().flat_map(|within| {
                ["pay", "shop", "mail"].map(|name| FunctionId::new(within, name))
            });
            let touched = all.filter(|id| edit.touches(id, &id.name));
            let touched: Vec<String> = touched.map(|id| id.to_string()).collect();
            assert_eq!(touched.join(" "), expected, "{name}");
        }
        assert!(
            Edit::between(&main, &with("routes: []"))
                .touches(&FunctionId::new("team-a", "any"), "any")
        );
    }
}
