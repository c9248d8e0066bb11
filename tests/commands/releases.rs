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
    ask(&federator, "status").await.exits(0).shows(&["running", "pay", "0 of 0 calls failed"]);

    ask(&federator, "rollback pay").await.exits(0).shows(&["abc (withdrawn)"]);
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
}
