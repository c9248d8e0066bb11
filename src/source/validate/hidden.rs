//! Finds routes and call rules that an earlier one always beats.

use wildmatch::WildMatch;

use crate::config::{CallMatch, Match, Route};
use crate::openfaas::name::quoted;

/// Every pair of routes is compared, so a huge file is checked only this far.
const MAX_STEPS: usize = 200_000_000;

type RoutePredicate = fn(&Route) -> bool;

/// Routes combine, so one hides another only in a setting that both decide.
const SETTINGS: [(&str, RoutePredicate); 13] = [
    ("call rules", |route| route.calls.rules.is_some()),
    ("stickiness", |route| route.calls.sticky.is_some()),
    ("picker", |route| route.calls.picker.is_some()),
    ("pinning", |route| route.calls.pinning.is_some()),
    ("privacy", |route| route.calls.private.is_some()),
    ("CORS", |route| route.calls.cors.is_some()),
    ("limits", |route| route.calls.limits.is_some()),
    ("timeout", |route| route.calls.timeout.is_some()),
    ("rollout", |route| route.rollout.is_some()),
    ("namespace", |route| route.namespace.is_some()),
    ("backends", |route| route.placement.is_some()),
    ("revisions", |route| route.revisions.is_some()),
    ("ejections", |route| route.eject_after.is_some()),
];

pub fn decides_nothing(route: &Route) -> bool {
    !SETTINGS.iter().any(|(_, decides)| decides(route))
}

/// Warnings, each with the index of the hidden route.
pub fn find(routes: &[Route]) -> Vec<(usize, String)> {
    let mut warnings = Vec::new();
    let mut steps = 0;
    let mut earlier_size = 0;
    for (index, route) in routes.iter().enumerate() {
        steps += earlier_size * size(&route.matches);
        earlier_size += size(&route.matches);
        if steps > MAX_STEPS {
            break;
        }
        for (setting, decides) in SETTINGS.into_iter().filter(|(_, decides)| decides(route)) {
            let mut earlier = routes.iter().take(index).filter(|earlier| decides(earlier));
            if let Some(earlier) = earlier.find(|earlier| covers(&earlier.matches, &route.matches))
            {
                let hidden = quoted(&route.name);
                let earlier = quoted(&earlier.name);
                let warning = format!(
                    "route {hidden} never decides the {setting}: the earlier route {earlier} hides it"
                );
                warnings.push((index, warning));
            }
        }
    }
    warnings
}

/// Comparing two routes takes about the product of their sizes.
fn size(matches: &Match) -> usize {
    let Match { annotations, users, namespaces, names } = matches;
    const OVERHEAD: usize = 8;
    let patterns = annotations.iter().map(|(_, pattern)| pattern);
    let patterns = patterns.chain(users).chain(namespaces).chain(names);
    patterns.fold(OVERHEAD, |size, pattern| size + OVERHEAD + pattern.pattern_chars().len())
}

/// Whether `wide` matches everything that `narrow` does.
fn covers(wide: &Match, narrow: &Match) -> bool {
    pairs_cover(&wide.annotations, &narrow.annotations)
        && list_covers(&wide.users, &narrow.users)
        && list_covers(&wide.namespaces, &narrow.namespaces)
        && list_covers(&wide.names, &narrow.names)
}

/// Whether `wide` matches every call that `narrow` does.
pub fn covers_calls(wide: &CallMatch, narrow: &CallMatch) -> bool {
    let has_methods = !narrow.methods.is_empty()
        && narrow.methods.iter().all(|method| wide.methods.contains(method));
    pairs_cover(&wide.headers, &narrow.headers)
        && pairs_cover(&wide.query, &narrow.query)
        && pairs_cover(&wide.cookies, &narrow.cookies)
        && (wide.methods.is_empty() || has_methods)
        && list_covers(&wide.paths, &narrow.paths)
}

fn pairs_cover<K: PartialEq>(wide: &[(K, WildMatch)], narrow: &[(K, WildMatch)]) -> bool {
    wide.iter().all(|(key, wide)| {
        narrow.iter().any(|(other, narrow)| key == other && includes(wide, narrow))
    })
}

fn list_covers(wide: &[WildMatch], narrow: &[WildMatch]) -> bool {
    let is_covered = |narrow| wide.iter().any(|wide| includes(wide, narrow));
    wide.is_empty()
        || wide.iter().any(|wide| wide.pattern_chars() == ['*'])
        || (!narrow.is_empty() && narrow.iter().all(is_covered))
}

/// Whether `wide` matches every text that `narrow` does. It tries `wide` on the pattern `narrow`
/// itself: for example, `pay-*` matches the text `pay-eu-*`.
///
/// A `?` in `wide` would wrongly take a `*` in `narrow` for one letter, so that pair gives `false`.
fn includes(wide: &WildMatch, narrow: &WildMatch) -> bool {
    let is_unsure = wide.pattern_chars().contains(&'?') && narrow.pattern_chars().contains(&'*');
    !is_unsure && wide.matches(&narrow.pattern())
}
