//! A federator whose key does not open a function's stamps refuses its calls, and says why.

use serde_json::json;

use crate::convergence::fixtures::*;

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

/// The same two functions, under a federator that has started again with another key.
async fn with_the_wrong_key(has_claims: bool) -> (Backend, Backend, Federator) {
    let (east, west, mut federator) = with_two_functions().await;
    federator.kill();
    if !has_claims {
        east.drop_claims();
        west.drop_claims();
    }
    restart_with(&mut federator, OTHER_KEY).await;
    (east, west, federator)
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
        let (east, west, federator) = with_the_wrong_key(has_claims).await;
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
        let (_east, west, mut federator) = with_the_wrong_key(has_claims).await;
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

        let release =
            federator.post("/system/federation/release/echo").json(json!({"revision": "1"}));
        release.await.expect(400).naming(&["key is wrong"]);

        federator.login("ci").deploy(echo("3")).await.expect(202);
        assert_eq!(served_to_admin(&federator).await, "example/echo:3");
        federator.remove("echo-1").await.expect(202);
        await_drift(&federator, &[]).await;
    }
}

#[tokio::test]
async fn a_recovery_holds_when_a_backend_returns_with_an_unreadable_revision() {
    let (_east, west, mut federator) =
        with_echo("routes: [{backends: [west], revisions: true}]").await;
    federator.edit("routes: [{backends: [east], revisions: true}]\nsync: {settle: 1h}").await;
    west.kill();
    restart_with(&mut federator, OTHER_KEY).await;
    federator.deploy(echo("2")).await.expect(202);
    west.restore();
    await_drift(&federator, &["conflict echo west"]).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:2");
}

#[tokio::test]
async fn a_rollback_of_plain_revisions_is_not_undone() {
    let (east, west, mut federator) = with_echo("routes: [{revisions: true}]").await;
    federator.deploy(echo("2")).await.expect(202);
    federator.kill();
    east.unseal();
    west.unseal();
    federator.restart().await;
    federator.post("/system/federation/rollback/echo").await.expect(200);
    assert_eq!(served(&federator, "echo").await, "example/echo:1");

    restart_with(&mut federator, OTHER_KEY).await;
    federator.call("echo").await.expect(503).naming(&["key is wrong"]);
    federator.deploy(echo("3")).await.expect(202);
    assert_eq!(served(&federator, "echo").await, "example/echo:3");
}

#[tokio::test]
async fn an_older_file_does_not_roll_a_secret_back() {
    const FROM_FILE: &str = "secrets: [{name: db, file: db}]";
    let east = Backend::gateway("east");
    let wrong =
        Federator::with(&[&east], FROM_FILE).file("federation-key", OTHER_KEY).file("db", "old");
    let old_file = std::fs::File::open(wrong.directory().join("db")).unwrap();
    old_file.set_modified(std::time::SystemTime::now() - ms(60_000)).unwrap();
    let right = Federator::with(&[&east], FROM_FILE).file("db", "new").start().await;
    await_db(&east, "new").await;
    await_drift(&right, &[]).await;

    let wrong = wrong.start().await;
    let detail = await_drift(&wrong, &["secret-old db east"]).await;
    assert!(detail.contains("another key"), "{detail}");
    assert_at_rest(&[&east]).await;
    assert_eq!(db(&east), "new");
    // It has written nothing, so its key may simply be replaced.
    wrong.reload_after(|routing| routing.write("federation-key", KEY)).await;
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
