//! Which revisions are in use, and so are spared by `keep_revisions` and `prune`.

use std::collections::BTreeSet;

use super::names;
use crate::config::{BackendName, Config, Release};
use crate::model::{Function, Revision, Role, TrafficSplit};
use crate::openfaas::path::{CallPath, Form};
use crate::policy::annotations;

/// For each revision, whether it is in use. It is if any of these holds:
///
/// - It is current, a canary, or the revision that a rollback returns to.
/// - It had the last deploy, release or rollback, which `rollback` must find.
/// - Calls go to it in the place of a revision that cannot serve.
/// - The routing file refers to it, or it is the last bearer of an alias.
pub fn in_use(config: &Config, function: &Function) -> Vec<bool> {
    let revisions = &function.revisions[..];
    if function.with_role(Role::Current).is_none() {
        return vec![true; revisions.len()];
    }
    let last_changed = function.last_changed().map(|revision| &revision.newest.name);
    let has_a_part = |revision: &Revision| {
        matches!(revision.role, Role::Current | Role::Previous)
            || revision.role.is_canary()
            || Some(&revision.newest.name) == last_changed
    };
    let mut in_use: Vec<bool> = revisions.iter().map(has_a_part).collect();

    let references = references(config, function);
    let referenced = references.iter().filter_map(|name| function.table.named.get(*name));
    for split in referenced.chain([&function.table.current]) {
        for position in split.sharers().chain(needed_stand_ins(function, split)) {
            in_use[position] = true;
        }
    }
    for name in &references {
        let lapsed_bearer = || last_bearer_of_lapsed(function, name);
        if let Some(position) = function.pinned_position(name).or_else(lapsed_bearer) {
            in_use[position] = true;
        }
    }

    let mut borne: BTreeSet<&str> = BTreeSet::new();
    for (position, revision) in revisions.iter().enumerate() {
        let aliases = || annotations::aliases(&revision.input.annotations);
        let is_last_bearer =
            revision.role.is_offered() && aliases().any(|alias| !borne.contains(alias));
        in_use[position] |= is_last_bearer || !aliases_of(None, function, position).is_empty();
        if revision.role.may_stand_in() {
            borne.extend(aliases());
        }
    }
    in_use
}

/// The aliases that reach the revision at `position`.
pub fn aliases_of(release: Option<&Release>, function: &Function, position: usize) -> Vec<String> {
    let annotated = annotations::aliases(&function.revisions[position].input.annotations);
    let of_file =
        release.into_iter().flat_map(|release| release.aliases.keys().map(String::as_str));
    let reaches = |alias: &&str| {
        function.table.named.get(*alias).is_some_and(|split| split.percent_of(position) > 0.0)
    };
    let aliases: BTreeSet<&str> = annotated.chain(of_file).filter(reaches).collect();
    aliases.into_iter().map(str::to_owned).collect()
}

/// The names of this function's revisions that the routing file has: in `releases`, call rules,
/// `domains` and pickers.
fn references<'a>(config: &'a Config, function: &'a Function) -> BTreeSet<&'a str> {
    let id = &function.id;
    let revision_in = |name: &'a str| name.strip_prefix(&*id.name)?.strip_prefix('-');
    let of_domain = |path: &'a String| {
        let path = CallPath::parse(path)?;
        let qualified =
            path.name.strip_suffix(&*id.namespace).and_then(|name| name.strip_suffix('.'));
        let name = qualified.or((id.namespace == config.default_namespace).then_some(path.name))?;
        match path.form {
            Form::Function => revision_in(name),
            Form::Release(revision) if *name == *id.name => revision,
            Form::Release(_) => None,
        }
    };
    let team_routes = config.teams_in(&id.namespace).flat_map(|team| team.routes());
    let routes = config.routes.iter().chain(team_routes);
    let pickers = routes.filter_map(|route| route.calls.picker.as_deref());

    let pins = config.release(id).into_iter().flat_map(Release::pins);
    let mut names: BTreeSet<&str> = pins.map(|(_, revision)| revision).collect();
    names.extend(function.call_rules().filter_map(|rule| rule.revision.as_deref()));
    names.extend(config.domains.values().filter_map(of_domain));
    names.extend(pickers.filter_map(revision_in));
    names
}

/// The stand-ins that cover a backend where a sharer is awaited, or that a call rule names.
fn needed_stand_ins(function: &Function, split: &TrafficSplit) -> Vec<usize> {
    let sharers = || split.sharers().map(|position| &function.revisions[position]);
    let ruled = function.call_rules().filter_map(|rule| rule.backends.as_deref()).flatten();
    let mut uncovered: Vec<&BackendName> =
        sharers().flat_map(Revision::places).chain(ruled).collect();
    uncovered.retain(|backend| !sharers().any(|sharer| sharer.serves_on(backend)));
    let is_needed = |position: &usize| {
        uncovered.iter().any(|backend| function.revisions[*position].serves_on(backend))
    };
    split.stand_ins.iter().copied().filter(is_needed).collect()
}

/// The revision that keeps a lapsed name known. Without it, a rule with that name would be a 404.
fn last_bearer_of_lapsed(function: &Function, name: &str) -> Option<usize> {
    function.table.lapsed.get(name)?;
    let bears = |revision| names::shared_names(revision).iter().any(|borne| borne == name);
    function.revisions.iter().position(bears)
}
