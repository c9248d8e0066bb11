//! A federator whose key does not open a function's stamps refuses its calls, and says why.

use crate::fixtures::*;

const OTHER_KEY: &str = "another-key-for-tests-only-0123456789abc";
const ROUTING: &str = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    ci: {password_file: ci-password, role: deployer}
routes:
  - {match: {names: [echo]}, revisions: true, private: true}
  - {backends: [east, west]}";

/// The private `echo` has the revisions 1 and 2, and `plain` has none.
async fn with_two_functions() -> (Backend, Backend, Federator) {
    let (east, west, federator) = with_echo(ROUTING).await;
    federator.deploy(echo("2")).await.expect(202);
    federator.deploy(function("plain")).await.expect(202);
    (east, west, federator)
}

async fn restart_with(federator: &mut Federator, key: &str) {
    federator.kill();
    federator.routing().write("federation-key", key);
    federator.restart().await;
}

/// The image that answers a call to `echo`.
async fn served_to_admin(federator: &Federator) -> serde_json::Value {
    let call = federator.call("echo").header("authorization", &basic("admin", &password("admin")));
    call.await.expect(200).json()["image"].take()
}

async fn assert_locked(federator: &Endpoint, name: &str) {
    federator.call(name).await.expect(503).naming(&["key is wrong", "did not run"]);
}

#[tokio::test]
async fn no_call_runs_until_the_right_key_is_back() {
    for has_claims in [true, false] {
        let (east, west, mut federator) = with_two_functions().await;
        federator.kill();
        if !has_claims {
            east.drop_claims();
            west.drop_claims();
        }
        restart_with(&mut federator, OTHER_KEY).await;
        for name in ["echo", "echo-1", "echo-2", "plain"] {
            assert_locked(&federator.anonymous(), name).await;
        }
        assert_eq!(east.runs() + west.runs(), 0);
        assert_eq!(federator.function_names().await, ["echo", "plain"]);
        assert_eq!(federator.report("status").await["locked"], 2);
        federator.await_log(&["functions are locked", "functions=2"]).await;
        for name in ["echo", "plain"] {
            let progress = federator.report(&format!("wait/{name}")).await;
            assert_eq!(progress["state"], "idle");
            assert!(progress["detail"].to_string().contains("key is wrong"), "{progress}");
        }
        assert_at_rest(&[&east, &west]).await;

        federator.reload_after(|routing| routing.write("federation-key", KEY)).await;
        await_drift(&federator, &[]).await;
        assert_eq!(served_to_admin(&federator).await, "example/echo:2");
        federator.anonymous().call("echo").await.expect(401);
    }
}

#[tokio::test]
async fn older_code_never_serves_in_the_place_of_an_unreadable_deploy() {
    let (east, west, federator) = with_two_functions().await;
    let keys = format!("{OTHER_KEY}\n{KEY}");
    let settled = format!("{ROUTING}\nsync: {{interval: 100ms, settle: 1h}}");
    let ahead = Federator::with(&[&east, &west], &settled).file("federation-key", keys);
    let mut ahead = ahead.start().await;
    ahead.deploy(echo("3")).await.expect(202);
    take_down(&west, &ahead).await;
    ahead.deploy(function("plain").tag("2")).await.expect(202);
    ahead.kill();
    west.restore();

    federator.await_up("west").await;
    eventually_eq("the locks", 2, async || federator.report("status").await["locked"].take()).await;
    assert_locked(&federator, "echo").await;
    assert_locked(&federator, "plain").await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn only_an_admins_deploy_replaces_what_a_lost_key_sealed() {
    for has_claims in [true, false] {
        let (east, west, mut federator) = with_two_functions().await;
        federator.kill();
        if !has_claims {
            east.drop_claims();
            west.drop_claims();
        }
        restart_with(&mut federator, OTHER_KEY).await;
        federator.login("ci").deploy(echo("2")).await.expect(409).naming(&["key", "admin"]);
        federator.login("ci").remove("echo").await.expect(409).naming(&["key", "admin"]);
        federator.post("/system/federation/rollback/echo").await.expect(409).naming(&["key"]);

        take_down(&west, &federator).await;
        federator.deploy(echo("2")).await.expect(202);
        federator.deploy(function("plain")).await.expect(202);
        west.restore();
        // West catches up. Only the revision that nobody deployed again stays unreadable.
        await_drift(&federator, &["conflict echo east", "conflict echo west"]).await;
        federator.restart().await;
        assert_eq!(federator.report("status").await["locked"], 0);
        federator.call("plain").pinned("west").await.expect(200);
        assert_eq!(served_to_admin(&federator).await, "example/echo:2");
        federator.anonymous().call("echo-1").await.expect(401);
        let as_admin = basic("admin", &password("admin"));
        let named = federator.call("echo-1").header("authorization", &as_admin);
        named.await.expect(503).naming(&["key is wrong"]);

        federator.login("ci").deploy(echo("3")).await.expect(202);
        assert_eq!(served_to_admin(&federator).await, "example/echo:3");
        federator.remove("echo-1").await.expect(202);
        await_drift(&federator, &[]).await;
    }
}

#[tokio::test]
async fn a_reload_that_drops_a_needed_key_changes_nothing() {
    let (east, west, federator) = with_two_functions().await;
    federator.refuse_after(|routing| routing.write("federation-key", OTHER_KEY)).await;
    let error = federator.report("status").await["config"]["error"].to_string();
    assert!(error.contains("still needed (copies: 6, marks: 0)"), "{error}");
    assert!(!error.contains(KEY) && !federator.logs().contains(KEY));
    assert_eq!(served_to_admin(&federator).await, "example/echo:2");
    federator.anonymous().call("echo-1").await.expect(401);
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_key_that_only_a_mark_needs_is_kept_too() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    federator.write_secret("POST", "db", "one").await.expect(202);
    federator.refuse_after(|routing| routing.write("federation-key", OTHER_KEY)).await;
    federator.await_log(&["rejected", "copies: 0, marks: 1"]).await;
}

#[tokio::test]
async fn a_key_that_a_silent_backend_may_need_goes_once_that_backend_answers() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], "").await;
    take_down(&west, &federator).await;
    federator.refuse_after(|routing| routing.write("federation-key", OTHER_KEY)).await;
    federator.await_log(&["rejected", "may be needed", "west"]).await;
    federator.reload_after(|_| west.restore()).await;
    assert!(federator.report("status").await["config"]["error"].is_null());
}
