//! Weights and pins.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use crate::revisions::fixtures::*;
use crate::support::*;

/// Over 10,000 calls. Two points are at least 4.6 standard deviations for the shares tested here.
async fn assert_shares(world: &DerekOnBoth, url: &str, expected: &[(&str, f64)]) {
    world.backends().iter().for_each(|backend| backend.set(|quirks| quirks.forgetful = true));
    let client = async |_| {
        let (mut connection, mut tags) = (world.connect().await.unwrap(), Vec::new());
        for _ in 0..1_250 {
            tags.push(revision(&connection.send(world.post(url)).await.unwrap().expect(200)));
        }
        tags
    };
    let tags = join_all((0..8).map(client)).await.concat();
    for (tag, weight) in expected {
        let share = tags.iter().filter(|answered| answered == tag).count() as f64 / 100.0;
        println!("{tag}: {share}% for {weight}%");
        assert!((share - weight).abs() <= 2.0, "{tag} took {share}%, not {weight}%");
    }
}

#[tokio::test]
async fn weights_from_the_file_hold_within_two_points_and_write_nothing() {
    let world = DerekOnBoth::start(ON, &["1.0.0", "1.1.0", "2.0.0"]).await;
    // The file's `current` puts a canary's own share aside.
    world.deploy(canary("3.0.0", "50")).await.expect(202);
    forget_requests(&world.backends());
    let release = "{current: {1.0.0: 15, 1.1.0: 4, 2.0.0: 1}}";
    world.edit(&format!("{ON}releases: {{derek: {release}}}")).await;
    world.east.await_listings(8).await;
    assert_unwritten(&world.backends());
    let expected = [("1.0.0", 75.0), ("1.1.0", 20.0), ("2.0.0", 5.0), ("3.0.0", 0.0)];
    assert_shares(&world, "/function/derek", &expected).await;
}

#[tokio::test]
async fn a_weighted_alias_reaches_each_revision_that_has_a_weight() {
    let alias = "beta: {1.0.0: 1, main: 1, 2.0.0: 0}";
    let routing = format!("{ON}releases: {{derek: {{aliases: {{{alias}}}}}}}");
    let world = DerekOnBoth::start(&routing, &["1.0.0", "main", "2.0.0"]).await;
    let reached = join_all((0..60).map(|_| reach(&world, "/release/derek/beta/"))).await;
    assert_eq!(BTreeSet::from_iter(reached), ["1.0.0".into(), "main".into()].into());
}

#[tokio::test]
async fn a_canary_holds_within_two_points() {
    let world = DerekOnBoth::start(ON, &["1.0.0"]).await;
    world.deploy(canary("1.1.0", "10")).await.expect(202);
    assert_shares(&world, "/function/derek", &[("1.0.0", 90.0), ("1.1.0", 10.0)]).await;
    assert_eq!(reach(&world, "/release/derek/v1/").await, "1.0.0");
}

#[tokio::test]
async fn a_pin_to_a_missing_revision_is_reported_and_not_served_by_another() {
    let releases =
        "releases: {derek: {current: 1.5.0, aliases: {stable: 1.4.0}}, gone: {current: v1}}";
    let world = DerekOnBoth::start(&format!("{ON}{releases}"), &["1.0.0"]).await;
    for url in ["/function/derek", "/release/derek/stable/"] {
        world.post(url).await.expect_own(404).naming(&["releases", "does not exist"]);
    }
    assert_eq!(world.east.runs() + world.west.runs(), 0);
    world.get("/system/federation/status").await.naming(&["1.5.0", "1.4.0", "gone"]);
    assert_eq!(world.count("faas_federated_drift", &[("kind", "release")]).await, 3);
    assert_eq!(world.function_names().await, ["derek"]);

    world.deploy(derek("1.5.0")).await.expect(202);
    assert_eq!(world.current().await, "1.5.0");
}
