//! Every URL that reaches a revision.

use crate::revisions::fixtures::*;
use crate::support::*;

const TAGS: [&str; 7] = ["0.6.1", "1.10.0", "1.9.0", "0.6.0", "0.6", "abc1234", "2.0.0-rc1"];

/// The case, the URL, what it reaches, and the path that the function sees.
/// `NS` is where a namespace may go.
#[rustfmt::skip]
const TABLE: [(&str, &str, &str, &str); 22] = [
    ("plain name", "function/derekNS", "1.10.0", ""),
    ("tag in a function's path", "function/derekNS/0.6.0/x", "1.10.0", "/0.6.0/x"),
    ("release, no revision", "release/derekNS", "1.10.0", ""),
    ("release, only a slash", "release/derekNS/", "1.10.0", "/"),
    ("current by name", "release/derekNS/current/", "1.10.0", "/"),
    ("tag as a suffix", "function/derek-0.6.0NS", "0.6.0", ""),
    ("prerelease as a suffix", "function/derek-2.0.0-rc1NS/a/b", "2.0.0-rc1", "/a/b"),
    ("tag as a segment", "release/derekNS/0.6.0/path", "0.6.0", "/path"),
    ("commit as a tag", "release/derekNS/abc1234", "abc1234", ""),
    ("exact tag before a range", "release/derekNS/0.6/", "0.6", "/"),
    ("minor range", "release/derekNS/v0.6/", "0.6.1", "/"),
    ("major range", "release/derekNS/v1/", "1.10.0", "/"),
    ("range without a v", "release/derekNS/1.9/", "1.9.0", "/"),
    ("dev as a segment", "release/derekNS/dev/", "2.0.0-rc1", "/"),
    ("dev as a suffix", "function/derek-devNS", "2.0.0-rc1", ""),
    ("the file's alias wins", "release/derekNS/stable/", "1.9.0", "/"),
    ("annotation's alias", "release/derekNS/lts/", "0.6.0", "/"),
    ("range of only a prerelease", "release/derekNS/2/", "404", ""),
    ("tag never deployed", "release/derekNS/0.7.0/", "404", ""),
    ("latest never deployed", "release/derekNS/latest/", "404", ""),
    ("path in place of a tag", "release/derekNS/path", "404", ""),
    ("slot's name", "function/derek-0-6-0NS", "404", ""),
];

fn routing() -> String {
    let release = "{aliases: {stable: 1.9.0}}";
    format!("{ON}releases: {{derek: {release}, derek.team-a: {release}}}")
}

/// The file's `stable` wins over the annotation. `lts` goes to the last that bears it.
async fn populated(namespace: &str) -> DerekOnBoth {
    let world = DerekOnBoth::start(&routing(), &[]).await;
    world.backends().iter().for_each(|backend| backend.add_namespace("team-a", &[]));
    for tag in TAGS {
        let aliases = if tag.starts_with("0.6.") { "lts, stable" } else { "" };
        world
            .deploy(derek(tag).namespace(namespace).federation("alias", aliases))
            .await
            .expect(202);
    }
    world
}

async fn assert_table(world: &DerekOnBoth, endpoint: &Endpoint, suffix: &str) {
    for (case, url, tag, path) in TABLE {
        println!("case: {case}");
        let url = url.replace("NS", suffix);
        if tag == "404" {
            endpoint.post(&format!("/{url}")).await.expect_own(404);
            continue;
        }
        let reply = endpoint.post(&format!("/{url}")).await.expect(200);
        assert_eq!((revision(&reply), &reply.json()["path"]), (tag.into(), &path.into()), "{url}");

        let queued = endpoint.post(&format!("/async-{url}")).await.expect(202);
        assert_eq!(queued.header("x-federation-revision"), Some(tag), "{url}");
        let call = world.east.last_invocation();
        assert!(call.is_async && call.ran && call.suffix == path, "{url}: {call:?}");
        assert_eq!(reply.json()["name"], call.name, "{url}");
    }
}

#[tokio::test]
async fn every_url_reaches_its_revision_sync_and_async() {
    let world = populated("").await;
    assert_table(&world, &world, "").await;
    assert_table(&world, &world, ".openfaas-fn").await;
    world.post("/async-release/derek/0.7.0/").await.expect_own(404).naming(&["derek", "0.7.0"]);
}

#[tokio::test]
async fn every_url_takes_a_namespace() {
    let world = populated("team-a").await;
    assert_table(&world, &world, ".team-a").await;
    assert_eq!(world.current().await, "404");
}

#[tokio::test]
async fn a_second_and_a_restarted_federator_resolve_every_url_the_same() {
    let mut world = populated("").await;
    let second = Federator::start(&world.backends(), &routing()).await;
    assert_table(&world, &second, "").await;
    world.federator.restart().await;
    assert_table(&world, &world, "").await;
    // One that the other has not polled yet is looked up.
    second.deploy(derek("3.0.0")).await.expect(202);
    assert_eq!(reach(&world, "/release/derek/3.0.0/").await, "3.0.0");
    world.await_current("3.0.0").await;
}

#[tokio::test]
async fn a_header_names_a_revision_unless_the_path_does() {
    let world = populated("").await;
    let with = |url: &str, name: &str| world.post(url).header("x-federation-revision", name);
    for (case, url, name, tag) in [
        ("header names a tag", "/function/derek", "0.6.0", "0.6.0"),
        ("header names an alias", "/release/derek/", "stable", "1.9.0"),
        ("header names dev", "/function/derek", "dev", "2.0.0-rc1"),
        ("the path wins", "/release/derek/0.6.1/", "dev", "0.6.1"),
    ] {
        println!("case: {case}");
        assert_eq!(revision(&with(url, name).await.expect(200)), tag);
        assert_eq!(world.east.last_invocation().header("x-federation-revision"), None);
    }
    with("/function/derek", "9.9.9").await.expect_own(404).naming(&["9.9.9"]);
}

#[tokio::test]
async fn a_domain_reaches_only_its_release() {
    let routing = "releases: {derek: {aliases: {stable: 1.0.0}}}\n\
                   domains: {api.example.com: /release/derek/stable}";
    let world = DerekOnBoth::start(&format!("{ON}{routing}"), &["1.0.0", "2.0.0"]).await;
    let at = |path| world.get(path).header("host", "API.example.com:8080");
    for path in ["/", "/users/7", "/system/functions", "/release/derek/2.0.0/", "/healthz"] {
        let reply = at(path).header("x-federation-revision", "2.0.0").await.expect(200);
        assert_eq!((revision(&reply), &reply.json()["path"]), ("1.0.0".into(), &path.into()));
    }
    at("/../2.0.0/").await.expect_own(400);
}

#[tokio::test]
async fn an_existing_namespace_wins_over_a_dotted_revision() {
    let world = DerekOnBoth::start(ON, &["v1.beta"]).await;
    assert_eq!(reach(&world, "/function/derek-v1.beta").await, "v1.beta");
    world.east.add_namespace("beta", &[]);
    world.deploy(function("derek-v1").namespace("beta")).await.expect(202);
    assert_eq!(world.call("derek-v1.beta").await.expect(200).json()["namespace"], "beta");
    assert_eq!(reach(&world, "/release/derek/v1.beta/").await, "v1.beta");
}
