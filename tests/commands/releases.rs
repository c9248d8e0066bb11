//! `release`, `rollback` and `wait`.

use super::{as_user, ask, on_terminal};
use crate::support::*;

const ROUTING: &str = "routes: [{match: {names: pay}, rollout: true}]";

#[tokio::test]
async fn wait_says_how_a_deploy_has_ended() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], ROUTING).await;
    for tag in ["1", "abc"] {
        federator.deploy(function("pay").tag(tag)).await.expect(202);
    }
    let waiting = as_user(&federator, "admin", "wait pay --timeout 1s");
    on_terminal(&waiting, "").await.exits(3).shows(&["step 1 of 3 (5%)", "timed out"]);
    ask(&federator, "status").await.exits(0).shows(&["running", "pay", "has had no calls yet"]);

    ask(&federator, "wait pay --for written").await.exits(0).shows(&["every backend has it"]);
    ask(&federator, "rollback pay --dry-run").await.exits(0).shows(&["abc would be withdrawn"]);
    ask(&federator, "rollback pay").await.exits(0).shows(&["abc is withdrawn, and 1 is current"]);
    ask(&federator, "rollback pay")
        .await
        .exits(0)
        .shows(&["abc (withdrawn)"])
        .shows(&["Nothing was changed", "release pay.openfaas-fn"]);
    ask(&federator, "wait pay").await.exits(3).shows(&["abc", "rolled back"]);
    ask(&federator, "release pay abc --share 10").await.exits(0).shows(&["abc (canary)", "10%"]);
    ask(&federator, "wait pay").await.exits(3).shows(&["it is a canary"]);
    assert_eq!(
        ask(&federator, "release pay abc --json").await.exits(0).json()["progress"]["state"],
        "done"
    );
    ask(&federator, "wait pay").await.exits(0);
    ask(&federator, "release pay 7").await.fails(&["no revision `7`", "abc, 1"]);
    ask(&federator, "wait gone").await.fails(&["not found"]);

    federator.edit(&format!("{ROUTING}\nreleases: {{pay: {{current: abc}}}}")).await;
    assert!(ask(&federator, "rollback pay").await.exits(3).stderr.contains("pins"));
}

#[tokio::test]
async fn wait_works_without_revisions() {
    let east = Backend::gateway("east");
    east.set(|quirks| quirks.never_ready = true);
    let federator = Federator::start(&[&east], "").await;
    federator.deploy(function("echo")).await.expect(202);
    ask(&federator, "wait echo --timeout 1s").await.exits(3).shows(&["starting on east"]);
    east.set_ready("echo", true);
    assert_eq!(ask(&federator, "wait echo --json").await.exits(0).json()["state"], "done");

    federator.deploy(function("echo").tag("never-ready")).await.expect(202);
    ask(&federator, "wait echo").await.exits(3).shows(&["cannot tell", "east"]);
    ask(&federator, "wait echo --for written").await.exits(0);
}

#[tokio::test]
async fn wait_claims_nothing_for_a_backend_that_missed_the_update() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], "routes: [{backends: [east, west]}]").await;
    federator.deploy(function("echo")).await.expect(202);
    west.kill();
    federator.deploy(function("echo").tag("2")).await.expect(202);
    let waiting = ask(&federator, "wait echo --for written --timeout 1s").await;
    waiting.exits(3).shows(&["west is not answering", "timed out"]);
    west.restore();
    ask(&federator, "wait echo --for written").await.exits(0);
    ask(&federator, "wait echo").await.exits(3).shows(&["cannot tell", "east, west"]);
}

#[tokio::test]
async fn wait_ends_as_soon_as_a_rollout_is_stuck() {
    let east = Backend::gateway("east");
    let routing = "routes: [{rollout: {interval: 100ms, deadline: 2s}}]";
    let federator = Federator::start(&[&east], routing).await;
    for tag in ["1", "2"] {
        federator.deploy(function("pay").tag(tag)).await.expect(202);
    }
    ask(&federator, "wait pay").await.exits(3).shows(&["its deadline has passed"]);
}

#[tokio::test]
async fn plan_shows_what_turning_revisions_on_or_rollouts_off_would_do() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], ROUTING).await;
    for spec in [function("echo"), function("pay"), function("pay").tag("2")] {
        federator.deploy(spec).await.expect(202);
    }
    federator.await_available("pay-2", 1).await;
    federator
        .routing()
        .write("new.yaml", federator.routing().render("routes: [{revisions: true}]"));
    let plan =
        ask(&federator, "plan new.yaml").await.exits(3).shows(&["pay", "current reaches 2 (100%)"]);
    let all = plan.stdout + &plan.stderr;
    assert!(
        all.contains("echo.openfaas-fn gains revisions") && !all.contains("pay.openfaas-fn gains"),
        "{all}"
    );
}

#[tokio::test]
async fn status_reports_a_failing_revision_until_a_deploy_has_mended_the_function() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
    for tag in ["1", "2"] {
        federator.deploy(function("pay").tag(tag)).await.expect(202);
    }
    east.answer("pay-2", |_| respond(500, &[], ""));
    for _ in 0..3 {
        federator.call("pay").await.expect(500);
    }
    let failing = ["failing", "3 of its last 3 calls failed", "rollback pay.openfaas-fn"];
    ask(&federator, "status").await.exits(3).shows(&["Calls are failing"]).shows(&failing);

    federator.deploy(function("pay").tag("3")).await.expect(202);
    assert_eq!(federator.report("status").await["failing"], serde_json::json!([]));
}
