//! Listing, describe, logs, scale, remove and the reports, on a function and on one revision.

use serde_json::{Value, json};

use crate::revisions::fixtures::*;
use crate::support::*;

fn fields(entry: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| entry[key].clone()).collect()
}

#[tokio::test]
async fn a_listing_has_the_function_once_so_that_an_event_fires_once() {
    let world = DerekOnBoth::start(ON, &[]).await;
    for spec in [derek("1.0.0"), derek("2.0.0"), derek("main"), canary("3.0.0", "10")] {
        world.deploy(spec.annotation("topic", "orders")).await.expect(202);
    }
    let listing = world.list().await;
    assert_eq!(listing.len(), 1);
    assert_eq!(fields(&listing[0], &["name", "image"]), json!(["derek", "example/derek:2.0.0"]));
    assert_eq!(listing[0]["annotations"]["topic"], "orders");
}

#[tokio::test]
async fn describe_logs_and_scale_take_the_function_or_one_revision() {
    let world = DerekOnBoth::start(ON, &["1.0.0", "2.0.0"]).await;
    world.scale("derek", 4).await.expect(202);
    world.scale("derek-1.0.0", 6).await.expect(202);
    let replicas = |name| world.east.function(name).unwrap().replicas;
    assert_eq!((replicas("derek-1-0-0"), replicas("derek-2-0-0")), (3, 2));

    let old = json!(["derek-1.0.0", "example/derek:1.0.0", 6]);
    for (name, expected) in [
        ("derek", &json!(["derek", "example/derek:2.0.0", 4])),
        ("derek-1.0.0", &old),
        ("derek-1.0.0.openfaas-fn", &old),
        // As a gateway in front takes it apart.
        ("derek-1.0?namespace=0", &old),
    ] {
        let status = world.describe(name).await.expect(200).json();
        assert_eq!(&fields(&status, &["name", "image", "replicas"]), expected);
    }

    world.east.log("derek-1-0-0", "old");
    world.west.log("derek-2-0-0", "new");
    let logs = async |name| {
        let lines = world.get(&format!("/system/logs?name={name}")).await.expect(200).json_lines();
        lines.iter().map(|line| fields(line, &["name", "text"])).collect::<Value>()
    };
    assert_eq!(logs("derek").await, json!([["derek", "old\n"], ["derek", "new\n"]]));
    assert_eq!(logs("derek-1.0.0").await, json!([["derek-1.0.0", "old\n"]]));

    for call in [
        world.describe("derek-3.0.0"),
        world.scale("derek-3.0.0", 1),
        world.describe("derek-1-0-0"),
    ] {
        call.await.expect(404);
    }
}

#[tokio::test]
async fn remove_takes_one_exact_revision_or_all() {
    let world = DerekOnBoth::start(ON, &["latest", "1.0.0", "2.0.0", "main"]).await;
    for inexact in ["derek-v1", "derek-dev", "derek-current"] {
        world.remove(inexact).await.expect(400).naming(&[inexact]);
    }
    world.remove("derek-3.0.0").await.expect(404);
    world.remove("derek-2.0.0").await.expect(202);
    world.remove("derek-latest").await.expect(202);
    world.await_held(&["derek-1-0-0", "derek-main"]).await;
    assert_eq!(world.current().await, "1.0.0");
    assert_eq!(reach(&world, "/release/derek/2.0.0/").await, "404");

    // As `deploy --replace` does it.
    world.remove("derek").await.expect(202);
    world.create(derek("2.0.0")).await.expect(202);
    world.await_held(&["derek-2-0-0"]).await;
    assert_eq!(world.current().await, "2.0.0");
}

#[tokio::test]
async fn the_report_and_the_metrics_tell_the_revisions_apart() {
    let world = DerekOnBoth::start(ON, &[]).await;
    world.deploy(derek("1.0.0").federation("alias", "stable")).await.expect(202);
    world.deploy(canary("2.0.0", "25").on("west")).await.expect(202);
    world.deploy(derek("never-ready")).await.expect(202);
    world.west.answer("derek-2-0-0", |_| respond(500, &[("x-duration-seconds", "0.1")], "broken"));
    for (name, status) in [("derek-1.0.0", 200), ("derek-1.0.0", 200), ("derek-2.0.0", 500)] {
        world.call(name).await.expect(status);
    }

    let report = world.report("revisions/derek").await;
    let keys = ["revision", "ready", "aliases", "share", "canary", "calls", "errors"];
    let rows = report["revisions"].as_array().unwrap().iter().map(|entry| {
        let copies = entry["copies"].as_array().unwrap().iter();
        json!([fields(entry, &keys), copies.map(|copy| copy["backend"].clone()).collect::<Value>()])
    });
    let expected = json!([
        [["never-ready", false, [], 0.0, false, 0, 0], ["east", "west"]],
        [["2.0.0", true, [], 25.0, true, 1, 1], ["west"]],
        [["1.0.0", true, ["stable"], 75.0, false, 2, 0], ["east", "west"]],
    ]);
    assert_eq!(rows.collect::<Value>(), expected);

    for (tag, code, calls) in [("1.0.0", "200", 2), ("2.0.0", "500", 1)] {
        let labels = [("function_name", "derek.openfaas-fn"), ("revision", tag), ("code", code)];
        world.await_metric("gateway_function_invocation_total", &labels, calls).await;
    }
}
