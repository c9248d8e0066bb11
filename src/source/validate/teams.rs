//! The `teams` section, and a team's own routes and releases.

use std::sync::Arc;

use super::names::namespace;
use super::validator::Validator;
use super::{auth, hidden, releases, routes};
use crate::config::{Auth, Config, RouteSet, Team, TeamSource, User};
use crate::openfaas::name::listed;
use crate::source::error::{Diagnostic, shown};
use crate::source::files::NamedFiles;
use crate::source::format::{RawRoute, RawRouteSet, RawTeam};
use crate::source::yaml::{Entries, Located, Text};

const MAX_TEAMS: usize = 1_000;
/// The limit exists because each of a team's functions is matched against all of its routes.
pub const MAX_TEAM_ROUTES: usize = 2_000;

pub(super) fn all(
    given: &Entries<Located<RawTeam>>,
    auth: &Auth,
    validator: &Validator,
) -> Result<Vec<Team>, Diagnostic> {
    let mut teams: Vec<Team> = Vec::new();
    for (name, keys) in given.iter() {
        let Auth::Users { users, .. } = auth else {
            return Err(
                name.diagnostic("each team is a user, but with `auth: none` there are none")
            );
        };
        let user = users.get(name.as_str()).ok_or_else(|| auth::unknown_user(name, users))?;
        let source = match (&keys.file, &keys.kubernetes) {
            (Some(file), None) => TeamSource::File(validator.files.path("file", file)?),
            (None, Some(within)) => TeamSource::Kubernetes(namespace(within)?),
            _ => {
                return Err(keys.diagnostic(format!(
                    "team {} takes either `file` or `kubernetes`",
                    shown(name)
                )));
            }
        };
        if let Some(other) = teams.iter().find(|other| other.source == source) {
            return Err(keys.diagnostic(format!(
                "teams `{}` and {} have the same {source}",
                other.name(),
                shown(name)
            )));
        } else if teams.len() == MAX_TEAMS {
            return Err(name.diagnostic(format!("there are more than {MAX_TEAMS} teams")));
        }
        teams.push(Team::unread(user.clone(), source));
    }
    Ok(teams)
}

/// Validates one file or object of a team. No error names a backend, namespace or user beyond the
/// team's grant, unless the team wrote that name.
pub fn route_set(
    raw: RawRouteSet,
    main: &Config,
    user: &Arc<User>,
) -> Result<RouteSet, Diagnostic> {
    if let Some(excess) = raw.routes.get(MAX_TEAM_ROUTES) {
        return Err(excess.diagnostic(format!("a team may have {MAX_TEAM_ROUTES} routes")));
    }
    let mut validator = Validator::new(NamedFiles::Offline);
    let granted = main.backends.iter().filter(|backend| user.has_backend(&backend.name));
    validator.backends =
        granted.map(|backend| (backend.name.clone(), backend.labels.clone())).collect();
    validator.team = Some(user.name.clone());
    for name in raw.routes.iter().flat_map(|route| named_namespaces(route)) {
        check_granted(name, name, user)?;
    }
    let usual = user.namespaces.iter().flatten().next().unwrap_or(&main.default_namespace);
    for (key, _) in raw.releases.iter() {
        check_granted(key, key.rsplit_once('.').map_or(usual, |(_, within)| within), user)?;
    }
    Ok(RouteSet {
        priority: raw.priority,
        routes: routes::all(&raw.routes, &main.auth, &mut validator)?,
        releases: releases::all(&raw.releases, usual)?,
        warnings: validator.into_warnings(&format!("team {}", user.name)),
        name: raw.name.into(),
        ..RouteSet::default()
    })
}

/// Refuses an object that decides nothing, since it has probably lost a key. A file may be empty.
pub fn check_has_effect(set: &RouteSet) -> Result<(), Diagnostic> {
    let is_object = !set.name.is_empty();
    if is_object && set.releases.is_empty() && set.routes.iter().all(hidden::decides_nothing) {
        return Err(Diagnostic::new(format!(
            "the route {} sets nothing, perhaps since `kubectl apply` has dropped an empty key. \
             Give it a key such as `backends`, or delete it",
            shown(&set.name)
        )));
    }
    Ok(())
}

/// A pattern needs no check, since a team's routes see only its own namespaces.
fn named_namespaces(route: &RawRoute) -> impl Iterator<Item = &Text> {
    let matched =
        route.matches.iter().flat_map(|keys| &keys.namespaces).flat_map(|names| names.as_slice());
    matched.filter(|name| !name.contains(['*', '?'])).chain(&route.namespace)
}

fn check_granted(at: &Text, namespace: &str, user: &User) -> Result<(), Diagnostic> {
    if user.has_namespace(namespace) {
        return Ok(());
    }
    Err(at.diagnostic(format!(
        "the namespace {} is not the team's (choices: {})",
        shown(namespace),
        listed(user.namespaces.iter().flatten())
    )))
}
