//! What the frozen version 1 file means must never change.

use std::time::Duration;

use serde_json::Value;

use crate::config::{
    Auth, Config, Copies, Credentials, NamespaceRule, Namespaces, Password, RevisionRule, Role,
    Strategy, SyncSettings,
};
use crate::openfaas::{FunctionId, TextMap};
use crate::source::{load_offline, schema};

const FROZEN: &str = include_str!("../../../tests/fixtures/routing-v1/federation.yaml");

const REMEMBER: &str = include_str!("../../../tests/fixtures/routing-v1/remember.yaml");
const EJECT_AFTER: &str = include_str!("../../../tests/fixtures/routing-v1/eject_after.yaml");

const REGIONS: &str = include_str!("../../../tests/fixtures/routing-v1/regions.yaml");

const ROLLOUTS: &str = include_str!("../../../tests/fixtures/routing-v1/rollouts.yaml");

const ON_DEADLINE: &str = include_str!("../../../tests/fixtures/routing-v1/on_deadline.yaml");

const CALLS: &str = include_str!("../../../tests/fixtures/routing-v1/calls.yaml");

const ACCESS: &str = include_str!("../../../tests/fixtures/routing-v1/access.yaml");

const TEAMS: &str = include_str!("../../../tests/fixtures/routing-v1/teams.yaml");

const TEAM_FILE: &str = include_str!("../../../tests/fixtures/routing-v1/team-file.yaml");

const QUEUE: &str = include_str!("../../../tests/fixtures/routing-v1/queue.yaml");

const SURROUNDINGS: &str = include_str!("../../../tests/fixtures/routing-v1/surroundings.yaml");

#[test]
fn surroundings() {
    let config = load_offline(SURROUNDINGS.as_bytes()).unwrap();
    assert_eq!(format!("{:?}", config.trusted_proxies), "Some([10.0.0.0/8, 2001:db8::1/128])");
    assert_eq!(config.backends[0].removed_headers, ["cf-connecting-ip"]);
    assert!(!config.backends[0].allows_http2);
    let calls = &config.routes[0].calls;
    assert_eq!(
        calls.cors.as_ref().unwrap().to_string(),
        "https://shop.example.com, https://*.example.org, with cookies"
    );
    assert_eq!(
        calls.limits.as_ref().unwrap().to_string(),
        "2 a second, in bursts of 10, for each value of the header x-api-key"
    );
}

#[test]
fn queue() {
    let queue = load_offline(QUEUE.as_bytes()).unwrap().queue.unwrap();
    let streams = &queue.streams;
    assert_eq!(streams.servers, ["nats://nats-1:4222", "tls://nats-2:4222"]);
    assert_eq!(
        (streams.name.as_str(), streams.replicas, streams.max_bytes),
        ("shop", Some(5), 2 << 30)
    );
    assert_eq!((streams.max_age.as_secs(), queue.max_inflight), (172_800, 16));
    assert!(streams.tls.is_some() && queue.fires_schedules);
    let allows = |url: &str| queue.allows_callback(&url.parse().unwrap());
    assert!(allows("https://hooks.example.com/done/7?a=1") && allows("http://a.internal:8080/b"));
    assert!(!allows("https://hooks.example.com/other") && !allows("http://a.internal/b"));
}

fn frozen() -> Config {
    load_offline(FROZEN.as_bytes()).unwrap()
}

fn map<T: From<&'static str> + Ord, const N: usize>(
    pairs: [(&'static str, &'static str); N],
) -> std::collections::BTreeMap<T, T> {
    pairs.map(|(key, value)| (key.into(), value.into())).into()
}

#[test]
fn settings() {
    let config = frozen();
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!((config.keys.len(), config.default.join(",")), (1, "west,lambda".into()));
    assert_eq!(&*config.default_namespace, "functions");
    assert_eq!(config.require_annotations, ["team"]);
    assert_eq!(config.domains, map([("api.example.com", "/release/derek/stable")]));
    let times = config.timeouts;
    let times = [times.connect, times.list, times.control, times.invoke];
    assert_eq!(times, [3_000, 1_500, 30_000, 600_000].map(Duration::from_millis));
    let [interval, settle] = [10, 300].map(Duration::from_secs);
    let remember = Duration::from_hours(30 * 24);
    assert_eq!(config.sync, SyncSettings { interval, settle, remember, prune: true });
    let remembering = crate::source::load_offline(REMEMBER.as_bytes()).unwrap();
    assert_eq!(remembering.sync.remember, Duration::from_hours(90 * 24));
}

#[test]
fn users() {
    let Auth::Users { users, oidc: Some(oidc) } = frozen().auth else { panic!("no issuer") };
    let [admin, team, auditor] = ["admin", "team-a", "auditor"].map(|name| &users[name]);
    assert_eq!([admin.role, team.role, auditor.role], [Role::Admin, Role::Deployer, Role::Viewer]);
    let passwords = (&admin.password, &team.password, &auditor.password);
    assert!(matches!(passwords, (Some(Password::Plain(_)), Some(Password::Hash(_)), None)));
    assert!(admin.is_unrestricted());
    assert_eq!(team.namespaces, Some(vec!["team-a".into(), "prod-a".into()]));
    assert_eq!(team.backends, Some(vec!["east".into()]));
    assert_eq!([oidc.audience, oidc.claim], ["faas-federated", "groups"]);
    let mapping = [("security", "auditor"), ("platform", "admin")];
    assert_eq!(oidc.users, mapping.map(|(value, user)| (value.into(), user.into())));
}

#[test]
fn backends() {
    let [east, west, lambda] = &frozen().backends[..] else { panic!("not three backends") };
    assert_eq!(east.url.as_str(), "https://east.example.com/faas");
    let Some(Credentials::Basic { username, .. }) = &east.credentials else { panic!("no login") };
    assert_eq!(username, "operator");
    assert_eq!(east.labels, map([("region", "us"), ("tier", "1.10"), ("gpu", "no")]));
    assert_eq!([east.max_inflight, east.max_functions], [Some(500), Some(15)]);
    assert_eq!([east.max_memory, lambda.max_function_memory], [Some(64 << 30), Some(3 << 30)]);
    assert_eq!(
        east.namespaces,
        Namespaces::Only(map([("team-a", "team-a"), ("prod-a", "prod-a")]))
    );
    assert_eq!(west.namespaces, Namespaces::Only(map([("team-b", "openfaas-fn")])));
    assert!(matches!(west.credentials, Some(Credentials::Token(_))));
    assert!(west.drain && west.tls.is_some());
    assert!(!lambda.takes_secrets && lambda.tls.is_none());
}

#[test]
fn routes() {
    let [first, second, third] = &frozen().routes[..] else { panic!("not three routes") };
    assert_eq!([&*first.name, &*second.name], ["production", "#2"]);
    let matches = &first.matches;
    assert!(matches.annotations[1].0 == "group" && matches.annotations[1].1.matches("ab"));
    assert!(matches.users[1].matches("team-b") && matches.namespaces[0].matches("prod-a"));
    assert!(matches.names[0].matches("shop-api"));

    let placements = [first, second, third].map(|route| route.placement.clone().unwrap());
    assert_eq!(placements[0].weights, [("east".into(), 3), ("west".into(), 1)].into());
    assert_eq!(
        placements.map(|rule| (
            rule.backends.join(","),
            rule.copies.unwrap_or_default(),
            rule.strategy.unwrap_or_default()
        )),
        [
            ("east,west".into(), Copies::All, Strategy::Weighted),
            ("east,lambda".into(), Copies::Count(1), Strategy::Fastest),
            ("east".into(), Copies::All, Strategy::Failover),
        ]
    );
    let labels: TextMap = map([("group", "a")]);
    assert_eq!(second.namespace, Some(NamespaceRule::Selector(labels)));
    assert_eq!(third.namespace, Some(NamespaceRule::Named("team-a".into())));
    assert_eq!(first.revisions, Some(RevisionRule { enabled: Some(true), keep: Some(10) }));
    assert_eq!(third.revisions, Some(RevisionRule { enabled: Some(false), keep: None }));
}

#[test]
fn releases() {
    let releases = frozen().releases;
    let derek = &releases[&FunctionId::new("functions", "derek")];
    assert_eq!(derek.current, Some(vec![("0.6.0".into(), 90), ("0.10".into(), 10)]));
    assert_eq!(derek.aliases["stable"], [("0.6.0".into(), 1)]);
    let shop = &releases[&FunctionId::new("prod-a", "shop")];
    assert_eq!(shop.current, Some(vec![("2.0".into(), 1)]));
    assert_eq!(shop.aliases["beta"], [("2.0".into(), 1), ("2.1".into(), 3)]);
}

#[test]
fn eject_after() {
    let routes = load_offline(EJECT_AFTER.as_bytes()).unwrap().routes;
    assert_eq!(Vec::from_iter(routes.iter().map(|route| route.eject_after)), [Some(0), Some(12)]);
}

#[test]
fn regions() {
    let config = load_offline(REGIONS.as_bytes()).unwrap();
    let overrides = &config.backends[0].overrides;
    assert_eq!([&overrides.env["REGION"], &overrides.labels["scale"]], ["eu", "10"]);
    assert_eq!(overrides.images["registry/"], "mirror/");
    let ids = Vec::from_iter(config.secrets.keys().map(ToString::to_string));
    assert_eq!(ids, ["token.openfaas-fn", "db.team-a"]);
    assert!(config.secrets.values().any(|secret| secret.own_values.contains_key("west")));
}

#[test]
fn rollouts() {
    let routes = load_offline(ROLLOUTS.as_bytes()).unwrap().routes;
    let [Some(None), Some(Some(usual)), Some(Some(custom))] =
        [0, 1, 2].map(|at| routes[at].rollout.clone())
    else {
        panic!("not three rollouts")
    };
    assert_eq!(
        (&*usual.steps, usual.interval.as_secs(), usual.min_calls),
        (&[500, 2500, 5000][..], 120, 50)
    );
    assert_eq!((usual.max_slowdown, usual.deadline.as_secs()), (2.0, 3600));
    assert_eq!(
        (&*custom.steps, custom.interval.as_secs(), custom.min_calls),
        (&[50, 1000][..], 30, 7)
    );
    assert_eq!((custom.max_slowdown, custom.deadline.as_secs()), (1.5, 600));
}

#[test]
fn calls() {
    let config = load_offline(CALLS.as_bytes()).unwrap();
    let calls = &config.routes[0].calls;
    let [first, second] = calls.rules() else { panic!("not two rules") };
    assert_eq!(
        first.when.to_string(),
        "header x-region=eu and query a=b and cookie c=d and method GET and path /e/*"
    );
    assert_eq!(
        [first, second].map(|rule| rule.backends.as_ref().unwrap().join(",")),
        ["west", "east"]
    );
    assert_eq!([second.revision.as_deref(), calls.picker.as_deref()], [Some("v1"), Some("choose")]);
    let sticky = config.routes.iter().map(|route| route.calls.sticky.as_ref().unwrap().to_string());
    assert_eq!(Vec::from_iter(sticky), ["header x-user", "cookie Side"]);
    assert!(calls.private == Some(true) && calls.pinning == Some(false));
    assert_eq!(
        calls.limits.as_ref().unwrap().to_string(),
        "100 at once and 0.5 a second for each caller"
    );
    assert_eq!([calls.timeout.unwrap(), config.timeouts.picker], [30, 1].map(Duration::from_secs));
    assert_eq!(config.auth.user("app").unwrap().role, Role::Caller);
}

#[test]
fn access() {
    let east = load_offline(ACCESS.as_bytes()).unwrap().backends.remove(0);
    assert_eq!(east.proxy.as_ref().unwrap().as_str(), "http://proxy.example.com:3128/");
    assert!(matches!(east.credentials, Some(Credentials::IdToken(_))));
}

#[test]
fn teams() {
    let config = load_offline(TEAMS.as_bytes()).unwrap();
    let sources = config.teams.iter().map(|team| format!("{}: {}", team.name(), team.source));
    assert_eq!(Vec::from_iter(sources), ["a: file a.yaml", "b: Kubernetes namespace apps"]);
    let config = config.with_upload_of(&config.teams[0], TEAM_FILE.as_bytes()).unwrap();
    let route = config.teams[0].routes().next().unwrap();
    assert!(*route.name == *"a/shop" && route.calls.private == Some(true));
    assert_eq!(
        config.release(&FunctionId::new("team-a", "shop")).unwrap().current,
        Some(vec![("1.10".into(), 1)])
    );
}

#[test]
fn a_rollouts_deadline() {
    let routes = load_offline(ON_DEADLINE.as_bytes()).unwrap().routes;
    let rollout = routes[0].rollout.clone().flatten().unwrap();
    assert_eq!(rollout.on_deadline, crate::config::OnDeadline::Withdraw);
}

#[test]
fn every_key_is_described_documented_and_frozen() {
    let docs = [
        include_str!("../../../docs/reference/routing-file.md"),
        include_str!("../../../docs/reference/users.md"),
        include_str!("../../../docs/reference/regions.md"),
        include_str!("../../../docs/reference/revisions.md"),
        include_str!("../../../docs/reference/rollouts.md"),
        include_str!("../../../docs/reference/calls.md"),
        include_str!("../../../docs/guides/teams.md"),
        include_str!("../../../docs/reference/queue.md"),
        include_str!("../../../docs/guides/browsers.md"),
    ];
    let docs = docs.concat();
    let schema: Value = serde_json::from_str(&schema()).unwrap();
    let sections = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys: Vec<_> = sections.filter_map(|one| one["properties"].as_object()).flatten().collect();
    assert!(keys.len() > 50);
    for (key, rule) in keys {
        assert!(rule["description"].is_string(), "the schema does not describe {key}");
        let is_documented =
            docs.contains(&format!("`{key}`")) || docs.contains(&format!(".{key}`"));
        assert!(is_documented, "the docs lack {key}");
        let is_frozen = [
            FROZEN,
            EJECT_AFTER,
            REGIONS,
            ROLLOUTS,
            CALLS,
            ACCESS,
            TEAMS,
            REMEMBER,
            ON_DEADLINE,
            QUEUE,
            SURROUNDINGS,
        ]
        .iter()
        .any(|file| file.contains(&format!("{key}:")));
        assert!(is_frozen, "freeze {key} in a fixture of its own");
    }
}
