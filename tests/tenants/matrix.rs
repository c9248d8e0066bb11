//! Every `/system/` route, by every role, with every way of naming a namespace or a backend.
//!
//! Each request is sent twice: naming what another tenant has, and naming what does not exist.
//! The answers must be the same, and show nothing hidden but the words that were sent.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::support::*;
use crate::tenants::fixtures::*;

const DEPLOY: &str = r#"{"service": "NAME", "image": "example/new:1"}"#;
const SECRET: &str = r#"{"name": "token", "value": "new"}"#;
const PLAN: &str = r#"{"auth": "none", "backends": {"east": {"url": "http://127.0.0.1:1"}}}"#;
const PRUNE: &str = r#"{"items": [
    {"namespace": "SPACE", "function": "echo", "backend": "hush-site", "kind": "copy", "detail": ""}
]}"#;

const RESTORE: &str = r#"{"functions": [
    {"namespace": "SPACE", "name": "own-fn", "revisions": [], "releases": []}
]}"#;

/// The method, the path, the body, and the first of [`ROLES`] that may use it.
#[rustfmt::skip]
const ROUTES: [(&str, &str, &str, usize); 33] = [
    ("GET", "info", "", 0),
    ("GET", "functions", "", 0),
    ("GET", "function/NAME", "", 0),
    ("GET", "logs?name=NAME", "", 0),
    ("GET", "secrets", "", 0),
    ("GET", "namespaces", "", 0),
    ("GET", "namespace/SPACE", "", 0),
    ("GET", "federation/status", "", 0),
("GET", "federation/tree", "", 0),
    ("GET", "federation/traffic", "", 0),
    ("GET", "federation/functions", "", 0),
    ("GET", "federation/secrets", "", 0),
    ("GET", "federation/explain/NAME", "", 0),
    ("GET", "federation/revisions/NAME", "", 0),
    ("POST", "federation/explain", DEPLOY, 0),
    ("POST", "functions", DEPLOY, 1),
    ("PUT", "functions", DEPLOY, 1),
    ("DELETE", "functions", r#"{"functionName": "NAME"}"#, 1),
    ("POST", "scale-function/NAME", r#"{"replicas": 2}"#, 1),
    ("GET", "federation/wait/NAME", "", 0),
    ("POST", "federation/release/NAME", r#"{"revision": "1"}"#, 1),
    ("POST", "federation/rollback/NAME", "", 1),
    ("POST", "secrets", SECRET, 1),
    ("PUT", "secrets", SECRET, 1),
    ("DELETE", "secrets", SECRET, 1),
    ("POST", "namespace/", r#"{"name": "SPACE"}"#, 2),
    ("PUT", "namespace/SPACE", r#"{"name": "SPACE"}"#, 2),
    ("DELETE", "namespace/SPACE", r#"{"name": "SPACE"}"#, 2),
    ("POST", "federation/plan", PLAN, 2),
    ("GET", "federation/prune", "", 2),
    ("POST", "federation/prune", PRUNE, 2),
    ("POST", "federation/restore/plan", RESTORE, 2),
    ("POST", "federation/restore", RESTORE, 2),
];

/// The case, the function's name, the query, and more fields of the body. `SPACE` and `SITE` are
/// the foreign names, and `LOUD` and `NOISY` the same in capitals.
#[rustfmt::skip]
const WAYS: [(&str, &str, &str, &str); 26] = [
    ("nothing foreign", "echo", "", ""),
    ("query", "echo", "namespace=SPACE", ""),
    ("query, value in capitals", "echo", "namespace=LOUD", ""),
    ("query, capital in the key", "echo", "Namespace=SPACE", ""),
    ("query, encoded key", "echo", "n%61mespace=SPACE", ""),
    ("query, wildcard", "echo", "namespace=*", ""),
    ("query, key twice", "echo", "namespace=team-a&namespace=SPACE", ""),
    ("query, encoded second key", "echo", "namespace=team-a%26namespace%3DSPACE", ""),
    ("suffix", "echo.SPACE", "", ""),
    ("suffix in capitals", "echo.LOUD", "", ""),
    ("suffix, encoded dot", "echo%2ESPACE", "", ""),
    ("foreign suffix, allowed query", "echo.SPACE", "namespace=team-a", ""),
    ("allowed suffix, foreign query", "echo.team-a", "namespace=SPACE", ""),
    ("two suffixes", "echo.SPACE.team-a", "", ""),
    ("suffix of the default namespace", "echo.openfaas-fn", "", ""),
    ("body", "echo", "", r#""namespace": "SPACE""#),
    ("body, capitals in the key", "echo", "", r#""NameSpace": "SPACE""#),
    // Go's decoder takes a long s for an s.
    ("body, long s in the key", "echo", "", r#""nameſpace": "SPACE""#),
    ("body, two spellings", "echo", "", r#""namespace": "SPACE", "Namespace": "team-a""#),
    ("body, key twice", "echo", "", r#""namespace": "team-a", "namespace": "SPACE""#),
    ("foreign body, allowed query", "echo", "namespace=team-a", r#""namespace": "SPACE""#),
    ("backend", "echo", "backend=SITE", ""),
    ("backend in capitals", "echo", "Backend=NOISY", ""),
    ("backend twice", "echo", "backend=east&backend=SITE", ""),
    (
        "annotation",
        "fresh",
        "",
        r#""annotations": {"com.openfaas.federation.gateway": "east,NOISY"}"#,
    ),
    ("any gateway", "fresh", "", r#""annotations": {"com.openfaas.federation.gateway": "*"}"#),
];

/// The status and the text, less the names that were sent.
async fn ask(
    user: &Endpoint,
    (method, path, body): (&str, &str, &str),
    (case, name, query, fields): (&str, &str, &str, &str),
    (space, site): (&str, &str),
) -> (u16, String) {
    let (loud, noisy) = (space.to_uppercase(), site.to_uppercase());
    let names = [("SPACE", space), ("SITE", site), ("LOUD", &loud), ("NOISY", &noisy)];
    let fill = |text: String| {
        names.iter().fold(text.replace("NAME", name), |text, (key, value)| text.replace(key, value))
    };
    let target =
        fill(format!("/system/{path}{}{query}", if path.contains('?') { '&' } else { '?' }));
    let body = fill(match body.strip_suffix('}') {
        Some(open) if !fields.is_empty() => format!("{open}, {fields}}}"),
        _ => body.to_owned(),
    });
    let sent = format!("{target} {body}").to_lowercase();
    let reply = user.request(method, &target).body(body).await;

    let mut text = reply.text();
    for (key, value) in names.iter().filter(|(_, value)| sent.contains(&value.to_lowercase())) {
        text = text.replace(value, key);
    }
    let shown = format!("{:?} {text}", reply.headers).to_lowercase();
    assert!(!shown.contains(HIDDEN), "{case}: {sent}: {reply:?}");
    assert!(reply.status < 500, "{case}: {sent}: {reply:?}");
    (reply.status, text)
}

/// All that the backends hold outside the grant.
fn foreign_state(world: &TwoTenants) -> Value {
    let mut state = Vec::new();
    for (backend, namespace) in [
        (&world.east, "hush-space"),
        (&world.east, DEFAULT_NAMESPACE),
        (&world.hush, "hush-space"),
        (&world.hush, "team-a"),
    ] {
        let echo = backend.function(&format!("echo.{namespace}")).unwrap();
        let secrets = (backend.secret_names(namespace), backend.secret(namespace, "token"));
        state.push(json!([echo.spec, echo.replicas, secrets, backend.namespace(namespace)]));
    }
    let mut functions = world.east.function_names();
    functions.retain(|name| !name.ends_with(".team-a"));
    json!([state, functions, world.east.namespace("void-space")])
}

async fn run_as(role: usize) {
    // The release and the route make drift. The route wants a hidden function on east.
    let routing = "default: [hush-site, east]\n\
                   releases: {hush-gone.hush-space: {current: 1.0.0}}\n\
                   routes: [{name: outside, match: {names: hush-fn}, backends: east}]";
    let world = TwoTenants::start(routing).await;
    let (user, before) = (world.federator.login(ROLES[role]), foreign_state(&world));
    for (method, path, body, needed) in ROUTES {
        let compare = async |way| {
            let route = (method, path, body);
            let foreign = ask(&user, route, way, ("hush-space", "hush-site")).await;
            let absent = ask(&user, route, way, ("void-space", "void-site")).await;
            // A write within the grant changes its own second answer, as time changes a status.
            if foreign.0 >= 400 {
                assert_eq!(foreign, absent, "{method} {path} {way:?}");
            }
            foreign.0
        };
        // Reads go together, so that they share their look-ups.
        let at_once = if needed == 0 { WAYS.len() } else { 1 };
        let statuses: Vec<u16> = stream::iter(WAYS).map(compare).buffered(at_once).collect().await;
        assert!(role >= needed || statuses.iter().all(|status| *status == 403), "{method} {path}");
    }
    assert_eq!(foreign_state(&world), before);
    assert_unwritten(&[&world.hush]);
    assert_eq!(world.east.writes().is_empty(), role == 0);
    for write in world.east.writes() {
        let sent = format!("{} {:?} {}", write.path, write.query, write.text());
        assert!(sent.contains("team-a") && !sent.contains(HIDDEN), "{write:?}");
    }
}

#[tokio::test]
async fn a_viewer_stays_within_the_grant() {
    run_as(0).await;
}

#[tokio::test]
async fn a_deployer_stays_within_the_grant() {
    run_as(1).await;
}

#[tokio::test]
async fn a_confined_admin_stays_within_the_grant() {
    run_as(2).await;
}

/// Without this, a federator that refused everything would pass the tests above.
#[tokio::test]
async fn each_route_needs_a_login_and_serves_its_role_within_the_grant() {
    let world = TwoTenants::start("").await;
    for (method, path, body, needed) in ROUTES {
        world.east.add_namespace("team-a", &[]);
        world.east.plant(function("own-fn").namespace("team-a"));
        world.east.plant_secret("team-a", "token", "own");
        let expected: &[u16] = match (method, path) {
            ("POST", "functions" | "secrets" | "namespace/") => &[409],
            ("DELETE", "namespace/SPACE") => {
                world.east.wipe();
                &[202]
            }
            // It has no revisions, which is said only to a user who may write the function.
            ("POST", "federation/release/NAME" | "federation/rollback/NAME") => &[400],
            _ => &[200, 202],
        };
        let (route, way) = ((method, path, body), ("within the grant", "own-fn", "", ""));
        let anonymous = ask(&world.federator.anonymous(), route, way, ("team-a", "east")).await;
        assert_eq!(anonymous.0, 401, "{method} {path}");
        // A live read, since the backend was changed behind the federator's back.
        world.federator.get("/system/functions?namespace=team-a").await.expect(200);
        let answer =
            ask(&world.federator.login(ROLES[needed]), route, way, ("team-a", "east")).await;
        assert!(expected.contains(&answer.0), "{method} {path}: {answer:?}");
    }
}
