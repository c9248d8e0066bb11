//! Turning revisions on, and tags as people write them.

use crate::revisions::fixtures::*;
use crate::support::*;

#[tokio::test]
async fn while_revisions_are_off_a_new_tag_replaces_the_function() {
    let world = DerekOnBoth::start("default: [east, west]", &["1.0.0", "2.0.0"]).await;
    world.await_held(&["derek"]).await;
    let reply = world.call("derek").await.expect(200);
    assert_eq!(reply.header("x-federation-revision"), None);
    reply.naming(&["derek:2.0.0"]);
    world.call("derek-2.0.0").await.expect_own(404);
}

#[tokio::test]
async fn an_annotation_turns_them_on_and_a_tag_deployed_again_is_updated() {
    let world = DerekOnBoth::start("default: [east, west]", &[]).await;
    let on = |tag| derek(tag).federation("revisions", "true");
    for spec in [on("1.0.0"), on("2.0.0"), on("1.0.0").env("MODE", "new")] {
        world.deploy(spec).await.expect(202);
    }
    world.deploy(on("3.0.0").federation("revision", "blue")).await.expect(202);
    world.await_held(&["derek-1-0-0", "derek-2-0-0", "derek-blue"]).await;
    assert_eq!(world.west.function("derek-1-0-0").unwrap().spec["envVars"]["MODE"], "new");
    assert_eq!(world.west.function("derek-2-0-0").unwrap().updates, 0);
    assert_eq!(world.current().await, "2.0.0");
    world.call("derek-blue").await.expect(200).naming(&["derek:3.0.0"]);
}

#[tokio::test]
async fn current_follows_stable_versions_and_latest() {
    let world = DerekOnBoth::start(ON, &[]).await;
    for (case, tag, current) in [
        ("first deploy", "main", "main"),
        ("a commit replaces a branch", "1234567", "1234567"),
        ("first stable version", "v1.2", "v1.2"),
        ("higher version", "1.10.0", "1.10.0"),
        ("lower version", "1.9.0", "1.10.0"),
        ("prerelease", "2.0.0-rc1", "1.10.0"),
        ("git describe", "v3.2.2-17-g98f8c58", "1.10.0"),
        ("a commit after a version", "9876543", "1.10.0"),
        ("latest", "latest", "latest"),
        ("lower version after latest", "1.9.1", "latest"),
        ("highest version after latest", "1.11.0", "1.11.0"),
    ] {
        println!("case: {case}");
        world.deploy(derek(tag)).await.expect(202);
        assert_eq!(world.current().await, current, "after {tag}");
    }
    assert_eq!(reach(&world, "/function/derek-dev").await, "9876543");
}

#[tokio::test]
async fn every_image_gets_a_name_of_its_own_that_every_backend_accepts() {
    let (digest, long) = (format!("sha256:{}", "0123456789abcdef".repeat(4)), "x".repeat(127));
    let mut images = vec![
        ("derek".to_owned(), "latest".to_owned()),
        ("registry.example:5000/derek:1.2".to_owned(), "1.2".to_owned()),
        (format!("registry.example:5000/derek@{digest}"), "sha256-0123456789ab".to_owned()),
        (format!("derek:v4@{digest}"), "v4".to_owned()),
    ];
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let tags =
        ["1-2", "1_2", "Feature_X", "feature_x", "v3.2.2-17-g98f8c58", "_a--b.", &long_a, &long_b];
    images.extend(tags.map(|tag| (format!("derek:{tag}"), tag.to_owned())));

    let (east, west) = (Backend::gateway("east"), Backend::start("west", Kind::FaasdGateway));
    let world = DerekOnBoth::over(east, west, ON, &[]).await;
    world.write_secret("POST", "token", "value").await.expect(202);
    for name in ["derek".to_owned(), "d".repeat(45)] {
        for (image, _) in &images {
            world
                .deploy(function(&name).image(image).field("secrets", ["token"]))
                .await
                .expect(202);
        }
        for (image, tag) in &images {
            for url in [format!("/release/{name}/{tag}/"), format!("/function/{name}-{tag}")] {
                assert_eq!(world.post(&url).await.expect(200).json()["image"], **image, "{url}");
            }
        }
    }
    let names = world.east.function_names();
    assert_eq!((names.len(), &names), (2 * images.len(), &world.west.function_names()));
    assert!(names.iter().all(|name| name.len() <= 45), "{names:?}");
}
