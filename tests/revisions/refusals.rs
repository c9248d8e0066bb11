//! Bad input, and clashes of names.

use crate::revisions::fixtures::*;
use crate::support::*;

#[tokio::test]
async fn a_bad_canary_or_a_reserved_name_is_named_and_writes_nothing() {
    let world = DerekOnBoth::start(ON, &["1.0.0"]).await;
    forget_requests(&world.backends());
    for (key, values) in [
        ("canary", &["101", "-1", "ten", "NaN"][..]),
        ("alias", &["current", "dev", "latest", "ok,a/b"]),
        ("revision", &["current", "dev", "a b"]),
        ("revisions", &["maybe"]),
    ] {
        for value in values {
            let refusal = world.deploy(derek("2.0.0").federation(key, value)).await.expect(400);
            refusal.naming(&[&format!("federation.{key}"), value]);
        }
    }
    world.deploy(derek("current")).await.expect(400).naming(&["`current`", "reserved"]);
    assert_unwritten(&world.backends());
}

#[tokio::test]
async fn a_canary_without_revisions_does_not_replace_the_function() {
    let world = DerekOnBoth::start("default: [east, west]", &["1.0.0"]).await;
    forget_requests(&world.backends());
    world.deploy(canary("2.0.0", "10")).await.expect(400).naming(&["canary", "revisions"]);
    assert_unwritten(&world.backends());
}

#[tokio::test]
async fn bad_weights_and_reserved_aliases_in_the_file_are_named_and_change_nothing() {
    let good = format!("{ON}releases: {{derek: {{current: 1.0.0}}}}");
    let world = DerekOnBoth::start(&good, &["1.0.0", "2.0.0"]).await;
    for (case, release, word) in [
        ("negative weight", "current: {2.0.0: -5}", "derek.current.2.0.0` must be a weight"),
        ("word for a weight", "current: {1.0.0: half}", "derek.current.1.0.0` must be a weight"),
        ("zero weights", "current: {1.0.0: 0, 2.0.0: 0}", "all zero"),
        ("reserved alias", "aliases: {dev: 2.0.0}", "`dev` is reserved"),
    ] {
        println!("case: {case}");
        world.spoil(world.routing().render(&good.replace("current: 1.0.0", release))).await;
        let error = world.report("status").await["config"]["error"].to_string();
        assert!(error.contains(word), "{error}");
        assert_eq!(world.current().await, "1.0.0");
    }
}

#[tokio::test]
async fn a_clash_is_a_409_and_overwrites_nothing() {
    let world = DerekOnBoth::start(ON, &["1.2", "main"]).await;
    world.west.plant(function("derek-2-0-0"));
    world.deploy(function("derek-api").tag("latest")).await.expect(202);
    forget_requests(&world.backends());
    for (case, spec, other) in [
        ("slot is a planted function", derek("2.0.0"), "derek-2-0-0"),
        ("slot is a deployed function", derek("api"), "derek-api"),
        ("name is a revision's slot", function("derek-1-2").tag("latest"), "derek"),
        ("slot is a revision's slot", function("derek-1").tag("2"), "derek"),
        // These would take one of its URLs.
        ("name is a tag's URL", function("derek-main"), "derek"),
        ("name is the dev URL", function("derek-dev"), "derek"),
    ] {
        println!("case: {case}");
        for call in [world.create(spec.clone()), world.update(spec)] {
            call.await.expect(409).naming(&[&format!("function {other}")]);
        }
    }
    assert_unwritten(&world.backends());
}
