use std::time::Duration;

use super::config;
use crate::config::{Auth, Copies, Credentials, Namespaces, Strategy, SyncSettings, Timeouts};
use crate::openfaas::FunctionId;

#[test]
fn omitted_and_empty_keys_take_their_defaults() {
    let empty = "version:\nkey_file:\ndefault:\ndefault_namespace: ~\nrequire_annotations:\n\
                 routes:\nreleases:\ndomains: null\ntimeouts:\nsync: {prune: }\n\
                 backends:\n  west:\n    url: http://w\n    auth:\n    tls:\n    labels:\n    \
                 namespaces:\n  east: {url: 'http://e'}";
    for text in ["backends: {west: {url: 'http://w'}, east: {url: 'http://e'}}", empty] {
        let config = config(text);
        assert_eq!(config.default, ["west".into()]);
        assert_eq!(&*config.default_namespace, "openfaas-fn");
        assert_eq!((config.timeouts, config.sync), (Timeouts::default(), SyncSettings::default()));
        assert!(config.keys.len() == 1 && config.routes.is_empty() && config.warnings.is_empty());
        let west = &config.backends[0];
        assert!(west.takes_secrets && !west.drain && west.credentials.is_none());
        assert_eq!(west.namespaces, Namespaces::Listed);
    }
}

#[test]
fn scalars_keep_their_typed_text() {
    let words =
        ["no", "1.10", "1.1", "010", "10", "True", "0x1F", "1_000", "123e456", ".inf", "null"];
    for word in words {
        let config = config(&format!(
            "# é\nx-word: &word {word}\nbackends:\n  a:\n    url: http://a\n    \
             labels:\n      plain: {word} # why\n      aliased: *word\n      {word}: key"
        ));
        let labels = &config.backends[0].labels;
        assert_eq!([&labels["plain"], &labels["aliased"], &labels[word]], [word, word, "key"]);
    }
    let config =
        config("releases: {f: {current: {0.6: 90, 0.60: 5, 010: 3, 10: 2}, aliases: {no: 1.10}}}");
    let release = &config.releases[&FunctionId::new("openfaas-fn", "f")];
    let shares = [("0.6", 90), ("0.60", 5), ("010", 3), ("10", 2)];
    assert_eq!(release.current, Some(shares.map(|(name, weight)| (name.into(), weight)).into()));
    assert_eq!(release.aliases["no"], [("1.10".into(), 1)]);
}

#[test]
fn merge_keys_fill_in_what_is_not_given() {
    let config = config(
        "x-shared: &shared {url: 'http://a', max_inflight: 010, auth: {password_file: p}}\n\
         backends:\n  a: *shared\n  b: {url: 'http://b/prefix//', <<: *shared, drain: yes}",
    );
    let b = &config.backends[1];
    assert_eq!((b.url.as_str(), b.max_inflight, b.drain), ("http://b/prefix", Some(10), true));
    assert!(
        matches!(&b.credentials, Some(Credentials::Basic { username, .. }) if username == "admin")
    );
}

#[test]
fn one_name_is_a_list_and_backend_names_ignore_case() {
    let config = config(
        "default: WEST\nrequire_annotations: team\n\
         routes: [{match: {names: 1.10}, backends: [West, east, west], copies: 1, \
         strategy: Weighted, weights: {EAST: 0}}]",
    );
    assert_eq!(
        (config.default, config.require_annotations),
        (vec!["west".into()], vec!["team".into()])
    );
    let route = &config.routes[0];
    assert_eq!(&*route.name, "#1");
    assert!(route.matches.names[0].matches("1.10"));
    let placement = route.placement.as_ref().unwrap();
    assert_eq!(placement.backends, ["west".into(), "east".into()]);
    assert_eq!(
        (placement.copies, placement.strategy),
        (Some(Copies::Count(1)), Some(Strategy::Weighted))
    );
    assert_eq!(placement.weights, [("east".into(), 0)].into());
}

#[test]
fn durations_take_units_or_bare_seconds() {
    let Timeouts { connect, list, control, invoke, .. } =
        config("timeouts: {connect: 3, list: 0.25, control: 1m30s, invoke: 1.5h}").timeouts;
    let expected = [3_000, 250, 90_000, 5_400_000].map(Duration::from_millis);
    assert_eq!([connect, list, control, invoke], expected);
}

#[test]
fn domains_are_spelled_as_clients_send_them() {
    let config = config("domains: {API.Example.com.: /release/f/v1/, bücher.example: /function/f}");
    assert_eq!(config.domains["api.example.com"], "/release/f/v1");
    assert_eq!(config.domains["xn--bcher-kva.example"], "/function/f");
}

#[test]
fn the_issuer_stays_as_typed() {
    let config = config(
        "auth: {users: {ci: {role: viewer}}, oidc: {issuer: 'https://id.example/a/', audience: x}}",
    );
    let Auth::Users { oidc: Some(oidc), .. } = config.auth else { panic!("no issuer") };
    assert_eq!((oidc.issuer.as_str(), oidc.claim.as_str()), ("https://id.example/a/", "sub"));
    assert_eq!(oidc.discovery.as_str(), "https://id.example/a/.well-known/openid-configuration");
}

#[test]
fn warns_of_what_is_probably_not_meant() {
    for (case, text, expected) in [
        ("no logins", "auth: none", "1: `auth: none` makes everyone"),
        (
            "one URL twice",
            "backends: {a: {url: 'http://a'}, b: {url: 'http://A/'}}",
            "`b` has the same URL as `a`",
        ),
        ("route with no effect", "routes: [{name: idle}]", "route `idle` sets no backends"),
        (
            "unused weights",
            "routes: [{backends: east, weights: {east: 2}}]",
            "no `strategy: weighted`",
        ),
        (
            "unknown user",
            "routes: [{match: {users: all}, backends: east}]",
            "user `all` (did you mean `al`?)",
        ),
        (
            "hidden route",
            "routes:\n- {match: {names: 'a*'}, backends: east}\n\
             - {match: {names: [ab, 'ac*'], users: al}, backends: west, namespace: b}",
            "3: route `#2` never decides the backends: the earlier route `#1` hides it",
        ),
    ] {
        println!("case: {case}");
        let warnings = config(text).warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{text}: {warnings:?}");
    }
}

#[test]
fn a_route_that_can_still_match_is_not_hidden() {
    for (name, first, second) in [
        ("a wider pattern", "{names: ab}", "{names: 'a*'}"),
        ("`*` after `?`", "{names: 'a?'}", "{names: 'a*'}"),
        ("one more name", "{names: a}", "{names: [a, b]}"),
        ("no conditions", "{users: al}", "{}"),
        ("another annotation", "{annotations: {env: '*'}}", "{annotations: {team: a}}"),
        ("fewer annotations", "{annotations: {env: a, team: a}}", "{annotations: {env: a}}"),
    ] {
        let text = format!(
            "routes: [{{match: {first}, backends: east}}, {{match: {second}, backends: west}}]"
        );
        assert_eq!(config(&text).warnings, [""; 0], "{name}: {text}");
    }
}
